"""Every kind of sheet comes back as it is, whatever its text."""

import json
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.data import DataSpec, load_collection
from esci_mlops.judging import scale_of, sheet_of, writer_of

JUDGED = pd.DataFrame(
    {
        "query": ["=1+1", "-oak desk", "-oak desk", "机"],
        "product_id": ["007", "+5", "P3", "P4"],
        "title": ['=HYPERLINK("x")', "a\x0bb", "<b>", "机"],
        "label": ["E", "S", "C", "I"],
        "locale": ["us", "us", "us", "jp"],
    }
)
ANSWERS = ["irrelevant", "exact", "unratable", "exact"]


def in_a_spreadsheet(path):
    pd.read_csv(path, dtype=str).assign(label=ANSWERS).to_csv(path, index=False)


def in_excel(path):
    book = openpyxl.load_workbook(path)
    page = book["Pairs"]
    assert {cell.data_type for row in page["A2:D5"] for cell in row} <= {"s", "inlineStr"}
    (choices,) = page.data_validations.dataValidation
    offered = [cell.value for (cell,) in book["Labels"][choices.formula1.partition("!")[2]]]
    assert offered == ["exact", "substitute", "complement", "irrelevant", "unratable"]
    for (cell,), label in zip(page[str(choices.sqref)], ANSWERS, strict=True):
        cell.value = label
    book.save(path)


def in_quepid(path):
    book = json.loads(path.read_text("utf-8"))
    ratings = {label: int(rating) for rating, label in book["scale_with_labels"].items()}
    assert {pair["position"] for pair in book["query_doc_pairs"]} == {1}
    for pair, label in zip(book["query_doc_pairs"], ANSWERS, strict=True):
        pair["judgements"] = [{"rating": ratings.get(label), "unrateable": label not in ratings}]
    path.write_text(json.dumps(book))


def in_label_studio(path):
    tasks = json.loads(path.read_text("utf-8"))
    choices = ElementTree.parse(f"{path}.xml").find("Choices")
    assert set(ANSWERS) <= {choice.get("value") for choice in choices}
    about = {"from_name": choices.get("name"), "to_name": choices.get("toName"), "type": "choices"}
    for task, label in zip(tasks, ANSWERS, strict=True):
        result = [about | {"value": {"choices": [label]}}]
        task["annotations"] = [{"completed_by": 1, "was_cancelled": False, "result": result}]
    path.write_text(json.dumps(tasks))


@pytest.mark.parametrize(
    ("name", "tool", "fill"),
    [
        ("sheet.csv", None, in_a_spreadsheet),
        ("sheet.xlsx", None, in_excel),
        ("book.json", "quepid", in_quepid),
        ("tasks.json", "label-studio", in_label_studio),
    ],
)
def test_a_filled_sheet_is_read_as_labels(name, tool, fill):
    collection, path = load_collection(DataSpec(data=JUDGED)), Path(name)
    draw = JUDGED.assign(query_id=JUDGED["query"], row=[1, 2, 3, 4])
    writer_of(path, tool)(sheet_of(draw, collection), scale_of(collection.judgements), path)
    fill(path)
    judgements = load_collection(DataSpec(data=JUDGED, labels=name)).judgements
    labels = dict(judgements.table[["product_id", "label"]].to_numpy())
    assert labels == {"007": "irrelevant", "+5": "exact", "P3": "complement", "P4": "exact"}
    assert judgements.unratable["product_id"].tolist() == ["P3"]


@pytest.mark.parametrize(
    ("labels", "gains", "scale"),
    [
        (["3", "2.5", "0.33", "0"], None, ["3", "2", "1", "0"]),
        (["1", "1", "1", "1"], None, ["1", "0"]),
        (["Good", "Bad", "Bad", "Good"], "Good=1,Fair=0.5,Bad=0", ["good", "fair", "bad"]),
    ],
)
def test_raters_are_offered_the_shops_own_scale(labels, gains, scale):
    collection = load_collection(DataSpec(data=JUDGED.assign(label=labels), gains=gains))
    assert list(scale_of(collection.judgements)) == scale


@pytest.mark.parametrize(("name", "tool"), [("a.json", None), ("a.csv", "quepid"), ("a.txt", None)])
def test_a_sheet_of_no_known_kind_is_refused(name, tool):
    with pytest.raises(UserError, match="tool=quepid"):
        writer_of(Path(name), tool)
