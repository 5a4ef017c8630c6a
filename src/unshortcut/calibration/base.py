"""What the calibrators share: checking the arrays, and a minimiser that owns up when it fails."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from unshortcut.core.threads import thread_pools

FLOOR = 1e-12


class Calibrator(BaseEstimator, ABC):
    """Maps a model's probabilities X (rows, classes) to better ones.

    The labels y are column numbers, or any values whose sorted order is that of the columns. With `n_models` above
    one, X holds several models' probabilities side by side, and the result is their joint prediction.
    """

    n_models: int
    max_iter: int

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        probabilities, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if probabilities.shape[1] % self.n_models:
            raise ValueError(f"{probabilities.shape[1]} columns cannot be shared equally by {self.n_models} models.")
        self.classes_ = _classes(labels, probabilities.shape[1] // self.n_models)
        self.converged_, self.n_iter_ = True, 1
        self._fit(self._log(probabilities), np.searchsorted(self.classes_, labels))
        if not self.converged_:
            message = f"{type(self).__name__} did not converge in {self.n_iter_} iterations (max_iter={self.max_iter})."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The calibrated probabilities, (rows, classes)."""
        check_is_fitted(self)
        return self._apply(self._log(validate_data(self, X, dtype=np.float64, reset=False)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class after calibration."""
        top = self.predict_proba(X).argmax(axis=1)
        return self.classes_[top]

    @abstractmethod
    def _fit(self, log_probabilities: np.ndarray, labels: np.ndarray) -> None: ...

    @abstractmethod
    def _apply(self, log_probabilities: np.ndarray) -> np.ndarray: ...

    def _log(self, probabilities: np.ndarray) -> np.ndarray:
        """Log-probabilities as (rows, models, classes)."""
        check_non_negative(probabilities, f"{type(self).__name__} (it takes probabilities, not logits)")
        by_model = probabilities.reshape(len(probabilities), self.n_models, -1)
        padded = np.pad(by_model, [(0, 0), (0, 0), (0, len(self.classes_) - by_model.shape[2])]).clip(min=FLOOR)
        return np.log(padded / padded.sum(axis=2, keepdims=True))

    def _minimise(
        self,
        loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
        start: np.ndarray,
        bounds: Sequence[tuple[float | None, float | None]] | None = None,
        flat: float = 1e-6,
    ) -> np.ndarray:
        """It stops where no slope is steeper than `flat`."""
        options = {"maxiter": self.max_iter, "ftol": 1e-9, "gtol": flat}
        # For a few classes, waking other threads costs more than the products that they would share.
        with thread_pools().limit(limits=1 if len(self.classes_) < 30 else None):
            result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.converged_ &= bool(result.success)
        self.n_iter_ = max(self.n_iter_, result.nit)
        return result.x if result.fun <= loss_and_gradient(start)[0] else start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.target_tags.required = True
        return tags


def log_loss_and_gradient(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean negative log-likelihood, and its gradient with respect to the logits."""
    rows = np.arange(len(labels))
    # With few classes, reductions over a row are several times faster when the columns are contiguous.
    shifted = np.array(logits, order="F")
    shifted -= shifted.max(axis=1, keepdims=True)
    # Arithmetic on denormal numbers is many times slower.
    gradient = np.exp(shifted.clip(min=-60))
    totals = gradient.sum(axis=1)
    gradient /= totals[:, None] * len(labels)
    gradient[rows, labels] -= 1 / len(labels)
    return float(np.mean(np.log(totals) - shifted[rows, labels])), gradient


def _classes(labels: np.ndarray, columns: int) -> np.ndarray:
    seen = np.unique(labels)
    if len(seen) == columns:
        return seen
    if seen.dtype.kind not in "iuf" or seen.min() < 0:
        raise ValueError(f"X has {columns} columns for {len(seen)} classes. Give y as column numbers.")
    if seen.max() >= columns:
        message = f"y reaches {seen.max()} but X has {columns} columns: a class without one counts as probability 0."
        warnings.warn(message, UserWarning, stacklevel=3)
    return np.arange(max(columns, int(seen.max()) + 1))
