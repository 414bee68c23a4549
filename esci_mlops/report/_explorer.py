"""What the page's script needs to set any two systems side by side, query by query."""

import math
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.comparison import MeasuredRun, top_results
from esci_mlops.core.pairs import NO_LOCALE, looked_up, rows_in
from esci_mlops.core.tokens import language_of
from esci_mlops.report._amounts import place
from esci_mlops.report._standings import Standings

MOST_QUERIES = 1000  # Of a locale. With the paper's 27 systems, the page then takes about 3 MB.
_PAIR = ["query_id", "product_id"]


def explorer(standings: Standings) -> dict[str, Any] | None:
    """A query lists its products, and a ranking is their positions in that list."""
    comparison, gauge = standings.comparison, standings.comparison.gauge
    featured, anchor = standings.decision.featured, standings.anchor
    runs = [run for run in standings.runs if not run.is_chance]
    if len(runs) < 2:
        return None
    theirs = next(run for run in [anchor, *runs[1:]] if run in runs)
    ours = next(run for run in [featured, *runs] if run in runs and run is not theirs)
    kept = _largest_movers(standings, ours, theirs)
    queries = gauge.queries.iloc[kept]
    ids = pd.Index(queries["query_id"])
    tops = [top_results(run, queries["query_id"]) for run in runs]
    products = pd.concat(top[_PAIR] for top in tops).drop_duplicates(ignore_index=True)
    products["at"] = products.groupby("query_id").cumcount()
    titles = gauge.collection.titles_of(products.assign(locale=gauge.locale))
    labels = looked_up(gauge.judged.pairs["label"], rows_in(gauge.judged.pairs, products))
    described = zip(products["product_id"].tolist(), titles, labels.tolist(), strict=True)

    def by_query(table: pd.DataFrame, values: Any) -> list[list[Any]]:
        lists: list[list[Any]] = [[] for _ in ids]
        for query, value in zip(ids.get_indexer(table["query_id"]).tolist(), values, strict=True):
            lists[query].append(value)
        return lists

    ways = [comparison.views[name].way for name in standings.subsets]
    gains, at = gauge.collection.judgements.gains, products["at"].to_numpy()
    return {
        "locale": gauge.locale,
        "place": place(gauge.locale),
        "language": "" if gauge.locale == NO_LOCALE else language_of(gauge.locale),
        "total": comparison.query_count,
        "pair": [runs.index(ours), runs.index(theirs)],
        "worth": [[label, gain / max(gains.values())] for label, gain in gains.items()],
        "queries": queries["query"].where(queries["query"] != "", queries["query_id"]).tolist(),
        "traffic": None if gauge.weights is None else gauge.weights[kept].tolist(),
        "products": by_query(products, ([title or id_, label] for id_, title, label in described)),
        "systems": [
            {
                "name": run.name,
                "values": [_rounded(run.values(way=way)[kept]) for way in ways],
                "rankings": by_query(top, at[rows_in(products, top)].tolist()),
            }
            for run, top in zip(runs, tops, strict=True)
        ],
    }


def _largest_movers(standings: Standings, ours: MeasuredRun, theirs: MeasuredRun) -> Any:
    comparison = standings.comparison
    counted = np.flatnonzero(comparison.counted)
    moved = np.nan_to_num(np.abs(comparison.differences(ours, theirs)[counted]))
    return np.sort(counted[np.argsort(-moved, kind="stable")[:MOST_QUERIES]])


def _rounded(values: Any) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.round(6).tolist()]
