"""Methods that give each row a fixed weight, larger where the shortcut model does badly."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
from torch import Tensor

from unshortcut.debiasing.base import Debiasing, DebiasingProblem
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.losses import inverse_reweight, inverse_weights

_BRIEF_SHARE = 0.3
_LARGEST_WEIGHT = 50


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


class JustTrainTwice(Reweighting):
    is_one_loss = False

    def __init__(self, problem: DebiasingProblem, wrong: np.ndarray) -> None:
        super().__init__(problem)
        # The wrong rows together then weigh as much as the right ones.
        weight = np.clip((~wrong).sum() / max(wrong.sum(), 1), 1, _LARGEST_WEIGHT) ** problem.strength
        self.weigh(problem.with_target_shares(np.where(wrong, weight, 1)))

    @classmethod
    def run(cls, problem: DebiasingProblem, setup: TrainingSetup) -> Trained:
        brief = setup.briefly(math.ceil(_BRIEF_SHARE * setup.settings.schedule.steps(len(setup.train))))
        logits = brief.classifier.logits(setup.train.inputs, setup.environment.device)
        final = setup.fit(cls(problem, ~problem.target.is_right(problem.target.decisions(logits))))
        steps, seconds = brief.result.steps + final.result.steps, brief.result.seconds + final.result.seconds
        return replace(final, result=replace(final.result, steps=steps, seconds=seconds))
