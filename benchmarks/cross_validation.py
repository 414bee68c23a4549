"""The `cpu` recipe beside its untrained base and the study's recipe on that base.

python -m benchmarks.cross_validation DATA FOLDER

Each query is scored once, by a model that did not see it. Finished folds are kept in FOLDER.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from esci_mlops.cli._terminal import say, show_table
from esci_mlops.core.judgements import Judgements
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.study import SEED
from esci_mlops.core.wording import number
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.metrics import classification_metrics, paired_tests
from esci_mlops.systems import Pair, make_scorer
from esci_mlops.training import Recipe, load_recipe
from esci_mlops.training.fitting import FailedTrainingError, Fitting, query_ndcg
from esci_mlops.training.learner import Learner
from esci_mlops.training.losses import fit_temperature
from esci_mlops.training.splits import split

FOLDS = 3
CPU = load_recipe("cpu")
STUDY = load_recipe("paper", {"base": CPU.base, "revision": CPU.revision})


def scored(pairs: pd.DataFrame, **settings: str | None) -> pd.DataFrame:
    scorer = make_scorer("model", {"kind": "cross-encoder", **settings})
    scorer.load()
    texts, design = list(map(Pair, pairs["query"], pairs["product_text"])), scorer.designs[0]
    return predictions_table(pairs, scorer.score(texts, design).values, design)


def trained_and_scored(recipe: Recipe, known: Judgements, pairs: pd.DataFrame) -> pd.DataFrame:
    """Both recipes get the same training pairs. The fold is the test, so none is set aside."""
    splits = split(known, CPU)
    learner = Learner(recipe, recipe.base, recipe.revision, known.gains)
    training = learner.examples(known.judged[splits.parts != "validation"])
    validation = learner.examples(splits["validation"])
    fitting = Fitting(learner, recipe.hyperparameters)
    try:
        fitting.run(training, validation)
    except FailedTrainingError as error:
        say(f"Scored although `train` would not register it: {error}")
    temperature = fit_temperature(fitting.logits, validation.classes) if recipe.calibrate else 1
    with TemporaryDirectory() as folder:
        learner.save(Path(folder), temperature)
        return scored(pairs, model=folder)


def cross_validated(recipe: Recipe | None, judgements: Judgements, stem: Path) -> pd.DataFrame:
    table = judgements.judged
    queries = pd.factorize(query_hashes(table["query"]), sort=True)[0]
    folds = (np.random.default_rng(SEED).permutation(queries.max() + 1) % FOLDS)[queries]
    parts = []
    for fold in range(FOLDS):
        if not (path := Path(f"{stem}-{fold}.parquet")).exists():
            started, pairs = time.process_time(), table[folds == fold]
            if recipe:
                part = trained_and_scored(
                    recipe, replace(judgements, table=table[folds != fold]), pairs
                )
            else:
                part = scored(pairs, model=CPU.base, revision=CPU.revision)
            part.set_axis(pairs.index).to_parquet(path)
            say(f"{path.stem}: {time.process_time() - started:,.0f} CPU-seconds")
        parts.append(pd.read_parquet(path))
    return pd.concat(parts).sort_index()


def main(data: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    judgements = load_collection(DataSpec(data=data))
    ndcg, rows = {}, []
    for name, recipe in {"cpu": CPU, "untrained": None, "study": STUDY}.items():
        predictions = cross_validated(recipe, judgements, folder / name)
        ndcg[name] = query_ndcg(judgements.judged, predictions["score"].to_numpy()).to_numpy()
        test = paired_tests((ndcg["cpu"] - ndcg[name])[:, None]).iloc[0]
        classes = classification_metrics(judgements.judged, predictions)
        rows.append(
            [
                name,
                number(ndcg[name].mean()),
                f"{test['diff']:+.4f} [{test['ci_low']:+.4f}, {test['ci_high']:+.4f}]",
                *map(number, (test["p"], classes.get("accuracy"), classes.get("ece"))),
            ]
        )
    headers = ["Model", "nDCG@10", "cpu minus it [95%]", "p", "Accuracy", "ECE"]
    show_table(f"{FOLDS} folds of {len(ndcg['cpu'])} queries", headers, rows)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
