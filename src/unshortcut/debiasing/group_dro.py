"""Group DRO (Sagawa et al. 2020): the groups with the highest loss weigh ever more."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from unshortcut.core import processes
from unshortcut.debiasing.base import Debiasing, DebiasingProblem

_STEP_SIZE = 0.01


class GroupDro(Debiasing):
    tracks_losses = True
    groups: Tensor
    group_shares: Tensor
    prior_shift: Tensor
    log_weights: Tensor
    loss_sums: Tensor
    rows_summed: Tensor
    summed_in_step: Tensor

    def __init__(self, problem: DebiasingProblem) -> None:
        super().__init__(problem)
        self.keep("groups", problem.groups)
        self.keep("group_shares", np.bincount(problem.groups) / len(problem.groups))
        # Even groups aim at even classes.
        self.keep("prior_shift", -np.log(problem.target_shares))
        for name in ("log_weights", "loss_sums"):
            self.register_buffer(name, torch.zeros_like(self.group_shares))
        for name in ("rows_summed", "summed_in_step"):
            self.register_buffer(name, torch.tensor(0))

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        groups = self.groups[rows]
        losses = cross_entropy(logits + self.easing * self.prior_shift, labels, reduction="none")
        if self.step != self.summed_in_step:
            self._update_weights()
        sums = torch.zeros_like(self.loss_sums).index_add(0, groups, losses.detach())
        for their_sums, their_rows in processes.gather((sums.cpu(), len(rows))):
            self.loss_sums += their_sums.to(sums.device)
            self.rows_summed += their_rows
        weights = (self.log_weights.softmax(dim=0) / self.group_shares)[groups]
        return (1 + self.easing * (weights - 1)) * losses

    def _update_weights(self) -> None:
        """Once for each update, however that was divided. A rare group's loss is scaled for the batches it misses."""
        group_losses = self.loss_sums / (self.rows_summed.clamp(min=1) * self.group_shares)
        self.log_weights += _STEP_SIZE * self.problem.strength * group_losses
        self.loss_sums.zero_()
        self.rows_summed.zero_()
        self.summed_in_step.fill_(self.step)
