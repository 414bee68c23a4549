"""The bases and input lengths that a training may use, and running one as a system."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from esci_mlops._plumbing.environment import home
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import Registry, Store
from esci_mlops.training import Recipe
from esci_mlops.training.learner import Learner
from esci_mlops.workflows._answered import answered
from esci_mlops.workflows._bases import find_base
from esci_mlops.workflows._planning import Planner
from esci_mlops.workflows._seen import TRAINED
from esci_mlops.workflows.lineup import Entries, Lineup

_TIMED_SEARCHES = 31  # The first only warms the model up.


class Students:
    """
    Attributes:
        learners: The recipe's own comes first. Without trials, the others only stand in for it if
            it is too slow.
    """

    def __init__(self, recipe: Recipe, store: Store, max_latency_ms: float | None) -> None:
        self._recipe, self._store, self._limit = recipe, store, max_latency_ms
        shapes = recipe.searched_shapes if recipe.trials or max_latency_ms else []
        others = [one for one in shapes if one.shape != recipe.shape]
        shapes = others if recipe.trials and others == shapes else [recipe, *others]
        self._bases = {one.base: find_base(one, Registry(store)) for one in shapes}
        self.learners = [
            Learner(one, self._bases[one.base].model, self._bases[one.base].revision, {})
            for one in shapes
        ]

    @property
    def seen_queries(self) -> set[str]:
        return {query for base in self._bases.values() for query in base.seen_queries}

    def origin(self, learner: Learner) -> dict[str, Any]:
        return self._bases[learner.recipe.base].origin(learner)

    def readable(self, collection: Collection) -> Collection:
        """A log holds the odd pasted paragraph, which must not stop a training."""
        queries = collection.queries
        fits = queries["query"].map(lambda q: all(one.has_room_beside(q) for one in self.learners))
        if fits.all():
            return collection
        problem = (
            f"{counted(int((~fits).sum()), 'query', 'queries')} too long to leave room for a "
            f"product, such as {queries['query'][~fits].iloc[0][:60]!r}"
        )
        if fits.mean() < 0.9:
            raise UserError(f"{collection.name} has {problem}. Raise `max_length=`.")
        return collection.of_queries(queries[fits]).noting(f"Left out {problem}.")

    def fast_enough(self, collection: Collection) -> list[Learner]:
        """Those that the training may use. Training does not change how fast a model is."""
        if self._limit is None:
            return self.learners
        queries = collection.candidates.queries
        size = min(_TIMED_SEARCHES, len(queries))
        searches = collection.of_queries(queries.sample(size, random_state=self._recipe.seed))
        fitting, timed = [], {}
        for learner in self.learners:
            timed[shape := learner.recipe.shape] = latency = self._latency(learner, searches)
            tell(f"{shape} adds {latency:,.1f} ms" + ", too slow" * (latency > self._limit))
            fitting += [learner] * (latency <= self._limit)
            if fitting and not self._recipe.trials:
                break
        if not fitting:
            fastest = min(timed, key=timed.__getitem__)
            raise UserError(
                f"No model of the recipe is within {self._limit:g} ms on this machine. The fastest "
                f"is {fastest}, with {timed[fastest]:,.1f} ms. Lower `depth=` or `max_length=`, "
                "give a smaller `base=`, or raise `max_latency_ms=`."
            )
        return fitting

    def _latency(self, learner: Learner, searches: Collection) -> float:
        """The weights are the same each time, so a resumed training finds its timings kept."""
        home().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=home()) as folder:
            learner.start(None)
            learner.save(Path(folder), temperature=1)
            learner.close()
            entries = {TRAINED: as_system(Path(folder), learner.recipe)}
            runs = ranked(entries, searches, self._recipe, self._store)
        return max(run.record.metrics["latency_p95_ms"] for run in runs)


def as_system(checkpoint: Path, recipe: Recipe) -> dict[str, Any]:
    settings = recipe.model_dump(include={"device", "max_length"})
    return {"kind": "cross-encoder", "model": str(checkpoint)} | settings


def ranked(entries: Entries, collection: Collection, recipe: Recipe, store: Store) -> list[Run]:
    """By free systems, through the scorers that `score` and serving use."""
    planner, answerer = Planner(Lineup.of(entries), collection, store), Answerer(Budget(0))
    raise_together(planner.problems, "The model cannot be tested:")
    try:
        return [answered(run, answerer, recipe.prices) for run in planner.runs]
    finally:
        answerer.close()
