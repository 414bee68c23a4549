"""From a `first_stage` setting to the results that systems will re-order."""

from collections.abc import Mapping
from typing import Annotated, Any

import pandas as pd
from pydantic import PlainSerializer, PlainValidator, PositiveInt, TypeAdapter

from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import NONE
from esci_mlops.core.errors import UserError
from esci_mlops.core.pairs import QUERY_KEY, among, rows_in
from esci_mlops.core.predictions import as_placed
from esci_mlops.core.records import Record
from esci_mlops.core.runs import FIRST_STAGE, PRODUCTION, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import (
    DataSpec,
    Headers,
    OrderBy,
    RankGaps,
    RankingSpec,
    Source,
    judged_files,
    read_ranking,
    with_results,
)
from esci_mlops.retrieval import (
    CatalogueSearchSettings,
    EngineSettings,
    LiveSearch,
    retriever_settings,
)
from esci_mlops.store import Store
from esci_mlops.workflows._searching import Searching
from esci_mlops.workflows.lineup import Lineup, covers

_STORED = "runs:/"


def _stage(given: Any) -> Any:
    """Settings, or else a file, a DataFrame or an earlier run."""
    if isinstance(given, str) and given == "bm25":
        given = {"kind": given}
    return (
        retriever_settings(given) if isinstance(given, Mapping) else _SOURCE.validate_python(given)
    )


_SOURCE: TypeAdapter[Source | None] = TypeAdapter(Source | None)
_Stage = Annotated[
    Any,
    PlainValidator(_stage),
    PlainSerializer(
        lambda given: given.model_dump() if isinstance(given, Record) else given and str(given)
    ),
]


class FirstStageSpec(Record):
    """
    Attributes:
        depth: How many of its results a system re-orders. The rest keep their order behind them.
        prediction_columns, order_by, rank_gaps: How to read a file of results, as `import` would.
    """

    first_stage: _Stage = None
    depth: PositiveInt = 30
    prediction_columns: Headers = {}
    order_by: OrderBy | None = None
    rank_gaps: RankGaps = "keep"

    @property
    def is_given(self) -> bool:
        return self.first_stage is not None

    def reading(self, data: DataSpec) -> DataSpec:
        """BM25 will need the whole catalogue, so the first to read it keeps it all."""
        searched = isinstance(self.first_stage, CatalogueSearchSettings)
        return data.holding_catalog() if searched else data

    def finish(self) -> None:
        """A command is done with an engine's replies. Until then, they serve to go on from."""
        if isinstance(self.first_stage, EngineSettings):
            LiveSearch(self.first_stage).finish()


def with_first_stage(
    collection: Collection,
    spec: FirstStageSpec,
    data: DataSpec,
    store: Store,
    lineup: Lineup | None = None,
    fresh: bool = False,
    send: bool = True,
) -> Collection:
    """The lineup's depths and locales say what is needed. Without `send`, no engine is asked."""
    given, locales = spec.first_stage, lineup.locales if lineup else ()
    deepest = max((one.depth or 0 for one in lineup.systems.values()), default=0) if lineup else 0
    if given is None:
        if data.traffic_queries:
            raise UserError(
                "Queries from the traffic have no judged products to rank. Give `first_stage=` "
                "with `traffic_queries=`."
            )
        if deepest or "depth" in spec.model_fields_set:
            raise UserError(
                "`depth=` counts a first stage's results. Give `first_stage=`, or leave it out."
            )
        return collection
    if data.candidates:
        raise UserError(
            "`candidates=` samples the judged pool, which a first stage replaces. Use `depth=`."
        )
    if "esci" not in data.data:
        _, data = judged_files(data)  # A folder brings its own catalogue.
    searching = Searching(collection, data, spec.depth, deepest, locales)
    if isinstance(given, CatalogueSearchSettings):
        collection = searching.catalogue(given)
    elif isinstance(given, EngineSettings):
        collection = (searching.engine if send else searching.engine_unasked)(given, fresh)
    elif str(given).startswith(_STORED):
        collection = searching.stored(store, str(given).removeprefix(_STORED))
    else:
        reading = spec.model_dump(include={"prediction_columns", "order_by", "rank_gaps"})
        ranking = RankingSpec(predictions=given, design="none", encoding=data.encoding, **reading)
        file = read_ranking(
            ranking, collection, None if data.catalog else data, is_first_stage=True
        )
        results = file.table[file.table["is_known"]]
        collection = collection.noting(*file.notes)
        _require_drawn_queries(collection, results)
        collection = with_results(collection, results, PRODUCTION, data, spec.depth, deepest)
    return collection.noting(*_gaps(collection, locales))


def _require_drawn_queries(collection: Collection, results: pd.DataFrame) -> None:
    """A query that the file lacks scores 0 for every system, which would hide their differences."""
    queries = collection.pool.queries
    drawn = queries[rows_in(collection.pool.table, queries, QUERY_KEY) < 0]
    lacking = drawn[rows_in(results, drawn, QUERY_KEY) < 0]
    if 2 * len(lacking) > len(drawn):
        raise UserError(
            f"`first_stage=` has no results for {len(lacking):,} of the {len(drawn):,} queries "
            f"drawn from the traffic, such as {lacking['query'].iloc[0]!r}. Export results for "
            "every query of `traffic=`, or name your search engine as the first stage."
        )


def first_stage_runs(collection: Collection) -> list[Run]:
    """The first stage's own ranking in each locale, if there is one."""
    if not (results := collection.retrieved):
        return []
    settings = {
        "engine" if name == "kind" else name: value
        for name, value in results.origin.items()
        if value and not isinstance(value, dict)
    }
    runs = []
    for locale, pairs in results.by_locale.items():
        asked = results.queries[results.queries["locale"] == locale]
        tags, metrics = {"ranks": RETRIEVED}, {}
        if "searched_at" in asked:
            tags["searched_at"] = asked["searched_at"].min().isoformat(timespec="seconds")
            metrics = {
                f"engine_p{p}_ms": 1000 * asked["seconds"].quantile(p / 100) for p in (50, 95)
            }
        key = RunKey(str(results.first_stage), NONE.name, locale)
        record = RunRecord(key, {"kind": FIRST_STAGE, **settings}, tags, metrics)
        runs.append(Run(record, as_placed(pairs), pd.Index(asked["query_id"])))
    return runs


def _gaps(collection: Collection, locales: tuple[str, ...]) -> list[str]:
    results, notes = collection.candidates, []
    for locale, queries in results.queries.groupby("locale"):
        if not covers(locales, str(locale)):
            continue
        if locale not in results.by_locale:
            notes.append(
                f"No run for the locale {locale}: {results.first_stage} has no result in it."
            )
            continue
        empty = queries[~among(queries["query_id"], results.by_locale[str(locale)]["query_id"])]
        if len(empty):
            notes.append(
                f"{counted(len(empty), 'query', 'queries')} without results, such as "
                f"{empty['query'].iloc[0]!r}, will score 0 for every system."
            )
    return notes
