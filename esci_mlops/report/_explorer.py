"""What the page's script needs to set any two systems side by side, query by query."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.comparison import MeasuredRun, top_results
from esci_mlops.core.pairs import NO_LOCALE, looked_up, rows_in
from esci_mlops.core.tokens import language_of
from esci_mlops.report._amounts import place
from esci_mlops.report._standings import Standings

MOST_QUERIES = 1000  # Of a locale. With the paper's 27 systems, the page then takes about 3 MB.


def explorer(standings: Standings) -> dict[str, Any] | None:
    """None if the locale has no two systems that compare."""
    comparison, gauge = standings.comparison, standings.comparison.gauge
    featured, anchor = standings.decision.featured, standings.anchor
    runs = [run for run in standings.runs if not run.is_chance]
    if len(runs) < 2:
        return None
    theirs = next(run for run in [anchor, *runs[1:]] if run in runs)
    ours = next(run for run in [featured, *runs] if run in runs and run is not theirs)
    kept = _largest_movers(standings, ours, theirs)
    queries = gauge.queries.iloc[kept]
    products, rankings = _ranked(standings, runs, queries["query_id"])
    ways = [comparison.views[name].way for name in standings.subsets]
    gains = gauge.collection.judgements.gains
    return {
        "locale": gauge.locale,
        "place": place(gauge.locale),
        "language": "" if gauge.locale == NO_LOCALE else language_of(gauge.locale),
        "total": comparison.query_count,
        "pair": [runs.index(ours), runs.index(theirs)],
        "worth": [[label, gain / max(gains.values())] for label, gain in gains.items()],
        "queries": queries["query"].where(queries["query"] != "", queries["query_id"]).tolist(),
        "traffic": None if gauge.weights is None else gauge.weights[kept].tolist(),
        "products": products,
        "systems": [
            {
                "name": run.name,
                "values": [_rounded(run.values(way=way)[kept]) for way in ways],
                "rankings": ranking,
            }
            for run, ranking in zip(runs, rankings, strict=True)
        ],
    }


def _ranked(standings: Standings, runs: list[MeasuredRun], ids: pd.Series) -> tuple[Any, Any]:
    """Each query's products as title and label; and for each run and query, the positions in that
    list of its first results, with -1 for none."""
    gauge = standings.comparison.gauge
    tops = [top_results(run, ids)[["query_id", "product_id", "rank"]] for run in runs]
    results = pd.concat(tops, ignore_index=True)
    codes, met = pd.factorize(results["query_id"])
    query, product = pd.Index(ids).get_indexer(met)[codes], pd.factorize(results["product_id"])[0]
    _, first, pair = np.unique(query * len(results) + product, True, True)
    starts = np.searchsorted(query[first], np.arange(len(ids) + 1))
    rank = results["rank"].to_numpy(int)
    rankings = np.full((len(runs), len(ids), rank.max(initial=0)), -1)
    system = np.repeat(np.arange(len(runs)), list(map(len, tops)))
    rankings[system, query, rank - 1] = pair - starts[query]

    pairs = results.iloc[first].assign(locale=gauge.locale)
    labels = looked_up(gauge.judged.pairs["label"], rows_in(gauge.judged.pairs, pairs)).tolist()
    about = zip(
        gauge.collection.titles_of(pairs), pairs["product_id"].tolist(), labels, strict=True
    )
    products = [(title or product_id, label) for title, product_id, label in about]
    return [products[start:end] for start, end in pairwise(starts)], rankings.tolist()


def _largest_movers(standings: Standings, ours: MeasuredRun, theirs: MeasuredRun) -> Any:
    comparison = standings.comparison
    counted = np.flatnonzero(comparison.counted)
    moved = np.nan_to_num(np.abs(comparison.differences(ours, theirs)[counted]))
    return np.sort(counted[np.argsort(-moved, kind="stable")[:MOST_QUERIES]])


def _rounded(values: Any) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(6).tolist()]
