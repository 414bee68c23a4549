"""One launch of `train`, from its data to its registered version."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.errors import raise_together
from esci_mlops.core.events import tell
from esci_mlops.core.runs import Run
from esci_mlops.store import (
    OpenRun,
    Provenance,
    Store,
    log_collection,
    register,
)
from esci_mlops.training import Recipe
from esci_mlops.training.learner import Learner
from esci_mlops.training.splitting import split, split_in_folds
from esci_mlops.workflows._bases import base_entry
from esci_mlops.workflows._cross_validation import cross_validated, measured_in
from esci_mlops.workflows._earlier_options import judging, promoting
from esci_mlops.workflows._first_stage import first_stage_runs
from esci_mlops.workflows._held_out import HeldOut, held_out_results
from esci_mlops.workflows._run_log import RunLog
from esci_mlops.workflows._seen import TRAINED, on_queries
from esci_mlops.workflows._students import Students, as_system, ranked
from esci_mlops.workflows._teachers import Lesson, Teachers
from esci_mlops.workflows._trainer import Fitted, Trainer
from esci_mlops.workflows._training_data import training_collection
from esci_mlops.workflows._training_log import training_cost
from esci_mlops.workflows.plans import Plan
from esci_mlops.workflows.results import Launch


@dataclass(frozen=True)
class Training(Launch):
    """
    Attributes:
        model: The URI of the new version. None after a dry run, or if another process of the
            search will register it.
        metrics: Those of the launch, such as `test_ndcg_at_10`, `seconds` and `usd`.
        evidence: Its tests against the other `systems`, on people's labels of unseen queries.
            Empty if there are none.
        systems: It (`trained`) beside its teacher, its base, BM25 and any first stage: quality,
            agreement with the teacher, latency and cost.
        folds: The evidence is the recipe's, from so many.
        estimates: Of a dry run: what the teachers have yet to be asked, and its cost.
    """

    name: str
    model: str | None = None
    metrics: dict[str, float] = field(default_factory=dict, repr=False)
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    systems: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    folds: int | None = None
    estimates: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def next_steps(self) -> list[str]:
        """The commands that lead to its promotion: `judge` comes first if it has no evidence."""
        if not (self.model and self.launch_id):
            return []
        if len(self.evidence):
            return [str(promoting(self.store, self.launch_id, []))]
        judge, sheet = judging(self.store, self.launch_id)
        return [judge, str(promoting(self.store, self.launch_id, [sheet]))]


class Course:
    """Setting one up checks whatever can be checked before a teacher is paid.

    Args:
        plan: Its lineup holds the teachers.
        send: Whether a search engine may be asked.
    """

    def __init__(self, recipe: Recipe, plan: Plan, store: Store, budget_usd: float, send: bool):
        self._recipe, self._plan, self._store = recipe, plan, store
        self._students = Students(recipe, store, plan.limits.max_latency_ms)
        collection = self._students.readable(training_collection(recipe, plan, store, send))
        self._seen = self._students.seen_queries
        self._teachers = self._lesson = None
        if recipe.teacher:
            self._teachers = Teachers(plan.lineup, collection, store, budget_usd)
            self._seen |= self._teachers.seen_queries
        if recipe.folds:
            self._splits, self._folds = split_in_folds(collection, recipe, self._seen)
        else:
            self._splits, self._folds = split(collection, recipe, self._seen), []
        self._collection = self._splits.collection
        sizes = f"{recipe.folds} folds" if recipe.folds else self._splits.describe()
        tell(f"{self._collection.describe()}\n  {sizes}")
        if not self._splits.labelled and self._splits.pairs["measured"].any():
            tell("  The judged queries are too few to split, so all are kept for the test.")

    def estimate(self) -> Training:
        estimates, problems = self._teachers.check(True) if self._teachers else (pd.DataFrame(), [])
        estimated = Training(self._store, None, self._recipe.name, estimates=estimates)
        raise_together(problems, "The teaching cannot start:", estimated)
        return estimated

    def run(self, trials_uri: str | None, fresh: bool) -> Training:
        recipe, store = self._recipe, self._store
        if self._teachers:
            raise_together(self._teachers.check()[1], "The teaching cannot start:")
        learners = self._students.fast_enough(self._collection)
        for learner in learners if recipe.learn_from_labels else ():
            learner.gains = self._splits.classes
        params = {"data": self._collection.source, "name": recipe.name, "trials": recipe.trials}
        params |= {"teacher": ",".join(recipe.teacher) or None, "folds": recipe.folds}
        with (
            store.launch("train", params) as launch,
            Trainer(learners, store, trials_uri, fresh) as trainer,
        ):
            self._log_setup(launch, learners[0])
            lesson = self._teach(launch)
            self._announce(learners)
            folded = cross_validated(trainer, self._folds, launch) if self._folds else ([], [])
            if folded is None or not (final := trainer.fit(self._splits, launch, folded[0])):
                return Training(store, launch.id, recipe.name)
            usage = sum((fold.usage for fold in folded[0]), final.usage)
            cost = training_cost(usage, final.learner) | (lesson.cost if lesson else {})
            origin = self._students.origin(final.learner)
            base = {"base.model": origin["model"], "base.revision": origin["revision"]}
            launch.log(params=base, metrics=cost)
            tested = self._test(launch, final, folded[1], lesson)
            provenance = Provenance(
                recipe=final.learner.recipe.flat()
                | {"hyperparameters": final.settings.model_dump()},
                base=origin,
                data=self._collection.name,
                data_sha256=self._collection.data_sha256,
                fields=dict(self._splits.template.fields),
                gains=final.learner.gains,
                metrics=final.metrics | tested.metrics,
                cost=cost,
                seen_queries=sorted(self._splits.seen | self._seen),
                teachers=lesson.settings if lesson else {},
            )
            uri = register(store, launch, recipe.name, final.checkpoint, provenance).uri
            trainer.forget()
            launch.log(tags={"model": uri})
        self._plan.first_stage.finish()
        metrics = provenance.metrics | cost | (self._teachers.spent if self._teachers else {})
        tables = tested.evidence, tested.systems
        return Training(store, launch.id, recipe.name, uri, metrics, *tables, recipe.folds)

    def _log_setup(self, launch: OpenRun, learner: Learner) -> None:
        sizes, queries = self._splits.parts.value_counts().to_dict(), self._splits.queries
        if self._folds:
            parts = (fold.queries.assign(fold=n) for n, fold in enumerate(self._folds, 1))
            queries, sizes = pd.concat(parts), {}
        launch.log(
            metrics={f"{part}_pairs": size for part, size in sizes.items()},
            tags={"device": learner.local.hosting.device, "precision": learner.local.precision},
        )
        launch.log_json("recipe.json", self._recipe.flat())
        with launch.artifacts() as folder:
            write_csv(queries, folder / "splits.csv")

    def _teach(self, launch: OpenRun) -> Lesson | None:
        if not self._teachers:
            return None
        try:
            lesson = self._teachers.teach()
        finally:
            launch.log(metrics=self._teachers.spent)
        self._splits, *self._folds = (
            one.taught(lesson.on(one.pairs)) for one in [self._splits, *self._folds]
        )
        return lesson

    def _announce(self, learners: Sequence[Learner]) -> None:
        bases = dict.fromkeys(self._students.origin(one)["model"] for one in learners)
        local = learners[0].local
        tell(f"Training {' or '.join(bases)} in {local.precision} on {local.hosting.device}")
        if any(one.is_large for one in learners) and not local.on_gpu:
            tell("On a CPU, this base needs hours for a few thousand pairs. Try `recipe=cpu`.")

    def _test(
        self, launch: OpenRun, final: Fitted, folded: list[Run], lesson: Lesson | None
    ) -> HeldOut:
        recipe, origin = final.learner.recipe, self._students.origin(final.learner)
        test = measured_in(self._folds) if folded else self._splits.held_out
        own = as_system(final.checkpoint, recipe)
        entries = {} if folded else {TRAINED: own}
        if origin["can_rank"]:
            entries["base"] = own | base_entry(origin, recipe.max_length)
        runs = [*folded, *ranked(entries | {"bm25": {}}, test, recipe, self._store)]
        taught = (on_queries(run, test) for run in (lesson.runs if lesson else ()))
        runs += [*(run for run in taught if len(run.predictions)), *first_stage_runs(test)]
        yardstick = self._plan.yardstick.model_copy(update={"measure": recipe.measure})
        judged = self._collection.without_sampled_labels().of_queries(test.queries)
        tested = held_out_results(runs, judged, yardstick, self._plan.limits, lesson)
        if lesson or folded:  # For `judge`, `compare` and `promote` to read.
            log = RunLog(self._store, launch, test, yardstick, measured_on=judged)
            for run in runs:
                log.log(run)
        log_collection(launch, test, with_fields=True)
        with launch.artifacts() as folder:
            write_csv(tested.systems, folder / "systems.csv")
            if len(tested.evidence):
                write_csv(tested.evidence, folder / "test.csv")
        launch.log(metrics=tested.metrics)
        return tested
