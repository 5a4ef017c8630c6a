"""Just Train Twice (Liu et al. 2021): the rows that a briefly trained model gets wrong weigh more in a second one."""

import math
from dataclasses import replace

import numpy as np

from unshortcut.methods.base import Guidance
from unshortcut.methods.reweighting import Reweighting
from unshortcut.methods.workbench import Trained, Workbench

_BRIEF_SHARE = 0.3
_LARGEST_WEIGHT = 50


class JustTrainTwice(Reweighting):
    is_one_loss = False

    def __init__(self, guidance: Guidance, wrong: np.ndarray) -> None:
        super().__init__(guidance)
        # The wrong rows together then weigh as much as the right ones.
        weight = np.clip((~wrong).sum() / max(wrong.sum(), 1), 1, _LARGEST_WEIGHT) ** guidance.strength
        self.weigh(guidance.with_target_shares(np.where(wrong, weight, 1)))

    @classmethod
    def run(cls, guidance: Guidance, bench: Workbench) -> Trained:
        brief = bench.briefly(math.ceil(_BRIEF_SHARE * bench.settings.schedule.steps(len(bench.train))))
        wrong = brief.classifier.logits(bench.train.inputs, bench.session.device).argmax(axis=1) != guidance.labels
        final = bench.fit(cls(guidance, wrong))
        steps, seconds = brief.result.steps + final.result.steps, brief.result.seconds + final.result.seconds
        return replace(final, result=replace(final.result, steps=steps, seconds=seconds))
