"""The same judgements give the same pairs and measures, whichever format they come in."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from esci_mlops.core.designs import NONE
from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, read_collection
from esci_mlops.data.cleaning.columns import catalog_schema
from esci_mlops.data.formats.files import read_cells
from esci_mlops.systems import Pair, make_scorer
from tests.support import formats
from tests.support.tables import (
    fingerprints,
    load,
    per_query,
    predicted,
    ranking_metrics,
    small_shop,
    write,
)

every_format = pytest.mark.parametrize("writer", formats.WRITERS, ids=lambda w: w.__name__)
RATINGS = {"Exact": 3, "Substitute": 2, "Complement": 1, "Irrelevant": 0}


def shop():
    return pd.read_csv(small_shop("shop.csv"), keep_default_na=False)


def bm25_measures(judgements):
    pairs = judgements.judged
    texts = list(map(Pair, pairs["query"], pairs["product_text"]))
    scores = make_scorer("bm25", {"kind": "bm25"}).score(texts, NONE).values[:, 0]
    return ranking_metrics(per_query(pairs, predicted(pairs, scores)))


@every_format
def test_every_format_gives_the_same_measures(writer):
    rows = shop()[["query_id", "query", "product_id", "label", "title"]]
    rows["label"] = rows["label"].map(RATINGS)
    expected = bm25_measures(load(**formats.csv(rows)))
    assert 0 < expected["ndcg_at_10"] < 1
    shuffled = rows.sample(frac=1, random_state=0)
    assert bm25_measures(load(**writer(shuffled))) == pytest.approx(expected, abs=1e-12)


AWKWARD_IDS = ["007", "7", "1e5", "1.0", "nan", "NULL", "TRUE", "-1", "=1+1", "#3", "a,b", "a;b"]
AWKWARD_IDS += ['48"', '"x"', "'x", "a\\b", "a:b", "12345678901234567890", "水筒", "e\u0301", "🙂"]
ids = st.sampled_from(AWKWARD_IDS)
signs = st.sampled_from([*AWKWARD_IDS, " ", "  ", "\t", "|", '"', "\u2028", "<b>", "\x85"])
texts = st.lists(signs, min_size=1, max_size=4).map("".join).map(str.strip).filter(bool)


@every_format
@settings(max_examples=8, phases=[Phase.generate])
@given(
    queries=st.lists(
        st.tuples(ids, texts), min_size=1, max_size=3, unique_by=(lambda q: q[0], lambda q: q[1])
    ),
    titles=st.dictionaries(ids, st.lists(texts, min_size=1, max_size=2).map("\n".join), min_size=1),
)
def test_awkward_ids_and_text_come_back_unchanged(writer, queries, titles):
    written = [
        (*query, product, 1, title) for query in queries for product, title in titles.items()
    ]
    rows = pd.DataFrame(written, columns=["query_id", "query", "product_id", "label", "title"])
    if writer is formats.trec:  # Its query file has no quoting to tell these apart.
        rows["query"] = rows["query"].str.replace("\t", "<tab>").str.replace('""', "<quotes>")
    kept = ["query", "product_id", "title"]
    table = load(**writer(rows)).judged
    assert sorted(table[kept].to_numpy().tolist()) == sorted(rows[kept].to_numpy().tolist())
    assert set(table["query_id"]) in (set(rows["query_id"]), set(rows["query"]))


@pytest.fixture
def esci():
    """The official two files, with rows of another split, the large version and another locale."""
    rows = shop().rename(columns={"locale": "product_locale"})
    examples = rows[["query", "query_id", "product_id", "product_locale"]].assign(
        example_id=rows.index, esci_label=rows["label"].str[0], small_version=1, split="test"
    )
    others = [
        examples.assign(split="train", example_id=examples.index + 1000)[:5],
        examples.assign(small_version=0, example_id=examples.index + 2000)[:7],
    ]
    products = pd.DataFrame(
        {
            "product_id": rows["product_id"],
            "product_locale": "us",
            "product_title": rows["title"],
            "product_description": "Not used",
            "product_bullet_point": rows["bullets"].replace("", None),
            "product_brand": rows["brand"].replace("", "nan"),
            "product_color": rows["color"].replace("", None),
        }
    ).drop_duplicates("product_id")
    products = pd.concat([products.assign(product_locale="es", product_title="Otro"), products])
    write("", "esci/README")
    pd.concat([examples, *others]).to_parquet("esci/shopping_queries_dataset_examples.parquet")
    products.to_parquet("esci/shopping_queries_dataset_products.parquet")
    return examples, products


def test_escis_official_files_and_the_kdd_cups(esci):
    examples, products = esci
    plain = shop().assign(pair_id=lambda rows: "esci-" + rows.index.astype(str))
    expected = fingerprints(load(**formats.csv(plain)))
    assert fingerprints(load("./esci")) == expected
    assert len(load("./esci", split="train").judged) == 5

    words = examples.assign(esci_label=plain["label"].str.lower())
    cup = words.drop(columns=["split", "small_version"]).rename(
        columns={"product_locale": "query_locale"}
    )
    products.rename(columns={"product_color": "product_color_name"}).to_csv("p.csv", index=False)
    assert fingerprints(load(**formats.csv(cup), catalog="p.csv")) == expected


def test_the_studys_judged_files(esci):
    official = load("./esci")
    table = official.judged.rename(columns={"pair_id": "id"})
    lines = formats.json_lines(table[["id", "query_id", "query", "product_text", "label"]])
    write(lines, "study/data/tasks/esci_us/test.jsonl")
    write(lines, "study/data/tasks/esci_jp/test.jsonl")
    write("not to be read", "study/data/tasks/esci_us_retrieval/test.jsonl")

    one = load("study/data/tasks/esci_us/test.jsonl")
    assert bm25_measures(one) == bm25_measures(official)
    assert one.judged["pair_id"].equals(official.judged["pair_id"])
    both = load("study")
    assert list(both.judgements.by_locale) == ["jp", "us"]
    assert fingerprints(both)["us"] == fingerprints(one)["us"]


def test_wands_keeps_its_query_classes_and_descriptions_and_settles_its_repeats():
    write("id\tquery_id\tproduct_id\tlabel\n0\t0\t5\tExact\n1\t0\t5\tPartial\n", "w/label.csv")
    write('query_id\tquery\tquery_class\n0\t"desk  48"""\tDesks\n', "w/query.csv")
    write("product_id\tproduct_name\tproduct_description\n5\tdesk\tof oak\n", "w/product.csv")
    with pytest.raises(UserError, match=r"label.csv, line 3: the label 'partial'.*gains="):
        load("w")
    wands = load("w", gains="Exact=1,Partial=0.1,Irrelevant=0")
    row = wands.judged.merge(wands.queries).loc[0]
    assert row[["query", "query.query_class", "product_text", "label"]].tolist() == [
        'desk  48"',
        "Desks",
        "desk of oak",
        "partial",
    ]


