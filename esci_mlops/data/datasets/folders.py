"""Public data sets that come as folders. Each is a set of files and settings."""

from pathlib import Path
from typing import Any

from esci_mlops.core.errors import UserError, unknown
from esci_mlops.data.spec import DataSpec, NoSuchSplitError

STUDY_TASKS = {"esci_us": "us", "esci_es": "es", "esci_jp": "jp"}

_ESCI = "shopping_queries_dataset"
_WITH_DESCRIPTION = ("title", "description")


def study_files(folder: Path) -> list[Path]:
    """The judged files of the study's released folder, or of a folder inside it."""
    tasks = [folder / "data" / "tasks", folder / "tasks", folder]
    files = [parent / task / "test.jsonl" for parent in tasks for task in STUDY_TASKS]
    return [file for file in [*files, folder / "test.jsonl"] if file.is_file()]


def unpacked(spec: DataSpec, folder: Path) -> tuple[list[Path], DataSpec]:
    """A folder's judged files, and its settings beneath those that the user gave."""
    if files := study_files(folder):
        return files, spec
    for inner in (folder, folder / "dataset", folder / _ESCI):
        if settings := _settings(inner, spec.split):
            judged = settings.pop("data")
            defaults = {name: value for name, value in settings.items() if not getattr(spec, name)}
            return [judged], spec.model_copy(update=defaults)
    raise UserError(
        f"{folder} is a folder, but not one of WANDS (label.csv), BEIR (qrels/), ESCI "
        f"({_ESCI}_examples.parquet) or the study (data/tasks/). Give the judged file itself."
    )


def _settings(folder: Path, split: str | None) -> dict[str, Any]:
    if (labels := folder / "label.csv").is_file():
        return {
            "data": labels,
            "catalog": (str(folder / "product.csv"),),
            "query_file": str(folder / "query.csv"),
            "fields": _WITH_DESCRIPTION,
            "merge": "majority",  # WANDS lists some pairs more than once.
        }
    if splits := {file.stem: file for file in sorted(folder.glob("qrels/*.tsv"))}:
        split = split or ("test" if len(splits) > 1 else next(iter(splits)))
        if split not in splits:
            raise NoSuchSplitError(f"{folder}, `split=`: {unknown('split', split, splits)}")
        return {
            "data": splits[split],
            "catalog": (str(folder / "corpus.jsonl"),),
            "query_file": str(folder / "queries.jsonl"),
            "fields": _WITH_DESCRIPTION,
        }
    if (examples := folder / f"{_ESCI}_examples.parquet").is_file():
        return {"data": examples, "catalog": (str(folder / f"{_ESCI}_products.parquet"),)}
    return {}
