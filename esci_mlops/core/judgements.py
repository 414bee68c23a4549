"""The table of judged pairs, which every later stage reads."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esci_mlops.core.wording import counted

NO_LOCALE = "default"
SLICE_PREFIX = "query."

# Stored runs are matched by hashes of these columns: changing either list changes the format.
_DATA_COLUMNS = ["query_id", "query", "pair_id", "product_id", "label", "product_text"]
_GAIN_COLUMNS = ["gain", "is_exact", "is_irrelevant"]


class Fingerprint(NamedTuple):
    """Runs on a locale can be compared only if both hashes are equal."""

    data_sha256: str
    gains_sha256: str


class Thresholds(NamedTuple):
    """The user's worst label that stands for Exact, and best one that stands for Irrelevant."""

    exact_from: str | None = None
    irrelevant_up_to: str | None = None


@dataclass(frozen=True)
class Judgements:
    """Judged pairs, with where they came from and how they were read.

    Attributes:
        table: One row a pair, sorted by `locale`, `query_id` and `pair_id`. These three,
            `query`, `product_id`, `label`, `title` and `product_text` are text. `gain` is the
            label's worth; `is_exact` and `is_irrelevant` decide MRR and the hard subset.
            Each further column of the file that has one value a query is kept as text, named
            `query.<header>`, and is not hashed.
        gains: The gain of each label. Empty, like those three columns, until graded.
        notes: What was skipped, merged or cut, and what a reader of the results should know.
        account: The routine side of reading: which files, columns and sheets were used.
        not_slices: Why each of the other further columns is not kept.
        places: Where in the file each label first stands, for messages.
    """

    table: pd.DataFrame
    name: str
    source: str
    notes: tuple[str, ...] = ()
    gains: dict[str, float] = field(default_factory=dict)
    account: tuple[str, ...] = ()
    thresholds: Thresholds = field(default_factory=Thresholds)
    not_slices: dict[str, str] = field(default_factory=dict, repr=False)
    places: dict[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def by_locale(self) -> dict[str, pd.DataFrame]:
        # Slices share their text with the whole table, where groups would copy it.
        groups = sorted(self.table.groupby("locale").indices.items())
        return {
            str(locale): self.table.iloc[_as_slice(np.asarray(rows))].reset_index(drop=True)
            for locale, rows in groups
        }

    @cached_property
    def data_sha256(self) -> dict[str, str]:
        """By locale. The file's format and row order, and the gains, play no part."""
        return {locale: _hash_text(pairs) for locale, pairs in self.by_locale.items()}

    @cached_property
    def fingerprints(self) -> dict[str, Fingerprint]:
        return {
            locale: Fingerprint(self.data_sha256[locale], _hash_gains(pairs))
            for locale, pairs in self.by_locale.items()
        }

    @property
    def gains_text(self) -> str:
        """The gains as `--gains` takes them."""
        return ",".join(f"{label}={gain:.12g}" for label, gain in self.gains.items())

    @property
    def gains_summary(self) -> str:
        """As much of `gains_text` as suits a tag. Averaged ratings can have thousands of gains."""
        return self.gains_text[:1000]

    def describe(self) -> str:
        sizes = "; ".join(
            f"{locale} {counted(pairs['query_id'].nunique(), 'query', 'queries')}, "
            f"{counted(len(pairs), 'pair')}"
            for locale, pairs in self.by_locale.items()
        )
        gains = self.gains_text.split(",")
        if len(self.gains) > 12:
            gains[6:-6] = ["..."]
        lines = [f"Gains: {','.join(gains)}", *self._ends(), *self.account, *self.notes]
        return "\n  ".join([f"Data {self.name}: {sizes}", *lines])

    def _ends(self) -> list[str]:
        """Which labels stand for Exact and for Irrelevant, unless those are their names."""
        if not self.gains:
            return []
        ends = []
        for column in ("is_exact", "is_irrelevant"):
            marked = set(self.table.loc[self.table[column], "label"].unique())
            labels = [label for label in self.gains if label in marked] or ["no label"]
            ends.append(", ".join(labels) if len(labels) < 4 else f"{labels[-1]} to {labels[0]}")
        if ends == ["exact", "irrelevant"]:
            return []
        return [f"In MRR and the hard subset, Exact is {ends[0]}; Irrelevant is {ends[1]}."]


def _as_slice(rows: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows


def _hash_text(pairs: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for name in _DATA_COLUMNS:
        # Lengths keep cell boundaries apart, whatever characters the cells hold.
        digest.update(pairs[name].str.len().to_numpy("<i8").tobytes())
        for start in range(0, len(pairs), 10_000):
            digest.update("".join(pairs[name].iloc[start : start + 10_000].tolist()).encode())
    return digest.hexdigest()


def _hash_gains(pairs: pd.DataFrame) -> str:
    return hashlib.sha256(np.ascontiguousarray(pairs[_GAIN_COLUMNS], "<f8").tobytes()).hexdigest()
