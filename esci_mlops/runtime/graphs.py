"""A classifier as an ONNX graph of standard operators, and a session that runs one."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from esci_mlops.core.errors import UserError

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
OUTPUT = "logits"
_OPSET = 17  # The first with layer normalisation, and old enough for search engines' runtimes.
_CHECKED_LENGTH = 7


def runtime() -> Any:
    """ONNX Runtime, imported once its telemetry is off."""
    from esci_mlops._plumbing.environment import silence_libraries

    silence_libraries()
    return import_module("onnxruntime")


def write_graph(
    model: Any,
    inputs: Sequence[str],
    longest: int,
    path: Path,
    finish: Callable[[Tensor], Tensor] = lambda logits: logits,
) -> None:
    """Trace a model, and see that the graph agrees with it on inputs of other sizes.

    Args:
        inputs: Those that the model is given. Without a mask, the graph takes one pair at a time.
        longest: The length to trace at. On a shorter input, a model may skip its windows.
        finish: Turns the logits into the graph's output.
    """
    traced = _Traced(model, inputs, finish).eval()
    rows = 2 if "attention_mask" in inputs else 1
    axes = {0: "pairs", 1: "tokens"} if rows > 1 else {1: "tokens"}
    unfit = f"A model of the type {model.config.model_type!r} cannot be converted to ONNX"
    remedy = "Score and serve it with another `precision` than int8, which needs no conversion."
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        try:
            torch.onnx.export(
                traced,
                tuple(_example(inputs, rows, longest).values()),
                str(path),
                input_names=list(inputs),
                output_names=[OUTPUT],
                dynamic_axes=dict.fromkeys(inputs, axes) | {OUTPUT: {0: "pairs"}},
                opset_version=_OPSET,
                dynamo=False,  # The other exporter needs onnxscript.
            )
            other = _example(inputs, 2 * rows - 1, _CHECKED_LENGTH)
            expected, outputs = traced(*other.values()).numpy(), Session(path)(other)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # The exporter's and the runtime's errors share no other base.
            reason = str(error).partition("\n")[0]
            raise UserError(f"{unfit} ({reason}). {remedy}") from error
    if not np.allclose(outputs, expected, rtol=1e-2, atol=1e-3, equal_nan=True):
        raise UserError(f"{unfit}: its graph is wrong for inputs of other lengths. {remedy}")


class Session:
    """Each call runs on its caller's thread alone, and several threads may call at once."""

    def __init__(self, path: Path) -> None:
        onnxruntime = runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every length.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            path,
            options,
            providers=["CPUExecutionProvider"],
            # On a CPU this fused operator takes twice as long as the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def __call__(self, batch: Mapping[str, Any]) -> NDArray[np.float32]:
        """The output for one pair's inputs, or for tables of them with a row for each pair."""
        given = {name: np.atleast_2d(np.asarray(batch[name], np.int64)) for name in self.inputs}
        output: NDArray[np.float32] = self._session.run(None, given)[0]
        return output


class _Traced(torch.nn.Module):
    def __init__(
        self, model: Any, inputs: Sequence[str], finish: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.model, self._inputs, self._finish = model, inputs, finish

    def forward(self, *tables: Tensor) -> Tensor:
        return self._finish(self.model(**dict(zip(self._inputs, tables, strict=True))).logits)


def _example(inputs: Sequence[str], rows: int, length: int) -> dict[str, Tensor]:
    ids = torch.arange(rows * length).reshape(rows, length) % 50 + 5
    mask = (torch.arange(length) < length - torch.arange(rows)[:, None]).long()
    tables = dict(zip(INPUTS, (ids, mask, torch.zeros_like(ids)), strict=True))
    return {name: tables[name] for name in inputs}
