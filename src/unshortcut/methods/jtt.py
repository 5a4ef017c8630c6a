"""Just Train Twice (Liu et al. 2021): the rows that a briefly trained model gets wrong weigh more in a second one."""

import math
from dataclasses import replace

import numpy as np

from unshortcut.methods.base import DebiasingProblem
from unshortcut.methods.reweighting import Reweighting
from unshortcut.methods.setup import Trained, TrainingSetup

_BRIEF_SHARE = 0.3
_LARGEST_WEIGHT = 50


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
