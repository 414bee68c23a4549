"""From a judged file to one row for each judgement, with its ids and one spelling of its label."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from esci_mlops.core.draws import UNRATABLE
from esci_mlops.core.errors import UserError, unknown
from esci_mlops.core.pairs import FIELD_PREFIX, NO_LOCALE, SLICE_PREFIX, default_pair_ids
from esci_mlops.core.wording import counted, plain
from esci_mlops.data.cleaning.columns import judged_schema, query_schema
from esci_mlops.data.cleaning.ids import SHORTENED_BY_EXCEL, composed, one_spelling, twins
from esci_mlops.data.cleaning.labels import standard_labels
from esci_mlops.data.datasets.folders import STUDY_TASKS
from esci_mlops.data.formats.limits import MAX_ID_CHARACTERS
from esci_mlops.data.formats.numbers import decimal, with_decimal_points
from esci_mlops.data.formats.tables import Table, read_table
from esci_mlops.data.sources import located
from esci_mlops.data.spec import DataSpec, NoSuchSplitError

_IDS = ["query", "query_id", "product_id", "pair_id", "locale"]
# A query file may be raw text, where `"oak desk"` is a phrase, or come from a CSV writer.
_QUOTED_FOR_ITS_QUOTES = r'"[^"]*(""[^"]*)+"'


def judgement_rows(
    table: Table, spec: DataSpec, notes: list[str], keep_unratable: bool = False
) -> Table:
    table = _of_the_split(table, spec, notes)
    table = _labelled(_one_label_a_row(table, spec), notes, keep_unratable)
    for name in table.rows.columns.intersection(_IDS):
        table.require(name, "a label")
    if spec.query_file:
        table = _with_queries(table, spec)
    return _with_ids(_as_in_the_study(table), notes)


def _of_the_split(table: Table, spec: DataSpec, notes: list[str]) -> Table:
    rows, split = table.rows, spec.split
    if "small_version" in rows and (large := rows["small_version"] == "0").any():
        notes.append(f"Skipped {counted(int(large.sum()), 'row')} outside ESCI's ranking task.")
        rows = rows[~large]
    if "split" in rows:
        splits = sorted(rows["split"].unique())
        if split is None and "small_version" in rows and "test" in splits:
            split = "test"
        if split not in (None, "all", *splits):
            raise NoSuchSplitError(
                f"{table.where}, `split=`: {unknown('split', str(split), splits)}"
            )
        if split in splits and len(splits) > 1:
            others = int((rows["split"] != split).sum())
            notes.append(f"Skipped {counted(others, 'row')} outside the split {split!r}.")
            rows = rows[rows["split"] == split]
    elif split not in (None, "all", Path(table.where).stem):
        raise NoSuchSplitError(f"{table.where} has no column for the split. Leave out `split=`.")
    return replace(table, rows=rows)


def _one_label_a_row(table: Table, spec: DataSpec) -> Table:
    """A file with a column for each judge becomes one with a row for each."""
    rows = table.rows
    if "label" in rows:
        return table
    judges = [FIELD_PREFIX + judge for judge in spec.judges] or _judges_of_a_book(table)
    if absent := [judge for judge in spec.judges if FIELD_PREFIX + judge not in rows]:
        message = unknown("header", absent[0], table.headers.values())
        raise UserError(f"{table.where}, `judges=`: {message}")
    if not judges:
        error = judged_schema(spec).lacking(["label"], table.headers.values(), table.where)
        raise UserError(f"{error} If each judge has a column, list them with `judges=`.")
    table = table.told(f"Took {counted(len(judges), 'column')} as judges' labels.")
    pairs, given = rows.drop(columns=judges), rows[judges] != ""
    votes = [pairs.assign(label=rows[judge], judge="")[given[judge]] for judge in judges]
    unrated = pairs.assign(label="", judge="")[~given.any(axis=1)]
    return replace(table, rows=pd.concat([*votes, unrated]).sort_index(kind="stable"))


def _judges_of_a_book(table: Table) -> list[str]:
    """A Quepid book is `query,docid`, and then nothing but ratings under the judges' names."""
    judges = [name for name in table.rows.columns if name.startswith(SLICE_PREFIX)]
    others = {plain(header) for name, header in table.headers.items() if name not in judges}
    rating = f"({decimal('[.,]')})?"
    rated = all(table.rows[judge].str.fullmatch(rating).all() for judge in judges)
    return judges if rated and others == {"query", "docid"} else []


