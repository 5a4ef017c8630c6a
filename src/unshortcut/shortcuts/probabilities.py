"""A shortcut model's probabilities, which for many classes are computed a few rows at a time, and their summary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.metrics.reliability import BINS, bin_of, ece_of_columns
from unshortcut.tasks.targets import Target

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


class Summary(NamedTuple):
    top: np.ndarray
    confidence: np.ndarray
    of_label: np.ndarray
    classwise_ece: float


def summarise(probabilities: Probabilities, target: Target) -> Summary:
    if isinstance(probabilities, OnDemand):
        return _in_one_pass(probabilities, target.labels)
    top, has = target.likeliest(probabilities), target.members(target.labels).toarray()
    confidence = replace(target, labels=top).likelihood(probabilities)
    return Summary(top, confidence, target.likelihood(probabilities), ece_of_columns(probabilities, has))


def _by_row(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, top = np.arange(len(labels)), probabilities.argmax(axis=1)
    return top, probabilities[rows, top].astype(float), probabilities[rows, labels].astype(float)


def _in_one_pass(probabilities: OnDemand, labels: np.ndarray) -> Summary:
    classes = probabilities.shape[1]
    by_row, gaps = [], np.zeros((classes, BINS))
    for rows, block in probabilities.blocks():
        by_row.append(_by_row(block, labels[rows]))
        # Nearly all probabilities are in the lowest bin, so all are counted there and the few others moved.
        gaps[:, 0] += block.sum(axis=0)
        high = np.flatnonzero(block >= 1 / BINS)
        values = block.take(high).astype(float)
        np.subtract.at(gaps[:, 0], high % classes, values)
        np.add.at(gaps, (high % classes, bin_of(values)), values)
    top, confidence, of_label = map(np.concatenate, zip(*by_row, strict=True))
    np.subtract.at(gaps, (labels, bin_of(of_label)), 1)
    return Summary(top, confidence, of_label, float(abs(gaps).sum() / classes / len(labels)))
