"""Temperature scaling."""

import numpy as np
from scipy.special import softmax

from unshortcut.calibration.base import Calibrator, log_loss_and_gradient

_INVERSE_TEMPERATURE_BOUNDS = (1e-4, 1e3)


class TemperatureCalibrator(Calibrator):
    """softmax(log b / T), with T by least log loss. Without an intercept it never changes the top class.

    After `fit`: `temperature_` (one for each model), `intercept_`, `converged_`.

    >>> overconfident = [[0.99, 0.01]] * 4
    >>> TemperatureCalibrator().fit(overconfident, [0, 0, 0, 1]).predict_proba(overconfident[:1]).round(2)
    array([[0.75, 0.25]])
    """

    def __init__(self, *, intercept: bool = False, n_models: int = 1, max_iter: int = 500) -> None:
        self.intercept = intercept
        self.n_models = n_models
        self.max_iter = max_iter

    def _fit(self, log_probabilities: np.ndarray, labels: np.ndarray) -> None:
        _, models, classes = log_probabilities.shape

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.einsum("nmk,m->nk", log_probabilities, parameters[:models]) + parameters[models:]
            loss, slope = log_loss_and_gradient(logits, labels)
            return loss, np.r_[np.einsum("nmk,nk->m", log_probabilities, slope), slope.sum(axis=0)]

        bounds = [_INVERSE_TEMPERATURE_BOUNDS] * models + [(None, None) if self.intercept else (0, 0)] * classes
        best = self._minimise(loss_and_gradient, np.r_[np.full(models, 1 / models), np.zeros(classes)], bounds)
        self.temperature_, self.intercept_ = 1 / best[:models], best[models:]

    def _apply(self, log_probabilities: np.ndarray) -> np.ndarray:
        return softmax(np.einsum("nmk,m->nk", log_probabilities, 1 / self.temperature_) + self.intercept_, axis=1)
