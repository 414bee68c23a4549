"""Having a model guess at labels, within a budget and through the store of answers."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.draws import Assistant
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.pairs import QUERY_COLUMNS, QUERY_KEY, default_pair_ids, in_order
from esci_mlops.core.runs import MAIN
from esci_mlops.judging import Dispute
from esci_mlops.scoring import Answerer, Budget, cluster
from esci_mlops.store import Store
from esci_mlops.workflows._answered import answered, estimates_table
from esci_mlops.workflows._planning import PlannedRun, Planner
from esci_mlops.workflows._ranking import checked
from esci_mlops.workflows.lineup import Lineup


class Guessing:
    """One system's work on every pair that some system shows. It is checked before it starts.

    Attributes:
        estimates: By locale, what it has yet to ask and what that should cost.
    """

    def __init__(
        self, lineup: Lineup, disputes: Sequence[Dispute], store: Store, budget_usd: float
    ) -> None:
        if len(lineup.systems) != 1:
            raise UserError(f"`assistant=` takes one system, not {', '.join(lineup.systems)}.")
        ((self._name, system),) = lineup.systems.items()
        whole = system.model_copy(update={"depth": None, "conditions": (MAIN,)})
        update = {"systems": {self._name: whole}, "locales": (), "leave_out_seen": False}
        if lineup.ray_address:
            cluster.connect(lineup.ray_address)
        planner = Planner(lineup.model_copy(update=update), _shown(disputes), store)
        first_designs = {run.job.locale: run for run in planner.runs[::-1]}
        planner.runs = list(first_designs.values())[::-1]
        self._runs, self._prices = planner.runs, lineup.prices
        if any(not run.job.design.options or run.job.first for run in self._runs):
            raise UserError(
                f"{self._name} gives no probabilities of labels, so it cannot be the `assistant=`. "
                "Name a decision model, a language model or a trained classifier."
            )
        self.answerer = Answerer(Budget(budget_usd), False)
        estimates, self._problems = checked(planner, self.answerer, lineup.prices, True)
        self.estimates = estimates_table(planner.runs, estimates)

    def check(self, done: object = None) -> None:
        raise_together(self._problems, "The assistant cannot start:", done)

    def assistant(self) -> Assistant:
        try:
            guesses = pd.concat(map(self._guesses, self._runs), ignore_index=True)
        finally:
            self.answerer.close()
        model = self._runs[0].job.params.get("model", self._name)
        return Assistant(self._name, str(model), guesses)

    def _guesses(self, run: PlannedRun) -> pd.DataFrame:
        job, predictions = run.job, answered(run, self.answerer, self._prices).predictions
        best = max(option.value for option in job.design.options)
        answers = predictions.filter(regex="^p_").assign(guess=predictions["score"] / best)
        return job.pairs[[*QUERY_COLUMNS, "product_id"]].reset_index(drop=True).join(answers)


def _shown(disputes: Sequence[Dispute]) -> Collection:
    """The judged pairs among them tell how far the guesses can be trusted."""
    collection = disputes[0].collection
    pairs = pd.concat([one.table[one.shown()] for one in disputes], ignore_index=True)
    pairs = pairs.assign(
        pair_id=default_pair_ids(pairs["query_id"], pairs["product_id"]),
        product_text=collection.texts_of(pairs),
    )
    queries = pairs[QUERY_COLUMNS].drop_duplicates(QUERY_KEY, ignore_index=True)
    return replace(collection, retrieved=Candidates(queries, in_order(pairs)))
