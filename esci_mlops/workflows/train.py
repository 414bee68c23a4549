"""The `train` command: a recipe in, a registered challenger out."""

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pandas as pd
from filelock import FileLock, Timeout

from esci_mlops._plumbing.environment import home
from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.measures import NDCG_AT_10, Yardstick
from esci_mlops.core.text import STUDY_FIELDS
from esci_mlops.data import text_fields, with_labelled_products
from esci_mlops.store import (
    CHALLENGER,
    CHAMPION,
    OpenRun,
    Provenance,
    Registry,
    Store,
    log_collection,
    register,
)
from esci_mlops.systems import Usage
from esci_mlops.training import load_recipe
from esci_mlops.training.fitting import Evaluation, Fitting
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.losses import fit_temperature
from esci_mlops.training.recipe import Hyperparameters, Recipe
from esci_mlops.training.splits import Splits, load_for_training, split
from esci_mlops.workflows._bases import find_base
from esci_mlops.workflows._command import command, plan_and_store
from esci_mlops.workflows._first_stage import FirstStageSpec, with_first_stage
from esci_mlops.workflows._held_out import held_out_results
from esci_mlops.workflows._training_log import log_evaluation, training_cost
from esci_mlops.workflows.options import FirstStageOptions
from esci_mlops.workflows.results import Launch

_STUDY_FORMAT = 1
# These change no trial's result, or count through the hashes of the data and of the base.
_NOT_OF_THE_SEARCH = {"name", "trials", "prices", "checkpoint_minutes", "base", "data", "measure"}


@dataclass(frozen=True)
class Training(Launch):
    """
    Attributes:
        model: The URI of the new version. None if another process of the search will register it.
        metrics: Those of the launch, such as `test_ndcg_at_10`, `seconds` and `usd`.
        evidence: Its tests on the test queries against BM25, its base and any first stage.
    """

    name: str
    model: str | None = None
    metrics: dict[str, float] = field(default_factory=dict, repr=False)
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)


@command
def train(
    *,
    recipe: str | Path | None = None,
    name: str | None = None,
    base: str | None = None,
    trials: int | None = None,
    learning_rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    fresh: bool = False,
    study_store: str | None = None,
    **options: Unpack[FirstStageOptions],
) -> Training:
    """Train a cross-encoder on judged pairs, and register it as the challenger.

    Args:
        recipe: `default`, `cpu`, `paper` or a path. The other arguments override its settings.
        fresh: Discard the trials and the checkpoint that the same call left earlier.
        study_store: A database for Optuna, to share the trials among hosts.
    """
    plan, store = plan_and_store(options)
    own = {"name": name, "base": base, "trials": trials}
    own |= {"learning_rate": learning_rate, "epochs": epochs, "batch_size": batch_size}
    data = {key: getattr(plan.data, key) for key in plan.data.model_fields_set}
    measure = plan.yardstick.model_dump(include={"measure"}, exclude_unset=True)
    chosen = load_recipe(recipe and str(recipe), data | measure | own)
    yardstick = plan.yardstick.model_copy(update={"measure": chosen.measure})
    study_store = study_store or os.environ.get("ESCI_MLOPS_STUDY_STORE")
    return _train(chosen, plan.first_stage, yardstick, store, fresh, study_store)


