"""Product of experts, which is also DRiFt."""

from torch import Tensor

from unshortcut.losses import product_of_experts
from unshortcut.methods.base import Debiasing


class ProductOfExperts(Debiasing):
    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return product_of_experts(logits, self.easing * self.shortcut[rows], labels)
