"""Reading runs of several launches under one collection's queries and labels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from esci_mlops.core.candidates import Candidates
from esci_mlops.core.collection import Collection
from esci_mlops.core.pairs import (
    PAIR_COLUMNS,
    PAIR_KEY,
    QUERY_COLUMNS,
    QUERY_KEY,
    among,
    in_order,
    looked_up,
    rows_in,
    same_queries,
)
from esci_mlops.core.predictions import ID_COLUMNS
from esci_mlops.core.runs import MAIN, Run, RunRecord
from esci_mlops.core.wording import counted
from esci_mlops.data import DataSpec, graded
from esci_mlops.data.sources import InMemory
from esci_mlops.store import Store, stored_collection, stored_predictions

_READERS = 4  # Fetching and unpacking let other threads run.


class StoredRuns:
    """
    Args:
        first: The run whose launch gives the judgements, unless they were `read` from a file.
    """

    def __init__(self, store: Store, first: RunRecord, read: Collection | None) -> None:
        self._store = store
        self._of_launch = cache(partial(stored_collection, store))
        self._is_read = read is not None
        self._collection = read or self._of_launch(first.launch_id)
        self._verdicts: dict[tuple[str, str], bool] = {}
        self.name = self._collection.name

    def is_on_this_data(self, run: RunRecord) -> bool:
        locale, digest = run.key.locale, run.tags["data_sha256"]
        if locale not in self._collection.data_sha256:
            return False
        if digest == self._collection.data_sha256[locale]:
            return True
        if (locale, digest) not in self._verdicts:
            then = self._of_launch(run.launch_id)
            self._verdicts[locale, digest] = _has_become(then, self._collection, locale)
        return self._verdicts[locale, digest]

    def is_another_sample(self, run: RunRecord) -> bool:
        digest = self._collection.data_sha256.get(run.key.locale)
        return "sampled" in run.tags and run.tags["data_sha256"] != digest

    def read(self, records: Sequence[RunRecord], spec: DataSpec) -> tuple[Collection, list[Run]]:
        """What `spec` leaves unsaid of gains and traffic is as the first of the runs had it."""
        launches = [self._of_launch(one) for one in dict.fromkeys(r.launch_id for r in records)]
        collection = self._collection
        if self._is_read:
            judgements = replace(
                launches[0].judgements,
                table=collection.judgements.table,
                places=collection.judgements.places,
            )
            collection = replace(collection, judgements=judgements)
        else:
            collection = _with_earlier_labels(collection, launches)
        logs = [one.traffic for one in launches if one.traffic]
        traffic = next((log for log in logs if log.is_drawn_from), next(iter(logs), None))
        collection = replace(collection, retrieved=_products(collection, launches), traffic=traffic)
        collection = graded(collection, spec)
        ids = {one: _renumbering(one, collection) for one in launches}
        with ThreadPoolExecutor(_READERS) as pool:
            tables = list(pool.map(partial(stored_predictions, self._store), records))
        runs = []
        for record, predictions in zip(records, tables, strict=True):
            then = self._of_launch(record.launch_id)
            runs.append(_adopted(record, predictions, then, collection, ids[then]))
        return collection, runs


def _has_become(then: Collection, now: Collection, locale: str) -> bool:
    """Whether one collection is the other, grown, corrected or sampled anew. Another shop's can
    have the same queries and ids, but not the same products behind them."""
    if not (len(then.pool.by_locale.get(locale, ())) and len(now.pool.by_locale.get(locale, ()))):
        # One was scored with no judged file, so there are only queries to go by.
        earlier, later = (one.queries[one.queries["locale"] == locale] for one in (then, now))
        return 2 * int((same_queries(later, earlier) >= 0).sum()) >= min(len(earlier), len(later))
    theirs = then.judged[then.judged["locale"] == locale]
    theirs = _by_example(_renumbered(theirs, _renumbering(then, now)), then, now)
    rows = rows_in(now.judged, theirs, PAIR_KEY)
    titles = pd.DataFrame(
        {"now": looked_up(now.judged["title"], rows), "then": theirs["title"].array}
    )
    titles = titles[(titles != "").all(axis=1)]
    retitled = (titles["now"] != titles["then"]).mean() > 0.5 and not _both_esci(then, now)
    if retitled or not (rows >= 0).any():
        return False
    kept = (
        theirs.loc[rows >= 0, "query_id"].nunique()
        / then.judgements.by_locale[locale]["query_id"].nunique()
    )
    return then.source == now.source != InMemory.name or kept >= 0.5


def _with_earlier_labels(now: Collection, launches: Sequence[Collection]) -> Collection:
    """Labels that were added to one launch stay when the next is given only the judged file."""
    for then in launches:
        labels, known = then.judgements.table, now.judgements.table
        if then is now or len(labels) == len(then.pool.table):
            continue
        added = labels[rows_in(then.pool.table, labels, PAIR_KEY) < 0]
        added = _renumbered(added, _renumbering(then, now))
        if len(added := added[rows_in(known, added, PAIR_KEY) < 0]):
            judgements = replace(now.judgements, table=in_order(pd.concat([known, added])))
            note = f"Kept {counted(len(added), 'label')} that an earlier launch had from `labels=`."
            now = replace(now, judgements=judgements).noting(note)
    return now


def _renumbering(then: Collection, now: Collection) -> pd.DataFrame:
    """Each earlier query that is still known, with its `new_id`."""
    rows = same_queries(now.queries, then.queries)
    if _both_esci(then, now):
        rows = np.where(rows >= 0, rows, rows_in(now.queries, then.queries, QUERY_KEY))
    ids = then.queries[QUERY_KEY].assign(new_id=looked_up(now.queries["query_id"], rows))
    return ids[rows >= 0].drop_duplicates(["locale", "new_id"]).reset_index(drop=True)


def _both_esci(then: Collection, now: Collection) -> bool:
    return then.pool is not now.pool and then.is_the_papers and now.is_the_papers


def _by_example(table: pd.DataFrame, then: Collection, now: Collection) -> pd.DataFrame:
    """The study's released files have no product ids or titles, but ESCI's own example ids."""
    if not _both_esci(then, now):
        return table
    judged = now.judgements.table
    rows = rows_in(judged, table, ["query_id", "pair_id"])
    ids = looked_up(judged["product_id"], rows).set_axis(table.index)
    return table.assign(product_id=ids.where(rows >= 0, table["product_id"]))


def _renumbered(table: pd.DataFrame, ids: pd.DataFrame) -> pd.DataFrame:
    rows = rows_in(ids, table, QUERY_KEY)
    table = table.assign(query_id=looked_up(ids["new_id"], rows).array)
    return table[rows >= 0].reset_index(drop=True)


def _products(now: Collection, launches: Sequence[Collection]) -> Candidates | None:
    """Whatever else the launches ranked, so that an unjudged product has a title and an id."""
    tables = [one.retrieved.table for one in launches if one.retrieved]
    if not (now.pool.table["title"] != "").all():
        tables += [one.pool.table for one in launches]
    if not tables:
        return None
    products = pd.concat(table[[*PAIR_COLUMNS, "title", "product_text"]] for table in tables)
    queries = [now.pool.queries[QUERY_COLUMNS]]
    for launch in (one for one in launches if one.traffic and one.traffic.is_drawn_from):
        asked = launch.candidates.queries[QUERY_COLUMNS]
        drawn = asked[rows_in(launch.pool.table, asked, QUERY_KEY) < 0]
        queries.append(drawn[same_queries(replace(now, retrieved=None).queries, drawn) < 0])
    return Candidates(
        pd.concat(queries).drop_duplicates(QUERY_KEY), products.reset_index(drop=True)
    )


def _adopted(
    record: RunRecord,
    predictions: pd.DataFrame,
    then: Collection,
    now: Collection,
    ids: pd.DataFrame,
) -> Run:
    locale = record.key.locale
    asked = _asked(record, predictions, then.candidates)
    ids = ids[(ids["locale"] == locale).to_numpy() & among(ids["query_id"], asked)]
    if len(ids) < len(asked) or (ids["query_id"] != ids["new_id"]).any():
        predictions = _renumbered(predictions.assign(locale=locale), ids).drop(columns="locale")
    predictions = _by_example(predictions, then, now)
    judged = now.judgements.of(locale)
    if all(predictions[name].array.equals(judged[name].array) for name in ID_COLUMNS):
        # Ids take most of a run's memory, and the judgements already hold them.
        predictions = predictions.assign(**{name: judged[name] for name in ID_COLUMNS})
    return Run(record, predictions, pd.Index(ids["new_id"]))


def _asked(record: RunRecord, predictions: pd.DataFrame, candidates: Candidates) -> pd.Series:
    """The ids of the queries that a run answers for, which include any without results."""
    locale, is_main = record.key.locale, record.key.condition == MAIN
    queries = candidates.queries["query_id"][candidates.queries["locale"] == locale]
    asked = among(queries, predictions["query_id"]) | (record.is_given and is_main)
    if is_main and not asked.all():
        asked |= ~among(queries, candidates.by_locale[locale]["query_id"])
    return queries[asked]
