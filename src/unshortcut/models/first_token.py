"""BERT's heads read only the first token, so its last layer need not compute the others."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# Their layers share BERT's layout.
_MODELS = {"bert", "roberta", "xlm-roberta", "camembert", "electra"}


def first_token_only_in_last_layer(network: nn.Module) -> None:
    """The weights, and the logits that they give, stay as they are."""
    config = getattr(network, "config", None)
    if not (config and type(network).__module__.startswith("transformers.models.") and config.model_type in _MODELS):
        return
    if config.chunk_size_feed_forward or config.is_decoder or config._attn_implementation not in ("sdpa", "eager"):
        return
    last: Any = network.get_submodule(f"{network.base_model_prefix}.encoder.layer.{config.num_hidden_layers - 1}")
    # Their weights are read directly below, which would pass over an adapter or a quantiser around them.
    if not (type(last.attention.self.key) is type(last.attention.self.value) is nn.Linear):
        return
    last.attention.self.forward = partial(_attention_of_first_token, last.attention.self)
    last.attention.output.register_forward_pre_hook(lambda _, states: tuple(each[:, :1] for each in states))


def _attention_of_first_token(
    layer: Any, states: Tensor, attention_mask: Tensor | None = None, **_: Any
) -> tuple[Tensor, None]:
    """With one query, it is cheaper to take that to the states than to take every state to a key and a value."""
    by_head = layer.num_attention_heads, layer.attention_head_size
    query = layer.query(states[:, 0]).unflatten(1, by_head) * layer.scaling
    scores = torch.einsum("bhd,hdw->bhw", query, layer.key.weight.unflatten(0, by_head)) @ states.mT
    if attention_mask is not None:
        mask = attention_mask[:, 0, :1]
        scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min) if mask.dtype == torch.bool else scores + mask
    # The keys' bias is left out, since it adds the same to every score.
    weights = layer.dropout(scores.softmax(dim=-1))
    values = torch.einsum("bhw,hdw->bhd", weights @ states, layer.value.weight.unflatten(0, by_head))
    return (values + weights.sum(dim=-1, keepdim=True) * layer.value.bias.view(by_head)).flatten(1)[:, None], None
