"""Losses that add the frozen shortcut model's evidence to the main model's."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

_LOG_FLOOR = -30.0


def product_of_experts(logits: Tensor, shortcut: Tensor, labels: Tensor) -> Tensor:
    """CE(z + log b, y): the main model is rewarded only for what the shortcut does not already say.

    Shapes: `logits` and `shortcut` (rows, classes), `labels` (rows,); returns (rows,). Source: Clark et al. 2019.

    >>> product_of_experts(torch.zeros(1, 2), torch.tensor([[0.9, 0.1]]).log(), torch.tensor([0]))
    tensor([0.1054])
    """
    return cross_entropy(logits + _frozen(shortcut, logits), labels, reduction="none")


# DRiFt (He et al. 2019) adds the shortcut model's logits, which differ from log b by a constant in each row.
drift = product_of_experts


def learned_mixin(
    logits: Tensor, shortcut: Tensor, labels: Tensor, gate: Tensor, *, entropy_weight: float = 0.03
) -> Tensor:
    """CE(z + g·log b, y) + w·H(softmax(g·log b)): the model learns how far to trust the shortcut in each row.

    `gate` (rows,) is g ≥ 0, such as the softplus of a linear function of the pooled hidden state. The entropy term
    keeps it from closing. Other shapes as in `product_of_experts`. Source: Clark et al. 2019.

    >>> learned_mixin(torch.zeros(1, 2), torch.tensor([[0.9, 0.1]]).log(), torch.tensor([0]), torch.ones(1))
    tensor([0.1151])
    """
    gated = (gate.reshape(-1, 1) * _frozen(shortcut, logits)).log_softmax(dim=-1)
    entropy = -(gated.exp() * gated).sum(dim=-1)
    return cross_entropy(logits + gated, labels, reduction="none") + entropy_weight * entropy


def beside(logits: Tensor, values: Tensor) -> Tensor:
    """The values on the logits' device and in their precision, or float32 if that is more. MPS has no float64."""
    return values.to(torch.promote_types(logits.dtype, torch.float32)).to(logits.device)


def _frozen(shortcut: Tensor, logits: Tensor) -> Tensor:
    """No gradient reaches the shortcut model, and a probability of zero gives a finite loss."""
    return torch.clamp(beside(logits, shortcut.detach()), min=_LOG_FLOOR)
