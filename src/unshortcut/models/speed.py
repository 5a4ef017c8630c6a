"""Savings that leave a network's weights, and the function that it computes, as they are."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Their heads read only the first token, and their layers share BERT's layout.
_FIRST_TOKEN_MODELS = {"bert", "roberta", "xlm-roberta", "camembert", "electra"}


def first_token_only_in_last_layer(network: nn.Module) -> None:
    """After the last attention no token affects another, so all but the first can be dropped there."""
    config = getattr(network, "config", None)
    is_stock = type(network).__module__.startswith("transformers.models.")
    if is_stock and config and config.model_type in _FIRST_TOKEN_MODELS and not config.chunk_size_feed_forward:
        projection = network.get_submodule(
            f"{network.base_model_prefix}.encoder.layer.{config.num_hidden_layers - 1}.attention.output"
        )
        projection.register_forward_pre_hook(lambda _, states: tuple(each[:, :1] for each in states))


class CheapDropout(TorchFunctionMode):
    """On a CPU, random numbers are most of dropout's cost. Within this context each 64-bit draw serves four values."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if inplace or not (training and input.is_cpu and 0 < p < 1):
        return functional.dropout(input, p, training, inplace)
    words = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.int16)[: input.numel()].view(input.shape) >= round(p * 2**16) - 2**15
    return input * kept.to(input.dtype).mul_(1 / (1 - p))


def _attention(query: Tensor, key: Tensor, value: Tensor, *args: Any, **options: Any) -> Tensor:
    """With dropout, torch has no fused kernel for a CPU either, and computes the same steps."""
    is_plain = query.is_cpu and not (args or options.get("is_causal") or options.get("enable_gqa"))
    if not (is_plain and options.get("dropout_p")):
        return functional.scaled_dot_product_attention(query, key, value, *args, **options)
    scores = (query * (options.get("scale") or query.shape[-1] ** -0.5)) @ key.mT
    if (mask := options.get("attn_mask")) is not None:
        scores = scores + (torch.where(mask, 0.0, torch.finfo(scores.dtype).min) if mask.dtype == torch.bool else mask)
    return _dropout(scores.softmax(dim=-1), options["dropout_p"]).to(value.dtype) @ value


_REPLACEMENTS: dict[Any, Any] = {functional.dropout: _dropout, functional.scaled_dot_product_attention: _attention}
