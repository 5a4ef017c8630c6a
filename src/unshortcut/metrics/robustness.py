"""Accuracy where the shortcut does not help. Predictions and labels are class numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unshortcut.metrics.table import METRICS, Answers, neutral_weights


def neutral_accuracy(predictions: ArrayLike, labels: ArrayLike, shortcut: ArrayLike) -> float:
    """Accuracy with each row weighted 1 / b_y: an estimate for data in which the shortcut says nothing.

    `shortcut` is the shortcut model's calibrated probabilities, (rows, classes).

    >>> neutral_accuracy([0, 0], [0, 1], [[0.75, 0.25], [0.75, 0.25]])
    0.25
    """
    b, labels = np.asarray(shortcut), np.asarray(labels)
    weights = neutral_weights(b[np.arange(len(labels)), labels], b.shape[1])
    return _value("neutral_accuracy", predictions, labels, neutral_weights=weights)


def hard_accuracy(predictions: ArrayLike, labels: ArrayLike, shortcut: ArrayLike) -> float:
    """Accuracy on the rows that the shortcut model gets wrong; NaN if there are none."""
    return _value("hard_accuracy", predictions, labels, is_hard=np.argmax(shortcut, axis=1) != np.asarray(labels))


def unbiased_accuracy(predictions: ArrayLike, labels: ArrayLike, clusters: ArrayLike) -> float:
    """Accuracy averaged over the (cluster, class) cells that have more than 10 rows; NaN if there are none."""
    return _value("unbiased_accuracy", predictions, labels, clusterings=[np.asarray(clusters)])


def _value(metric: str, predictions: ArrayLike, labels: ArrayLike, **parts: Any) -> float:
    return METRICS[metric].value(Answers(np.equal(predictions, labels), np.asarray(labels), **parts))
