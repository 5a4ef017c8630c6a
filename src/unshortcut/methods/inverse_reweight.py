"""Inverse-Reweight."""

from torch import Tensor

from unshortcut.losses import inverse_reweight, inverse_weights
from unshortcut.methods.base import Debiasing, Guidance


class InverseReweight(Debiasing):
    weights: Tensor

    def __init__(self, guidance: Guidance) -> None:
        super().__init__(guidance)
        self.keep("weights", inverse_weights(self.shortcut, self.labels))
        self.effective_rows = float(self.weights.sum() ** 2 / self.weights.square().sum())

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return inverse_reweight(logits, 1 + self.easing * (self.weights[rows] - 1), labels)
