"""From a row for each judgement to a row for each judged pair."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

import pandas as pd

from esci_mlops.core.errors import UserError
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.columns import TEXT_NAMES
from esci_mlops.data.cleaning.labels import gain_of_labels, rating_of, spelled
from esci_mlops.data.formats.limits import MAX_CANDIDATES
from esci_mlops.data.formats.tables import Table
from esci_mlops.data.spec import DataSpec

_PAIR = ["locale", "query_id", "product_id"]


def _as_quepid(ratings: list[float]) -> float:
    return math.floor((fmean(ratings) if len(ratings) < 3 else ratings[-3]) + 0.5)


# Each rule gets a pair's labels from the worst to the best.
_OF_RATINGS: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "quepid": _as_quepid}
_OF_LABELS: dict[str, Callable[[list[str]], str]] = {
    "lowest": lambda labels: labels[0],
    "highest": lambda labels: labels[-1],
    "majority": lambda labels: Counter(labels).most_common(1)[0][0],
}


def label_places(table: Table) -> dict[str, str]:
    """Where each label first stands, for messages."""
    firsts = table.rows["label"].drop_duplicates()
    return {label: table.place(row) for row, label in firsts.items()}


def distinct_pairs(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    rows = table.rows
    repeated = rows.duplicated(_PAIR, keep=False)
    if repeated.any():
        merged = _merged(table, rows[repeated], spec, notes)
        table = replace(table, rows=pd.concat([rows[~repeated], merged]))
    if table.rows.duplicated(["locale", "pair_id"]).any():
        for column in ("product_id", "query_id"):
            table.require_one(["locale", "pair_id"], column, "Give each pair its own id.")
    return table


def require_few_candidates(table: Table) -> None:
    sizes = table.rows.groupby(["locale", "query"]).size()
    if sizes.max() > MAX_CANDIDATES:
        raise UserError(
            f"{table.where}: the query {sizes.index[int(sizes.argmax())][1]!r} has {sizes.max():,} "
            f"products, past the limit of {MAX_CANDIDATES:,}. Sample them with `candidates=`."
        )


def _merged(table: Table, repeats: pd.DataFrame, spec: DataSpec, notes: list[str]) -> pd.DataFrame:
    # Which row stands for a pair must not depend on their order, and one with text is preferred.
    texts = repeats.columns.intersection(list(TEXT_NAMES)).tolist()
    ordered = repeats.sort_values(["pair_id", *texts], ascending=[True] + [False] * len(texts))
    pairs = ordered.drop_duplicates(_PAIR)
    note = f"Merged {counted(len(repeats) - len(pairs), 'repeated judgement')}"
    disputed = int((repeats.groupby(_PAIR)["label"].nunique() > 1).sum())
    if not disputed:
        notes.append(f"{note}.")
        return pairs
    if spec.merge is None and "judge" not in repeats:
        remedy = "Remove one, or choose a rule: `merge=majority`, lowest, highest or mean."
        replace(table, rows=repeats).require_one(_PAIR, "label", remedy)

    rule, merge = _rule(spec, label_places(table))
    notes.append(f"{note}; {counted(disputed, 'pair')} had differing labels: took the {rule}.")
    pair_of_row = ordered.groupby(_PAIR, sort=False).ngroup().tolist()
    votes: list[list[str]] = [[] for _ in range(len(pairs))]
    for pair, label in zip(pair_of_row, ordered["label"].tolist(), strict=True):
        votes[pair].append(label)
    return pairs.assign(label=[merge(labels) for labels in votes])


def _rule(spec: DataSpec, places: dict[str, str]) -> tuple[str, Callable[[list[str]], str]]:
    """The rule's name in the notes, and what it makes of one pair's labels."""
    named = [label for label in places if rating_of(label) is None]
    rule: str = spec.merge or ("majority" if named else "mean")
    if rule in _OF_LABELS:
        gains = gain_of_labels(places, spec.gains)
        order = {label: (gains[label], rating_of(label) or 0, label) for label in places}
        name = "majority, or the lower of a tie" if rule == "majority" else rule
        return name, lambda labels: _OF_LABELS[rule](sorted(labels, key=order.__getitem__))
    if named:
        raise UserError(
            f"{places[named[0]]}: `merge={rule}` needs numbers, but the label is {named[0]!r}. "
            "Use `merge=majority`, lowest or highest."
        )
    name = "rating that Quepid would" if rule == "quepid" else rule
    return name, lambda labels: spelled(_OF_RATINGS[rule](sorted(map(float, labels))))
