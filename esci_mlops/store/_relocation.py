"""Making an embedded store stand on its own after its folder was moved or copied.

MLflow keeps the folder of each experiment, run and model as an absolute path, and has no call that
changes one. So the paths are rewritten in the database, where MLflow's own commands find them too.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

_ROOT = "mlruns"
_LOCATIONS = [
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
]
# The database may lie in a subfolder of the project that holds the artifacts.
_FOLDERS_UPWARDS = 3


def relocate(file: Path) -> None:
    """Point a SQLite store at the artifacts that came with it."""
    file = file.resolve()
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        experiments = _paths(database, "experiments", "artifact_location")
        for old in {path.parent for path in experiments.values() if path.parent.name == _ROOT}:
            if old != file.with_name(_ROOT) and (new := _new_root(database, file, old)):
                _rewrite(database, old, new)


def _new_root(database: sqlite3.Connection, file: Path, old: Path) -> Path | None:
    """None for a store that was never moved, and whose artifacts are kept apart on purpose."""
    runs = _under(old, _paths(database, "runs", "artifact_uri")).values()
    for root in (folder / _ROOT for folder in list(file.parents)[:_FOLDERS_UPWARDS]):
        if root.is_dir() and any((root / run).exists() for run in runs):
            if root.resolve() != old.resolve():
                return root
            break
    original = old.with_name(file.name)
    copied = original.exists() and not original.samefile(file)
    # A launcher's run may be there already. Any more might have files on a disk that is unmounted.
    moved_while_empty = len(runs) <= 1 and not old.parent.exists()
    return file.with_name(_ROOT) if copied or moved_while_empty else None


def _rewrite(database: sqlite3.Connection, old: Path, new: Path) -> None:
    for table, column in [("experiments", "artifact_location"), *_LOCATIONS]:
        moves = [
            (_as_location(new / path), row)
            for row, path in _under(old, _paths(database, table, column)).items()
            # Files that did not come along are still read where they are.
            if table == "experiments" or (new / path).exists() or not (old / path).exists()
        ]
        database.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", moves)


def _paths(database: sqlite3.Connection, table: str, column: str) -> dict[int, Path]:
    return {
        row: Path(local_file_uri_to_path(location))
        for row, location in database.execute(f"SELECT rowid, {column} FROM {table}")
        if location and is_local_uri(location, is_tracking_or_registry_uri=False)
    }


def _under(root: Path, paths: dict[int, Path]) -> dict[int, Path]:
    return {row: path.relative_to(root) for row, path in paths.items() if path.is_relative_to(root)}


def _as_location(path: Path) -> str:
    """MLflow reads a plain path as a URI too, in which these characters mean something else."""
    return path.as_uri() if set("%#?") & set(str(path)) else str(path)
