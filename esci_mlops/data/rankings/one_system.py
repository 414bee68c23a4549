"""One file of results, under a collection's ids."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.designs import Design
from esci_mlops.core.pairs import FIELD_PREFIX, QUERY_KEY
from esci_mlops.core.text import KNOWN_FIELDS
from esci_mlops.core.wording import counted
from esci_mlops.data.cleaning.ids import composed
from esci_mlops.data.rankings.matching import matched
from esci_mlops.data.rankings.orders import places_with_gaps, tie_breakers
from esci_mlops.data.rankings.results import design_of, read_results, values_of
from esci_mlops.data.rankings.settings import RankingSpec
from esci_mlops.data.sources import located
from esci_mlops.data.spec import DataSpec


@dataclass(frozen=True)
class RankingFile:
    """
    Attributes:
        table: A row for each result: its ids and `query`, whether that `is_known` to the
            collection and the pair `is_judged`, its `score`, any probabilities and product fields,
            and its `place` from 1, which skips those of unlisted results.
            Where scores tie and nothing orders them, the rows' order does.
        is_ordered: The file itself gives the order, so that `place` settles ties.
    """

    name: str
    design: Design
    table: pd.DataFrame
    is_ordered: bool
    notes: list[str]


def read_ranking(
    spec: RankingSpec,
    collection: Collection,
    data: DataSpec | None = None,
    is_first_stage: bool = False,
) -> RankingFile:
    """With `data`, the products' fields that it asks for are read too."""
    notes: list[str] = []
    file = located(spec.predictions)
    judged = set(composed(collection.judgements.table["product_id"]).unique().tolist())
    results = read_results(file, spec, data, judged, notes)
    design = design_of(results, spec)
    values = values_of(results, design.with_gains(collection.judgements.gains), spec, notes)
    fields = results.rows.rename(columns={name: FIELD_PREFIX + name for name in KNOWN_FIELDS})
    table = matched(results, collection, notes).join(values).join(fields.filter(like=FIELD_PREFIX))
    if spec.judged_only and not table["is_judged"].all():
        unjudged = int((table["is_known"] & ~table["is_judged"]).sum())
        notes.append(f"Left out {counted(unjudged, 'result')} outside the judged pairs.")
        table = table[table["is_judged"]]
    if is_first_stage:
        table = table.iloc[tie_breakers(table, results.where, notes).argsort(kind="stable")]
    by = ["score", "rank"] if "rank" in table else ["score"]
    table = table.sort_values(by, ascending=[False, True][: len(by)], kind="stable")
    table = table.assign(place=table.groupby(QUERY_KEY).cumcount() + 1)
    is_ordered = "rank" in table and not table.duplicated([*QUERY_KEY, *by]).any()
    # trec_eval ignores the ranks beside scores, so nothing says that theirs are true places.
    has_places = "rank" in table and (
        not results.headerless or table["score"].equals(-table["rank"])
    )
    if has_places and spec.rank_gaps == "keep" and not spec.judged_only:
        places = places_with_gaps(table, notes)
        is_ordered |= bool((places.loc[table.index] != table["place"]).any())
        table = table.assign(place=places)
    name = spec.name or Path(file.name.removesuffix(".gz").removesuffix(".zip")).stem.replace(
        ",", " "
    )
    return RankingFile(name, design, table.reset_index(drop=True), is_ordered, notes)
