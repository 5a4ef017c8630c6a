"""Accuracy where the shortcut does not help. Predictions and labels are class numbers."""

import numpy as np
from numpy.typing import ArrayLike

_FLOOR_AS_SHARE_OF_CHANCE = 0.02
_SMALLEST_CELL = 11


def neutral_accuracy(predictions: ArrayLike, labels: ArrayLike, shortcut: ArrayLike) -> float:
    """Accuracy with each row weighted 1 / b_y: an estimate for data in which the shortcut says nothing.

    `shortcut` is the shortcut model's calibrated probabilities, (rows, classes).

    >>> neutral_accuracy([0, 0], [0, 1], [[0.75, 0.25], [0.75, 0.25]])
    0.25
    """
    weights = neutral_weights(np.asarray(shortcut), np.asarray(labels))
    return float(np.average(np.equal(predictions, labels), weights=weights))


def neutral_weights(shortcut: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return 1 / shortcut[np.arange(len(labels)), labels].clip(min=_FLOOR_AS_SHARE_OF_CHANCE / shortcut.shape[1])


def hard_accuracy(predictions: ArrayLike, labels: ArrayLike, shortcut: ArrayLike) -> float:
    """Accuracy on the rows that the shortcut model gets wrong; NaN if there are none."""
    hard = np.argmax(shortcut, axis=1) != np.asarray(labels)
    return float(np.equal(predictions, labels)[hard].mean()) if hard.any() else float("nan")


def unbiased_accuracy(predictions: ArrayLike, labels: ArrayLike, clusters: ArrayLike) -> float:
    """Accuracy averaged over the (cluster, class) cells that have more than 10 rows; NaN if there are none."""
    cells = cluster_cells(np.asarray(clusters), np.asarray(labels))
    correct = np.equal(predictions, labels)
    by_cell = [correct[cells == cell].mean() for cell in range(cells.max() + 1)]
    return float(np.mean(by_cell)) if by_cell else float("nan")


def cluster_cells(clusters: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Number the (cluster, class) cells that are large enough to count. The other rows get −1."""
    _, cells, rows = np.unique(np.c_[clusters, labels], axis=0, return_inverse=True, return_counts=True)
    large = rows >= _SMALLEST_CELL
    return np.where(large, large.cumsum() - 1, -1)[cells]
