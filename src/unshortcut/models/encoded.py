"""Rows in the form that a network takes, running a network over them, and finding its last layer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.core import processes
from unshortcut.core.console import hidden_progress, progress
from unshortcut.core.errors import InputError
from unshortcut.models.cores import giving_way
from unshortcut.models.speed import faster

_TOKENS_IN_A_BATCH = {"cpu": 1536}
_TOKENS_IN_A_GPU_BATCH = 16384


class Encoded(ABC):
    """`lengths` is the cost of each row, in tokens or their equivalent."""

    lengths: np.ndarray
    truncated: int = 0
    can_share_a_batch: bool = True

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def sort_keys(self) -> np.ndarray:
        """Rows that are close in these need little padding."""
        return self.lengths

    @property
    def flat(self) -> "Encoded":
        """The rows as the saved network takes them, which may be several for each of these."""
        return self

    def by_row(self, logits: np.ndarray) -> np.ndarray:
        """The logits of these rows, from those of the `flat` ones."""
        return logits

    @abstractmethod
    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        """The network's keyword arguments. In training, `draws` has a random number for varying each row."""

    def expect(self, rows: np.ndarray, draws: np.ndarray | None = None) -> None:  # noqa: B027 (only pictures are slow)
        """This batch will be asked for next, so it may be prepared while the network works."""


class Features(Encoded):
    """A vector for each row, or one for each of its patches."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.lengths = np.full(len(values), values.shape[1] if values.ndim > 2 else 1)

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        return {"features": torch.from_numpy(self.values[rows]).float()}


class Subset(Encoded):
    def __init__(self, whole: Encoded, rows: np.ndarray) -> None:
        self.whole, self.rows = whole, rows
        self.lengths = whole.lengths[rows]

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        return self.whole.batch(self.rows[rows], draws)

    def expect(self, rows: np.ndarray, draws: np.ndarray | None = None) -> None:
        self.whole.expect(self.rows[rows], draws)


def predict_logits(network: nn.Module, encoded: Encoded, device: torch.device, title: str = "Predicting") -> np.ndarray:
    return encoded.by_row(map_rows(network, encoded.flat, device, lambda batch: network(**batch)["logits"], title))


def seconds_for_a_row(network: nn.Module, encoded: Encoded, device: torch.device) -> float:
    """To score it. The first pass pays for starting up, and is not counted."""
    with hidden_progress():
        predict_logits(network, Subset(encoded.flat, np.arange(min(len(encoded), 4))), device)
        started = time.perf_counter()
        predict_logits(network, encoded, device)
    return (time.perf_counter() - started) / len(encoded)


def map_rows(
    network: nn.Module,
    encoded: Encoded,
    device: torch.device,
    read: Callable[[dict[str, Tensor]], Any],
    title: str,
    tokens_in_a_batch: int | None = None,
) -> np.ndarray:
    """`read(batch)` for every row, in order. Each row is run once, by one of the processes."""
    was_training = network.training
    network.to(device).eval()
    budget = tokens_in_a_batch or _TOKENS_IN_A_BATCH.get(device.type, _TOKENS_IN_A_GPU_BATCH)
    if not encoded.can_share_a_batch:
        budget = 0
    mine = list(_similar_lengths(encoded.lengths, budget))[processes.rank() :: processes.count()]
    done = []
    with torch.no_grad(), faster(device), giving_way(), progress(title, sum(map(len, mine))) as advance:
        for rows, following in zip_longest(mine, mine[1:]):
            batch = {name: tensor.to(device) for name, tensor in encoded.batch(rows).items()}
            if following is not None:
                encoded.expect(following)
            done.append((rows, read(batch).float().cpu().numpy().copy()))
            advance(len(rows))
    network.train(was_training)
    rows, values = map(np.concatenate, zip(*(part for parts in processes.gather(done) for part in parts), strict=True))
    return values[np.argsort(rows)]


def _similar_lengths(lengths: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """Longest first, so that running out of memory happens at once."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(budget // max(lengths[order[start]], 1), 1)
        yield order[start : start + size]
        start += size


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
