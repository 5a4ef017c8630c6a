"""Calibrating one shortcut model, or several into one, without any row's label reaching its own probabilities.

Choices share one scale and have no offset, so their order cannot matter. Each label has its own of both (Platt 1999).

A class has too few rows for an intercept of its own, and a matrix for 10,000 classes would fill 800 MB.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from unshortcut.calibration import DirichletCalibrator, TemperatureCalibrator
from unshortcut.calibration.base import FLOOR, Calibrator
from unshortcut.calibration.dirichlet import average_of_maps
from unshortcut.core.console import note
from unshortcut.core.options import DIRICHLET_PENALTY
from unshortcut.core.threads import side_by_side
from unshortcut.shortcuts.probabilities import (
    OnDemand,
    Probabilities,
    are_many,
    in_full,
    log_shares,
    normalised,
    on_demand,
    row_blocks,
)
from unshortcut.tasks.splits import assign_folds
from unshortcut.tasks.targets import ManyOf, OneOf, Target
from unshortcut.tasks.targets.choice import ABSENT

_SCALES = (1e-4, 1e3)
# Towards a scale of 1 and no offset. It only decides where a label has next to no rows.
_PULL = 0.1
_CELLS_TO_FIT_ON = 10_000_000
_FOLDS = 5
_ROWS_FOR_EACH_WEIGHT = 5
_MOST_ROWS = 100_000
_ENOUGH_ROWS_FOR_A_CLASS = 6000


@dataclass(frozen=True)
class Rescaling:
    """`scales` is (folds, models, K or 1), and `offsets` (folds, K or 1). New rows get the mean over the folds."""

    target: type[Target]
    scales: np.ndarray
    offsets: np.ndarray

    def apply(self, models: Sequence[Probabilities]) -> np.ndarray:
        whole = np.array(list(map(in_full, models)))
        logits = np.einsum("mnk,fmk->fnk", self.target.logits_of(whole), self.scales) + self.offsets[:, None]
        return np.mean([self.target.probabilities(np.where(whole[0] > 0, each, ABSENT)) for each in logits], axis=0)


def rescale(models: Sequence[Probabilities], target: Target, fold_of: np.ndarray) -> tuple[np.ndarray, Rescaling]:
    """Each row's probabilities by the map that did not see it, and the maps. With one fold, the map sees all."""
    whole, calibrated, maps = np.array(list(map(in_full, models))), np.empty(models[0].shape), []
    for fold in (folds := np.unique(fold_of)):
        rows = np.flatnonzero((fold_of != fold) | (len(folds) == 1))
        maps.append(_fit(whole[:, rows], target.take(rows)))
        calibrated[fold_of == fold] = maps[-1].apply(list(whole[:, fold_of == fold]))
    scales, offsets = np.vstack([each.scales for each in maps]), np.vstack([each.offsets for each in maps])
    return calibrated, Rescaling(type(target), scales, offsets)


