"""Keeping registered versions away from the queries that they learnt from."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import among
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.runs import Run
from esci_mlops.core.wording import counted
from esci_mlops.store import Version

# The system whose runs, in a launch of `train`, rank queries that their model did not see.
TRAINED = "trained"


class NoEvidenceError(UserError):
    """There is no judged query that a version could fairly be measured on."""


def on_queries(run: Run, test: Collection) -> Run:
    queries = test.queries.loc[test.queries["locale"] == run.key.locale, "query_id"]
    predictions = run.predictions[among(run.predictions["query_id"], queries)].reset_index(
        drop=True
    )
    return replace(run, predictions=predictions, queries=run.queries[among(run.queries, queries)])


def was_seen(versions: Iterable[Version], queries: pd.DataFrame) -> pd.Series:
    seen = [query for version in versions for query in version.provenance.seen_queries]
    return query_hashes(queries["query"]).isin(seen) if seen else pd.Series(False, queries.index)


def seen_problems(version: Version, queries: pd.DataFrame) -> list[str]:
    seen = queries[was_seen([version], queries)]
    if seen.empty:
        return []
    return [
        f"{version.uri} saw {len(seen):,} of these {len(queries):,} queries in training or "
        f"validation, such as {seen['query'].iloc[0]!r}, which would flatter it. Add "
        "`leave_out_seen=True` to measure it on the others, or give other `data=`."
    ]


def without_seen(versions: Iterable[Version], collection: Collection) -> Collection:
    """The queries that none of the versions saw."""
    seen = was_seen(versions, collection.queries)
    if not seen.any():
        return collection
    unseen = collection.of_queries(collection.queries[~seen])
    if len(collection.judgements.table) and not unseen.judgements.table["gain"].any():
        raise NoEvidenceError(
            f"No query of {collection.name} is both unseen in training and has a relevant "
            "product. Give `data=` other judged queries."
        )
    return unseen.noting(
        f"Left out {counted(int(seen.sum()), 'query', 'queries')} seen in training."
    )
