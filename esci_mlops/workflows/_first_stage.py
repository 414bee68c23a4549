"""From a `first_stage` setting to the results that systems will re-order."""

from typing import Literal

import pandas as pd
from pydantic import PositiveInt

from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import NONE
from esci_mlops.core.errors import UserError
from esci_mlops.core.predictions import as_placed
from esci_mlops.core.records import Record
from esci_mlops.core.runs import FIRST_STAGE, PRODUCTION, RETRIEVED, Run, RunKey, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import DataSpec, Headers, RankingSpec, Source, read_ranking, with_results


class FirstStageSpec(Record):
    """
    Attributes:
        depth: How many of its results a system re-orders. The rest keep their order behind them.
        prediction_columns, order_by: How to read a file of results, as `import` would.
    """

    first_stage: Source | None = None
    depth: PositiveInt = 30
    prediction_columns: Headers = {}
    order_by: Literal["score", "rank"] | None = None

    @property
    def is_given(self) -> bool:
        return self.first_stage is not None


def with_first_stage(
    collection: Collection, spec: FirstStageSpec, data: DataSpec, deepest: int = 0
) -> Collection:
    """`deepest` is the greatest depth that a system asks for itself."""
    if spec.first_stage is None:
        if deepest or "depth" in spec.model_fields_set:
            raise UserError(
                "`depth=` counts a first stage's results. Give `first_stage=`, or leave it out."
            )
        return collection
    if data.candidates:
        raise UserError(
            "`candidates=` samples the judged pool, which a first stage replaces. Use `depth=`."
        )
    reading = spec.model_dump(include={"prediction_columns", "order_by"})
    ranking = RankingSpec(predictions=spec.first_stage, design="none", **reading)
    file = read_ranking(ranking, collection, None if data.catalog else data)
    results = file.table[file.table["is_known"]]
    collection = collection.noting(*file.notes)
    collection = with_results(collection, results, PRODUCTION, data, spec.depth, deepest)
    return collection.noting(*_gaps(collection))


def first_stage_runs(collection: Collection) -> list[Run]:
    """The first stage's own ranking in each locale, if there is one."""
    if not (results := collection.retrieved):
        return []
    runs = []
    for locale, pairs in results.by_locale.items():
        key = RunKey(str(results.first_stage), NONE.name, locale)
        record = RunRecord(key, {"kind": FIRST_STAGE}, {"ranks": RETRIEVED})
        asked = results.queries.loc[results.queries["locale"] == locale, "query_id"]
        runs.append(Run(record, as_placed(pairs), pd.Index(asked)))
    return runs


def _gaps(collection: Collection) -> list[str]:
    results, notes = collection.candidates, []
    for locale, queries in results.queries.groupby("locale"):
        if locale not in results.by_locale:
            notes.append(
                f"No run for the locale {locale}: {results.first_stage} has no result in it."
            )
            continue
        empty = queries[
            ~queries["query_id"].isin(results.by_locale[str(locale)]["query_id"].unique())
        ]
        if len(empty):
            notes.append(
                f"{counted(len(empty), 'query', 'queries')} without results, such as "
                f"{empty['query'].iloc[0]!r}, will score 0 for every system."
            )
    return notes
