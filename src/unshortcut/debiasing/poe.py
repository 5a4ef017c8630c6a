"""Product of experts, which is also DRiFt."""

from typing import ClassVar

from torch import Tensor

from unshortcut.debiasing.base import Debiasing
from unshortcut.tasks.targets import Target


class ProductOfExperts(Debiasing):
    targets_it_suits: ClassVar[tuple[type[Target], ...]] = (Target,)

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        """As `losses.product_of_experts`, under the target's own loss."""
        return self.problem.target.loss(logits.float() + self.easing * self.shortcut[rows], labels)