def _labelled(table: Table, notes: list[str], keep_unratable: bool) -> Table:
    rows = table.rows.assign(label=with_decimal_points(table, "label"))
    unjudged = {"without a label": rows["label"] == ""}
    unratable = [one for one in rows["label"].unique() if one.lower() in (UNRATABLE, "unrateable")]
    if unratable and not keep_unratable:
        unjudged["that a rater could not rate"] = rows["label"].isin(unratable)
    if table.headerless:
        unjudged["that TREC marks unjudged (below 0)"] = rows["label"].str.match(r"-0*\.?0*[1-9]")
    for reason, marked in unjudged.items():
        if marked.any():
            notes.append(
                f"Skipped {counted(int(marked.sum()), 'row')} {reason}, "
                f"from {rows.index.name} {marked.idxmax()}."
            )
    rows = rows[~pd.DataFrame(unjudged).any(axis=1)]
    if rows.empty:
        raise UserError(f"{table.where} holds no judgement. Fill in the label column.")
    labels = rows["label"].replace(unratable, UNRATABLE) if unratable else rows["label"]
    return replace(table, rows=rows.assign(label=standard_labels(labels)))


def _with_queries(table: Table, spec: DataSpec) -> Table:
    if "query_id" not in table.rows:
        raise judged_schema(spec).lacking(["query_id"], table.headers.values(), table.where)
    path, ids = located(spec.query_file or ""), composed(table.rows["query_id"])
    queries = read_table(path, query_schema(spec))
    queries.require_one(["query_id"], "query", "Give each query its own id.")
    texts = queries.rows[queries.rows["query"] != ""]
    if queries.headerless:
        quoted = texts["query"].str.fullmatch(_QUOTED_FOR_ITS_QUOTES)
        bare = texts["query"].str[1:-1].str.replace('""', '"')
        texts = texts.assign(query=texts["query"].mask(quoted, bare))
    texts = texts.set_index(composed(texts["query_id"])).drop(columns="query_id")
    texts = texts[~texts.index.duplicated()]
    if (absent := ~ids.isin(texts.index)).any():
        place, query_id = table.first(absent, "query_id")
        example = f", whose ids are like {texts.index[0]!r}" if len(texts) else ""
        raise UserError(
            f"{place}: the query id {query_id!r} has no text in {path}{example}. "
            "Add the query there, or remove its judgements."
        )
    table = table.told(*queries.account, f"Took the text of the queries from {path.name}.")
    joined = texts.loc[ids].set_axis(table.rows.index)
    return replace(table, rows=table.rows.assign(**{name: joined[name] for name in joined.columns}))


def _as_in_the_study(table: Table) -> Table:
    """Pair ids break ties, so ESCI's examples get the ids that the study gave them."""
    rows = table.rows
    if plain(table.headers.get("pair_id", "")) == "exampleid":
        rows = rows.assign(pair_id="esci-" + rows["pair_id"])
    elif table.headers["product_id"] == "id" and "product_text" in rows and "pair_id" not in rows:
        if rows["product_id"].str.startswith("esci-").all():
            rows = rows.assign(pair_id=rows["product_id"])
        if locale := STUDY_TASKS.get(Path(table.where).parent.name):
            rows = rows.assign(locale=rows.get("locale", locale))
    return replace(table, rows=rows)


def _with_ids(table: Table, notes: list[str]) -> Table:
    rows = table.rows
    for name in rows.columns.intersection(_IDS):
        if (long := rows[name].str.len() > MAX_ID_CHARACTERS).any():
            place, value = table.first(long, name)
            raise UserError(
                f"{place}: the {name} {value[:40]!r}... is past the limit of "
                f"{MAX_ID_CHARACTERS:,} characters. Shorten it, or check the columns."
            )
        rows = rows.assign(**{name: one_spelling(rows[name])})
    if (shortened := rows["product_id"].str.fullmatch(SHORTENED_BY_EXCEL)).any():
        notes.append(
            f"Product ids such as {table.first(shortened, 'product_id')[1]!r} look like long "
            "numbers that a spreadsheet cut short. Export that column as text."
        )
    if "query_id" not in rows and (alike := twins(rows["query"].unique().tolist())):
        notes.append(f"Queries that look alike count apart, such as {alike[0]!r} and {alike[1]!r}.")
    query_ids = rows["query_id" if "query_id" in rows else "query"]
    rows = rows.assign(
        locale=rows["locale"].str.lower() if "locale" in rows else NO_LOCALE,
        query_id=query_ids,
        query=rows.get("query", query_ids),
    )
    if "pair_id" not in rows:
        rows = rows.assign(pair_id=default_pair_ids(query_ids, rows["product_id"]))
    table = replace(table, rows=rows)
    remedy = "Give each query its own id, or take the ids' text from a `query_file=`."
    table.require_one(["locale", "query_id"], "query", remedy)
    return table
