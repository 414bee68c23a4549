"""Eight-bit matrix products on x86 processors."""

from typing import Any

import torch

from esci_mlops.runtime.onednn import block_linears

# Without VNNI instructions, products of full eight-bit weights overflow their accumulator.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 127
_ZERO = 128


def quantize_layers(model: Any) -> None:
    """The head stays in float32."""
    for name, linear in block_linears(model):
        model.set_submodule(name, _Int8Linear(linear))


class _Int8Linear(torch.nn.Module):
    """Each token has a scale of its own. One for the whole batch would let a single outlier
    blur the rest, other pairs included."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._weight_scales = _scales(weight, _LARGEST_WEIGHT).flatten()
        whole = (weight / self._weight_scales[:, None]).round().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(whole, None)
        self._weight_zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        scales = _scales(inputs, _LARGEST_INPUT)
        # The conversion cuts off fractions, so adding a half makes it round.
        whole = torch.addcmul(torch.tensor(_ZERO + 0.5), inputs, 1 / scales).to(torch.uint8)
        weight = self._weight, self._weight_scales, self._weight_zeros
        products: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, _ZERO, *weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        if self._bias is None:
            return products.mul_(scales)
        return torch.addcmul(self._bias, products, scales, out=products)


def _scales(rows: torch.Tensor, largest: int) -> torch.Tensor:
    extent = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return extent.clamp_min(1e-12) / largest
