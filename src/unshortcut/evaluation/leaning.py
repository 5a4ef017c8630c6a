"""Whether a model does better where the shortcut points to the right class, compared within each class.

Across classes the comparison is unfair. Where one class is rare, the shortcut model is wrong on little else, and every
model is worse on that class.
"""

import numpy as np

from unshortcut.metrics.bootstrap import Bootstrap

_SHUFFLES = 2000
# Stricter than the intervals, since an accusation is costly and every test set is another chance to make one.
_FALSE_ALARMS = 0.005


class Sides:
    """Each class's rows, divided into those where the shortcut points towards that class and the rest."""

    def __init__(self, towards: np.ndarray, labels: np.ndarray) -> None:
        self._classes = np.intersect1d(labels[towards], labels[~towards])
        has_both = np.isin(labels, self._classes)
        self._cells = np.where(has_both, 2 * np.searchsorted(self._classes, labels) + towards, -1)
        self.rows_away, self.rows_towards = self._counts(has_both).sum(axis=0).tolist()

    def accuracies(self, correct: np.ndarray, bootstrap: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the accuracy away and towards, with the same class weights on both sides (Mantel-Haenszel's)."""
        cells, shape = 2 * len(self._classes), (-1, len(self._classes), 2)
        rows = bootstrap.sums(np.ones(len(correct)), self._cells, cells).reshape(shape)
        right = bootstrap.sums(correct.astype(float), self._cells, cells).reshape(shape)
        # A class weighs n₀n₁ / n, which for each of its rows is the other side's share of the class.
        weights = rows[..., ::-1] / rows.sum(axis=2, keepdims=True).clip(min=1)
        with np.errstate(invalid="ignore"):
            away, towards = ((weights * right).sum(axis=1) / (weights * rows).sum(axis=1)).T
        return away, towards

    def is_beyond_chance(self, correct: np.ndarray) -> bool:
        """A permutation test within classes, which unlike the bootstrap holds when a side has a handful of rows."""
        rows, right = self._counts(self._cells >= 0), self._counts((self._cells >= 0) & correct)
        shuffled = np.random.default_rng(0).hypergeometric(
            right.sum(axis=1), (rows - right).sum(axis=1), rows[:, 1], size=(_SHUFFLES, len(rows))
        )
        return bool(np.mean(shuffled.sum(axis=1) >= right[:, 1].sum()) < _FALSE_ALARMS)

    def _counts(self, kept: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells[kept], minlength=2 * len(self._classes)).reshape(-1, 2)
