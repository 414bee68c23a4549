"""ModernBERT on pairs laid end to end, so that a GPU spends nothing on padding or masks."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import torch
from torch import Tensor

_ATTENTION = "end_to_end"


def can_run_unpadded(model: Any) -> bool:
    """The kernel is FlashAttention, which needs half precision and an Ampere GPU or later."""
    config = model.config
    return bool(
        config.model_type == "modernbert"
        and config.hidden_size // config.num_attention_heads % 8 == 0
        and model.dtype in (torch.bfloat16, torch.float16)
        and model.device.type == "cuda"
        and torch.cuda.get_device_capability(model.device) >= (8, 0)
    )


def remove_padding(model: Any) -> None:
    """From now on the model is to be called through `unpadded_logits`."""
    from transformers import AttentionInterface

    AttentionInterface.register(_ATTENTION, _attend)
    model.set_attn_implementation(_ATTENTION)


def is_unpadded(model: Any) -> bool:
    return bool(model.config._attn_implementation == _ATTENTION)


def unpadded_logits(model: Any, rows: Sequence[Sequence[int]]) -> Tensor:
    def sent(values: Any, dtype: torch.dtype = torch.int64) -> Tensor:
        host = torch.tensor(list(values), dtype=dtype, pin_memory=model.device.type == "cuda")
        return host.to(model.device, non_blocking=True)

    counts = list(map(len, rows))
    bounds = sent(accumulate(counts, initial=0), torch.int32)
    lengths = bounds.diff().long()
    row_of_token = torch.repeat_interleave(lengths, output_size=sum(counts))
    positions = torch.arange(sum(counts), device=model.device) - bounds[row_of_token]
    (hidden,) = model.model(
        input_ids=sent(chain.from_iterable(rows))[None],
        position_ids=positions[None],
        attention_mask=dict.fromkeys(model.config.layer_types),
        bounds=bounds,
        longest=max(counts),
    ).last_hidden_state
    if model.config.classifier_pooling == "cls":
        pooled = hidden[bounds[:-1]]
    else:
        pooled = torch.segment_reduce(hidden.float(), "mean", lengths=lengths, unsafe=True)
    logits: Tensor = model.classifier(model.head(pooled.to(hidden.dtype)))
    return logits


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    scaling: float,
    sliding_window: int | None,
    bounds: Tensor,
    longest: int,
    **_: Any,
) -> tuple[Any, None]:
    from torch.nn.attention.varlen import varlen_attn

    # Transformers counts the token itself in a window. For the kernel, -1 is no limit.
    reach = (sliding_window or 0) - 1
    query, key, value = (part[0].transpose(0, 1).contiguous() for part in (query, key, value))
    return varlen_attn(
        query, key, value, bounds, bounds, longest, longest, scale=scaling, window_size=(reach,) * 2
    ), None
