"""What gives a file's results their order and their places."""

from dataclasses import replace

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import QUERY_KEY
from esci_mlops.core.wording import counted, plain
from esci_mlops.data.formats.numbers import numbers
from esci_mlops.data.formats.schema import Schema
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.rankings.settings import RankingSpec

NUMBER = "rank_or_score"  # The last column of a file without a header.
_VALUES = {"score", "rank", "p_exact", "p_yes"}
_LAST_PLACE = 10**9


def with_order(results: Table, schema: Schema, options: RankingSpec, notes: list[str]) -> Table:
    """The results with a score, a rank or probabilities."""
    rows, by = results.rows, options.order_by
    if by != "row" and NUMBER in rows:
        name = by or _meaning_of_numbers(results)
        notes.append(f"Took the last column for the {name}.")
        return replace(results, rows=rows.rename(columns={NUMBER: name}))
    if by != "row" and not ({by} if by else _VALUES).isdisjoint(rows.columns):
        return results
    # Quepid's snapshots have the rating beside each result. Any other column might be a score.
    if by != "row" and (by or any(plain(header) != "rating" for header in results.unread)):
        error = schema.lacking(
            [by or "score"], [*results.headers.values(), *results.unread], results.where
        )
        raise UserError(f"{error} If the best result comes first, give `order_by=row`.")
    notes.append("Took the order of the rows for the ranking.")
    ranks = rows.groupby(_query_of(rows)).cumcount() + 1
    headers = {name: header for name, header in results.headers.items() if name != "rank"}
    return replace(results, rows=rows.assign(rank=ranks.astype("str")), headers=headers)


def is_shown(results: Table, options: RankingSpec) -> bool:
    """A page shows its ranks, whatever the scores. A TREC run goes by score, as trec_eval reads
    it, and in our own predictions `place` is only the order that settles ties."""
    if options.order_by:
        return options.order_by != "score"
    settles_ties = results.headerless or results.headers.get("rank") == "place"
    return "rank" in results.rows and not settles_ties


def places_with_gaps(table: pd.DataFrame, notes: list[str]) -> pd.Series:
    """For results in order, whose `place` counts them: the places that their ranks give."""
    ranks = table["rank"].round().clip(upper=_LAST_PLACE).astype(int)
    ranks += max(1 - ranks.min(), 0)  # Some tools count from 0.
    by_rank = table.assign(rank=ranks).sort_values([*QUERY_KEY, "rank"])
    before = by_rank["rank"] - by_rank.groupby(QUERY_KEY).cumcount() - 1
    unlisted = before.clip(lower=0).groupby([by_rank[key] for key in QUERY_KEY]).cummax()
    # The k-th result stands at the k-th lowest rank, also where scores gave the order.
    unlisted.index = table.sort_values([*QUERY_KEY, "place"]).index
    if unlisted.any():
        queries = table.loc[unlisted.index[unlisted > 0]].drop_duplicates(QUERY_KEY)
        notes.append(
            f"The ranks skip places in {counted(len(queries), 'query', 'queries')}, such as "
            f"{queries['query'].iloc[0]!r}. Each such place holds an unlisted result, which counts "
            "as unjudged. If only the order matters, give `rank_gaps=close`."
        )
    return table["place"] + unlisted


def tie_breakers(table: pd.DataFrame, where: str, notes: list[str]) -> pd.Series:
    """A first stage needs one order. Its rows give that only if they follow its scores: a judged
    sheet's often run from the best label to the worst."""
    rows = pd.Series(range(len(table)), table.index)
    tied = table.duplicated([*QUERY_KEY, "score"], keep=False)
    if "rank" in table or not tied.any():
        return rows
    remedy = "If the rows are in the order that your search shows, give `order_by=row`."
    steps = table.groupby(QUERY_KEY)["score"].diff().fillna(0)
    if not steps.any():
        raise UserError(
            f"In {where}, all the results of a query have the same score. {remedy} Otherwise "
            "export them with their ranks."
        )
    told = f"{counted(int(tied.sum()), 'result')} of {where} tie with another"
    if (steps <= 0).all():
        notes.append(f"{told}, and keep the order of their rows.")
        return rows
    notes.append(f"{told}, and are ordered by lot. {remedy}")
    return pd.Series(pd.util.hash_array(table["product_id"].to_numpy(object)), table.index)


def _query_of(rows: pd.DataFrame) -> list[pd.Series]:
    names = rows.columns.intersection(["locale", "query", "query_id"])
    return [rows[name] for name in names] or [rows["pair_id"] == ""]


def _meaning_of_numbers(results: Table) -> str:
    """Ranks are whole and rise from the top of each query. Scores have fractions."""
    values = pd.Series(numbers(results, NUMBER), results.rows.index)
    if (values % 1 != 0).any():
        return "score"
    queries = values.groupby(_query_of(results.rows))
    if values.min() in (0, 1) and not (queries.diff() <= 0).any():
        return "rank"
    raise UserError(
        f"{results.where} has no header, and its last column could be a rank, a score or a "
        "rating. Say which gives the order: `order_by=rank`, `order_by=score` or `order_by=row`."
    )
