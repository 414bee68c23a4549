import pytest

from esci_mlops.core.errors import UserError
from tests.support.tables import read, write

JUDGED = "query,docid,rating\n" + "".join(f"q,0{n},{n % 3}\n" for n in range(10))


def catalog(ids, header="SKU,Name,Brand,Description,Price (€)", more=""):
    rows = "".join(f"{one},Desk {one},Acme,Of oak,99\n" for one in ids)
    return write(f"{header}\n{rows}{more}", "catalog.csv")


def padded(count):
    return [f"0{n}" for n in range(count)]


def test_short_and_empty_rows_of_a_quepid_export():
    text = "query,docid,rating\nfoo\nbar,,\ndesk,P1,\ndesk,P2,3.0"
    judgements = read(text, catalog=catalog(["P1", "P2"]))
    assert judgements.judged[["product_id", "gain"]].to_numpy().tolist() == [["P2", 3]]
    assert "Skipped 3 rows" in judgements.describe()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", "Desk 00 Brand: Acme"),
        ("name,description,price", "Desk 00 Of oak Price (€): 99"),
        ("description", "Of oak"),
    ],
)
def test_the_fields_that_make_the_product_text(fields, expected):
    first = read(JUDGED, catalog=catalog(padded(10)), fields=fields).judged.loc[0]
    assert (first["title"], first["product_text"]) == ("Desk 00", expected)


def test_a_field_that_is_not_there():
    with pytest.raises(UserError, match="no column 'size'"):
        read(JUDGED, catalog=catalog(padded(10)), fields="title,size")


def test_the_label_is_never_part_of_the_product_text():
    with pytest.raises(UserError, match="names the label"):
        read(JUDGED, catalog=catalog(padded(10)), fields="title,rating")


def test_a_catalogue_of_another_locale():
    with pytest.raises(UserError, match="has it only in the locale 'en'"):
        read("locale,query,sku,label\nus,q,1,E\n", catalog=write("id,locale,name\n1,en,x", "c.csv"))


def test_a_catalogues_headers_can_be_mapped():
    file = catalog(padded(10), "Nummer,Bezeichnung,a,b,c")
    with pytest.raises(UserError, match="catalog_columns=product_id=HEADER"):
        read(JUDGED, catalog=file)
    mapped = {"catalog_columns": "product_id=Nummer", "columns": "title=Bezeichnung"}
    assert read(JUDGED, catalog=file, **mapped).judged.loc[0, "product_text"] == "Desk 00"


def test_only_the_products_needed_are_kept(monkeypatch):
    monkeypatch.setattr("esci_mlops.data.formats.tables.MAX_ROWS", 10)
    file = catalog([*range(100, 25_000), *padded(10)], more="100,Listed twice\n")
    assert "Took 10 products" in read(JUDGED, catalog=file).describe()


def test_a_few_delisted_products_are_skipped_and_named():
    judgements = read(JUDGED, catalog=catalog(padded(9)))
    assert len(judgements.judged) == 9
    assert "Skipped 1 pair whose product is not in the catalogue: '09'" in judgements.describe()
    with pytest.raises(UserError, match="line 11: the product '09'"):
        read(JUDGED, catalog="catalog.csv", uncatalogued="refuse")


def test_many_missing_products_are_refused_unless_the_user_agrees():
    with pytest.raises(UserError, match=r"5 of 10 pairs.*uncatalogued=skip"):
        read(JUDGED, catalog=catalog(padded(5)))
    assert len(read(JUDGED, catalog="catalog.csv", uncatalogued="skip").judged) == 5


@pytest.mark.parametrize(
    ("ids", "message"), [([*padded(9), "9"], "'09'.* has '9'"), (["X1"], "'00'.* has 'X1'")]
)
def test_ids_that_do_not_match_get_an_example_from_each_side(ids, message):
    with pytest.raises(UserError, match=message):
        read(JUDGED, catalog=catalog(ids))


def test_a_product_listed_twice_with_different_text():
    with pytest.raises(UserError, match=r"catalog.csv, lines 2 and 12 .*'00'"):
        read(JUDGED, catalog=catalog(padded(10), more="00,Lamp,Acme\n"))
