"""Keeping registered versions away from the queries that they learnt from."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.queries import query_hashes
from esci_mlops.core.wording import counted
from esci_mlops.data import Judgements
from esci_mlops.workflows._scorers import registered_version
from esci_mlops.workflows.plans import Plan

if TYPE_CHECKING:
    from esci_mlops.store import Version


def seen_problems(version: "Version", pairs: pd.DataFrame) -> list[str]:
    seen = pairs[_was_seen(version, pairs)]
    if seen.empty:
        return []
    return [
        f"{version.uri} saw {_queries(seen):,} of these {_queries(pairs):,} queries in training or "
        f"validation, such as {seen['query'].iloc[0]!r}, which would flatter it. Add "
        "`leave_out_seen=` to leave them out for every system, or give other `data=`."
    ]


def without_seen(plan: Plan, judgements: Judgements) -> Judgements:
    """The queries that no version in the plan saw, so that all systems stay comparable."""
    table = judgements.table
    seen = pd.Series(False, table.index)
    for name, system in (plan.systems | plan.stages).items():
        with suppress(UserError):  # Planning reports it, beside every other problem.
            if version := registered_version(name, system.settings):
                seen |= _was_seen(version, table)
    if not seen.any():
        return judgements
    if not table.loc[~seen, "gain"].any():
        raise UserError(
            f"No query of {judgements.name} is both unseen in training and has a relevant "
            "product. Give `data=` other judged queries."
        )
    note = f"Left out {counted(_queries(table[seen]), 'query', 'queries')} seen in training."
    unseen = table[~seen].reset_index(drop=True)
    return replace(judgements, table=unseen, notes=(*judgements.notes, note))


def _was_seen(version: "Version", pairs: pd.DataFrame) -> pd.Series:
    return query_hashes(pairs["query"]).isin(version.provenance.seen_queries)


def _queries(pairs: pd.DataFrame) -> int:
    return pairs.groupby(["locale", "query_id"]).ngroups
