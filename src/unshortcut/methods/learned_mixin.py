"""Learned-Mixin, with its entropy penalty."""

import math
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import softplus

from unshortcut.losses import learned_mixin
from unshortcut.methods.base import Debiasing
from unshortcut.models.heads import find_head, watching_head
from unshortcut.targets import OneOf


class LearnedMixin(Debiasing):
    targets_it_suits = (OneOf,)

    def prepare(self, model: nn.Module, rows: int) -> None:
        super().prepare(model, rows)
        if not hasattr(self, "gate"):
            # It starts at g = 1 for every row, which is the product of experts.
            self.gate = nn.utils.skip_init(nn.Linear, find_head(model, self.shortcut.shape[1]).in_features, 1)
            nn.init.zeros_(self.gate.weight)
            nn.init.constant_(self.gate.bias, math.log(math.e - 1))

    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        gates: list[Tensor] = []

        def watch(pooled: Tensor, logits: Tensor) -> Tensor:
            gates.append(self.gate(pooled.to(self.gate.weight.dtype)))
            # Distributed training only waits for the gradients of parameters that the model's output depends on.
            return logits + 0 * gates[-1].to(logits.dtype)

        with watching_head(model, self.shortcut.shape[1], watch):
            logits = model(**inputs)["logits"].float()
        gate = softplus(_one_for_each_row(gates[-1].float()[..., 0], inputs))
        return learned_mixin(
            logits,
            self.easing * self.shortcut[rows],
            labels,
            gate,
            entropy_weight=self.problem.modality.entropy_weight,
        )


def _one_for_each_row(values: Tensor, inputs: dict[str, Any]) -> Tensor:
    """A decoder runs its head on every token, and classifies by the last."""
    if values.ndim == 1:
        return values
    return values.gather(1, inputs["attention_mask"].cumsum(dim=1).argmax(dim=1, keepdim=True))[:, 0]
