"""Spend a budget of rows on those that the shortcut does not explain, then train as a product of experts.

This is local case-control sampling (Fithian and Hastie 2014). The loss allows for each row's chance of being drawn, so
the model aims at the same thing as the product of experts on the whole file.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from unshortcut.debiasing.base import Debiasing, DebiasingProblem
from unshortcut.debiasing.poe import ProductOfExperts

# Keeps a row that the shortcut is sure of from being impossible to draw.
_LEAST_WEIGHT = 0.02


class HardRows(ProductOfExperts):
    usual_strength = 0.7
    targets_it_suits = Debiasing.targets_it_suits

    @classmethod
    def choose_rows(cls, pool: DebiasingProblem, random_rows: np.ndarray) -> tuple[np.ndarray, DebiasingProblem]:
        if len(random_rows) == len(pool.labels):
            return super().choose_rows(pool, random_rows)
        chances = inclusion_chances(pool, len(random_rows))
        rows = _systematic_draw(pool.target.likelihood(chances))
        return rows, replace(pool.take(rows), drawn_with=chances[rows])


def inclusion_chances(pool: DebiasingProblem, rows: int) -> np.ndarray:
    """For each row and each label that it might have had, a chance of being drawn that goes with 1 − b."""
    weights = (1 - pool.probabilities).clip(min=_LEAST_WEIGHT)
    own = pool.target.likelihood(weights)
    scale = brentq(lambda scale: (scale * own).clip(max=1).sum() - rows, 0, 2 / _LEAST_WEIGHT)
    return (scale * weights).clip(max=1)


def _systematic_draw(chances: np.ndarray) -> np.ndarray:
    """As many different rows as the chances add up to."""
    order = np.random.default_rng(0).permutation(len(chances))
    return np.sort(order[np.searchsorted(chances[order].cumsum(), np.arange(round(chances.sum())) + 0.5)])
