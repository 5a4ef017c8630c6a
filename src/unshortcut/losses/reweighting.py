"""Losses that weigh each row by how badly the shortcut model does on it."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from unshortcut.losses.ensemble import beside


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
