"""Weights for rows, and a subset of them, in which the shortcuts say nothing of the answer.

Weighting by 1 / probability does that only if the probabilities are right at every level. Real ones are not: a slightly
longer answer may win nearly as often as a far longer one, which no scale of the logits can express. So those weights
are only the start, and are changed as little as it takes to balance the rows themselves (entropy balancing).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from unshortcut.tasks.targets import ManyOf, Target

_MOST_LEVELS = 10
_ROWS_FOR_A_LEVEL = 100
_KEPT_WITHOUT_HELP = 0.5
# It keeps the fit finite where no balance exists, and costs a fraction of a row where one does.
_PENALTY = 0.01


class Balance:
    """`shortcuts` has the probabilities of all shortcuts together, and then of any that must be balanced alone too."""

    def __init__(self, target: Target, shortcuts: Sequence[np.ndarray]) -> None:
        self._target, self._together = target, shortcuts[0]
        marks = (mark for each in shortcuts for mark in _marks(each, target.blind))
        self._excess = np.column_stack([self._beyond_chance(mark) for mark in marks])

    def weights(self) -> np.ndarray:
        """With a mean of 1."""
        start = self._target.neutral_weights(self._together)
        weights = self._tilted(start, most=start.sum())
        return weights / weights.mean()

    def subset(self) -> np.ndarray:
        """A row starts with the chance that makes its answer as rare as the least likely answer would have been."""
        right = self._target.likelihood(self._together)
        least = np.where(self._target.blind > 0, self._together, 1).min(axis=1)
        chances = self._tilted((least + 1e-9) / (right + 1e-9), most=1)
        # Drawing at even steps through similar rows keeps the balance, which a coin for each row would blur.
        order = np.argsort(right, kind="stable")
        drawn_so_far = np.floor(chances[order].cumsum() + 0.5)
        is_kept = np.empty(len(order), dtype=bool)
        is_kept[order] = np.diff(drawn_so_far, prepend=0) > 0
        return is_kept

    def lead(self, weights: np.ndarray) -> float:
        """How far above chance the shortcuts' favourite choice still wins under these weights."""
        return float(np.average(self._excess[:, 0], weights=weights))

    def _beyond_chance(self, mark: np.ndarray) -> np.ndarray:
        """For each row, whether its right choice has the mark, less the chance that a random choice has it."""
        return mark[np.arange(len(mark)), self._target.labels] - (mark * self._target.blind).sum(axis=1)

    def _tilted(self, start: np.ndarray, most: float) -> np.ndarray:
        """The weights up to `most` that are nearest to `start` in relative entropy, and leave no mark an excess."""

        def weights_and_overshoot(tilt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            overshoot = np.log(start / most) + self._excess @ tilt
            return most * np.exp(overshoot.clip(max=0)), overshoot.clip(min=0)

        def dual_and_gradient(tilt: np.ndarray) -> tuple[float, np.ndarray]:
            weights, overshoot = weights_and_overshoot(tilt)
            dual = weights.sum() + most * overshoot.sum() + _PENALTY * tilt @ tilt / 2
            return dual, weights @ self._excess + _PENALTY * tilt

        best = minimize(dual_and_gradient, np.zeros(self._excess.shape[1]), jac=True, method="L-BFGS-B").x
        return weights_and_overshoot(best)[0]


def _marks(probabilities: np.ndarray, blind: np.ndarray) -> Iterator[np.ndarray]:
    """Each is (rows, choices): which is the shortcut's favourite, and then which it favours to each degree."""
    yield probabilities == probabilities.max(axis=1, keepdims=True)
    offered = blind > 0
    lift = probabilities / np.where(offered, blind, 1)
    levels = min(len(probabilities) // _ROWS_FOR_A_LEVEL + 1, _MOST_LEVELS)
    edges = np.quantile(lift[offered], np.arange(1, levels) / levels)
    level_of = np.searchsorted(edges, lift)
    for level in range(levels):
        yield level_of == level


def unhelped_rows(target: Target, shortcut: np.ndarray) -> np.ndarray:
    """For each row, whether it is in a subset on which the shortcut does no better than a blind guess."""
    if not isinstance(target, ManyOf):
        return Balance(target, [shortcut]).subset()
    # Sets of labels are too many to balance, so a row is kept less often the more the shortcut favours its own.
    return np.random.default_rng(0).random(len(target)) * target.lift(shortcut) < _KEPT_WITHOUT_HELP