def test_a_folder_of_no_known_layout(tmp_path):
    with pytest.raises(UserError, match=r"WANDS.*BEIR"):
        load(tmp_path)


def test_a_query_file_without_a_header():
    qrels, topics = write("1 0 a 1\n2 0 a 1\n", "qrels"), '1\t"48"" desk"\n2  "oak desk"\n'
    spec = DataSpec(data=qrels, query_file=write(topics, "topics"))
    assert read_collection(spec).judged["query"].tolist() == ['48" desk', '"oak desk"']
    write(topics + "3\tlamp\tLighting\n", "topics")
    with pytest.raises(UserError, match="topics, line 3"):
        read_collection(spec)


def test_a_query_that_the_query_file_lacks():
    with pytest.raises(UserError, match=r"line 2: the query id 'q2'.*like 'q1'"):
        load(write("q1 0 a 1\nq2 0 a 1\n", "qrels"), query_file=write("q1 oak desk\n", "topics"))


def test_parquet_ids_saved_as_floats_and_bullets_as_lists():
    rows = {"query": "q", "sku": [4006381333931.0, None], "rating": [1.0, None], "title": "Desk"}
    rows |= {"image": b"\xff", "seller": [{"id": 1}, None]}
    formats.parquet(pd.DataFrame(rows | {"bullets": [["a", "b"], None]}, index=[5, 9]))
    assert load("judged.parquet").judged[["product_id", "product_text"]].to_numpy().tolist() == [
        ["4006381333931", "Desk Features: a | b"]
    ]


@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_real_bullets_over_several_lines_are_not_taken_for_rows(real_data, width):
    products = pd.read_parquet(real_data / "esci/esci_us_100q.parquet")
    before = ["product_id", "product_title", "product_brand", "product_color"][: width - 1]
    products[[*before, "product_bullet_point"]].to_csv("c.csv", index=False)
    cells = read_cells(Path("c.csv"), catalog_schema(DataSpec()))
    assert sum(map(len, cells.batches)) == len(products)


def test_the_real_quepid_export_loads(real_data):
    export = real_data / "quepid/Chorus_Electronics_basic.csv"
    products = pd.read_csv(export, dtype=str)[["docid"]].dropna().assign(title="A product")
    judgements = load(export, catalog=write(products.to_csv(index=False), "catalog.csv"))
    assert judgements.judged["label"].value_counts().to_dict() == {"1": 111, "3": 96}
