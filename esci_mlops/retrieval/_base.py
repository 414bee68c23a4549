"""What every first stage takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import pandas as pd

Hit = Mapping[str, str]
# More than a reranker is likely to read, so that launches at other depths rank the same results.
USUAL_SIZE = 100


@dataclass(frozen=True, eq=False)
class Retrieved:
    """
    Attributes:
        results: `locale`, `query_id`, `product_id`, `place` from 1, and a text column
            `field.NAME` for each product field that the hits supply.
        searches: The queries as they were given, those without results too, with the `seconds`
            that each took and when it was `searched_at`, in UTC.
        identity: All that decides the results, as far as it can be known. It holds no secret.
    """

    results: pd.DataFrame
    searches: pd.DataFrame
    identity: dict[str, Any]


class Retriever(Protocol):
    def retrieve(self, queries: pd.DataFrame, size: int) -> Retrieved:
        """The best `size` products for each row of `locale`, `query_id` and `query`."""


@dataclass(frozen=True)
class Search:
    """One query's hits, best first. Each has a `product_id`, and maybe product fields."""

    hits: Sequence[Hit]
    seconds: float
    searched_at: datetime


def gathered(
    queries: pd.DataFrame,
    searches: Sequence[Search],
    identity: dict[str, Any],
    fields: Sequence[str] = (),
) -> Retrieved:
    """One search for each row of the queries, as tables."""
    queries = queries[["locale", "query_id", "query"]].reset_index(drop=True)
    hits = [hit for search in searches for hit in search.hits]
    asked = queries.loc[queries.index.repeat([len(search.hits) for search in searches])]
    columns = ["product_id", *(f"field.{name}" for name in fields)]
    results = pd.DataFrame(hits, index=asked.index, columns=columns, dtype="str")
    results.insert(0, "locale", asked["locale"])
    results.insert(1, "query_id", asked["query_id"])
    results.insert(3, "place", asked.groupby(level=0).cumcount() + 1)
    timed = queries.assign(
        seconds=[search.seconds for search in searches],
        searched_at=pd.to_datetime([search.searched_at for search in searches], utc=True),
    )
    return Retrieved(results.reset_index(drop=True), timed, identity)
