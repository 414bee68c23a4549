"""Float32 matrix products through oneDNN.

PyTorch's default library leaves half of an AMD processor's AVX-512 width unused. With AVX2
alone it is as fast or faster. PyTorch's public ways into oneDNN copy every activation, which
is slower still. So this calls a private operator, and does without it if that fails.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor


def onednn_is_available() -> bool:
    """Whether this PyTorch has the operator, and it still does what it did."""
    inputs, weight = torch.arange(12.0).reshape(2, 2, 3).float()
    bias = weight[:, 0].clone()
    try:
        return torch.equal(_linear(inputs, weight, bias), inputs @ weight.T + bias)
    except (AttributeError, RuntimeError, TypeError):
        return False


def block_linears(model: Any) -> Iterator[tuple[str, torch.nn.Linear]]:
    """The linear layers of a model's repeated blocks, by name. Its head is not among them."""
    modules = dict(model.named_modules())
    stacks = tuple(f"{n}." for n, one in modules.items() if isinstance(one, torch.nn.ModuleList))
    for name, module in modules.items():
        if name.startswith(stacks) and type(module) is torch.nn.Linear:
            yield name, module


def multiply_with_onednn(model: Any) -> None:
    """The weights stay as they are, so the model can still be trained and saved."""
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and onednn_is_available():
        for _, linear in block_linears(model):
            linear.__class__ = _OneDnnLinear


class _OneDnnLinear(torch.nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return _linear(inputs, self.weight, self.bias)
        outputs: Tensor = _Differentiable.apply(inputs, self.weight, self.bias)
        return outputs


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        by_token = gradient.flatten(0, -2)
        return (
            _linear(gradient, weight.T),
            _linear(by_token.T, inputs.flatten(0, -2).T),
            by_token.sum(0) if ctx.needs_input_grad[2] else None,
        )


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    products: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return products
