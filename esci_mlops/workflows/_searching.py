"""First stages that are not a file: BM25, a live engine, and what an earlier launch retrieved."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.pairs import FIELD_PREFIX, QUERY_COLUMNS, QUERY_KEY, rows_in
from esci_mlops.core.runs import BM25_RETRIEVAL, PRODUCTION
from esci_mlops.core.text import FINISHED_TEXT
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    DataSpec,
    searchable_products,
    text_fields,
    under_judged_ids,
    with_results,
)
from esci_mlops.retrieval import (
    CatalogueSearch,
    CatalogueSearchSettings,
    EngineSettings,
    LiveSearch,
)
from esci_mlops.store import Store, records_of, stored_collection
from esci_mlops.workflows.lineup import covers

# About as long as the mean product text of ESCI.
_TYPICAL_TEXT = "a product with some features " * 20


@dataclass(frozen=True)
class Searching:
    """Each method gives the collection with a first stage's results as its candidates."""

    collection: Collection
    data: DataSpec
    depth: int
    deepest: int
    locales: tuple[str, ...]

    @property
    def queries(self) -> pd.DataFrame:
        queries = self.collection.queries[QUERY_COLUMNS]
        known = queries["locale"].unique().tolist()
        for name in self.locales:
            if not any(covers((name,), locale) for locale in known):
                raise UserError(unknown("locale", name, known))
        return queries[queries["locale"].isin([one for one in known if covers(self.locales, one)])]

    def catalogue(self, settings: CatalogueSearchSettings) -> Collection:
        data = self.data.holding_catalog()
        products = searchable_products(self.collection, data)
        found = CatalogueSearch(settings, products).retrieve(self.queries, self._size(settings))
        if found.results.empty:
            raise UserError("No product shares a word with any query. Check `catalog=`.")
        results = under_judged_ids(found.results, self.collection, "Check `catalog=`.")
        only_judged = "" if data.catalog else ": the judged ones, since there is no `catalog=`"
        ranked = _from(self._with(results, BM25_RETRIEVAL, data), found.identity)
        return ranked.noting(f"Searched {counted(len(products), 'product')}{only_judged}.")

    def engine(self, settings: EngineSettings, fresh: bool) -> Collection:
        self._require_text(settings)
        found = LiveSearch(settings, fresh).retrieve(self.queries, self._size(settings))
        remedy = "Set `id` to the field that holds those."
        results = under_judged_ids(found.results, self.collection, remedy)
        ranked = self._with(
            results.rename(columns=self._our_names(settings)), PRODUCTION, self.data
        )
        note = _dated(f"Results of {settings.kind} at {settings.url}", found.searches)
        return _from(ranked, found.identity, found.searches).noting(note)

    def engine_unasked(self, settings: EngineSettings, fresh: bool) -> Collection:
        """Results that are kept or, failing those, stand-ins that are good for estimates only."""
        self._require_text(settings)
        queries, size = self.queries, self._size(settings)
        if not (requests := LiveSearch(settings, fresh).unanswered(queries, size)):
            return self.engine(settings, fresh)
        depth = max(self.depth, self.deepest)
        results = queries.merge(pd.DataFrame({"place": range(1, depth + 1)}), how="cross")
        pool = self.collection.pool
        known = pool.table["product_text"]
        texts = known[known != ""].to_numpy() if known.any() else np.array([_TYPICAL_TEXT])
        results["product_id"] = "stand-in " + results["place"].astype("str")
        # The id keeps a stand-in from being taken for a pair that was answered before.
        text: pd.Series = results["product_id"] + " " + np.resize(texts, len(results))
        own = [name.removeprefix(FIELD_PREFIX) for name in self._our_names(settings).values()]
        fields = own if own and not self.data.catalog else [*pool.template.fields, *pool.fields]
        results[[FIELD_PREFIX + name for name in dict.fromkeys(fields)]] = ""
        results[FIELD_PREFIX + next(iter(text_fields(self.data) or fields), "title")] = text
        ranked = self._with(results, PRODUCTION, self.data.model_copy(update={"catalog": ()}))
        return _from(ranked, settings.identity | {"size": size}).noting(
            f"Nothing was sent to {settings.kind}. Scoring will send "
            f"{counted(requests, 'request')}, "
            f"at most {settings.requests_per_second:g} a second; estimates assume {depth} "
            "results each."
        )

    def stored(self, store: Store, run_id: str) -> Collection:
        """`run_id` is that of a launch, or of any of its runs."""
        launch = next((record.launch_id for record in records_of(store, run_id)), None)
        if not (launch and (kept := stored_collection(store, launch).retrieved)):
            raise UserError(
                f"Run {run_id} had no first stage. Give the id of a launch that had one."
            )
        queries, key = self.queries, ["locale", "query"]
        asked = kept.queries[kept.queries["locale"].isin(list(kept.by_locale))]
        if len(unasked := queries[(rows := rows_in(asked, queries, key)) < 0]):
            raise UserError(
                f"Run {run_id} has no results for "
                f"{counted(len(unasked), 'query', 'queries')}, such "
                f"as {unasked['query'].iloc[0]!r}. Give the same queries, or its own "
                "`first_stage=`."
            )
        theirs = asked.iloc[rows].assign(ours=queries["query_id"].to_numpy())
        table = kept.table.merge(theirs[[*QUERY_KEY, "ours"]], on=QUERY_KEY)
        results = table[["locale", "product_id", "place"]].assign(query_id=table["ours"])
        data = self.data
        if not data.catalog:
            data = data.model_copy(update={"fields": ()})
            results = results.join(table[["title", FINISHED_TEXT]].add_prefix(FIELD_PREFIX))
        ranked = self._with(results, str(kept.first_stage), data)
        if FINISHED_TEXT in ranked.candidates.template.fields:
            ranked = replace(ranked, retrieved=replace(ranked.candidates, template=kept.template))
        searches = theirs.assign(query_id=theirs["ours"]) if "searched_at" in theirs else None
        note = _dated(f"Results of {kept.first_stage} from run {run_id}", searches)
        return _from(ranked, dict(kept.origin), searches).noting(note)

    def _with(self, results: pd.DataFrame, name: str, data: DataSpec) -> Collection:
        return with_results(self.collection, results, name, data, self.depth, self.deepest)

    def _size(self, settings: CatalogueSearchSettings | EngineSettings) -> int:
        return max(settings.size, self.depth, self.deepest)

    def _our_names(self, settings: EngineSettings) -> dict[str, str]:
        """A hit's `name` is a title, as a catalogue's is."""
        ours = (text_fields(DataSpec(fields=(name,)))[0] for name in settings.fields)
        return {
            FIELD_PREFIX + a: FIELD_PREFIX + b for a, b in zip(settings.fields, ours, strict=True)
        }

    def _require_text(self, settings: EngineSettings) -> None:
        judged_text = self.collection.pool.table["product_text"]
        if not (settings.fields or self.data.catalog or judged_text.any()):
            raise UserError(
                "Nothing describes the products. Give a `catalog=`, or take their text from the "
                "hits by adding, under first_stage, a line such as fields: [title, brand]."
            )


def _from(
    collection: Collection, origin: dict[str, Any], searches: pd.DataFrame | None = None
) -> Collection:
    queries = collection.candidates.queries
    if searches is not None:
        queries = queries.merge(searches[[*QUERY_KEY, "seconds", "searched_at"]], "left", QUERY_KEY)
    return replace(
        collection, retrieved=replace(collection.candidates, queries=queries, origin=origin)
    )


def _dated(what: str, searches: pd.DataFrame | None) -> str:
    return what + (
        "." if searches is None else f", of {searches['searched_at'].min():%Y-%m-%d %H:%M} UTC."
    )
