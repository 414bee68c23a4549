"""A classifier with eight-bit matrix products, on ONNX Runtime."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor

from esci_mlops.core.errors import UserError
from esci_mlops.core.events import tell
from esci_mlops.runtime.graphs import Session, runtime, write_graph
from esci_mlops.runtime.onednn import block_linears

# Part of the identity of answers and of kept graphs. Count up when the conversion changes either.
ENGINE = "onnxruntime-1"
_CHANNELS_MIXED = 32


class Int8Model:
    """Each core takes one pair at a time, longest first.

    A pair has enough tokens to keep a core busy. Alone it needs no padding, and its rounding,
    and so its score, cannot depend on other pairs.
    """

    def __init__(self, graph: Path) -> None:
        try:
            self._session = Session(graph)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise UserError(f"Cannot load {graph}: {error} Delete it to convert anew.") from error
        self._streams = ThreadPoolExecutor(torch.get_num_threads(), "int8")

    def logits(self, tokens: Sequence[Mapping[str, list[int]]]) -> Tensor:
        order = np.argsort([-len(pair["input_ids"]) for pair in tokens])
        rows = self._streams.map(self._session, [tokens[position] for position in order])
        return torch.from_numpy(np.concatenate(list(rows))[order.argsort()])


def kept_graph(
    identity: Mapping[str, Any], load: Callable[[], Any], inputs: Sequence[str], longest: int
) -> Path:
    """The int8 graph of the model that `load` gives, converted the first time it is asked for."""
    # A registered model imports this module too, and does not install what these need.
    from filelock import FileLock

    from esci_mlops._plumbing.environment import home

    key = json.dumps([ENGINE, identity, sorted(inputs), longest], sort_keys=True)
    path = home() / "converted" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.onnx"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"), TemporaryDirectory(dir=path.parent) as scratch:
        if not path.exists():
            tell(f"Converting the model to int8. The result is kept in {path.parent}.")
            write_int8_graph(load(), inputs, longest, Path(scratch, path.name))
            Path(scratch, path.name).rename(path)
    return path


def write_int8_graph(
    model: Any, inputs: Sequence[str], longest: int, path: Path, **options: Any
) -> None:
    """As `write_graph`. The model is changed on the way; its embeddings and head stay float32."""
    runtime()
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.quant_utils import add_pre_process_metadata

    _prepare(model)
    with TemporaryDirectory(dir=path.parent) as scratch:
        write_graph(model, inputs, longest, exact := Path(scratch, "float32.onnx"), **options)
        traced = onnx.load(exact)
    add_pre_process_metadata(traced)  # Tracing has folded its constants.
    matrices = {weight.name for weight in traced.graph.initializer if len(weight.dims) == 2}
    products = [
        n.name for n in traced.graph.node if n.op_type == "MatMul" and n.input[1] in matrices
    ]
    # Seven bits for weights: without VNNI, products of eight overflow their accumulator.
    # Every processor gets the same graph, so none can be given the wrong one.
    quantize_dynamic(
        traced, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products
    )


def _prepare(model: Any) -> None:
    """The runtime rounds a pair's activations on one scale, which a few outliers would set.

    These changes even them out and leave the function as it is, but for GELU's faster form,
    which is within 0.0005 of it.
    """
    from transformers.activations import GELUActivation, NewGELUActivation

    for name, linear in list(block_linears(model)):
        layer: torch.nn.Module = linear
        if linear.in_features > linear.out_features:
            layer = _EvenTokens(linear)
        if model.config.model_type == "modernbert" and linear.in_features % _CHANNELS_MIXED == 0:
            layer = torch.nn.Sequential(_EvenChannels(linear), layer)
        model.set_submodule(name, layer)
    for name, module in list(model.named_modules()):
        if isinstance(module, GELUActivation):
            model.set_submodule(name, NewGELUActivation())


class _EvenTokens(torch.nn.Module):
    """A linear layer that sees every token at the same size. After an activation function,
    some are hundreds of times as large as the rest."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, inputs: Tensor) -> Tensor:
        sizes = inputs.abs().amax(-1, keepdim=True) + 1e-12
        outputs = (inputs * (1 / sizes)) @ self.linear.weight.T * sizes
        return outputs if self.linear.bias is None else outputs + self.linear.bias


class _EvenChannels(torch.nn.Module):
    """Spreads each outlying channel over its neighbours by a rotation, which the weights of the
    linear layer that follows are made to undo."""

    def __init__(self, following: torch.nn.Linear) -> None:
        super().__init__()
        from scipy.linalg import hadamard

        rotation = hadamard(_CHANNELS_MIXED, np.float32) / _CHANNELS_MIXED**0.5
        self.rotation = torch.tensor(rotation)[None]  # Three dimensions keep it in float32.
        following.weight.data = self(following.weight.data)

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs.reshape(1, -1, _CHANNELS_MIXED) @ self.rotation).reshape_as(inputs)
