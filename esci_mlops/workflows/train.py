"""The `train` command: a recipe in, a registered challenger out."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from esci_mlops._plumbing.environment import home
from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.core.wording import dollars
from esci_mlops.data import DataSpec
from esci_mlops.store import CHALLENGER, OpenRun, Provenance, Registry, Store, register, show_links
from esci_mlops.systems import Usage
from esci_mlops.training._product_fields import product_fields
from esci_mlops.training.fitting import Evaluation, Fitting
from esci_mlops.training.learner import Examples, Learner
from esci_mlops.training.losses import fit_temperature
from esci_mlops.training.recipe import Hyperparameters, Recipe
from esci_mlops.training.splits import Splits, load_splits
from esci_mlops.workflows._bases import find_base
from esci_mlops.workflows._held_out import held_out_metrics
from esci_mlops.workflows._training_runs import log_evaluation, training_cost

_STUDY_FORMAT = 1
# These change no trial's result, or count through the hashes of the data and of the base.
_NOT_OF_THE_STUDY = {
    "name",
    "trials",
    "prices",
    "checkpoint_minutes",
    "base",
    *DataSpec.model_fields,
} - {"seed"}


def train(
    recipe: Recipe, store: Store, fresh: bool = False, study_store: str | None = None
) -> None:
    base = find_base(recipe, Registry(store))
    splits = load_splits(recipe, base.seen_queries)
    tell(f"{splits.judgements.describe()}\n  {splits.describe()}")
    fields = product_fields(recipe, splits.judgements)
    learner = Learner(recipe, base.model, base.revision, splits.judgements.gains)
    origin: dict[str, Any] = {
        "model": base.uri or learner.local.checkpoint.model,
        "revision": learner.local.checkpoint.revision,
        "can_rank": learner.base_can_rank,
    }
    _announce(learner, origin["model"])
    training, validation = (learner.examples(splits[part]) for part in ("train", "validation"))

    params = {"data": recipe.data, "name": recipe.name, "trials": recipe.trials}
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
                return tell("No trial is left to start. Another process will register the model.")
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
        metrics["objective"] = fitting.kept.validation_ndcg_at_10
        launch.log(metrics=metrics | cost)

        with TemporaryDirectory(dir=folder) as scratch:
            learner.save(checkpoint := Path(scratch, "checkpoint"), temperature)
            learner.close()
            tested = held_out_metrics(checkpoint, origin, splits.held_out, recipe, launch)
            launch.log(metrics=tested)
            provenance = Provenance(
                recipe=recipe.model_dump(mode="json") | {"hyperparameters": settings.model_dump()},
                base=origin,
                data=splits.judgements.name,
                data_sha256=splits.judgements.data_sha256,
                fields=fields,
                gains=learner.gains,
                metrics=metrics | tested,
                cost=cost,
                seen_queries=sorted(splits.seen | base.seen_queries),
            )
            version = register(store, launch, recipe.name, checkpoint, provenance)
        resume_from.unlink(missing_ok=True)
        launch.log(tags={"model": version.uri})
        tell(
            f"\nTraining took {cost['seconds']:,.0f} seconds, or US${dollars(cost['usd'])}.\n"
            f"Registered {version.uri} as @{CHALLENGER}. To make it the champion: "
            f"esci-mlops promote --name {recipe.name}"
        )
        show_links(store, launch.id)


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
    def report(evaluation: Evaluation) -> None:
        log_evaluation(launch, evaluation)
        tell(
            f"Epoch {evaluation.epoch:.3g}: loss {evaluation.train_loss:.4f}, "
            f"validation nDCG@10 {evaluation.validation_ndcg_at_10:.4f}"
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
    launch.log_json("recipe.json", learner.recipe.model_dump(mode="json"))
    with launch.artifacts() as folder:
        write_csv(splits.queries, folder / "splits.csv")


def _study_folder(learner: Learner, splits: Splits) -> Path:
    """Where the same command finds its trials and its checkpoint again."""
    identity = [
        _STUDY_FORMAT,
        learner.recipe.model_dump(exclude=_NOT_OF_THE_STUDY),
        learner.local.identity,
        splits.judgements.fingerprints,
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
