import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, load_collection, product_text
from tests.support.tables import HEADER, fingerprints, load, read, small_shop, write


def test_the_demo_is_a_whole_little_shop_that_says_what_it_is():
    demo = load_collection(DataSpec())
    by_locale = demo.judged.groupby("locale")
    assert by_locale["query_id"].nunique().to_dict() == {"us": 40, "es": 12, "jp": 12}
    assert (by_locale["label"].nunique() == 4).all()
    assert "model-labelled" in demo.describe()


def test_product_text_follows_the_study():
    assert product_text(" Oak\tdesk ", "Acme", "Brown", "a\n \nb\r\nc\nd") == (
        "Oak desk Brand: Acme Color: Brown Features: a | b | c"
    )
    assert product_text("Desk", " ", "", "\n") == "Desk"
    assert len(product_text("word " * 5000)) == 1200


def test_nan_is_missing_in_esci_and_text_in_a_shops_file():
    row = "null,007,E,Desk,None\n"
    esci = read("query,product_id,esci_label,product_title,product_brand\n" + row).judged
    plain = read("query,product_id,label,title,brand\n" + row).judged
    assert esci.loc[0, "product_text"] == "Desk"
    assert plain.loc[0, ["query", "product_id", "product_text"]].tolist() == [
        "null",
        "007",
        "Desk Brand: None",
    ]


def test_the_hash_covers_the_content_and_not_the_format_order_or_gains():
    original = load_collection(DataSpec(data=small_shop()))
    rows = pd.read_csv("judged.csv").sample(frac=1, random_state=0)
    rows.assign(label=rows["label"].str[0]).to_parquet("judged.parquet")
    assert fingerprints(load_collection(DataSpec(data="judged.parquet"))) == fingerprints(original)

    regraded = load_collection(DataSpec(data="judged.csv", gains="E=3,S=2,C=1,I=0"))
    assert regraded.data_sha256 == original.data_sha256
    assert fingerprints(regraded) != fingerprints(original)

    rows.loc[0, "title"] += "!"
    rows.to_csv("edited.csv", index=False)
    assert load_collection(DataSpec(data="edited.csv")).data_sha256 != original.data_sha256


def test_the_hashes_of_stored_runs_never_change():
    fingerprint = fingerprints(read(HEADER + "水筒,P1,E,Flask\n水筒,P2,I,Wallet\n"))["default"]
    assert [digest[:16] for digest in fingerprint] == ["f3a3b5e49a67e1be", "f639baa5b7b823b6"]


def test_without_pair_ids_ties_fall_to_the_product_id_as_text():
    table = read(HEADER + "a,9,E,x\na,10,I,x\na:b,c,E,x\na,b:c,E,x\n").judged
    assert table["product_id"].tolist() == ["10", "9", "b:c", "c"]
    assert table["pair_id"].is_unique


def test_a_repeated_judgement_is_one_pair_and_a_count():
    judgements = read(HEADER + "q1,P1,E,Desk\nq1,P1,Exact,Desk\n")
    assert len(judgements.judged) == 1
    assert "Merged 1 repeated judgement" in judgements.describe()


def test_conflicting_judgements_are_refused_unless_a_rule_is_given():
    text = HEADER + 'q1,P0,E,"Two\nlines"\nq1,P1,E,Desk\nq1,P1,I,Desk\n'
    with pytest.raises(UserError, match=r"lines 4 and 5 .*P1.*merge="):
        read(text)
    assert read(text, merge="lowest").judged["label"].tolist() == ["exact", "irrelevant"]
    assert read(text, merge="highest").judged["label"].tolist() == ["exact", "exact"]


def test_short_and_unlabelled_rows_are_skipped_and_reported():
    judgements = read(HEADER + "foo\nbar,,\ndesk,P1,\ndesk,P2,3.0,Desk\n")
    assert judgements.judged[["product_id", "gain"]].to_numpy().tolist() == [["P2", 3]]
    assert "Skipped 3 rows" in judgements.describe()