def _fit(probabilities: np.ndarray, target: Target) -> Rescaling:
    is_by_label, usual = isinstance(target, ManyOf), target.logits_of(target.prior)
    evidence, truth = target.logits_of(probabilities) - usual, target.members(target.labels).toarray()
    start = np.vstack([np.full((len(evidence), len(usual)), 1 / len(evidence)), np.zeros(len(usual))])
    absent = np.where(probabilities[0] > 0, 0, ABSENT)
    # Each label's loss is scaled by its rows, so that rare ones converge as soon as common ones.
    weight = 1 / (len(target) * target.prior)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        *scales, offsets = parameters = flat.reshape(start.shape)
        logits = np.einsum("mnk,mk->nk", evidence, scales) + offsets + usual + absent
        slope = target.probabilities(logits) - truth
        gradient = np.vstack([np.einsum("mnk,nk->mk", evidence, slope), slope.sum(axis=0)])
        if is_by_label:
            loss = np.logaddexp(0, np.where(truth, -logits, logits)).sum(axis=0)
        else:
            loss, gradient = -target.log_likelihood(logits).sum(), gradient.sum(axis=1, keepdims=True)
        loss = loss + _PULL * ((parameters - start) ** 2).sum(axis=0) / 2
        return float(loss @ weight), ((gradient + _PULL * (parameters - start)) * weight).ravel()

    bounds = [_SCALES] * start[:-1].size + [(None, None) if is_by_label else (0, 0)] * len(usual)
    best = minimize(loss_and_gradient, start.ravel(), jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
    *scales, offsets = best.reshape(start.shape)
    return Rescaling(type(target), np.array([scales]), (offsets + usual * (1 - np.sum(scales, axis=0)))[None])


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


@dataclass(frozen=True)
class Calibration:
    """Linear maps on log-probabilities, one from each fold. New rows get the mean of their probabilities."""

    coef: np.ndarray
    intercept: np.ndarray

    def apply(self, models: Sequence[Probabilities]) -> np.ndarray:
        return average_of_maps(np.log(_joined(models).clip(min=FLOOR)), self.coef, self.intercept)


AnyCalibration = Calibration | Tempering | Rescaling


def calibrate(
    models: Sequence[Probabilities],
    target: Target,
    groups: np.ndarray,
    calibrator: str,
    penalty: float = DIRICHLET_PENALTY,
) -> tuple[Probabilities, AnyCalibration]:
    """Each row's probabilities by the map that did not see it, and the maps.

    Adding up several models' log-probabilities would count the class shares, and whatever else they have in common,
    more than once. So they are always fitted side by side, with an intercept.
    """
    classes, labels = models[0].shape[1], target.labels
    if calibrator == "none" and len(models) == 1:
        if not isinstance(target, OneOf):
            return models[0], Rescaling(type(target), np.ones((1, 1, 1)), np.zeros((1, 1)))
        if are_many(classes):
            return models[0], Tempering(np.ones((1, 1), dtype=np.float32), log_shares(labels, classes))
        return models[0], Calibration(np.eye(classes)[None], np.zeros((1, classes)))
    if calibrator == "none":
        note("Several shortcuts cannot be combined without a calibrator, so each was given a temperature.")
    fold_of = assign_folds(groups, target.strata, _FOLDS, seed=1)
    if not isinstance(target, OneOf):
        return rescale(models, target, fold_of)
    if calibrator == "dirichlet" and min(len(labels), _MOST_ROWS) < _ROWS_FOR_EACH_WEIGHT * classes**2 * len(models):
        note(
            f"{len(labels):,} rows are too few for a Dirichlet calibrator of {classes} classes. A temperature was used."
        )
        calibrator = "temperature"

    if are_many(classes):
        return temper(models, labels, fold_of)
    joined, calibrated = _joined(models), np.empty((len(labels), classes))

    def fit(fold: int) -> Calibrator:
        rows = enough(np.flatnonzero(fold_of != fold), labels)
        return _calibrator(calibrator, len(models), penalty).fit(joined[rows], labels[rows])

    folds = np.unique(fold_of).tolist()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = list(side_by_side(fit, folds))
    if not all(each.converged_ for each in fitted):
        note(f"The {calibrator} calibrator did not converge. Its best map so far was used.")
    maps = list(map(_map_of, fitted))
    for fold, own in zip(folds, maps, strict=True):
        calibrated[fold_of == fold] = own.apply([joined[fold_of == fold]])
    return calibrated, Calibration(
        np.vstack([each.coef for each in maps]), np.vstack([each.intercept for each in maps])
    )


def enough(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A calibrator has few weights, and more rows than this only cost time."""
    counts = np.bincount(labels[rows])
    most = min(_ENOUGH_ROWS_FOR_A_CLASS * len(rows) // counts[counts > 0].min(), _MOST_ROWS)
    return rows if len(rows) <= most else np.random.default_rng(len(rows)).choice(rows, most, replace=False)


def _joined(models: Sequence[Probabilities]) -> np.ndarray:
    return np.hstack([in_full(each) for each in models])


def _calibrator(name: str, models: int, penalty: float) -> Calibrator:
    if name == "dirichlet":
        return DirichletCalibrator(penalty=penalty, cv=1, n_models=models, intercept=models > 1)
    return TemperatureCalibrator(n_models=models, intercept=models > 1)


def _map_of(fitted: Calibrator) -> Calibration:
    if isinstance(fitted, DirichletCalibrator):
        return Calibration(fitted.coef_, fitted.intercept_)
    return Calibration(np.kron(1 / fitted.temperature_, np.eye(len(fitted.classes_)))[None], fitted.intercept_[None])
