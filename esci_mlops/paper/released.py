"""The predictions that the study's authors released, as runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops._plumbing.presets import read_presets
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import NO_LOCALE, among
from esci_mlops.core.predictions import predictions_table
from esci_mlops.core.runs import IMPORTED, MAIN, POOL, RELEASED, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.core.usage import Prices, usage_metrics, usd
from esci_mlops.paper.files import ReleasedFile
from esci_mlops.systems import UNKNOWN, Hosting, Tariff, Usage

_HOSTED = ("jev", "decider-api")


def released_runs(
    files: Sequence[ReleasedFile],
    collection: Collection,
    systems: Mapping[str, Mapping[str, Any]],
    prices: Prices,
    notes: list[str],
) -> dict[ReleasedFile, Run]:
    """The run of each file that answers the collection's candidates.

    Args:
        systems: The settings of those that a plan changes from their presets.
    """
    settings, candidates = read_presets() | dict(systems), collection.candidates.by_locale
    # The further conditions would enlarge the paper's families of tests.
    with_the_papers = not all(file.is_further for file in files) and not collection.retrieved
    runs, mismatch = {}, ""
    for file in files:
        # A single judged file, copied out of its folder, no longer says which locale it is.
        locale = NO_LOCALE if NO_LOCALE in candidates else file.locale
        if not file.is_known or locale not in candidates:
            continue
        key = RunKey(file.system, file.design.name, locale, file.condition)
        pairs, answers = candidates[locale], file.answers()
        ids = pairs.get(
            "released_id", pairs["pair_id" if collection.is_the_papers else "product_id"]
        )
        at = answers.index.get_indexer(pd.Index(ids))
        if answers.empty:
            notes.append(f"No run for {key}: every row of its file holds an error.")
        elif (at >= 0).any():
            own = answers.iloc[at[at >= 0]].set_axis(pairs.index[at >= 0])
            its = {
                **settings.get(file.system, {}),
                "supplementary": with_the_papers and file.is_further,
            }
            runs[file] = _run(key, file, own, collection, its, prices)
        elif not mismatch:
            mismatch = (
                f"{file.path}: the id {answers.index[0]!r} matches none in "
                f"{collection.name}, which "
                f"has {ids.iloc[0]!r}. Give the released folder as `data=` too."
            )
    if not runs:
        raise UserError(
            mismatch
            or f"No file such as {files[0].path} is of the study's systems and on the pairs of "
            f"{collection.name}. Give the released folder as both `predictions=` and `data=`."
        )
    return runs


def _run(
    key: RunKey,
    file: ReleasedFile,
    answers: pd.DataFrame,
    collection: Collection,
    settings: dict[str, Any],
    prices: Prices,
) -> Run:
    """`answers` are indexed as the locale's candidates are."""
    candidates = collection.candidates
    pairs, queries = candidates.by_locale[key.locale], candidates.queries
    answered = pairs.loc[answers.index]
    asked = queries.loc[queries["locale"] == key.locale, "query_id"]
    if key.condition != MAIN:  # These ran on a subset of the queries.
        asked = asked[among(asked, answered["query_id"])]
        pairs = pairs[among(pairs["query_id"], asked)]
    design = file.design.with_gains(collection.judgements.gains)
    probabilities = np.ascontiguousarray(answers.filter(like="probs."))
    predictions = predictions_table(answered, probabilities, design, bool(settings.get("rounded")))

    hosting, price = Hosting("GPU: the study's", gpus=1), {}
    if key.system in _HOSTED:
        price = {"usd_per_million_tokens": settings["usd_per_million_tokens"]}
        hosting = Hosting("Server: the vendor's, as the study timed it", UNKNOWN, Tariff(**price))
    tags = {
        name: settings.get(name) or None for name in ("rounded", "deployment_of", "supplementary")
    }
    tags |= {"device": hosting.device, "ranks": POOL, RELEASED: True}
    params = {"kind": IMPORTED, "predictions": str(file.path), **price, **prices.model_dump()}
    if candidates.first_stage:
        tags |= {"ranks": RETRIEVED, "first_stage": candidates.first_stage}
        params["depth"] = candidates.depth
    record = RunRecord(key, params, tags, _costs(answers, pairs, hosting, prices))
    return Run(record, predictions, pd.Index(asked))


def _costs(
    answers: pd.DataFrame, pairs: pd.DataFrame, hosting: Hosting, prices: Prices
) -> dict[str, float]:
    """From the means of the answers, so that a pair without one does not look free."""
    seconds, tokens = answers["latency_s"].mean(), answers["input_tokens"].mean()
    usage = Usage(busy_seconds=seconds, cpu_seconds=UNKNOWN, billed_tokens=tokens) * len(pairs)
    return usage_metrics(usage, hosting) | {
        "seconds_per_pair": seconds,
        "usd_per_1k_queries": usd(usage, hosting, prices) / pairs["query_id"].nunique() * 1000,
    }
