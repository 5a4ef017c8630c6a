"""Methods that give each row a fixed weight, larger where the shortcut model does badly."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from unshortcut.losses import inverse_reweight, inverse_weights
from unshortcut.methods.base import Debiasing, DebiasingProblem


class Reweighting(Debiasing):
    weights: Tensor

    def weigh(self, weights: np.ndarray | Tensor) -> None:
        self.keep("weights", weights)
        self.effective_rows = float(self.weights.sum() ** 2 / self.weights.square().sum())

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return inverse_reweight(logits, 1 + self.easing * (self.weights[rows] - 1), labels)


class InverseReweight(Reweighting):
    def __init__(self, problem: DebiasingProblem) -> None:
        super().__init__(problem)
        self.weigh(inverse_weights(self.shortcut, self.labels))


class ExampleReweight(Reweighting):
    """(1 − b_y) · CE. Source: Clark et al. 2019."""

    power: ClassVar[int] = 1

    def __init__(self, problem: DebiasingProblem) -> None:
        super().__init__(problem)
        self.weigh(problem.with_target_shares(problem.miss ** (self.power * problem.strength)))


class DebiasedFocal(ExampleReweight):
    """(1 − b_y)² · CE. Source: Mahabadi et al. 2020."""

    power = 2
