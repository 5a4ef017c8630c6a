"""Savings that leave a network's weights, and the function that it computes, as they are."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_LARGE_PRODUCT = 2**24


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
    if (mask := options.get("attn_mask")) is not None:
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
