"""The same three judgements, as each labelling or evaluation tool writes them."""

import json

import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, read_collection
from tests.support.formats import document, zipped
from tests.support.tables import write

QUERY, GRADES = "tin mug", {"007": 2, "B": 0, "C": 1}
RATED = GRADES.items()


def judged(data, **settings):
    table = read_collection(DataSpec(data=data, **settings)).judged
    return table[["query", "product_id", "label"]].to_numpy().tolist()


def annotation(kind="rating", **answers):
    results = [{"from_name": n, "type": kind, "value": {kind: v}} for n, v in answers.items()]
    return {"result": [*results, {"from_name": "why", "type": "textarea", "value": {}}]}


def book(judgements, **more):
    pairs = [
        {"query_text": QUERY, "doc_id": one, "judgements": judgements(grade), **more}
        for one, grade in RATED
    ]
    return {"name": "Round 1", "scale": [0, 1, 2], "query_doc_pairs": pairs}


def rank_eval(**search):
    ratings = [{"_index": "shop", "_id": one, "rating": grade} for one, grade in RATED]
    return {"requests": [{"id": "first", **search, "ratings": ratings}]}


LISTED = [{"query": QUERY, "ratings": [{"docId": one, "rating": f"{n}.000"} for one, n in RATED]}]
PLACEHOLDERS = {"placeholders": {"$query": QUERY, "$lang": "en"}}
CLAUSES = {"must": [{"match": {"title": QUERY}}], "filter": {"match": {"kind": "cups"}}}
IN_JSON = {
    "workbench, as hits": {
        "hits": {"hits": [{"_id": "j", "_source": {"judgmentRatings": LISTED}}]}
    },
    "workbench, bare": LISTED,
    "workbench, early": {
        "judgmentScores": {QUERY: [{"docId": one, "score": str(n)} for one, n in RATED]}
    },
    "wrapped rows": {"data": [{"query": QUERY, "sku": one, "grade": n} for one, n in RATED]},
    "a wrapped book": {"team_id": 1, "book": book(lambda grade: [{"rating": grade}])},
    "a case": {
        "case_name": "Shop",
        "try": {"curator_variables": [{"name": "boost", "value": 2}]},
        "queries": [
            {"query_text": "unrated", "ratings": []},
            {"query_text": QUERY, "ratings": [{"doc_id": one, "rating": n} for one, n in RATED]},
        ],
    },
    "by column": {"query": [QUERY] * 3, "sku": list(GRADES), "label": list(GRADES.values())},
    "rows with reviews": [{"query": QUERY, "id": k, "label": n, "ratings": [5]} for k, n in RATED],
    "nested": {QUERY: GRADES},
    "_rank_eval, templated": rank_eval(
        template_id="t", params={"field": "a", "query_string": QUERY}
    ),
    "_rank_eval, a search": rank_eval(request={"query": {"bool": CLAUSES}}),
    "RRE by product": {
        "queries": [PLACEHOLDERS | {"relevant_documents": {k: {"gain": n} for k, n in RATED}}]
    },
    "RRE by grade": {
        "query_groups": [
            {"queries": [PLACEHOLDERS], "relevant_documents": {f"{n}.0": [k] for k, n in RATED}}
        ]
    },
    "Label Studio": [
        {
            "data": {"query": QUERY, "product_id": one, "rating": 4.5},
            "annotations": [annotation(stars=n), annotation(stars=5) | {"was_cancelled": True}],
        }
        for one, n in RATED
    ],
    "Label Studio, two questions": [
        {
            "data": {"query": QUERY, "sku": one},
            "annotations": [annotation("choices", label=[n], sure=["no"])],
        }
        for one, n in RATED
    ],
    "Label Studio, JSON_MIN": [
        {"id": 9, "annotator": 1, "query": QUERY, "sku": one, "relevance": [{"number": n}]}
        for one, n in RATED
    ],
}
IN_TEXT = {
    "RankLib": "# grade (0-4)\tqueryid\tdocId\ttitle\n# qid:4: tin mug*1\n"
    + "".join(f"{n}\tqid:4 1:0.5 #\t{one}\tTitle of {one}\n" for one, n in RATED),
    "Quepid's LTR": "".join(f"{n}.0 qid:4 # {one} {QUERY}\n" for one, n in RATED),
    "Label Studio's CSV": "annotator,id,query,product_id,rating\n"
    + "".join(f'1,9,{QUERY},{one},"[{{""rating"": {n}}}]"\n' for one, n in RATED),
}


@pytest.mark.parametrize("layout", IN_JSON | IN_TEXT)
def test_each_layout(layout):
    file = document(IN_JSON[layout]) if layout in IN_JSON else write(IN_TEXT[layout], "a.txt")
    assert judged(file) == [[QUERY, one, str(grade)] for one, grade in RATED]


def test_a_zipped_book_whose_ratings_stand_for_labels():
    options = {"locale": "us", "labels": {"0": "irrelevant", "1": "substitute", "2": "exact"}}
    filled = book(
        lambda grade: [{"rating": grade * 1.0} if grade else {"rating": None, "unrateable": True}],
        document_fields=json.dumps({"title": "Mug", "rating": 4.5}),
        options=options,
    )
    table = read_collection(
        DataSpec(data=zipped("b.json.zip", {"b.json": json.dumps(filled)}))
    ).judged
    assert table[["locale", "title", "label"]].to_numpy().tolist() == [
        ["us", "Mug", "exact"],
        ["us", "Mug", "substitute"],
    ]


def test_a_query_that_could_be_either_parameter_is_named_by_the_user():
    file = document(rank_eval(template_id="t", params={"what": QUERY, "where": "eu"}))
    with pytest.raises(UserError, match="columns=query=HEADER"):
        read_collection(DataSpec(data=file), text_needed=True)
    assert judged(file, columns="query=params.what")[0] == [QUERY, "007", "2"]


def test_a_wrappers_name_is_not_taken_for_the_query():
    file = document({"Zeilen": [{"Begriff": QUERY, "sku": k, "label": n} for k, n in RATED]})
    with pytest.raises(UserError, match="no column for query; it has 'Begriff'"):
        judged(file)
    assert judged(file, columns="query=Begriff")[0] == [QUERY, "007", "2"]


def test_ids_take_their_text_from_an_object_of_queries():
    qrels, queries = write("# by hand\n4\tB\t1\n", "qrels"), document({"4": QUERY, "5": "jug"})
    assert judged(qrels, query_file=queries) == [[QUERY, "B", "1"]]


def test_positives_and_negatives_wherever_they_are_kept():
    lists = pd.DataFrame(
        [{"query": QUERY, "positive": ["Mug,\nof tin"], "negative": ["Jug", "Pan"]}]
    )
    lists.to_parquet("set.parquet")
    triplets = pd.DataFrame(
        {"anchor": QUERY, "positive": "Mug,\nof tin", "negative": ["Jug", "Pan"]}
    )
    short = lists.set_axis(["query", "pos", "neg"], axis=1).to_dict("records")
    sources = [
        lists,
        "set.parquet",
        write(triplets.to_csv(index=False)),
        document(short, "a.jsonl", True),
    ]
    for source in sources:
        table = read_collection(DataSpec(data=source)).judged
        labels = dict(zip(table["product_text"], table["label"], strict=True))
        assert labels == {"Mug, of tin": "1", "Jug": "0", "Pan": "0"}


def test_an_entry_that_breaks_its_layout():
    broken = book(lambda grade: [])
    del broken["query_doc_pairs"][2]["doc_id"]
    with pytest.raises(UserError, match=r"starts as a Quepid book.*doc_id"):
        judged(document(broken))