def _train(
    recipe: Recipe,
    stage: FirstStageSpec,
    yardstick: Yardstick,
    store: Store,
    fresh: bool,
    study_store: str | None,
) -> Training:
    base = find_base(recipe, Registry(store))
    splits = split(_collection(recipe, stage, store), recipe, base.seen_queries)
    collection = splits.collection
    tell(f"{collection.describe()}\n  {splits.describe()}")
    learner = Learner(recipe, base.model, base.revision, collection.judgements.gains)
    origin: dict[str, Any] = {
        "model": base.uri or learner.local.checkpoint.model,
        "revision": learner.local.checkpoint.revision,
        "can_rank": learner.base_can_rank,
    }
    _announce(learner, origin["model"])
    training, validation = (learner.examples(splits[part]) for part in ("train", "validation"))

    params = {"data": collection.source, "name": recipe.name, "trials": recipe.trials}
    folder = _study_folder(learner, splits)
    with store.launch("train", params) as launch, ExitStack() as held:
        _log_setup(launch, learner, splits, origin)
        settings, usage = recipe.hyperparameters, Usage()
        if recipe.trials:
            from esci_mlops.training.trials import SharedTrials
            from esci_mlops.workflows._tuning import Search

            study = SharedTrials(recipe, folder, study_store, fresh)
            search = Search(learner, training, validation, study)
            best = search.run(store, launch)
            if best is None or not _claim_final_training(folder, held):
                return Training(store, launch.id, recipe.name)
            settings, usage = best, search.usage
        elif not _claim_final_training(folder, held):
            raise UserError(
                "The same training is running in another process. Wait for it, or stop it."
            )
        resume_from = folder / f"final-{_digest(settings.model_dump())}.pt"
        if fresh:
            resume_from.unlink(missing_ok=True)
        fitting = _final_training(learner, settings, training, validation, resume_from, launch)
        cost = training_cost(usage + fitting.usage, learner)
        temperature = fit_temperature(fitting.logits, validation.classes) if recipe.calibrate else 1
        metrics = {"kept_epoch": fitting.kept.epoch, "temperature": temperature}
        metrics["objective"] = fitting.kept.validation
        launch.log(metrics=metrics | cost)

        with TemporaryDirectory(dir=folder) as scratch:
            learner.save(checkpoint := Path(scratch, "checkpoint"), temperature)
            learner.close()
            test = splits.held_out
            tested, tests = held_out_results(checkpoint, origin, test, recipe, yardstick, store)
            log_collection(launch, test, with_fields=True)
            with launch.artifacts() as artifacts:
                write_csv(tests, artifacts / "test.csv")
            launch.log(metrics=tested)
            provenance = Provenance(
                recipe=recipe.flat() | {"hyperparameters": settings.model_dump()},
                base=origin,
                data=collection.name,
                data_sha256=collection.data_sha256,
                fields=dict(collection.pool.template.fields),
                gains=learner.gains,
                metrics=metrics | tested,
                cost=cost,
                seen_queries=sorted(splits.seen | base.seen_queries),
            )
            version = register(store, launch, recipe.name, checkpoint, provenance)
        resume_from.unlink(missing_ok=True)
        launch.log(tags={"model": version.uri})
    stage.finish()
    return Training(store, launch.id, recipe.name, version.uri, metrics | cost | tested, tests)


def _collection(recipe: Recipe, stage: FirstStageSpec, store: Store) -> Collection:
    """The test queries keep the fields that a champion reads, so that `promote` can give it
    them."""
    fields = [*STUDY_FIELDS, *text_fields(recipe.data)]
    for alias in (CHAMPION, CHALLENGER):
        with suppress(UserError):  # There may be none yet.
            fields += Registry(store).resolve(f"models:/{recipe.name}@{alias}").provenance.fields
    data = recipe.data.keeping(fields)
    collection = with_first_stage(load_for_training(data, not stage.is_given), stage, data, store)
    return with_labelled_products(collection, data)


def _announce(learner: Learner, base: str) -> None:
    tell(f"Training {base} in {learner.local.precision} on {learner.local.hosting.device}")
    if learner.is_large and not learner.local.on_gpu:
        tell("This base needs hours on a CPU for a few thousand pairs. `recipe=cpu` needs minutes.")


def _final_training(
    learner: Learner,
    settings: Hyperparameters,
    training: Examples,
    validation: Examples,
    resume_from: Path,
    launch: OpenRun,
) -> Fitting:
    measure = learner.recipe.measure[0]

    def report(evaluation: Evaluation) -> None:
        log_evaluation(launch, evaluation, measure)
        tell(
            f"Epoch {evaluation.epoch:.3g}: loss {evaluation.train_loss:.4f}, "
            f"validation {measure.title} {evaluation.validation:.4f}"
        )

    launch.log(params={f"final.{name}": value for name, value in settings.model_dump().items()})
    fitting = Fitting(learner, settings, resume_from)
    fitting.run(training, validation, report)
    return fitting


def _log_setup(launch: OpenRun, learner: Learner, splits: Splits, base: dict[str, Any]) -> None:
    launch.log(
        params={"base.model": base["model"], "base.revision": base["revision"]},
        metrics={f"{part}_pairs": size for part, size in splits.parts.value_counts().items()},
        tags={"device": learner.local.hosting.device, "precision": learner.local.precision},
    )
    launch.log_json("recipe.json", learner.recipe.flat())
    with launch.artifacts() as folder:
        write_csv(splits.queries, folder / "splits.csv")


def _study_folder(learner: Learner, splits: Splits) -> Path:
    """Where the same command finds its trials and its checkpoint again."""
    recipe, collection = learner.recipe, splits.collection
    settings = recipe.model_dump(exclude=_NOT_OF_THE_SEARCH) | {"seed": recipe.seed}
    if recipe.measure[0] != NDCG_AT_10:
        settings["measure"] = str(recipe.measure[0])
    identity = [
        _STUDY_FORMAT,
        settings,
        learner.local.identity,
        {
            one: [digest, collection.gains_sha256[one]]
            for one, digest in collection.data_sha256.items()
        },
        sorted(splits.seen),
    ]
    folder = home() / "studies" / _digest(identity)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _claim_final_training(folder: Path, held: ExitStack) -> bool:
    try:
        held.enter_context(FileLock(folder / "final.lock").acquire(blocking=False))
    except Timeout:
        return False
    return True


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]
