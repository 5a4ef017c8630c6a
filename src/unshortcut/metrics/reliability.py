"""How well probabilities match what happens."""

import numpy as np
from numpy.typing import ArrayLike

BINS = 15


def classwise_ece(probabilities: ArrayLike, labels: ArrayLike, *, bins: int = BINS) -> float:
    """Expected calibration error of each class's probability, in equal-width bins, averaged over the classes.

    `probabilities` is (rows, classes) and `labels` holds column numbers.

    >>> classwise_ece([[1.0, 0.0], [1.0, 0.0]], [0, 1])
    0.5
    """
    probabilities, labels = _checked(probabilities, labels)
    return ece_of_columns(probabilities, labels[:, None] == np.arange(probabilities.shape[1]), bins)


def ece_of_columns(probabilities: np.ndarray, happened: np.ndarray, bins: int = BINS) -> float:
    columns = zip(probabilities.T.astype(float), happened.T, strict=True)
    gaps = [np.abs(np.bincount(bin_of(column, bins), weights=column - true)).sum() for column, true in columns]
    return float(np.mean(gaps) / len(happened))


def reliability_curve(
    probabilities: ArrayLike, labels: ArrayLike, *, bins: int = BINS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean top-class confidence, the accuracy and the number of rows of each bin that has rows."""
    probabilities, labels = _checked(probabilities, labels)
    return curve_of(probabilities.max(axis=1), probabilities.argmax(axis=1) == labels, bins)


def curve_of(
    confidence: np.ndarray, correct: np.ndarray, bins: int = BINS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, index, rows = np.unique(bin_of(confidence, bins), return_inverse=True, return_counts=True)
    return np.bincount(index, confidence) / rows, np.bincount(index, correct) / rows, rows


def bin_of(probabilities: np.ndarray, bins: int = BINS) -> np.ndarray:
    return np.minimum((probabilities * bins).astype(int), bins - 1)


def _checked(probabilities: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    probabilities, labels = np.asarray(probabilities, dtype=float), np.asarray(labels)
    if probabilities.ndim != 2 or labels.shape != probabilities.shape[:1] or not len(labels):
        raise ValueError(f"Expected shapes (rows, classes) and (rows,), not {probabilities.shape} and {labels.shape}.")
    if not np.isin(labels, np.arange(probabilities.shape[1])).all():
        raise ValueError("The labels must be column numbers of the probabilities.")
    if not ((probabilities >= 0) & (probabilities <= 1 + 1e-6)).all():
        raise ValueError("The probabilities must lie between 0 and 1.")
    return probabilities, labels
