"""The entry script of a registered model. `train` copies it, and the package, into each version."""

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from esci_mlops.core.text import Pair, TextTemplate, as_cell
from esci_mlops.systems import make_scorer


class Reranker(PythonModel):
    """A query and a product's fields in each row; its score and any class probabilities out."""

    def load_context(self, context):
        settings = {"kind": "cross-encoder", "model": context.artifacts["checkpoint"]}
        settings["max_length"] = context.model_config["max_length"]
        self.template = TextTemplate(dict(context.model_config["fields"]))
        self.scorer = make_scorer("model", settings)
        self.scorer.load()

    def predict(self, context, model_input: pd.DataFrame, params=None) -> pd.DataFrame:
        design = self.scorer.designs[0]
        columns = [f"p_{key}" for key in design.keys]
        if model_input.empty:
            return pd.DataFrame(columns=["score", *columns], dtype=float)
        pairs = list(map(self.pair, model_input.to_dict("records")))
        values = self.scorer.score(pairs, design).values
        if not columns:
            return pd.DataFrame({"score": values[:, 0]}, index=model_input.index)
        answers = pd.DataFrame(values, index=model_input.index, columns=columns)
        answers.insert(0, "score", design.expected_value(values))
        return answers

    def pair(self, row):
        return Pair(as_cell("query", row.get("query")), self.template.text_of(row))


set_model(Reranker())
