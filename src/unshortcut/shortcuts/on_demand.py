"""Probabilities of many classes, which are computed a few rows at a time: 50,000 rows of 10,000 would fill 4 GB."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from unshortcut.calibration.base import FLOOR

MOST_ORDINARY_CLASSES = 200
_CELLS_IN_A_BLOCK = 2_000_000


@dataclass(frozen=True)
class OnDemand:
    """Stands for an array of (rows, classes). `logits` makes a new float32 array for the rows at some positions."""

    shape: tuple[int, ...]
    logits: Callable[[np.ndarray], np.ndarray]

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions, and the probabilities of those rows."""
        for rows in row_blocks(self.shape):
            yield rows, normalised(self.logits(rows))


Probabilities: TypeAlias = np.ndarray | OnDemand


def are_many(classes: int) -> bool:
    return classes > MOST_ORDINARY_CLASSES


def on_demand(probabilities: Probabilities) -> OnDemand:
    if isinstance(probabilities, OnDemand):
        return probabilities
    return OnDemand(probabilities.shape, lambda rows: np.log(probabilities[rows].clip(min=FLOOR), dtype=np.float32))


def in_full(probabilities: Probabilities) -> np.ndarray:
    if isinstance(probabilities, np.ndarray):
        return probabilities
    whole = np.empty(probabilities.shape, dtype=np.float32)
    for rows, block in probabilities.blocks():
        whole[rows] = block
    return whole


def rows_of(probabilities: Probabilities, rows: np.ndarray) -> np.ndarray:
    return probabilities[rows] if isinstance(probabilities, np.ndarray) else normalised(probabilities.logits(rows))


def row_blocks(shape: tuple[int, ...]) -> list[np.ndarray]:
    rows, classes = shape
    return np.array_split(np.arange(rows), rows * classes // _CELLS_IN_A_BLOCK + 1)


def by_blocks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """A function of rows, applied a block at a time, so that its temporaries stay small."""
    count = len(row_blocks(arrays[0].shape))
    return np.concatenate(list(map(function, *(np.array_split(array, count) for array in arrays))))


def normalised(logits: np.ndarray) -> np.ndarray:
    """The softmax, in place. Logits are floored, since arithmetic on denormal numbers is many times slower."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def log_shares(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.log(np.bincount(labels, minlength=classes).clip(min=0.5) / len(labels), dtype=np.float32)
