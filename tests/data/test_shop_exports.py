"""Catalogues as shops export them, and several files that are read as one."""

import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, load_collection
from tests.support.formats import document, zipped
from tests.support.tables import HEADER, fingerprints, read, write

JUDGED = "query,docid,rating\nmug,007,2\nmug,M-2,0\n"
TITLES = {"007": "Tin mug", "M-2": "Jug & lid", "X": "Pan"}
PRODUCTS = [{"id": one, "title": title} for one, title in TITLES.items()]
SPARSE = {f"attribute {n}": 1 for n in range(2500)}


def feed(root, item):
    items = "".join(
        f"<{item}><id>tag:{n}</id><g:id>{one}</g:id><title><![CDATA[{title}]]></title></{item}>"
        for n, (one, title) in enumerate(TITLES.items())
    )
    google = 'xmlns:g="http://base.google.com/ns/1.0"'
    return write(f"<{root} {google}><title>Shop</title>{items}</{root.split()[0]}>", "feed.xml")


def parts():
    return {
        "a.csv": "sku,name\n007,Tin mug\n",
        "more/b.jsonl": '{"id": "M-2", "title": "Jug & lid"}',
    }


CATALOGS = {
    "RSS": lambda: feed("rss", "item"),
    "Atom": lambda: feed('feed xmlns="http://www.w3.org/2005/Atom"', "entry"),
    "bulk": lambda: document(
        [{"delete": {"_id": "gone"}}]
        + [line for k, t in TITLES.items() for line in ({"index": {"_id": k}}, {"title": t})],
        lines=True,
    ),
    "hits": lambda: document(
        {"hits": {"hits": [{"_id": f"h{n}", "_source": one} for n, one in enumerate(PRODUCTS)]}}
    ),
    "wrapped": lambda: document(
        {"id": 1, "name": "Shop", "categories": [{"id": 1, "name": "Cups"}], "products": PRODUCTS}
    ),
    "by id": lambda: document({one: {"title": title} for one, title in TITLES.items()}),
    "wide": lambda: document([SPARSE | one for one in PRODUCTS]),
    "Shopify's API": lambda: document(
        {
            "products": [
                {"id": 1, "handle": "h", "title": t, "variants": [{"sku": k}]}
                for k, t in TITLES.items()
            ]
        }
    ),
    "a zip": lambda: zipped("c.zip", parts()),
    "a folder": lambda: (
        [write(t, f"c/{name}") for name, t in (parts() | {"_SUCCESS": ""}).items()] and "c"
    ),
    "several": lambda: [pd.DataFrame(PRODUCTS[:1]), document(PRODUCTS[1:])],
}


def texts(judged=JUDGED, **settings):
    return read(judged, **settings).judged["product_text"].tolist()


@pytest.mark.parametrize("kind", CATALOGS)
def test_each_kind_of_catalogue(kind):
    assert texts(catalog=CATALOGS[kind]()) == ["Tin mug", "Jug & lid"]


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Option1 Value,Variant SKU",
        "URL handle,Title,Description,Option1 value,SKU",
    ],
)
def test_a_shopify_variant_takes_its_products_cells(header, monkeypatch):
    monkeypatch.setattr("esci_mlops.data.formats.cells.BATCH_ROWS", 2)
    rows = "pan,Pan,Iron,,X\nmug,Tin mug,<p>Tin &amp; wax</p>,S,M-1\nmug,,,L,'007\n"
    rows += "mug,,,,\njug,Jug,,,M-2\n"
    settings = {"catalog": write(f"{header}\n{rows}", "c.csv"), "fields": "title,description"}
    by_handle = "query,docid,rating\nq,jug,0\nq,mug,1\n"
    assert texts(**settings) == texts(by_handle, **settings)[::-1] == ["Tin mug Tin & wax", "Jug"]


def test_the_judged_ids_choose_the_column_unless_two_fit_them_alike():
    judged = "query,docid,rating\nq,1,1\nq,2,0\n"
    assert texts(judged, catalog=write("sku,ID,name\nA,1,Mug\nB,2,Jug\n", "c.csv")) == [
        "Mug",
        "Jug",
    ]
    write("sku,ID,name\n2,1,Mug\n1,2,Jug\n", "c.csv")
    with pytest.raises(UserError, match="'sku' and 'ID' could each be the product_id"):
        texts(judged, catalog="c.csv")
    assert texts(judged, catalog="c.csv", catalog_columns="product_id=sku") == ["Jug", "Mug"]


def test_a_products_brand_is_not_taken_for_the_product():
    file = document(
        [{"id": k, "Titel": t, "maker": {"id": k, "name": "Fjord"}} for k, t in TITLES.items()]
    )
    with pytest.raises(UserError, match=r"'Titel'.*catalog_columns=title=HEADER"):
        texts(catalog=file)
    assert texts(catalog=file, catalog_columns="title=Titel") == ["Tin mug", "Jug & lid"]


def test_catalogues_complete_each_other_and_a_clash_names_both_files():
    files = [document(PRODUCTS), write("sku,Marke\n007,Fjord\n", "brands.csv")]
    assert texts(catalog=files, catalog_columns="brand=Marke") == [
        "Tin mug Brand: Fjord",
        "Jug & lid",
    ]
    with pytest.raises(UserError, match="no header 'Make'"):
        texts(catalog=files, catalog_columns="brand=Make")
    with pytest.raises(UserError, match=r"1 of a\.json and 2 of new\.csv"):
        texts(catalog=[files[0], write("id,name\n007,Cup\n", "new.csv")])


def test_judged_files_whose_columns_differ_are_one_set():
    whole = "query_id," + HEADER + "1,mug,A,E,Mug\n1,mug,B,I,Jug\njug,jug,B,S,Jug\n"
    first = write("qid,query,sku,label,title\n1,mug,A,Exact,Mug\n1,mug,B,I,Jug\n", "first.csv")
    second = pd.DataFrame({"Search Term": ["mug", "jug"], "docid": ["A", "B"], "Note": ["E", "S"]})
    spec = DataSpec(data=[first, second], columns="label=Note")
    assert fingerprints(load_collection(spec)) == fingerprints(read(whole))
    second["Note"] = "C"
    with pytest.raises(UserError, match=r"2 of first\.csv and 1 of DataFrame.*merge="):
        load_collection(spec)


def test_one_mapping_of_columns_serves_the_traffic_too():
    traffic = write("Begriff,Hits\nmug,40\n", "traffic.csv")
    collection = read(
        HEADER + "mug,A,1,x\n", traffic=traffic, columns="query=Begriff,searches=Hits"
    )
    assert collection.queries["searches"].tolist() == [40]


@pytest.mark.parametrize(
    ("row", "searches"), [("Total,50", 50), ("Grand total,70", 50), ("total,5", 55)]
)
def test_a_logs_row_of_totals_is_no_query(row, searches):
    traffic = write(f"query,searches\nmug,40\njug,10\n{row}\n", "traffic.csv")
    collection = read(HEADER + "mug,A,1,x\n", traffic=traffic)
    assert collection.traffic.table["searches"].sum() == searches
