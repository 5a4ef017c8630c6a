"""Calibrators for predicted probabilities, as scikit-learn estimators."""

from unshortcut.calibration.dirichlet import DirichletCalibrator
from unshortcut.calibration.temperature import TemperatureCalibrator

__all__ = ["DirichletCalibrator", "TemperatureCalibrator"]
