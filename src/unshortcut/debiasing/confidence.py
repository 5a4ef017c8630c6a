"""Confidence regularisation (Utama et al. 2020): distil the baseline, flattened where the shortcut is right."""

import numpy as np
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from unshortcut.debiasing.base import Debiasing, DebiasingProblem
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.tasks.targets import OneOf


class ConfidenceRegularisation(Debiasing):
    targets_it_suits = (OneOf,)
    is_one_loss = False
    needs_baseline = True
    teacher: Tensor
    targets: Tensor
    prior_shift: Tensor

    def __init__(self, problem: DebiasingProblem, teacher_logits: np.ndarray) -> None:
        super().__init__(problem)
        self.keep("teacher", softmax(teacher_logits, axis=1))
        self.keep("targets", softmax(teacher_logits * problem.miss[:, None] ** problem.strength, axis=1))
        # Flattening moves the class shares towards uniform, which is not for this method to decide.
        self.keep("prior_shift", np.log(self.targets.mean(dim=0).numpy() / problem.target_shares))

    @classmethod
    def run(cls, problem: DebiasingProblem, setup: TrainingSetup) -> Trained:
        return setup.fit(cls(problem, setup.baseline().classifier.logits(setup.train.inputs, setup.environment.device)))

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        targets = self.teacher[rows].lerp(self.targets[rows], self.easing)
        return cross_entropy(logits + self.easing * self.prior_shift, targets, reduction="none")
