"""Calibration for many classes: a temperature for what each model adds to the class shares.

A class has too few rows for an intercept of its own, and a matrix for 10,000 classes would fill 800 MB.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from unshortcut.shortcuts.on_demand import (
    OnDemand,
    Probabilities,
    log_shares,
    normalised,
    on_demand,
    row_blocks,
)

_CELLS_TO_FIT_ON = 10_000_000


@dataclass(frozen=True)
class Tempering:
    """softmax(log π + Σ power · log(b / π)), with `powers` (folds, models). New rows get the mean over the folds."""

    powers: np.ndarray
    log_shares: np.ndarray

    def apply(self, models: Sequence[Probabilities]) -> np.ndarray:
        mean = np.zeros(models[0].shape, dtype=np.float32)
        for rows in row_blocks(mean.shape):
            evidence = _evidence(models, rows, self.log_shares)
            for powers in self.powers:
                mean[rows] += normalised(_logits(powers, evidence, self.log_shares)) / len(self.powers)
        return mean


def temper(models: Sequence[Probabilities], labels: np.ndarray, fold_of: np.ndarray) -> tuple[OnDemand, Tempering]:
    """Each row's probabilities by powers fitted on a sample of the other folds (or of the only one), and the powers."""
    shape = models[0].shape
    prior, (folds, fold_of) = log_shares(labels, shape[1]), np.unique(fold_of, return_inverse=True)
    sample = np.random.default_rng(0).permutation(len(labels))[: _CELLS_TO_FIT_ON // shape[1]]
    parts = [
        (fold, _evidence(models, rows, prior), labels[rows])
        for fold in range(len(folds))
        if len(rows := sample[fold_of[sample] == fold])
    ]
    others = ([part[1:] for part in parts if part[0] != fold or len(folds) == 1] for fold in range(len(folds)))
    powers = np.array([_fit_powers(each, prior, len(models)) for each in others], dtype=np.float32)

    def logits(rows: np.ndarray) -> np.ndarray:
        return _logits(powers[fold_of[rows]].T[:, :, None], _evidence(models, rows, prior), prior)

    return OnDemand(shape, logits), Tempering(powers, prior)


def _evidence(models: Sequence[Probabilities], rows: np.ndarray, prior: np.ndarray) -> list[np.ndarray]:
    return [on_demand(model).logits(rows) - prior for model in models]


def _logits(powers: np.ndarray, evidence: Sequence[np.ndarray], prior: np.ndarray) -> np.ndarray:
    return sum((power * each for power, each in zip(powers, evidence, strict=True)), start=prior)


def _fit_powers(parts: Sequence[tuple[list[np.ndarray], np.ndarray]], prior: np.ndarray, models: int) -> np.ndarray:
    start = np.full(models, 1 / models)

    def loss_and_gradient(powers: np.ndarray) -> tuple[float, np.ndarray]:
        # A slight pull to the start: a rare cue may have just one or two rows in the sample.
        loss, gradient = ((powers - start) ** 2).sum(), 2 * (powers - start)
        for evidence, labels in parts:
            at_label = np.arange(len(labels)), labels
            slope = normalised(_logits(powers.astype(np.float32), evidence, prior))
            loss -= np.log(slope[at_label], dtype=float).sum()
            slope[at_label] -= 1
            gradient += [np.vecdot(slope, each).sum(dtype=float) for each in evidence]
        return loss, gradient

    options = {"ftol": 1e-6, "gtol": 0.1, "maxfun": 30}
    return minimize(loss_and_gradient, start, jac=True, bounds=[(0, None)] * models, options=options).x
