"""Stability conditions: the same pairs with the options reordered, or simply sent again."""

import pandas as pd

from esci_mlops.core.designs import Design
from esci_mlops.core.study import draw_queries, seeded


def stability_subset(pairs: pd.DataFrame, locale: str, queries: int) -> pd.DataFrame:
    drawn = draw_queries(pairs["query_id"].unique(), queries, seeded(locale, "subset"))
    return pairs[pairs["query_id"].isin(drawn)].reset_index(drop=True)


def design_under(condition: str, design: Design, locale: str) -> Design | None:
    """The design as a condition presents it, or None if its options have no order to change."""
    if condition not in ("reversed", "shuffled"):
        return design
    if design.type != "choice":
        return None
    keys = design.keys
    if condition == "reversed":
        return design.reordered(keys[::-1])
    seeded(locale, "shuffle").shuffle(keys)
    if keys in (design.keys, design.keys[::-1]):
        keys = design.keys[1:] + design.keys[:1]
    return design.reordered(keys)


def resend_number(condition: str) -> int:
    """Part of an answer's key, so that a resend is never served an earlier answer."""
    return int(condition.removeprefix("resend-")) if condition.startswith("resend-") else 0
