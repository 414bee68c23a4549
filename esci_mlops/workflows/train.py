"""`train`: a recipe in, a registered challenger out."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from esci_mlops.training import load_recipe
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._training import Course
from esci_mlops.workflows._training import Training as Training
from esci_mlops.workflows.lineup import Lineup, entries_of
from esci_mlops.workflows.options import FirstStageOptions, LimitOptions, Names, RerankFunction


class TrainOptions(FirstStageOptions, LimitOptions, total=False):
    trust_remote_code: bool


@command
def train(
    *,
    recipe: str | Path | None = None,
    name: str | None = None,
    base: str | None = None,
    max_length: int | None = None,
    teacher: Names | Mapping[str, Mapping[str, Any] | RerankFunction] | None = None,
    folds: int | None = None,
    trials: int | None = None,
    learning_rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    budget_usd: float = 5.0,
    dry_run: bool = False,
    fresh: bool = False,
    study_store: str | None = None,
    **options: Unpack[TrainOptions],
) -> Training:
    """Train a cross-encoder on judged pairs or a teacher's answers, and register it as the
    challenger.

    Args:
        recipe: `default`, `cpu`, `paper` or a path. The other arguments override its settings.
        teacher: Systems, as `score` takes them. The student learns their mean.
        folds: Cross-validate the recipe on every judged query, and then train on them all.
        budget_usd: The most that this launch may pay vendors.
        dry_run: Only estimate the teaching, and send nothing.
        fresh: Discard the trials and the checkpoint that the same call left earlier. A teacher's
            answers are still reused.
        study_store: A database for Optuna, to share the trials among hosts.
    """
    plan, store = plan_and_store({**options, "folds": folds})
    own: dict[str, Any] = {"name": name, "base": base, "max_length": max_length, "trials": trials}
    own |= {"learning_rate": learning_rate, "epochs": epochs, "batch_size": batch_size}
    teachers = entries_of(teacher, "`teacher=`")
    given = {key: getattr(plan.data, key) for key in plan.data.model_fields_set}
    given |= plan.yardstick.model_dump(include={"measure"}, exclude_unset=True)
    given |= plan.training.model_dump(exclude_unset=True)
    given |= {"teacher": list(teachers)} if teachers else {}
    chosen = load_recipe(recipe, given | own)
    lineup = Lineup()
    if chosen.teacher:
        if (
            plan.first_stage.is_given
            and chosen.data.traffic is not None
            and not chosen.data.traffic_queries
        ):
            given["traffic_queries"] = chosen.teaching_queries
            chosen = load_recipe(recipe, given | own)
        lineup = plan_and_store({**options, "systems": teachers or chosen.teacher})[0].lineup
    course = Course(chosen, replace(plan, lineup=lineup), store, budget_usd, send=not dry_run)
    if dry_run:
        return course.estimate()
    return course.run(study_store or os.environ.get("ESCI_MLOPS_STUDY_STORE"), fresh)
