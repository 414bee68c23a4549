"""Amazon's ESCI benchmark, from the hub mirror that the study used."""

import glob
from dataclasses import replace
from pathlib import Path

import pandas as pd

from esci_mlops.core.collection import Collection
from esci_mlops.core.errors import UserError
from esci_mlops.data.cleaning.columns import judged_schema
from esci_mlops.data.cleaning.labels import grade
from esci_mlops.data.cleaning.sampling import sample_queries
from esci_mlops.data.cleaning.steps import judged_pairs
from esci_mlops.data.formats.cells import Cells
from esci_mlops.data.formats.columnar import as_text
from esci_mlops.data.formats.tables import Table, standard_table
from esci_mlops.data.spec import DataSpec

HUB_MIRROR = "hf://datasets/tasksource/esci@8113b17a5d4099e20243282c926f1bc1a08a4d13"
STUDY_SAMPLE = {"us": 1000, "es": 200, "jp": 200}
_VALIDATION_QUERIES = 300

_COLUMNS = [
    "example_id",
    "query",
    "query_id",
    "product_id",
    "product_locale",
    "esci_label",
    "small_version",
    "product_title",
    "product_bullet_point",
    "product_brand",
    "product_color",
]


def read_mirror(folder: str | None, split: str = "test", shards: str = "") -> pd.DataFrame:
    """The reduced (ranking) version of a split, in file order, with each example once.

    Args:
        folder: A local copy of the mirror, to read instead of the hub.
        shards: A pattern for the numbers of the shards to read, if not all of them.
    """
    import datasets

    root = glob.escape(str(Path(folder).expanduser().absolute())) if folder else HUB_MIRROR
    try:
        rows = datasets.load_dataset(
            "parquet",
            data_files={split: f"{root}/data/{split}-{shards}*.parquet"},
            split=split,
            columns=_COLUMNS,
            filters=[("small_version", "==", 1)],
        )
    except Exception as error:  # The hub, its file system and Arrow share no error type.
        raise UserError(
            f"Cannot read ESCI from {folder or HUB_MIRROR}: {error}\nCheck the connection to "
            f"huggingface.co, or give `mirror=` a folder that holds "
            f"data/{split}-{shards}*.parquet."
        ) from error
    return as_text(rows.data.table).drop_duplicates("example_id")


def esci_training_pairs(spec: DataSpec, size: int) -> Collection:
    """The study's training pairs: a sample of the US rows of the first two train shards."""
    us = _us_training_rows(spec, "0000[01]")
    return _judged(us, us.rows.sample(min(size, len(us.rows)), random_state=spec.seed), spec)


def esci_validation_pairs(spec: DataSpec) -> Collection:
    """Whole US queries of the third train shard, as the training pairs touch most of the others."""
    us = _us_training_rows(spec, "00002")
    return _judged(us, sample_queries(us.rows, _VALIDATION_QUERIES, spec.seed), spec)


def mirror_table(spec: DataSpec, split: str, shards: str = "") -> Table:
    cells = Cells([read_mirror(spec.mirror, split, shards)])
    return standard_table(cells, judged_schema(spec), "esci")


def _us_training_rows(spec: DataSpec, shards: str) -> Table:
    table = mirror_table(spec, "train", shards)
    return replace(table, rows=table.rows[table.rows["locale"] == "us"])


def _judged(table: Table, rows: pd.DataFrame, spec: DataSpec) -> Collection:
    whole = spec.model_copy(update={"queries": None, "candidates": None, "split": None})
    pairs = judged_pairs([replace(table, rows=rows)], whole, "esci", spec.mirror or HUB_MIRROR)
    return replace(pairs, judgements=grade(pairs.judgements, spec, pairs.name))
