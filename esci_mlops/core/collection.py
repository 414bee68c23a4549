"""A test collection: what is ranked, how it was judged, and where both came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.draws import NEARLY_WHOLE, Sample
from esci_mlops.core.judgements import Judgements
from esci_mlops.core.pairs import (
    PAIR_COLUMNS,
    PAIR_KEY,
    QUERY_COLUMNS,
    QUERY_KEY,
    SLICE_PREFIX,
    among,
    by_locale,
    looked_up,
    rows_in,
)
from esci_mlops.core.runs import Run
from esci_mlops.core.text import TextTemplate
from esci_mlops.core.traffic import Traffic
from esci_mlops.core.wording import counted

# Freezes and stored searches are matched by hashes of these: changing either changes the format.
_DATA_COLUMNS = ["query_id", "query", "pair_id", "product_id", "label", "product_text"]
_GAIN_COLUMNS = ["gain", "is_exact", "is_irrelevant"]


@dataclass(frozen=True, eq=False)
class Collection:
    """
    Attributes:
        pool: The products of the judged file. Labels that were added later bring none.
        retrieved: A first stage's results, which systems then rank in place of the pool.
        notes: What was skipped, merged or cut, and what a reader of the results should know.
        account: The routine side of reading: which files, columns and sheets were used.
        not_slices: Why each further column that is no slice is not.
        is_sample: Only some of the file's queries or products were read.
        sample: Which of the labels were drawn, and with what chances.
    """

    name: str
    source: str
    judgements: Judgements
    pool: Candidates
    retrieved: Candidates | None = None
    traffic: Traffic | None = None
    notes: tuple[str, ...] = ()
    account: tuple[str, ...] = ()
    not_slices: dict[str, str] = field(default_factory=dict, repr=False)
    is_sample: bool = False
    sample: Sample = field(default_factory=Sample, repr=False)

    @property
    def candidates(self) -> Candidates:
        return self.retrieved or self.pool

    @cached_property
    def queries(self) -> pd.DataFrame:
        """Every query that is judged or ranked, with its slices and, given traffic, `searches`."""
        others = [self.judgements.table, self.candidates.queries]
        parts = [
            self.pool.queries,
            *(one[QUERY_COLUMNS].drop_duplicates(QUERY_KEY) for one in others),
        ]
        queries = pd.concat(parts).drop_duplicates(QUERY_KEY).fillna("")
        queries = queries.sort_values(QUERY_KEY, ignore_index=True)
        return self.traffic.joined(queries) if self.traffic else queries

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The judgements, with the pool's columns about each product."""
        labels, pool = self.judgements.table, self.pool.table
        rows = rows_in(pool, labels, PAIR_KEY)
        about = pool.columns.drop(PAIR_COLUMNS)
        return labels.assign(**{name: looked_up(pool[name], rows) for name in about})

    @cached_property
    def data_sha256(self) -> dict[str, str]:
        """Of each locale's judged pairs, or failing those its queries. The file's format and row
        order play no part."""
        judged = by_locale(self.judged)
        return {
            locale: hash_text(judged[locale], _DATA_COLUMNS)
            if locale in judged
            else hash_text(queries, QUERY_COLUMNS)
            for locale, queries in by_locale(self.queries).items()
        }

    @cached_property
    def gains_sha256(self) -> dict[str, str]:
        gains = {locale: self.judgements.of(locale)[_GAIN_COLUMNS] for locale in self.data_sha256}
        return {
            locale: hashlib.sha256(np.ascontiguousarray(its, "<f8").tobytes()).hexdigest()
            for locale, its in gains.items()
        }

    @cached_property
    def is_the_papers(self) -> bool:
        """ESCI under its own example ids, which the study's rule for ties goes by."""
        ids = self.pool.table["pair_id"]
        return bool(len(ids) and ids.str.startswith("esci-").all())

    def with_pool(self, judged: pd.DataFrame) -> "Collection":
        """With these labelled and described pairs, and their slices, in place of its own."""
        slices = [name for name in judged.columns if name.startswith(SLICE_PREFIX)]
        labels = judged.columns.intersection(["label", *_GAIN_COLUMNS]).tolist()
        pool = judged[judged["in_pool"]].reset_index(drop=True) if "in_pool" in judged else judged
        queries = pool[[*QUERY_COLUMNS, *slices]].drop_duplicates(QUERY_KEY, ignore_index=True)
        table = pool.drop(columns=[*slices, *labels, "in_pool"], errors="ignore")
        return replace(
            self,
            judgements=replace(self.judgements, table=judged[[*PAIR_COLUMNS, *labels]]),
            pool=replace(self.pool, queries=queries, table=table),
        )

    @classmethod
    def of_judged(cls, judged: pd.DataFrame, template: TextTemplate, **about: Any) -> "Collection":
        """From one table, sorted as the judgements' is."""
        bare = cls(
            judgements=Judgements(judged), pool=Candidates(judged, judged, template), **about
        )
        return bare.with_pool(judged)

    def of_queries(self, queries: pd.DataFrame) -> "Collection":
        labels = self.judgements.table
        labels = labels[rows_in(queries, labels, QUERY_KEY) >= 0].reset_index(drop=True)
        return replace(
            self,
            judgements=replace(self.judgements, table=labels),
            pool=self.pool.of_queries(queries),
            retrieved=self.retrieved and self.retrieved.of_queries(queries),
        )

    def without_sampled_labels(self) -> "Collection":
        """For measures that need a query judged whole. A few labels, drawn where some systems
        disagree, would pass for all of its products."""
        labels, drawn = self.judgements.table, self.sample.table
        rows = rows_in(labels, drawn, PAIR_KEY)
        unanswered = (rows < 0) & (rows_in(self.judgements.unratable, drawn, PAIR_KEY) < 0)
        if drawn.empty or unanswered.mean() <= NEARLY_WHOLE:
            return self
        labels = labels.drop(labels.index[rows[(rows >= 0) & drawn["taken"]]])
        judgements = replace(self.judgements, table=labels.reset_index(drop=True))
        judged = self.pool.table[rows_in(labels, self.pool.table, PAIR_KEY) >= 0]
        pool = replace(self.pool, table=judged.reset_index(drop=True))
        return replace(self, judgements=judgements, pool=pool, sample=Sample())

    def asked_of(self, runs: Sequence[Run]) -> pd.DataFrame:
        """Those of `queries` that some of one locale's runs were asked, judged or not."""
        queries = self.queries[self.queries["locale"] == runs[0].key.locale]
        asked = np.any([among(queries["query_id"], run.queries) for run in runs], axis=0)
        return queries[asked].reset_index(drop=True)

    def titles_of(self, products: pd.DataFrame) -> list[str]:
        """Of some pairs. A product without a title goes by the start of its text."""
        known = self._descriptions_of(products)
        titles = known["title"].where(known["title"] != "", known["product_text"].str[:200])
        return _of_products(known, titles, products)

    def texts_of(self, products: pd.DataFrame) -> list[str]:
        """Of some pairs, as systems read them."""
        known = self._descriptions_of(products)
        return _of_products(known, known["product_text"], products)

    def _descriptions_of(self, products: pd.DataFrame) -> pd.DataFrame:
        wanted = products["product_id"]
        tables = (one.table for one in (self.pool, self.retrieved) if one)
        return pd.concat(table[among(table["product_id"], wanted)] for table in tables)

    def noting(self, *notes: str) -> "Collection":
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def describe(self) -> str:
        sizes = "; ".join(
            f"{locale} {counted(pairs['query_id'].nunique(), 'query', 'queries')}, "
            f"{counted(len(pairs), 'pair')}"
            for locale, pairs in self.judgements.by_locale.items()
        )
        lines = [*self.judgements.describe(), *self.account, *self.notes]
        return "\n  ".join([f"Data {self.name}: {sizes or 'no judgements'}", *lines])


def _of_products(known: pd.DataFrame, cells: pd.Series, products: pd.DataFrame) -> list[str]:
    known, cells = known[(cells != "").to_numpy()], cells[cells != ""]
    rows = rows_in(known, products, PAIR_KEY)
    if (rows < 0).any():
        rows = np.where(rows >= 0, rows, rows_in(known, products, ["locale", "product_id"]))
    return looked_up(cells, rows).tolist()


def hash_text(table: pd.DataFrame, columns: list[str]) -> str:
    digest = hashlib.sha256()
    for name in columns:
        # Lengths keep cell boundaries apart, whatever characters the cells hold.
        digest.update(table[name].str.len().to_numpy("<i8").tobytes())
        for cells in pa.table({name: table[name].astype("str")})[name].chunks:
            _, offsets, utf8 = cells.buffers()
            starts = np.frombuffer(offsets, np.int64)[cells.offset :]
            digest.update(utf8[starts[0] : starts[len(cells)]])
    return digest.hexdigest()
