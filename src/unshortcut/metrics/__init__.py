"""Measures of calibration and of robustness to a shortcut, on NumPy arrays."""

from unshortcut.metrics.reliability import classwise_ece, reliability_curve
from unshortcut.metrics.robustness import hard_accuracy, neutral_accuracy, unbiased_accuracy

__all__ = ["classwise_ece", "hard_accuracy", "neutral_accuracy", "reliability_curve", "unbiased_accuracy"]
