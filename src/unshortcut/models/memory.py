"""Training on a batch of long texts without running out of memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from torch import Tensor, nn
from transformers import PreTrainedModel

from unshortcut.models.speed import faster

_TOKENS_KEPT_WHOLE = 8192


@contextmanager
def sparing(network: nn.Module, batch: Mapping[str, Tensor]) -> Iterator[None]:
    """For a large batch on a CPU, keep only each layer's input, and compute the rest again in the backward pass.

    One long text pads its whole batch. A GPU then raises an error that we can explain, but a CPU's process is killed.
    """
    tokens = batch.get("input_ids")
    is_large = tokens is not None and tokens.is_cpu and tokens.numel() > _TOKENS_KEPT_WHOLE
    if not (is_large and isinstance(network, PreTrainedModel) and network.supports_gradient_checkpointing):
        yield
        return
    # The second pass must use the same kernels as the first, or its dropout would draw other masks.
    network.activation_checkpointing_enable(
        {"use_reentrant": False, "context_fn": lambda: (nullcontext(), faster(network.device))}
    )
    try:
        yield
    finally:
        network.activation_checkpointing_disable()
        network.disable_input_require_grads()
