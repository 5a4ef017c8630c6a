"""Corrections of the baseline's logits that need no training. A method has to beat these to be worth its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.metrics import neutral_accuracy

STRENGTHS = tuple(step / 10 for step in range(11))


@dataclass(frozen=True, kw_only=True)
class Corrections:
    class_shares: tuple[float, ...]
    prior: str
    strength: float = 0.5

    @property
    def plain_model(self) -> str:
        """The model without debiasing that expects the same class shares as the debiased one."""
        return "baseline" if self.prior == "train" else "rebalanced"

    def rebalanced(self, logits: np.ndarray) -> np.ndarray:
        return logits - self._log_shares

    def adjusted(self, logits: np.ndarray, shortcut: np.ndarray, strength: float) -> np.ndarray:
        """`strength` scales only what the shortcut adds to the class shares, so at 0 this is the plain model."""
        plain = logits if self.prior == "train" else self.rebalanced(logits)
        return plain - strength * (np.log(shortcut.clip(min=FLOOR)) - self._log_shares)

    def best_strength(self, by_seed: Sequence[np.ndarray], shortcut: np.ndarray, labels: np.ndarray) -> float:
        """The strength with the highest sum of ordinary and shortcut-neutral accuracy, on validation rows."""
        weights = None if self.prior == "train" else 1 / np.bincount(labels)[labels]

        def merit(strength: float) -> float:
            predictions = [self.adjusted(logits, shortcut, strength).argmax(axis=1) for logits in by_seed]
            return sum(
                np.average(each == labels, weights=weights) + neutral_accuracy(each, labels, shortcut)
                for each in predictions
            )

        return max(STRENGTHS, key=merit)

    @cached_property
    def _log_shares(self) -> np.ndarray:
        return np.log(np.clip(self.class_shares, 1e-6, 1))
