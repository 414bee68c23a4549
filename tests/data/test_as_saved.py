"""Files as people save them give the same result as clean ones, or name what is ambiguous."""

import csv
import re
from pathlib import Path

import openpyxl
import pytest

from esci_mlops.core.errors import UserError
from tests.support.formats import open_document, workbook, zipped
from tests.support.tables import HEADER, fingerprints, load, read, write

ROWS = 'café,007,2.5,"Desk, oak"\ncafé,12,0,"48"" shelf"\n'
SEMICOLONS = 'query;product_id;label;title\ncafé;007;2,5;Desk, oak\ncafé;12;0;"48"" shelf"\n'
SAVED = {
    "byte-order mark": "\ufeff" + HEADER + ROWS,
    "CRLF": (HEADER + ROWS).replace("\n", "\r\n"),
    "CR": (HEADER + ROWS).replace("\n", "\r"),
    "semicolons and decimal commas": SEMICOLONS,
    "three decimals after a comma": SEMICOLONS.replace("2,5", "2,500"),
    "a quoted decimal comma": HEADER + ROWS.replace("2.5", '"2,5"'),
    "a line that names the separator": "sep=;\n" + SEMICOLONS,
    "a title": 'Judgements, "final\nQuery,all\n\n' + HEADER + ROWS,
    "empty rows": "\n" * 80 + HEADER + ",,,\n  \n" + ROWS + " , ,,\n\n",
    "spaces": ' query , product_id ,label,title \n café , 007 , 2.5 , "Desk, oak" \n'
    'café\xa0, "12" ,0, "48"" shelf"  ',
    "trailing separators": (HEADER + ROWS).replace("\n", ",\n"),
    "other names": "Search Term,SKU,RATING,Product-Name\n" + ROWS,
    "a decomposed accent": HEADER + ROWS.replace("é", "e\u0301", 1),
    "full-width digits": HEADER + ROWS.replace(",0,", ",０,"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_same_as_a_clean_file(way):
    assert fingerprints(read(SAVED[way])) == fingerprints(read(HEADER + ROWS))


def test_lines_are_counted_from_the_top_of_the_file():
    with pytest.raises(UserError, match="line 7 has a label but no product_id"):
        read("\nTitle\n\n" + HEADER + 'q,P1,1,"a\nb"\nq,,1,c\n')


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 902), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_gets_its_line_and_an_option_that_works(encoding, line):
    text = HEADER + "".join(f"lamp,P{n},1,Desk lamp\n" for n in range(900)) + ROWS
    expected = fingerprints(read(text))
    Path("judged.csv").write_bytes(text.encode(encoding))
    with pytest.raises(UserError, match=f"line {line} is not UTF-8.*`encoding=judged.csv=cp1252`"):
        load("judged.csv")
    assert fingerprints(load("judged.csv", encoding=encoding)) == expected
    with pytest.raises(ValueError, match="'ansi-x' is not an encoding"):
        load("judged.csv", encoding="judged.csv=ansi-x")


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("c.csv", "id,title\n1,Café", "judged.csv=cp1252"),
        ("c.json", '{"1": {"name": "Café"}}', "cp1252"),
    ],
)
def test_an_encoding_leaves_the_other_files_alone(name, text, encoding):
    Path("judged.csv").write_bytes("query,sku,label\nthé,1,E\n".encode("cp1252"))
    pairs = load("judged.csv", catalog=write(text, name), encoding=encoding).judged
    assert pairs.loc[0, ["query", "title"]].tolist() == ["thé", "Café"]


def test_a_zip_and_a_libreoffice_sheet():
    expected = fingerprints(read(HEADER + ROWS))
    files = {"shop/j.csv": HEADER + ROWS, "__MACOSX/shop/._j.csv": "\0", "README.txt": "Hello"}
    assert fingerprints(load(zipped("a.zip", files))) == expected
    rows = list(csv.reader((HEADER + ROWS).splitlines()))
    assert fingerprints(load(open_document(rows))) == expected
    assert fingerprints(load(zipped("b.zip", {"a.ods": Path("a.ods").read_bytes()}))) == expected
    with pytest.raises(UserError, match=r"holds c\.csv, j\.csv\. Unzip"):
        load(zipped("a.zip", files | {"c.csv": "id"}))


