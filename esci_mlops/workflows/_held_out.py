"""The trained model on the test queries, through the scorer that `score` and serving use."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from esci_mlops._plumbing.spreadsheets import write_csv
from esci_mlops.data import Judgements
from esci_mlops.metrics import classification_metrics, per_query, ranking_metrics
from esci_mlops.scoring import Answerer, Budget
from esci_mlops.store import OpenRun, log_judgements
from esci_mlops.training.recipe import Recipe
from esci_mlops.workflows._evidence import base_settings, evidence, plan_against, show_evidence
from esci_mlops.workflows.score import checked_jobs

_TRAINED = "trained"


def held_out_metrics(
    checkpoint: Path, base: dict[str, Any], test: Judgements, recipe: Recipe, launch: OpenRun
) -> dict[str, float]:
    """Its measures, beside those of BM25 and of its base. The queries are kept for `promote`."""
    shared = {"device": recipe.device, "max_length": recipe.max_length}
    models = {_TRAINED: shared | {"model": str(checkpoint)}}
    if base["can_rank"]:
        models["base"] = shared | base_settings(base)
    plan, answerer = plan_against(models, bm25=True), Answerer(Budget(0))
    try:
        jobs = checked_jobs(plan, test, answerer)
        predictions = {(job.system, job.locale): answerer.predict(job)[0] for job in jobs}
    finally:
        answerer.close()

    queries = {key: per_query(test.by_locale[key[1]], table) for key, table in predictions.items()}
    tests = evidence(queries, _TRAINED)
    show_evidence(tests, "nDCG@10 on the test queries, which training and tuning did not see")
    own = {locale: predictions[_TRAINED, locale] for locale in test.by_locale}
    log_judgements(launch, test)
    with launch.artifacts() as folder:
        write_csv(tests, folder / "test.csv")

    measures = ranking_metrics(pd.concat(queries[_TRAINED, locale] for locale in own))
    measures |= classification_metrics(_pooled(test.by_locale), _pooled(own))
    for locale in own if len(own) > 1 else ():
        name = "ndcg_at_10_in_" + re.sub(r"\W", "_", locale)
        measures[name] = queries[_TRAINED, locale]["ndcg_at_10"].mean()
    for row in tests.drop_duplicates("reference").to_dict("records"):
        measures[f"ndcg_at_10_of_{row['reference']}"] = row["reference_ndcg_at_10"]
    return {f"test_{name}": float(value) for name, value in measures.items() if pd.notna(value)}


def _pooled(by_locale: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A pair's id is unique only within its locale."""
    parts = (t.assign(pair_id=t["pair_id"] + f" {locale}") for locale, t in by_locale.items())
    return pd.concat(parts, ignore_index=True)
