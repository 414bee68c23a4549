"""A classifier that reads only its first token needs little of its last layer."""

from functools import partial
from typing import Any

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_LIKE_BERT = ("bert", "electra", "roberta", "xlm-roberta")


def finish_only_the_first_token(model: Any) -> None:
    """The logits stay the same. A model of any other architecture is left as it is."""
    config = model.config
    if config.model_type in _LIKE_BERT:
        attention = model.base_model.encoder.layer[-1].attention
        attention.self.forward = partial(_attend_from_first_token, attention.self)
        attention.output.register_forward_pre_hook(_first_tokens)
    elif config.model_type == "modernbert" and config.classifier_pooling == "cls":
        layer = model.base_model.layers[-1]
        layer.attn.Wo.register_forward_pre_hook(_first_tokens)
        layer.forward = partial(_finish_modernbert, layer)


def _first_tokens(_: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(hidden[:, :1] for hidden in inputs)


def _attend_from_first_token(
    attention: Any, hidden_states: Tensor, attention_mask: Tensor | None = None, **_: Any
) -> tuple[Tensor, None]:
    """With one query, no token needs a key or a value. The keys' weights are applied to the
    query, and the values' weights to the weighted mean of the tokens. The keys' bias would add
    the same to every token's score, so it drops out."""
    heads, size = attention.num_attention_heads, attention.attention_head_size
    keys, values = (part.weight.view(heads, size, -1) for part in (attention.key, attention.value))
    query = attention.query(hidden_states[:, :1]).view(-1, heads, size).transpose(0, 1)
    tokens = hidden_states.unsqueeze(1)
    mask = None if attention_mask is None else attention_mask[:, :, :1]
    means = scaled_dot_product_attention(
        (query @ keys).transpose(0, 1).unsqueeze(1), tokens, tokens, mask, scale=size**-0.5
    )
    by_head = means[:, 0].transpose(0, 1) @ values.transpose(1, 2)
    return by_head.transpose(0, 1).reshape(-1, 1, heads * size) + attention.value.bias, None


def _finish_modernbert(layer: Any, hidden_states: Tensor, **context: Any) -> Tensor:
    first = hidden_states[:, :1] + layer.attn(layer.attn_norm(hidden_states), **context)[0]
    finished: Tensor = first + layer.mlp(layer.mlp_norm(first))
    return finished