def test_a_quote_swallows_no_row():
    titles = ['"Fjord lamp', "Shade", 'Pole 60"', '"Fjord" bulb', '"open']
    text = HEADER + "".join(f"q,P{n},{n},{title}\n" for n, title in enumerate(titles))
    assert read(text.replace(",", "\t")).judged["title"].tolist() == titles
    with pytest.raises(UserError, match=r"line 2: a quote swallows the rows down to line 4"):
        read(text)
    prose = "Woods\noak,ash,elm,fir\nred,tan,blue,grey"
    for separator in ",\t":
        row = separator.join(["q", "P1", "1", f'"{prose}"'])
        assert read(HEADER.replace(",", separator) + row).judged.loc[0, "title"] == prose


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        ("sku,rating,relevance_score", "label"),
        ("sku,Grade,Human Relevance (0-3)", "label"),
        ("sku,rating,score", "label"),
        ("label,id,Article No", "product_id"),
    ],
)
def test_a_doubtful_column_is_not_taken_beside_one_as_likely(headers, name):
    text = f"query,title,{headers}\nq,Desk,1,4,3\n"
    with pytest.raises(UserError, match=f"could each be the {name}") as refusal:
        read(text)
    ways = re.findall("`columns='(.*?)'`", str(refusal.value))
    assert [read(text, columns=way).judged.loc[0, name] for way in ways] == ["4", "3"]
    assert read("query,title,sku,id,label,score\nq,x,P1,1,2,9.5\n").judged.loc[0, "label"] == "2"


def test_a_workbook_with_notes_a_title_and_numbers():
    rows = [["café", "007", 2.5, "Desk, oak"], [], ["café", 12, 0, '48" shelf']]
    table = [["Judgements"], [], *([None, *row] for row in [HEADER.strip().split(","), *rows])]
    judgements = load(workbook("a.XLSX", Notes=[["Rating", "0 to 3"]], Judged=table))
    assert fingerprints(judgements) == fingerprints(read(HEADER + ROWS))
    assert "sheet 'Judged' of a.XLSX, and not 'Notes'" in judgements.describe()
    with pytest.raises(UserError, match="'May' and 'June' could each be meant"):
        load(workbook("a.xlsx", May=table, June=table))
    with pytest.raises(UserError, match="row 7 has a label but no query"):
        load(workbook("a.xlsx", May=[*table, [None, None, "P", 1, "x"]]))


def test_digits_that_a_workbook_has_lost_are_not_invented():
    rows = [HEADER.strip().split(","), ["q", 1234567890123456789, 1, "x"]]
    assert "'1.23456789012346E+18' look like" in load(workbook("a.xlsx", Sheet=rows)).describe()


def test_a_query_merged_down_over_its_products():
    book = openpyxl.load_workbook(
        workbook("a.xlsx", Sheet=[HEADER.strip().split(","), ["q", 1, 1, "x"], [None, 2, 0, "y"]])
    )
    book.active.merge_cells("A2:A3")
    book.save("a.xlsx")
    assert load("a.xlsx").judged["query"].tolist() == ["q", "q"]


def test_two_columns_that_could_be_meant_are_both_named():
    text = "query,sku,Label,Rating,title\nq,P1,E,4.5,Desk\n"
    with pytest.raises(UserError, match=r"'Label' and 'Rating' could each be the label.*columns="):
        read(text)
    assert read(text, columns="label=label").judgements.gains["exact"] == 1


def test_any_header_can_be_mapped():
    text = "Titel\nSuchbegriff;Artikel;Note;Bezeichnung\ncafé;007;2,5;Desk, oak\n"
    columns = "query=Suchbegriff,product_id=artikel,label=Note,title=Bezeichnung"
    assert read(text, columns=columns).judged["product_text"].tolist() == ["Desk, oak"]
    with pytest.raises(UserError, match=r"Unknown header 'Noten'. Did you mean 'Note'"):
        read(text, columns=columns.replace("Note", "Noten"))
    with pytest.raises(UserError, match="Unknown column 'lable'"):
        read(text, columns="lable=Note")


def test_what_was_read_is_said():
    said = read(
        "Title\nSearch Term,SKU,Rating,Name\nq,4.00638E+12,3,x\nq,b,,x\nq,c,0,x\n"
    ).describe()
    for part in (
        "Read 3 rows of judged.csv: query from 'Search Term', product_id from 'SKU'",
        "Skipped 1 line above the header",
        "Skipped 1 row without a label, from line 4",
        "'4.00638E+12' look like long numbers",
        "Gains: 3=3,0=0",
        "Exact is 3; Irrelevant is 0",
        "Product text from Name.",
    ):
        assert part in said


def test_queries_that_look_alike_are_pointed_out():
    said = read(HEADER + "oak desk,P1,1,x\noak\xa0desk,P2,1,x\n").describe()
    assert "count apart, such as 'oak desk' and 'oak\\xa0desk'" in said


def test_json_lines_with_inner_objects_and_missing_keys():
    lines = [
        '{"query": "q", "sku": 12345678901234567890, "rating": 1, "doc": {"t": "Desk"}}',
        '{"query": "q", "sku": 2, "rating": NaN}',
        '{"query": "q", "sku": 3, "rating": 0, "bullets": ["a", "b"]}',
    ]
    table = load(write("\n".join(lines), "a.json"), columns="title=doc.t").judged
    assert dict(zip(table["product_id"], table["product_text"], strict=True)) == {
        "12345678901234567890": "Desk",
        "3": "Features: a | b",
    }
