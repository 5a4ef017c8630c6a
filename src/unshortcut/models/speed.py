"""Savings that leave a network's weights, and the function that it computes, as they are."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LARGE_PRODUCT = 2**24
# Their layers share BERT's layout.
_MODELS = {"bert", "roberta", "xlm-roberta", "camembert", "electra"}


def faster(device: torch.device) -> AbstractContextManager:
    """Within this context, a few of torch's functions are computed in ways that suit a CPU better.

    One of them is a private operator of torch, so UNSHORTCUT_PLAIN_KERNELS=1 switches them off.
    """
    is_off = os.environ.get("UNSHORTCUT_PLAIN_KERNELS", "") not in ("", "0")
    return _CpuKernels() if device.type == "cpu" and not is_off else nullcontext()


class _CpuKernels(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Random numbers are most of dropout's cost. Here each 64-bit draw serves four values."""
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
    mask = options.get("attn_mask")
    if mask is not None:
        scores = scores + (torch.where(mask, 0.0, torch.finfo(scores.dtype).min) if mask.dtype == torch.bool else mask)
    return _dropout(scores.softmax(dim=-1), options["dropout_p"]).to(value.dtype) @ value


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_float32 = input.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_float32 and input.is_cpu and input.numel() * len(weight) >= _LARGE_PRODUCT and _onednn_is_faster():
        return _OneDnnLinear.apply(input.reshape(-1, input.shape[-1]), weight, bias).unflatten(0, input.shape[:-1])
    return functional.linear(input, weight, bias)


@cache
def _onednn_is_faster() -> bool:
    """torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD's processors."""
    cpu = torch.cpu.get_capabilities()
    supported = {name for name, value in cpu.items() if value is True}
    return (
        "AMD" in cpu.get("cpu_name", "") and "avx512_f" in supported and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(input, weight)
        return _times_transposed(input, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _times_transposed(gradient, weight.T) if needed[0] else None,
            _times_transposed(gradient.T, input.T) if needed[1] else None,
            gradient.sum(dim=0) if needed[2] else None,
        )


def _times_transposed(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    is_dense = right.is_contiguous() or right.T.is_contiguous()
    return torch.ops.mkldnn._linear_pointwise(left, right if is_dense else right.contiguous(), bias, "none", [], "")


_REPLACEMENTS: dict[Any, Any] = {
    functional.dropout: _dropout,
    functional.scaled_dot_product_attention: _attention,
    functional.linear: _linear,
}


def first_token_only_in_last_layer(network: nn.Module) -> None:
    """The weights, and the logits that they give, stay as they are."""
    config = getattr(network, "config", None)
    if not (config and type(network).__module__.startswith("transformers.models.")) or config.chunk_size_feed_forward:
        return
    if config.model_type == "distilbert":
        norm = network.get_submodule(f"distilbert.transformer.layer.{config.num_hidden_layers - 1}.sa_layer_norm")
        norm.register_forward_pre_hook(keep_first_token)
    if config.model_type not in _MODELS or config.is_decoder or config._attn_implementation not in ("sdpa", "eager"):
        return
    last: Any = network.get_submodule(f"{network.base_model_prefix}.encoder.layer.{config.num_hidden_layers - 1}")
    # Their weights are read directly below, which would pass over an adapter or a quantiser around them.
    if not (type(last.attention.self.key) is type(last.attention.self.value) is nn.Linear):
        return
    last.attention.self.forward = partial(_attention_of_first_token, last.attention.self)
    last.attention.output.register_forward_pre_hook(keep_first_token)


def keep_first_token(_: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(each[:, :1] for each in states)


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
