"""`compare --out` replaces what an earlier comparison wrote, and nothing else."""

import os
import tarfile
from pathlib import Path

import pytest

from esci_mlops.core.errors import UserError
from esci_mlops.report._out_folder import MANIFEST, check_out_folder, replace_comparison
from tests.support.app import ROOT
from tests.support.tables import small_shop


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def test_the_users_files_outlive_a_comparison_into_their_folder(app):
    own = {"report.html": "Mine.", "tables/slices.csv": "a,b\n"}
    write("shop", own)
    judged = Path(small_shop("shop/tests.csv"))
    app("score", "--data", judged, "--systems=random,bm25")
    before = contents("shop")
    refusal = app.fails("compare", "--out=shop")
    assert "tests.csv" in refusal
    assert "report.html" in refusal
    assert contents("shop") == before

    judged.unlink()
    Path("shop/report.html").unlink()
    for _ in range(2):
        app("compare", "--out=shop")
    assert contents("shop")["tables/slices.csv"] == own["tables/slices.csv"]


def test_stale_files_go_and_edited_ones_stay():
    out = Path("new/out")
    replace_comparison(write("1", {"report.html": "1", "t/a.csv": "1", "t/b.csv": "1"}), out)
    write(out, {"t/b.csv": "edited"})
    replace_comparison(write("2", {"report.html": "2"}), out)
    assert contents(out) == {"report.html": "2", "t/b.csv": "edited"}

    write(out, {"report.html": "edited"})
    with pytest.raises(UserError, match=r"report\.html"):
        check_out_folder(out)


@pytest.mark.parametrize(
    "manifest", ["", "[]", '{"format": 1, "files": [{"../outside": "%s"}]}', '{"format": 1}']
)
def test_a_damaged_manifest_gives_no_right_to_any_file(manifest):
    of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    write(".", {"outside": "", f"out/{MANIFEST}": manifest.replace("%s", of_nothing)})
    replace_comparison(write("made", {"report.html": "new"}), Path("out"))
    assert Path("outside").exists()


def test_a_folder_of_the_first_release_is_replaced_but_for_what_changed_later():
    with tarfile.open(ROOT / "tests/compatibility/format-1.tar.xz") as archive:
        results = [entry for entry in archive if entry.name.startswith("./results/")]
        archive.extractall(members=results, filter="data")
    os.utime("results/tables/mistakes.csv")
    replace_comparison(write("made", {"report.html": "new", "tests.csv": ""}), Path("results"))
    assert set(contents("results")) == {"report.html", "tests.csv", "tables/mistakes.csv"}
