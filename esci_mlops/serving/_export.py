"""A cross-encoder as the files that OpenSearch and Vespa load."""

import hashlib
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, runtime_checkable

import numpy as np

from esci_mlops.core.designs import Design
from esci_mlops.core.errors import UserError
from esci_mlops.core.text import MAX_CHARACTERS, Pair
from esci_mlops.serving._engines import model_setup
from esci_mlops.serving._reranker import Reranker

FORMAT = 1
_MODEL, _TOKENIZER, _ARCHIVE = "model.onnx", "tokenizer.json", "opensearch.zip"
_SETUP, _RECORD = "opensearch.txt", "export.json"
_FILES = (_MODEL, _TOKENIZER, _ARCHIVE, _SETUP, _RECORD)
# As a share of the range of the checked scores. Lower precisions round differently.
_TOLERANCES = {"float32": 0.001}
_ROUNDED_TOLERANCE = 0.1
_CHECKED = [
    Pair(query, product)
    for query in ("oak desk", "funda para móvil", "水筒")
    for product in (
        "Writing desk in solid oak Brand: Alder Color: Brown Features: 120 x 60 cm | Two drawers",
        "Funda de silicona para teléfono móvil",
        "ステンレス水筒 500ml",
        "Desk lamp",
        "",
        ("Oak-veneer shelf, 3/4 in., for a desk (No. 12-b). " * 30)[:MAX_CHARACTERS],
    )
]


@runtime_checkable
class _Convertible(Protocol):
    def write_onnx(self, model: Path, tokenizer: Path, design: Design) -> None: ...


@dataclass(frozen=True)
class Export:
    """
    Attributes:
        version: What was exported: a registered version's URI, or the system's name.
        largest_difference: Between the files' scores and the scorer's, on the checked pairs.
    """

    folder: Path
    version: str
    files: tuple[str, ...]
    checked_pairs: int
    largest_difference: float


def write_export(reranker: Reranker, folder: Path) -> Export:
    """Nothing reaches the folder unless the check passes."""
    scorer = reranker.scorer
    if reranker.first or not isinstance(scorer, _Convertible):
        kind = "cascade" if reranker.first else scorer.settings.kind
        raise UserError(
            f"{reranker.name} is of the kind {kind}, and only a cross-encoder can "
            "be exported. Put it behind the engine with `serve`."
        )
    _require_ours(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    reranker.load()
    try:
        with TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch)
            scorer.write_onnx(made / _MODEL, made / _TOKENIZER, reranker.design)
            _take_every_input(made)
            difference = _checked(reranker, made)
            _describe(reranker, made, difference)
            folder.mkdir(exist_ok=True)
            for name in reversed(_FILES):
                shutil.move(made / name, folder / name)
    finally:
        scorer.close()
    return Export(folder, reranker.version, _FILES, len(_CHECKED), difference)


def _require_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as `out=`.")
    present = [name for name in _FILES if (folder / name).exists()]
    if present and not (_RECORD in present and b"esci_mlops" in (folder / _RECORD).read_bytes()):
        raise UserError(
            f"{folder} has a {present[0]} that no export wrote. Move it, or give another `out=`."
        )


def _take_every_input(made: Path) -> None:
    """OpenSearch sends all three, even to a model that has no use for token types."""
    import onnx

    from esci_mlops.runtime.graphs import INPUTS

    if len(list(made.iterdir())) > 2:
        raise UserError(
            "The model is over ONNX's limit of 2 GB for one file. Evaluate and export it with "
            "`precision: int8`, or put it behind the engine with `serve`."
        )
    model = onnx.load(made / _MODEL)
    describe = onnx.helper.make_tensor_value_info
    del model.graph.input[:]
    model.graph.input.extend(
        describe(n, onnx.TensorProto.INT64, ["pairs", "tokens"]) for n in INPUTS
    )
    (output,) = model.graph.output
    output.CopyFrom(describe(output.name, onnx.TensorProto.FLOAT, ["pairs", 1]))
    onnx.save(model, made / _MODEL)


def _checked(reranker: Reranker, made: Path) -> float:
    """Score with the two files alone, a pair at a time as the engines do, and all together."""
    from tokenizers import Tokenizer

    from esci_mlops.runtime.graphs import INPUTS, Session

    session, tokenizer = Session(made / _MODEL), Tokenizer.from_file(str(made / _TOKENIZER))

    def scores(pairs: list[Pair]) -> list[float]:
        encoded = tokenizer.encode_batch(list(map(tuple, pairs)))
        tables = zip(*((e.ids, e.attention_mask, e.type_ids) for e in encoded), strict=True)
        return list(session(dict(zip(INPUTS, tables, strict=True)))[:, 0])

    expected = reranker.scores(reranker.scorer.score(_CHECKED, reranker.design))
    exported = np.array([[scores([pair])[0] for pair in _CHECKED], scores(_CHECKED)])
    difference = float(np.abs(exported - expected).max())
    share = _TOLERANCES.get((reranker.scorer.identity or {})["precision"], _ROUNDED_TOLERANCE)
    if not difference <= share * np.ptp(expected) + 1e-5:
        raise UserError(
            f"The exported model's scores differ from those of {reranker.name} by up to "
            f"{difference:.2g}, so nothing was written. Put it behind the engine with `serve`."
        )
    return difference


def _describe(reranker: Reranker, made: Path, difference: float) -> None:
    with zipfile.ZipFile(made / _ARCHIVE, "w") as archive:
        for name in (_MODEL, _TOKENIZER):
            archive.write(made / name, name)
    with (made / _ARCHIVE).open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    (made / _SETUP).write_text(model_setup(reranker, _ARCHIVE, sha256), "utf-8")
    record = {
        "esci_mlops_format": FORMAT,
        "version": reranker.version,
        "identity": reranker.scorer.identity,
        "gains": {option.key: option.value for option in reranker.design.options},
        "fields": dict(reranker.template.fields),
        "depth": reranker.depth,
        "archive_sha256": sha256,
        "largest_difference": difference,
    }
    (made / _RECORD).write_text(json.dumps(record, indent=2, ensure_ascii=False), "utf-8")
