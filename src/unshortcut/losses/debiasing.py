"""Losses that add the shortcut model's evidence to the main model's, weigh rows by it, or compare edited rows."""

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


def inverse_weights(shortcut: Tensor, labels: Tensor, *, floor: float = 0.02) -> Tensor:
    """1 / max(b_y, floor), scaled to a mean of one. Call it once on the whole data set, not on each batch.

    Shapes: `shortcut` (rows, classes), `labels` (rows,); returns (rows,).

    >>> inverse_weights(torch.tensor([[0.8, 0.2], [0.8, 0.2]]).log(), torch.tensor([0, 1]))
    tensor([0.4000, 1.6000])
    """
    weights = 1 / torch.clamp(shortcut.detach().gather(1, labels[:, None])[:, 0].exp(), min=floor)
    if weights.isinf().any():
        raise ValueError(f"`floor` must be above 0, not {floor}: the shortcut gives a row's label no probability.")
    return weights / weights.mean()


def inverse_reweight(logits: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    """CE(z, y) / b_y, given this batch's rows of `inverse_weights`.

    Shapes: `logits` (rows, classes), `weights` and `labels` (rows,); returns (rows,). Source: Xiong et al. 2021.

    >>> inverse_reweight(torch.zeros(1, 2), torch.tensor([2.0]), torch.tensor([0]))
    tensor([1.3863])
    """
    weights = beside(logits, weights)
    return weights * cross_entropy(logits.to(weights.dtype), labels, reduction="none")


def consistency(logits: Tensor, edited: Tensor) -> Tensor:
    """(KL(p ‖ q) + KL(q ‖ p)) / 2, between the answers to rows and to their edited copies. Both are (rows, classes).

    After counterfactual logit pairing (Garg et al. 2019), on probabilities.
    """
    log_p, log_q = logits.log_softmax(dim=-1), edited.log_softmax(dim=-1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=-1) / 2


def unlikelihood(logits: Tensor, labels: Tensor) -> Tensor:
    """−log(1 − p_y), for rows of which it is known only that the label is no longer y (Welleck et al. 2020)."""
    return logits.logsumexp(dim=-1) - logits.scatter(1, labels[:, None], -float("inf")).logsumexp(dim=-1)
