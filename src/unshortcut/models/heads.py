"""The last linear layer of any classifier. Its input is the model's pooled hidden state."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.errors import InputError
from unshortcut.models.encoded import Encoded, map_rows


def find_head(network: nn.Module, classes: int) -> nn.Linear:
    return _candidates(network, classes)[-1]


def name_of_head_weight(network: nn.Module, classes: int) -> str:
    names = {module: name for name, module in network.named_modules()}
    return f"{names[find_head(network, classes)]}.weight"


@contextmanager
def watching_head(network: nn.Module, classes: int, watch: Callable[[Tensor, Tensor], None]) -> Iterator[None]:
    """Call `watch(pooled, logits)` when the head runs."""
    width = find_head(network, classes).in_features
    with ExitStack() as hooks:
        # PEFT keeps the original head beside the copy that it trains, and only one of them runs.
        for layer in _candidates(network, classes):
            if layer.in_features == width:
                hooks.enter_context(layer.register_forward_hook(lambda _, inputs, output: watch(inputs[0], output)))
        yield


def pooled_states(network: nn.Module, encoded: Encoded, classes: int, device: torch.device) -> np.ndarray:
    """The head's input for every row."""
    head = find_head(network, classes)
    seen: list[Tensor] = []

    def read(batch: dict[str, Tensor]) -> Tensor:
        logits, pooled = network(**batch)["logits"], seen.pop()
        if pooled.ndim != 2 or not torch.allclose(head.forward(pooled), logits, atol=1e-3):
            raise InputError(f"{type(network).__name__} does not end in a single layer that could be trained alone.")
        return pooled

    with watching_head(network, classes, lambda pooled, _: seen.append(pooled)):
        return map_rows(network, encoded, device, read, "Computing frozen features")


class HeadAlone(nn.Module):
    """The head of a frozen network, run on features that were computed once."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {"logits": self.head(features)}


def _candidates(network: nn.Module, classes: int) -> list[nn.Linear]:
    layers = [
        layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and layer.out_features == classes and "lora_" not in name
    ]
    if not layers:
        raise InputError(f"{type(network).__name__} does not end in a linear layer with {classes} outputs.")
    return layers
