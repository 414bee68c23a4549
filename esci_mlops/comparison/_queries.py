"""Where systems win and lose: single queries, and slices of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.comparison._decision import Decision
from esci_mlops.comparison._locale import ALL, SKIPPING, LocaleComparison, Row, adjusted, outcome_of
from esci_mlops.comparison._measured import MeasuredRun
from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.pairs import SLICE_PREFIX, among, looked_up, rows_in
from esci_mlops.core.predictions import ID_COLUMNS, in_served_order
from esci_mlops.core.wording import plain
from esci_mlops.metrics import paired_tests, weighted_mean, wins_and_losses

_SYSTEMS_SHOWN = 3
_QUERIES_SHOWN = 5
_RESULTS_SHOWN = 10
_MOST_RESULTS = 30
_SLICES = 20


def every_query(comparison: LocaleComparison) -> list[Row]:
    """A row for each query, with each system's value. One that ranked the judged pool beside
    retrieved products says so, since its values do not compare with theirs."""
    gauge = comparison.gauge
    mixed = len({run.record.ranks_the_pool for run in comparison.runs}) > 1
    columns = {}
    for run in comparison.runs:
        name = f"{gauge.measure.column} {run.name}"
        name += " (judged pool)" if mixed and run.record.ranks_the_pool else ""
        columns[name] = run.values()
        if skipping := comparison.views.get(SKIPPING):
            columns[f"{name}, unjudged skipped"] = run.values(way=skipping.way)
    about = gauge.queries.filter(["query_id", "query", "searches"])
    table = pd.concat([about, pd.DataFrame(columns)], axis=1)[comparison.counted]
    return [{"locale": comparison.locale, **row} for row in table.to_dict("records")]


def top_results(run: MeasuredRun, query_ids: pd.Series) -> pd.DataFrame:
    """The first results of some queries as they would be served, with their `rank`."""
    predictions = run.predictions.filter([*ID_COLUMNS, "score", "place"])
    shown = max(_RESULTS_SHOWN, min(run.gauge.measure.cutoff or 0, _MOST_RESULTS))
    return in_served_order(predictions[among(predictions["query_id"], query_ids)], shown)


def _shown_against(decision: Decision) -> tuple[MeasuredRun | None, list[MeasuredRun]]:
    """The system to beat, and the few that are worth reading against it query by query."""
    comparison = decision.comparison
    real = [
        run
        for run in dict.fromkeys([decision.featured, *comparison.contenders, *comparison.runs])
        if not run.is_chance
    ]
    bases = [decision.incumbent, *comparison.references, *real[1:]]
    base = next((run for run in bases if run in real), None)
    return base, [run for run in real if run is not base][:_SYSTEMS_SHOWN]


def side_by_side(decision: Decision) -> Iterator[Row]:
    """Both top tens, rank by rank, for the queries that gain and lose most."""
    comparison, (base, shown) = decision.comparison, _shown_against(decision)
    if base is None:
        return
    measure = comparison.gauge.measure.column
    for sides in (comparison.paired(run, base) for run in shown):
        ours, theirs = (side.values() for side in sides)
        skipping = comparison.views.get(SKIPPING)
        skipped = comparison.differences(*sides, way=skipping.way) if skipping else None
        counts = wins_and_losses(ours - theirs)
        gains = np.argsort(theirs - ours, kind="stable")[: min(counts["wins"], _QUERIES_SHOWN)]
        losses = np.argsort(ours - theirs, kind="stable")[: min(counts["losses"], _QUERIES_SHOWN)]
        queries = comparison.gauge.queries.iloc[np.concatenate([gains, losses])]
        tops = {
            prefix: _tops(side, queries["query_id"])
            for prefix, side in zip(("", "reference_"), sides, strict=True)
        }
        for at, query_id, query in queries[["query_id", "query"]].itertuples():
            about = sides[0].key | {
                "reference": base.run.key.system,
                "reference_design": base.run.key.design,
                "query_id": query_id,
                "query": query,
                measure: ours[at],
                f"reference_{measure}": theirs[at],
                "diff": ours[at] - theirs[at],
                **({} if skipped is None else {"diff_unjudged_skipped": skipped[at]}),
            }
            for rank in range(1, _RESULTS_SHOWN + 1):
                products = {
                    prefix + name: value
                    for prefix, top in tops.items()
                    for name, value in top.get((query_id, rank), {}).items()
                }
                if products:
                    yield about | {"rank": rank} | products


def slice_columns(collection: Collection, names: Sequence[str]) -> list[str]:
    """The queries' column for each name, whatever its case and spacing; and those of the traffic
    that have few enough values to be kinds of query."""
    queries = collection.queries
    columns = [str(name) for name in queries if str(name).startswith(SLICE_PREFIX)]
    headers = {name.removeprefix(SLICE_PREFIX): name for name in columns}
    known = {plain(header): column for header, column in headers.items()}
    uneven = {plain(n.removeprefix(SLICE_PREFIX)): why for n, why in collection.not_slices.items()}
    for name in (name for name in names if plain(name) not in known):
        if plain(name) in uneven:
            raise UserError(
                f"The column {name!r} cannot be a slice: {uneven[plain(name)]}. Give each query "
                "one value, and name the file with `data=`: no new scoring is needed."
            )
        cause = unknown("slice", name, headers) if headers else f"There is no slice {name!r}."
        raise UserError(
            f"{cause} A slice is a further column of the judged file or of `traffic=`, with one "
            "value for each query. After adding one, name the file: no new scoring is needed."
        )
    of_traffic = collection.traffic.slices if collection.traffic else []
    kinds = [name for name in of_traffic if 1 < queries[name].nunique() <= _SLICES]
    return list(dict.fromkeys([*(known[plain(name)] for name in names), *kinds]))


def slices(comparison: LocaleComparison, column: str) -> Iterator[Row]:
    """Each system against the first reference in each slice. Its slices are one family."""
    if not comparison.references:
        return
    gauge, reference = comparison.gauge, comparison.references[0]
    weights = np.ones(len(gauge.queries)) if gauge.weights is None else gauge.weights
    counted = comparison.counted & (weights > 0)
    values = gauge.queries[column].replace("", "(blank)")
    largest = (
        values[counted].value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    )
    if len(largest) > _SLICES:
        largest = largest[: _SLICES - 1].append(pd.Index(["(all others)"]))
        values = values.where(values.isin(largest), largest[-1])
    runs, slices = (
        comparison.runs,
        {value: counted & (values == value).to_numpy() for value in largest},
    )
    ways = [view.way for name, view in comparison.views.items() if name in (ALL, SKIPPING)]
    differences = [comparison.differences(run, reference, way=way) for way in ways for run in runs]
    # The study's own test misleads on sets as small as slices are.
    by_slice = [
        paired_tests(np.column_stack(differences), weights=weights * members).to_dict("records")
        for members in slices.values()
    ]
    families: list[Any] = list(zip(*by_slice, strict=True))
    for at, run in enumerate(runs if slices else []):
        overall = comparison.outcome(run, reference)
        tested = zip(*map(adjusted, families[at :: len(runs)]), strict=True)
        for (value, members), (test, *skipped) in zip(slices.items(), tested, strict=True):
            outcome = "depends" if overall == "depends" else outcome_of([test, *skipped])
            used = members & ~np.isnan(differences[at])
            yield {
                **run.key,
                "column": column.removeprefix(SLICE_PREFIX),
                "slice": value,
                "queries": int(used.sum()),
                "traffic_share": gauge.traffic_share(used),
                gauge.measure.column: weighted_mean(run.values(), weights * members),
                "reference": reference.run.key.system,
                "reference_design": reference.run.key.design,
                **test,
                **({"diff_unjudged_skipped": skipped[0]["diff"]} if skipped else {}),
                "significant": outcome in ("better", "worse"),
                "outcome": outcome,
            }


def _tops(run: MeasuredRun, query_ids: pd.Series) -> dict[tuple[str, int], Row]:
    """By query id and rank."""
    ranked = top_results(run, query_ids).assign(locale=run.gauge.locale)
    judged = run.gauge.judged.pairs
    labels = looked_up(judged["label"], rows_in(judged, ranked))
    products = zip(
        ranked["product_id"], run.gauge.collection.titles_of(ranked), labels, strict=True
    )
    places = zip(ranked["query_id"], ranked["rank"], strict=True)
    names = ("product_id", "title", "label")
    return {
        place: dict(zip(names, product, strict=True))
        for place, product in zip(places, products, strict=True)
    }
