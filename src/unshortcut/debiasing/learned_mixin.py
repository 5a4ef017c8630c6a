"""Learned-Mixin, with its entropy penalty."""

import math
import threading
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unshortcut.debiasing.base import Debiasing
from unshortcut.losses import learned_mixin
from unshortcut.models.encoded import find_head, watching_head
from unshortcut.tasks.targets import OneOf


class LearnedMixin(Debiasing):
    targets_it_suits = (OneOf,)

    def prepare(self, model: nn.Module, rows: int) -> None:
        super().prepare(model, rows)
        # Without the trainer's wrappers. As an attribute it would become a submodule.
        self._network = [model]
        if not hasattr(self, "gate"):
            # It starts at g = 1 for every row, which is the product of experts.
            self.gate = nn.utils.skip_init(nn.Linear, find_head(model, self.shortcut.shape[1]).in_features, 1)
            nn.init.zeros_(self.gate.weight)
            nn.init.constant_(self.gate.bias, math.log(math.e - 1))

    def losses_and_logits(
        self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gate leaves the network as one more column of its logits.

        So DataParallel, which runs a part of the batch in a thread for each GPU, gathers it in the order of the rows.
        And distributed training waits for its gradient, as it does only for what the output depends on.
        """
        network, pooled_by_thread = self._network[0], {}

        def watch(pooled: Tensor, _: Tensor) -> None:
            pooled_by_thread[threading.get_ident()] = pooled

        def append_gate(_: nn.Module, __: tuple, given: dict[str, Any], output: Any) -> None:
            pooled = _one_for_each_row(pooled_by_thread[threading.get_ident()], given)
            gate = self.gate(pooled.to(self.gate.weight)).to(pooled.device)
            output["logits"] = torch.cat([output["logits"].float(), gate.float()], dim=1)

        with (
            watching_head(network, self.shortcut.shape[1], watch),
            network.register_forward_hook(append_gate, with_kwargs=True),
        ):
            both = model(**inputs)["logits"].float()
        logits, gate = both[:, :-1], softplus(both[:, -1])
        shortcut, entropy_weight = self.easing * self.shortcut[rows], self.problem.modality.entropy_weight
        return learned_mixin(logits, shortcut, labels, gate, entropy_weight=entropy_weight), logits


def _one_for_each_row(states: Tensor, inputs: dict[str, Any]) -> Tensor:
    """A decoder runs its head on every token, and classifies by the last."""
    if states.ndim == 2:
        return states
    last = inputs["attention_mask"].cumsum(dim=1).argmax(dim=1)
    return states[torch.arange(len(states), device=states.device), last.to(states.device)]
