"""Where systems win and lose: single queries, and slices of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.comparison._contest import Contest, Row, adjusted
from esci_mlops.comparison._recommendation import Recommendation
from esci_mlops.comparison._results import Result
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.data import SLICE_PREFIX, Judgements, plain
from esci_mlops.metrics import CUTOFF, paired_tests, wins_and_losses

_SYSTEMS_SHOWN = 3
_QUERIES_SHOWN = 5
_SLICES = 20


def shown_against(advice: Recommendation) -> tuple[Result | None, list[Result]]:
    """The system to beat, and the few that are worth reading against it query by query."""
    contest = advice.contest
    ranked = dict.fromkeys([advice.featured, *contest.results])
    real = [result for result in ranked if not result.is_chance]
    base = next((r for r in [*contest.references, *real[1:]] if not r.is_chance), None)
    return base, [result for result in real if result is not base][:_SYSTEMS_SHOWN]


def side_by_side(advice: Recommendation) -> Iterator[Row]:
    """Both top tens, rank by rank, for the queries that gain and lose most."""
    contest = advice.contest
    base, shown = shown_against(advice)
    if base is None:
        return
    for result in shown:
        ours, theirs = contest.ndcg[result], contest.ndcg[base]
        counts = wins_and_losses(ours - theirs)
        gains = np.argsort(theirs - ours, kind="stable")[: min(counts["wins"], _QUERIES_SHOWN)]
        losses = np.argsort(ours - theirs, kind="stable")[: min(counts["losses"], _QUERIES_SHOWN)]
        positions = np.concatenate([gains, losses])
        queries = contest.queries.iloc[positions]
        tops = {
            prefix: _top_tens(side, queries["query_id"])
            for prefix, side in (("", result), ("reference_", base))
        }
        for at, query_id, query in zip(
            positions, queries["query_id"], queries["query"], strict=True
        ):
            about = result.key | {
                "reference": base.run.key.system,
                "reference_design": base.run.key.design,
                "query_id": query_id,
                "query": query,
                "ndcg_at_10": ours[at],
                "reference_ndcg_at_10": theirs[at],
                "diff": ours[at] - theirs[at],
            }
            for rank in range(1, CUTOFF + 1):
                products = {
                    prefix + name: value
                    for prefix, top in tops.items()
                    for name, value in top.get((query_id, rank), {}).items()
                }
                if products:
                    yield about | {"rank": rank} | products


def slice_columns(judgements: Judgements, names: Sequence[str]) -> list[str]:
    """The judged table's column for each name, whatever its case and spacing."""
    columns = [name for name in judgements.table if str(name).startswith(SLICE_PREFIX)]
    headers = {str(name).removeprefix(SLICE_PREFIX): str(name) for name in columns}
    known = {plain(header): column for header, column in headers.items()}
    uneven = {
        plain(name.removeprefix(SLICE_PREFIX)): w for name, w in judgements.not_slices.items()
    }
    for name in names:
        if plain(name) in uneven:
            raise UserError(
                f"The column {name!r} cannot be a slice: {uneven[plain(name)]}. Give each query "
                "one value, and name the file with `data=`: no new scoring is needed."
            )
        if plain(name) not in known:
            cause = unknown("slice", name, headers) if headers else f"There is no slice {name!r}."
            raise UserError(
                f"{cause} A slice is a further column of the judged file with one value for each "
                "query. After adding one, name the file with `data=`: no new scoring is needed."
            )
    return list(dict.fromkeys(known[plain(name)] for name in names))


def slices(contest: Contest, column: str) -> Iterator[Row]:
    """Each system against the first reference in each slice. Its slices are one family."""
    if not contest.references:
        return
    reference = contest.references[0]
    by_query = contest.pairs.groupby("query_id")[column].first()
    values = by_query.reindex(contest.queries["query_id"]).fillna("").replace("", "(blank)")
    largest = values.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    if len(largest) > _SLICES:
        largest = largest[: _SLICES - 1].append(pd.Index(["(all others)"]))
        values = values.where(values.isin(largest), largest[-1])
    ndcg = np.column_stack(list(contest.ndcg.values()))
    differences = ndcg - contest.ndcg[reference][:, None]
    families: list[list[Row]] = [[] for _ in contest.results]
    for value in largest:
        members = (values == value).to_numpy()
        # The study's own test misleads on sets as small as slices are.
        tests: list[Any] = paired_tests(differences[members]).to_dict("records")
        for at, result in enumerate(contest.results):
            about = {"column": column.removeprefix(SLICE_PREFIX), "slice": value}
            measures = {
                "queries": int(members.sum()),
                "ndcg_at_10": ndcg[members, at].mean(),
                "reference": reference.run.key.system,
                "reference_design": reference.run.key.design,
            }
            families[at].append({**result.key, **about, **measures, **tests[at]})
    for family in families:
        yield from adjusted(family)


def _top_tens(result: Result, query_ids: pd.Series) -> dict[tuple[str, int], Row]:
    """By query id and rank."""
    ranked = result.predictions[result.predictions["query_id"].isin(query_ids)]
    ranked = ranked.sort_values(["score", "pair_id"], ascending=[False, True])
    judged = result.pairs[result.pairs["query_id"].isin(query_ids)].set_index("pair_id")
    judged = judged.reindex(ranked["pair_id"])
    titles = judged["title"].where(judged["title"] != "", judged["product_text"].str[:200])
    products = zip(ranked["product_id"], titles.fillna(""), judged["label"].fillna(""), strict=True)
    places = zip(ranked["query_id"], ranked.groupby("query_id").cumcount() + 1, strict=True)
    names = ("product_id", "title", "label")
    return {
        place: dict(zip(names, product, strict=True))
        for place, product in zip(places, products, strict=True)
    }
