"""Calibrating one shortcut model, or several into one, without any row's label reaching its own probabilities."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from unshortcut.calibration import DirichletCalibrator, TemperatureCalibrator
from unshortcut.calibration.base import FLOOR
from unshortcut.calibration.dirichlet import average_of_maps
from unshortcut.console import note
from unshortcut.labelled.splits import assign_folds
from unshortcut.options import DIRICHLET_PENALTY
from unshortcut.shortcuts.on_demand import Probabilities, are_many, in_full, log_shares
from unshortcut.shortcuts.rescaling import Rescaling, rescale
from unshortcut.shortcuts.tempering import Tempering, temper
from unshortcut.targets import OneOf, Target

_FOLDS = 5
_ROWS_FOR_EACH_WEIGHT = 5
_MOST_ROWS = 100_000
_ENOUGH_ROWS_FOR_A_CLASS = 6000


@dataclass(frozen=True)
class Calibration:
    """Linear maps on log-probabilities, one from each fold. New rows get the mean of their probabilities."""

    coef: np.ndarray
    intercept: np.ndarray

    def apply(self, models: Sequence[Probabilities]) -> np.ndarray:
        return average_of_maps(np.log(_side_by_side(models).clip(min=FLOOR)), self.coef, self.intercept)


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
    side_by_side, calibrated, maps = _side_by_side(models), np.empty((len(labels), classes)), []
    for fold in np.unique(fold_of):
        rows = enough(np.flatnonzero(fold_of != fold), labels)
        maps.append(_fit_map(side_by_side[rows], labels[rows], len(models), calibrator, penalty))
        calibrated[fold_of == fold] = maps[-1].apply([side_by_side[fold_of == fold]])
    return calibrated, Calibration(
        np.vstack([each.coef for each in maps]), np.vstack([each.intercept for each in maps])
    )


def enough(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A calibrator has few weights, and more rows than this only cost time."""
    counts = np.bincount(labels[rows])
    most = min(_ENOUGH_ROWS_FOR_A_CLASS * len(rows) // counts[counts > 0].min(), _MOST_ROWS)
    return rows if len(rows) <= most else np.random.default_rng(len(rows)).choice(rows, most, replace=False)


def _side_by_side(models: Sequence[Probabilities]) -> np.ndarray:
    return np.hstack([in_full(each) for each in models])


def _fit_map(
    probabilities: np.ndarray, labels: np.ndarray, models: int, calibrator: str, penalty: float
) -> Calibration:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if calibrator == "dirichlet":
            fitted = DirichletCalibrator(penalty=penalty, cv=1, n_models=models, intercept=models > 1)
            fitted.fit(probabilities, labels)
            found = Calibration(fitted.coef_, fitted.intercept_)
        else:
            fitted = TemperatureCalibrator(n_models=models, intercept=models > 1).fit(probabilities, labels)
            found = Calibration(
                np.kron(1 / fitted.temperature_, np.eye(len(fitted.classes_)))[None], fitted.intercept_[None]
            )
    if not fitted.converged_:
        note(f"The {calibrator} calibrator did not converge. Its best map so far was used.")
    return found
