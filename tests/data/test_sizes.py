"""Sampling of deep sets, and the limits."""

import openpyxl
import pytest

from esci_mlops._plumbing.yaml_files import read_yaml
from esci_mlops.core.errors import UserError
from esci_mlops.data.formats import limits as _limits
from tests.support.formats import open_document, zipped
from tests.support.tables import HEADER, fingerprints, load, read, write

DEEP = [f"q{q},P{p},{p % 4},x\n" for q in range(8) for p in range(5 if q == 0 else 60)]


def test_a_deep_set_is_sampled_by_seed_whatever_its_order():
    def sample(rows=DEEP, **settings):
        return read(HEADER + "".join(rows), candidates=10, **settings)

    every_query = sample().judged
    assert every_query.groupby("query").size().tolist() == [5] + [10] * 7
    assert set(sample(queries=3).judged["pair_id"]) < set(every_query["pair_id"])
    assert sample(queries=3).judged["query"].nunique() == 3
    assert (
        fingerprints(sample(DEEP[::-1])) == fingerprints(sample()) != fingerprints(sample(seed=1))
    )
    assert "Sampled 75 of 425 pairs" in sample().describe()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "q" * 2001 + ",P1,1,x\n", "line 2: the query .* 2,000 characters"),
        (HEADER + "q,P1,1," + "x" * 1_000_001, "line 2: field larger than field limit"),
        (HEADER + "q,P1,1," + "x," * 2_000_000, "line 2 is past the limit"),
        (HEADER.strip() + ",x" * 2000, "2,000 columns"),
    ],
    ids=["query", "cell", "line", "columns"],
)
def test_text_past_a_limit(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_too_many_candidates_can_be_sampled():
    text = HEADER + "".join(f"q,P{n},1,x\n" for n in range(_limits.MAX_CANDIDATES + 1))
    with pytest.raises(UserError, match=r"'q' has 20,001 products.*candidates="):
        read(text)
    assert len(read(text, candidates=50).judged) == 50


def test_reading_stops_at_the_limit_of_rows(monkeypatch):
    monkeypatch.setattr("esci_mlops.data.formats.tables.MAX_ROWS", 100)
    with pytest.raises(UserError, match="past the limit of 100 rows"):
        read(HEADER + "q,P1,1,x\n" * 30_000 + '"never reached')


def test_a_stray_cell_far_down_a_sheet():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = "x"
    book.save("far.xlsx")
    with pytest.raises(UserError, match="reaches to ZZ1000000"):
        load("far.xlsx")
    with pytest.raises(UserError, match="reaches to row 900,000,001"):
        load(open_document([["query"], ["x"]], repeat=900_000_000))


def test_the_limits_hold_inside_a_zip(monkeypatch):
    with pytest.raises(UserError, match="line 2 is past the limit"):
        load(zipped("a.zip", {"a.csv": HEADER + "x" * 4_000_000}))
    monkeypatch.setattr("esci_mlops.data.formats.opening.MAX_WHOLE_FILE_BYTES", 100)
    with pytest.raises(UserError, match="for such a file in a zip"):
        load(zipped("a.zip", {"a.parquet": "x" * 101}))
    monkeypatch.setattr("esci_mlops.data.formats.opening.MAX_TEXT_BYTES", 100)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        load("a.zip")


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (f"<rss><item><id>{'x' * 4_100_000}</id></item></rss>", "for one product"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><rss><item><id>&b;</id></item></rss>', "Entities"),
        ("<rss><item>", "not readable XML"),
        ("<urlset><url/></urlset>", "no element called item"),
    ],
    ids=["size", "entities", "cut short", "no feed"],
)
def test_xml_that_is_refused(feed, message):
    with pytest.raises(UserError, match=message):
        read(HEADER + "q,P1,1,x\n", catalog=write(feed, "feed.xml"))


@pytest.mark.parametrize(
    "text",
    [
        "# padding\n" * 30_000,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "a: &a [*a]",
    ],
    ids=["bytes", "aliases", "itself"],
)
def test_a_plan_past_its_limits(text, tmp_path):
    with pytest.raises(UserError, match=r"past the limit|nested too deeply"):
        read_yaml(tmp_path / write(text, "plan.yaml"))
