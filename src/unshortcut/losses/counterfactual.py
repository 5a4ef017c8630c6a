"""CMLE's two objectives, and the ways to get a gradient through a sample. Source: Wang et al. 2021."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot


def sequence_nll(logits: Tensor, targets: Tensor) -> Tensor:
    """L = −Σ log p(token): a sum over each sequence, where transformers gives a mean over the batch's tokens.

    Shapes: `logits` (rows, tokens, vocabulary), `targets` (rows, tokens) with −100 for padding; returns (rows,).

    >>> sequence_nll(torch.zeros(1, 3, 2), torch.tensor([[0, 1, -100]]))
    tensor([1.3863])
    """
    return cross_entropy(logits.float().flatten(0, 1), targets.flatten(), reduction="none").view_as(targets).sum(dim=1)


def implicit_cmle(nll: Tensor, imbalance: Tensor, treatments: Tensor, shares: Tensor, *, alpha: float = 1) -> Tensor:
    """L / p_t + α · imbalance: every treatment counts alike, and the encoder is kept from telling them apart.

    Shapes: `nll` and `treatments` (rows,), `imbalance` a scalar, `shares` (treatments,); returns (rows,).

    >>> implicit_cmle(torch.ones(2), torch.tensor(0.5), torch.tensor([0, 1]), torch.tensor([0.8, 0.2]))
    tensor([1.7500, 5.5000])
    """
    return nll / _own_shares(treatments, shares) + alpha * imbalance


def explicit_cmle(nll: Tensor, critic_loss: Tensor, treatments: Tensor, shares: Tensor, *, alpha: float = 1) -> Tensor:
    """(1 + (1 − 1/m) / p_t) · L + α · (m − 1) · J, with J the critic's loss on a text for one other treatment.

    That treatment is drawn by `other_treatments`, so (m − 1) · J stands in for the sum over all of them.

    Shapes: `nll`, `critic_loss` and `treatments` (rows,), `shares` (m,); returns (rows,).

    >>> explicit_cmle(torch.ones(1), torch.ones(1), torch.tensor([0]), torch.tensor([0.25, 0.75]), alpha=1)
    tensor([4.])
    """
    count = len(shares)
    return (1 + (1 - 1 / count) / _own_shares(treatments, shares)) * nll + alpha * (count - 1) * critic_loss


def other_treatments(treatments: Tensor, count: int) -> Tensor:
    """For each row, one of the other treatments, uniformly.

    >>> other_treatments(torch.tensor([0, 1]), 2)
    tensor([1, 0])
    """
    if count < 2:
        raise ValueError(f"`count` must be at least 2 for a row to have another treatment, not {count}.")
    return (treatments + torch.randint_like(treatments, 1, count)) % count


def gumbel_noise(like: Tensor) -> Tensor:
    """Standard Gumbel noise in float32. The argmax of logits plus this is a sample from their softmax."""
    return torch.rand_like(like, dtype=torch.float32).clamp_(min=1e-20).log_().neg_().log_().neg_()


def gumbel_softmax(logits: Tensor, noise: Tensor, *, temperature: float = 1, straight_through: bool = False) -> Tensor:
    """softmax((logits + noise) / τ) in float32. Straight through, its value is one-hot, with the same gradient.

    The noise is an argument so that a sample can be drawn first, cheaply, and differentiated afterwards.

    >>> gumbel_softmax(torch.zeros(2), torch.tensor([0.0, 1.0]), straight_through=True)
    tensor([0., 1.])
    """
    if not temperature > 0:
        raise ValueError(f"`temperature` must be above 0, not {temperature}. For one-hot, pass straight_through=True.")
    soft = ((logits.float() + noise) / temperature).softmax(dim=-1)
    return one_hot(soft.argmax(dim=-1), soft.shape[-1]) + (soft - soft.detach()) if straight_through else soft


def reinforce(costs: Tensor, log_probabilities: Tensor) -> Tensor:
    """The mean cost of each row's samples, with the gradient of its expectation: (J − baseline) · ∇ log p.

    A sample's baseline is the mean cost of its row's other samples, which keeps the estimate unbiased.

    Shapes: `costs` and `log_probabilities` (samples, rows), with at least two samples; returns (rows,).

    >>> reinforce(torch.tensor([[1.0], [3.0]]), torch.zeros(2, 1))
    tensor([2.])
    """
    if len(costs) < 2:
        raise ValueError("REINFORCE needs at least two samples of each row, each the baseline of the others.")
    costs = costs.detach()
    baselines = (costs.sum(dim=0) - costs) / (len(costs) - 1)
    return (costs + (costs - baselines) * (log_probabilities - log_probabilities.detach())).mean(dim=0)


def reparameterise(mean: Tensor, scale: Tensor | float) -> Tensor:
    """mean + scale · ε: a normal sample of a continuous output, through which the critic's gradient flows."""
    return mean + scale * torch.randn_like(mean)


def _own_shares(treatments: Tensor, shares: Tensor) -> Tensor:
    own = shares[treatments]
    if not (own > 0).all():
        raise ValueError(f"`shares` must be above 0 for every treatment that occurs, not {shares.tolist()}.")
    return own