@pytest.mark.parametrize(
    ("labels", "gains", "expected"),
    [
        (["1", "3.0"], None, [1, 3]),
        (["1", "3"], "exponential", [1, 7]),
        (["Partial", "EXACT"], "Exact=1,Partial=0.1,Irrelevant=0", [0.1, 1]),
        (["c", "Substitute"], None, [0.01, 0.1]),
    ],
)
def test_gains(labels, gains, expected):
    rows = "".join(f"q,P{n},{label},x\n" for n, label in enumerate(labels))
    assert read(HEADER + rows, gains=gains).judged["gain"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no judgement"),
        ("query,title\nq,x\n", "no column for product_id; it has 'query', 'title'"),
        ("query,sku,title\nq,1,x\n", "no column for label.*columns=label=HEADER"),
        ("query,sku,label\nq,1,E\n", "no product text.*catalog="),
        ("query,sku,label,Bezeichnung,brand\nq,1,E,x,y\n", "columns=title=HEADER"),
        ("qid,sku,label,title\nq,1,E,x\n", "no column for the query.*query_file="),
        (HEADER + "q,P1,E,x\nq,P2,Exakt,x\nq,P3,C,x\n", "line 3: the label 'exakt'"),
        (HEADER + "q,P1,3,x\nq,P2,n/a,x\n", "line 3: the label 'n/a'"),
        (HEADER + "q,P1,3,x\nq,P2,inf,x\n", "line 3: the label 'inf'"),
        (HEADER + 'q,P1,"1,000",x\n', "line 2: the label '1,000' may have decimals or thousands"),
        (HEADER + "q,,E,x\n", "line 2 has a label but no product_id"),
        (HEADER + "q,P1,Good,x\n", "gains="),
        (HEADER + "q,P1,-1,x\nq,P2,1,x\n", "zero or more"),
        (HEADER + "q,P1,I,x\n", "every label gains 0"),
        (HEADER + "q,P1,E,x,y\n", "line 2 has 5 cells"),
        (HEADER + 'q,P1,E,"open\nq,P2,E,x\n', "line 2.*quotes"),
        ("query_id," + HEADER + "1,a,P1,E,x\n1,b,P2,E,x\n", "lines 2 and 3.*differ in query"),
        ("pair_id," + HEADER + "1,a,P1,E,x\n1,a,P2,E,x\n", "same pair_id '1'"),
    ],
)
def test_bad_files_get_a_cause_and_a_remedy(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.parquet", HEADER, "not a readable Parquet"),
        ("a.xlsx", HEADER, "not a readable workbook"),
        ("a.csv.gz", HEADER, "not a whole gzip"),
        ("a.jsonl", '{"query": "a"}\n{"query": b}', "line 2 is not valid JSON"),
        ("a.jsonl", '{"query": "a"}\n"b"', "line 2 is 'b', not a JSON object"),
        ("a.jsonl", '{"query": "\\ud800"}', "half of a character"),
        ("a.jsonl", "\n", "is empty"),
        ("a.json", "[]", "is empty"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '{"judgmentRatings": [{"ratings": []}]}', "no column for"),
        ("a.qrels", "q1 0 P1 2\nq1 0 P 2 1\n", "line 2 is 'q1 0 P 2 1'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_not_what_its_name_says(name, content, message):
    with pytest.raises(UserError, match=message):
        load(write(content, name))


def test_the_real_files_load(real_data):
    english = load_collection(DataSpec(data=str(real_data / "esci/esci_us_100q.parquet")))
    assert (len(english.judged), english.judged["query_id"].nunique()) == (4385, 100)
    others = load_collection(DataSpec(data=str(real_data / "esci/kddcup_es_jp_pairs.csv")))
    assert (len(others.judged), list(others.judgements.by_locale)) == (923, ["es", "jp"])


def test_further_columns_with_one_value_a_query_are_slices():
    rows = "a,P1,E,x,Home & Garden (EU),1\na,P2,I,y,,2\nb,P1,E,x,007,3\n"
    judgements = read(HEADER.strip() + ",Query Class,price\n" + rows)
    assert judgements.queries.filter(like="query.").to_dict("list") == {
        "query.Query Class": ["Home & Garden (EU)", "007"]
    }
    assert judgements.not_slices == {"query.price": "the query 'a' has '1' and '2'"}
    assert judgements.data_sha256 == read(HEADER + "a,P1,E,x\na,P2,I,y\nb,P1,E,x\n").data_sha256
