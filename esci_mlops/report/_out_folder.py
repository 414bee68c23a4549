"""The folder that `out=` names. Only what an earlier comparison wrote there is ever replaced."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from esci_mlops.core.errors import UserError

FORMAT = 1
# The SHA-256 of each file that a comparison wrote, and of what a cut-short one left in its place.
MANIFEST = ".comparison.json"
_ALWAYS_WRITTEN = ("report.html", "tests.csv", "answer.json")

# Release 0.1.0 wrote no manifest. Its report is known by its title, and the rest by their names
# and by being written in the same moment.
_FIRST_TITLE = b"<title>Which reranker to use: "
_FIRST_FILES = re.compile(
    r"report\.html|tests\.csv|figures/figure_\d_\w+\.svg|tables/(table_a?\d_\w+|recommendation"
    r"|spearman|confusion|mistakes|wins_and_losses|side_by_side|slices)\.csv"
)
_SAME_MOMENT_SECONDS = 2


def check_out_folder(out: Path) -> None:
    """Refuse, before any work, a folder in which a comparison would overwrite the user's files."""
    _refuse_others(out, _ALWAYS_WRITTEN, _earlier(out))


def replace_comparison(made: Path, out: Path) -> None:
    """Copy the files of a comparison to `out`, and remove those that an earlier one left there."""
    new = {p.relative_to(made).as_posix(): _digest(p) for p in made.rglob("*") if p.is_file()}
    earlier = _earlier(out)
    _refuse_others(out, new, earlier)
    out.mkdir(parents=True, exist_ok=True)
    _record(out, earlier, new)
    for name in earlier.keys() - new.keys():
        (out / name).unlink()
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        _put(made / name, out / name)
    _record(out, new)


def _earlier(out: Path) -> dict[str, str]:
    """The files that are there as a comparison wrote them. One edited since is the user's."""
    if not (out / MANIFEST).exists():
        return _of_first_release(out)
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(f"{out} is from a later esci-mlops. Upgrade, or name another `out=`.")
        written = {(name, digest) for files in manifest["files"] for name, digest in files.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {
        name: digest
        for name, digest in written
        if (out / name).resolve().is_relative_to(out.resolve())
        and (out / name).is_file()
        and _digest(out / name) == digest
    }


def _of_first_release(out: Path) -> dict[str, str]:
    report = out / "report.html"
    if not (report.is_file() and _FIRST_TITLE in report.read_bytes()[:1000]):
        return {}
    paths = chain(out.glob("*.*"), out.glob("tables/*.csv"), out.glob("figures/*.svg"))
    return {
        name: _digest(path)
        for path in paths
        if _FIRST_FILES.fullmatch(name := path.relative_to(out).as_posix())
        and abs(path.stat().st_mtime - report.stat().st_mtime) <= _SAME_MOMENT_SECONDS
        and (name != "tests.csv" or b",p_holm," in path.read_bytes()[:1000])
    }


def _refuse_others(out: Path, names: Iterable[str], earlier: dict[str, str]) -> None:
    paths = [out / name for name in names if name not in earlier]
    in_the_way = {path for path in paths if path.exists() or path.is_symlink()}
    in_the_way |= {folder for path in paths for folder in path.parents if folder.is_file()}
    if in_the_way:
        raise UserError(
            f"The comparison would overwrite {', '.join(sorted(map(str, in_the_way)))}, which no "
            "earlier comparison is known to have written, or which has changed since. Nothing was "
            "touched. Move that, or name another folder with `out=`."
        )


def _record(out: Path, *files: dict[str, str]) -> None:
    partial = out / f"{MANIFEST}.partial"
    partial.write_text(json.dumps({"format": FORMAT, "files": files}, indent=2, sort_keys=True))
    partial.replace(out / MANIFEST)


def _put(source: Path, path: Path) -> None:
    """A file that was cut short would be taken for the user's next time."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        shutil.copyfile(source, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
