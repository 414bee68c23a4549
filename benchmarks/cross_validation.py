"""The `cpu` recipe with labels, with teachers and with both, beside `minilm` and the teachers.

python -m benchmarks.cross_validation DATA FOLDER [VARIANT ...]

The folds are those of `train --folds 3`, so each query is scored once, by a model that did not see
it. A finished variant is kept in FOLDER, and the table shows all that are there.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from esci_mlops.cli._terminal import say, show_table
from esci_mlops.core.collection import Collection
from esci_mlops.core.measures import NDCG_AT_10
from esci_mlops.core.runs import Run
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.metrics import JudgedQueries, paired_tests
from esci_mlops.store import Store
from esci_mlops.training import load_recipe
from esci_mlops.training.splitting import split_in_folds
from esci_mlops.training.teaching import agreement
from esci_mlops.workflows._cross_validation import cross_validated
from esci_mlops.workflows._students import Students, ranked
from esci_mlops.workflows._teachers import Teachers
from esci_mlops.workflows._trainer import Trainer
from esci_mlops.workflows.lineup import Lineup

FOLDS = 3
MXBAI = {"kind": "cross-encoder", "model": "mixedbread-ai/mxbai-rerank-xsmall-v1"}
TEACHERS = {"multilingual": {"max_length": 96}, "mxbai": MXBAI | {"max_length": 96}}
UNTRAINED = {"minilm": {}, "base": {"preset": "minilm", "max_length": 64}}
RECIPES = {
    "labels": {},
    "taught": {"teacher": list(TEACHERS), "learn_from_labels": False},
    "both": {"teacher": list(TEACHERS)},
}


def run_of(variant: str, collection: Collection, store: Store) -> Run:
    recipe = load_recipe("cpu", {"folds": FOLDS} | RECIPES.get(variant, {}))
    if variant in UNTRAINED:
        return ranked({variant: UNTRAINED[variant]}, collection, recipe, store)[0]
    _, folds = split_in_folds(collection, recipe)
    if recipe.teacher or variant == "teachers":
        lesson = Teachers(Lineup.of(TEACHERS), collection, store, budget_usd=0).teach()
        if variant == "teachers":
            return lesson.runs[0]
        folds = [fold.taught(lesson.on(fold.pairs)) for fold in folds]
    (learner,) = Students(recipe, store, None).learners
    learner.gains = collection.judgements.gains if recipe.learn_from_labels else {}
    with store.launch("train", {"name": variant}) as launch, Trainer([learner], store) as trainer:
        _, (run,) = cross_validated(trainer, folds, launch)
        trainer.forget()
    return run


def gain(own: pd.Series, other: pd.Series | None) -> str:
    if other is None or own is other:
        return ""
    test = paired_tests((own - other).dropna().to_numpy()[:, None]).iloc[0]
    return f"{test['diff']:+.3f} [{test['ci_low']:+.3f}, {test['ci_high']:+.3f}]"


def main(data: str, folder: str, *variants: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    store, collection = (
        Store(None, f"sqlite:///{folder}/mlflow.db"),
        load_collection(DataSpec(data=data)),
    )
    paths = {name: Path(folder, f"{name}.parquet") for name in [*UNTRAINED, "teachers", *RECIPES]}
    for name in variants or paths:
        if not paths[name].exists():
            started, run = time.process_time(), run_of(name, collection, store)
            cpu_ms = 1000 * run.record.metrics["cpu_seconds"] / len(run.predictions)
            run.predictions.assign(locale=run.key.locale, cpu_ms=cpu_ms).to_parquet(paths[name])
            say(f"{name}: {time.process_time() - started:,.0f} CPU-seconds")

    runs = {name: pd.read_parquet(path) for name, path in paths.items() if path.exists()}
    judged = JudgedQueries(collection.judgements.table)
    ndcg = {
        name: judged.measure(run, [NDCG_AT_10])[NDCG_AT_10.column] for name, run in runs.items()
    }
    agreed = {}
    for name, run in runs.items() if "teachers" in runs else ():
        teacher = runs["teachers"].set_index("pair_id")["score"]
        agreed[name] = agreement(run.assign(teacher=run["pair_id"].map(teacher)))
    rows = (
        [
            name,
            f"{ndcg[name].mean():.4f}",
            *(gain(ndcg[name], ndcg.get(other)) for other in UNTRAINED),
            f"{agreed[name].mean():.3f}" if agreed else "",
            gain(agreed[name], agreed.get("base")) if agreed else "",
            f"{run['cpu_ms'][0]:.1f}",
        ]
        for name, run in runs.items()
    )
    headers = ["Model", "nDCG@10", "Over minilm", "Over base", "Agreement", "Over base", "CPU-ms"]
    show_table(f"{FOLDS} folds of {len(judged.ids)} queries, with 95% intervals", headers, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
