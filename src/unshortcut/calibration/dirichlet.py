"""Dirichlet calibration."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from scipy.special import softmax

from unshortcut.calibration.base import FLOOR, Calibrator, log_loss_and_gradient
from unshortcut.core.options import DIRICHLET_PENALTY

_MOST_CLASSES_WITH_A_FULL_MAP = 10
_DIAGONAL_STIFFNESS = 500
_ROWS_FOR_CURVATURE = 4000
# A whitened weight is known to 1 / √rows at best, and this is a tenth of that at 100,000 rows.
_FLAT_WHEN_WHITENED = 3e-4


class DirichletCalibrator(Calibrator):
    """softmax(W · log b), which can also change the top class.

    W starts at the identity and minimises the log loss plus `penalty` times the mean square of its off-diagonal
    entries. One W is fitted for each of `cv` folds, on the other folds, and their probabilities are averaged.
    With over 10 classes and fewer rows than W has entries, a full W would learn them by heart, so it is diagonal.
    Of a list of penalties, it takes the one with the least log loss on the rows that each W did not see.

    After `fit`: `coef_` (maps, classes, models × classes), `intercept_` (maps, classes), `penalty_`, `converged_`.

    >>> reversed_model = [[0.2, 0.8], [0.8, 0.2]] * 10
    >>> DirichletCalibrator().fit(reversed_model, [0, 1] * 10).predict([[0.2, 0.8]])
    array([0])
    """

    coef_: np.ndarray
    intercept_: np.ndarray

    def __init__(
        self,
        *,
        penalty: float | Sequence[float] = DIRICHLET_PENALTY,
        intercept: bool = False,
        cv: int = 5,
        n_models: int = 1,
        max_iter: int = 500,
    ) -> None:
        self.penalty = penalty
        self.intercept = intercept
        self.cv = cv
        self.n_models = n_models
        self.max_iter = max_iter

    def _fit(self, log_probabilities: np.ndarray, labels: np.ndarray) -> None:
        rows, models, classes = log_probabilities.shape
        features = log_probabilities.reshape(rows, -1)
        identity = np.tile(np.eye(classes), models) / models
        if not isinstance(self.cv, Integral) or self.cv < 1:
            raise ValueError(f"cv must be a whole number of at least 1, not {self.cv!r}.")
        self.penalty_ = self._best_penalty(features, labels, identity)
        parts = _training_parts(labels, self.cv) if 1 < self.cv <= rows else []

        # A map can go wrong on the fold that it did not see. One map fitted on every row cannot lose to the identity.
        identity_loss = log_loss_and_gradient(features @ identity.T, labels)[0]
        for attempt in filter(None, [parts, [np.ones(rows, dtype=bool)]]):
            maps = np.stack([self._fit_map(features[part], labels[part], identity, self.penalty_) for part in attempt])
            self.coef_, self.intercept_ = maps[:, :, :-1], maps[:, :, -1]
            if -np.log(self._apply(log_probabilities)[np.arange(rows), labels].clip(FLOOR)).mean() <= identity_loss:
                break

    def _best_penalty(self, features: np.ndarray, labels: np.ndarray, identity: np.ndarray) -> float:
        penalties = np.atleast_1d(self.penalty)
        are_numbers = penalties.dtype.kind in "iuf" and penalties.ndim == 1 and len(penalties)
        if not (are_numbers and np.isfinite(penalties).all() and penalties.min() >= 0):
            raise ValueError(f"penalty must be a number of at least 0, or a list of them, not {self.penalty!r}.")
        if len(penalties) == 1:
            return float(penalties[0])
        if not 1 < self.cv <= len(labels):
            raise ValueError(
                f"To choose among penalties, cv must be from 2 to the number of rows, {len(labels)}, not {self.cv}."
            )

        def held_out_loss(penalty: float, part: np.ndarray) -> float:
            found = self._fit_map(features[part], labels[part], identity, penalty)
            logits = features[~part] @ found[:, :-1].T + found[:, -1]
            return log_loss_and_gradient(logits, labels[~part])[0] * len(logits)

        parts = _training_parts(labels, self.cv)
        return float(min(penalties, key=lambda penalty: sum(held_out_loss(penalty, part) for part in parts)))

    def _fit_map(self, features: np.ndarray, labels: np.ndarray, identity: np.ndarray, penalty: float) -> np.ndarray:
        """W with the intercept as its last column."""
        classes = len(identity)
        if classes > _MOST_CLASSES_WITH_A_FULL_MAP and len(features) < identity.size:
            return self._fit_diagonal_map(features, labels, identity)
        # A column of zeros gives the intercept no gradient, so it stays at zero.
        design = np.asfortranarray(np.c_[features, np.full(len(features), float(self.intercept))])
        start = np.c_[identity, np.zeros(classes)]
        costs = np.c_[identity == 0, np.zeros(classes)] * penalty / max(classes * (classes - 1), 1)

        steps = _whitening(design, start, costs)

        def weights_at(parameters: np.ndarray) -> np.ndarray:
            return start + np.einsum("kij,ki->kj", steps, parameters.reshape(start.shape))

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights = weights_at(parameters)
            loss, slope = log_loss_and_gradient((weights @ design.T).T, labels)
            gradient = np.einsum("kij,kj->ki", steps, slope.T @ design + 2 * costs * weights)
            return loss + float((costs * weights**2).sum()), gradient.ravel()

        return weights_at(self._minimise(loss_and_gradient, np.zeros(start.size), flat=_FLAT_WHEN_WHITENED))

    def _fit_diagonal_map(self, features: np.ndarray, labels: np.ndarray, identity: np.ndarray) -> np.ndarray:
        by_model = features.reshape(len(features), self.n_models, -1)
        start = np.r_[np.full(by_model.shape[1:], 1 / self.n_models), np.zeros((1, len(identity)))]

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights = parameters.reshape(start.shape)
            loss, slope = log_loss_and_gradient(np.einsum("nmk,mk->nk", by_model, weights[:-1]) + weights[-1], labels)
            # With a few rows each, classes are held near their common scale. A class without rows would run away.
            apart = np.r_[weights[:-1] - weights[:-1].mean(axis=1, keepdims=True), weights[-1:]]
            gradient = np.r_[np.einsum("nmk,nk->mk", by_model, slope), self.intercept * slope.sum(axis=0)[None]]
            stiffness = _DIAGONAL_STIFFNESS / len(labels)
            return loss + stiffness * float((apart**2).sum()), (gradient + 2 * stiffness * apart).ravel()

        *diagonals, intercept = self._minimise(loss_and_gradient, start.ravel()).reshape(start.shape)
        return np.c_[np.hstack([np.diag(each) for each in diagonals]), intercept]

    def _apply(self, log_probabilities: np.ndarray) -> np.ndarray:
        return average_of_maps(log_probabilities.reshape(len(log_probabilities), -1), self.coef_, self.intercept_)


def _whitening(design: np.ndarray, start: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each class, directions for its weights in which the loss curves alike.

    Log-probabilities rise and fall together, and along the weights themselves a minimiser takes hundreds of steps.
    """
    some = design[:: len(design) // _ROWS_FOR_CURVATURE + 1]
    # A sure model has no curvature where it starts, but will have once it is calibrated.
    probabilities = 0.9 * softmax(some @ start.T, axis=1) + 0.1 / len(start)
    curvatures = [
        (some.T * (own * (1 - own))) @ some / len(some) + np.diag(2 * cost + 1e-4)
        for own, cost in zip(probabilities.T, costs, strict=True)
    ]
    return np.linalg.inv(np.linalg.cholesky(curvatures))


def _training_parts(labels: np.ndarray, folds: int) -> list[np.ndarray]:
    # Dealing the rows out in class order stratifies the folds, whatever the size of the smallest class.
    fold_of = np.argsort(np.argsort(labels, kind="stable")) % folds
    return [fold_of != fold for fold in range(folds)]


def average_of_maps(log_probabilities: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """The mean of softmax(W · log b + c) over a stack of maps (W, c)."""
    total = np.zeros((len(log_probabilities), intercept.shape[1]))
    for weights, bias in zip(coef, intercept, strict=True):
        total += softmax(log_probabilities @ weights.T + bias, axis=1)
    return total / len(coef)
