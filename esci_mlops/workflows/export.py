"""`export`: a cross-encoder as ONNX with one score, for a search engine to load."""

from pathlib import Path
from typing import Unpack

from esci_mlops.serving import Export as Export
from esci_mlops.serving import write_export
from esci_mlops.workflows._command import command
from esci_mlops.workflows._evaluated import Evaluated, SystemOptions


@command
def export(*, out: str | Path, **options: Unpack[SystemOptions]) -> Export:
    """Write the model and its tokenizer to a folder, once their scores match the scorer's."""
    return write_export(Evaluated(options).reranker(), Path(out).expanduser().absolute())
