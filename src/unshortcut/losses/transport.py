"""Entropic optimal transport between the rows with a treatment and the rows without it."""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

# Stands in for log 0, so that no difference of two infinities arises.
_LOG_ZERO = -1e30


def sinkhorn_plans(costs: Tensor, members: Tensor, *, sharpness: float = 10, rounds: int = 10) -> Tensor:
    """For each group, the plan that carries its rows, with equal masses, onto all other rows, with equal masses.

    The kernel is exp(−sharpness · M / mean(M)), with M the costs between the two sides. A group with no rows, or with
    all of them, gets a plan of zeros. Plans carry no gradient.

    Shapes: `costs` (rows, rows), `members` (groups, rows) of booleans; returns (groups, rows, rows).

    >>> sinkhorn_plans(torch.ones(3, 3), torch.tensor([[True, False, False]]))[0, 0]
    tensor([0.0000, 0.5000, 0.5000])
    """
    if not 0 <= sharpness < math.inf:
        raise ValueError(f"`sharpness` must be a finite number of at least 0, not {sharpness}.")
    if rounds < 1:
        raise ValueError(f"`rounds` must be at least 1, not {rounds}.")
    across = members[:, :, None] & ~members[:, None, :]
    costs = _at_least_float32(costs.detach()) * across
    mean = costs.sum(dim=(1, 2), keepdim=True) / across.sum(dim=(1, 2), keepdim=True).clamp(min=1)
    log_kernel = (-sharpness * costs / mean.where(mean > 0, 1)).where(across, _LOG_ZERO)
    source, target = (-side.sum(dim=1, keepdim=True).to(costs.dtype).log() for side in (members, ~members))

    v = torch.zeros_like(costs[:, 0])
    for _ in range(rounds):
        u = (source - (log_kernel + v[:, None, :]).logsumexp(dim=2)).where(members, 0)
        v = (target - (log_kernel + u[:, :, None]).logsumexp(dim=1)).where(~members, 0)
    return (u[:, :, None] + log_kernel + v[:, None, :]).exp().where(across, 0)


def treatment_distances(
    states: Tensor, treatments: Tensor, count: int, *, sharpness: float = 10, rounds: int = 10
) -> Tensor:
    """W(Φ | T = t, Φ | T ≠ t) for each of `count` treatments: ⟨plan, Euclidean distances⟩, or 0 if a side is empty.

    Shapes: `states` (rows, width), `treatments` (rows,); returns (count,). Source: Wang et al. 2021, Algorithm 1.

    >>> treatment_distances(torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.tensor([0, 1]), 3)
    tensor([5., 5., 0.])
    """
    states = _at_least_float32(states)
    # The square of a far outlier would overflow.
    scale = states.detach().abs().max().log2().floor().clamp(min=0).exp2()
    distances = torch.cdist(states / scale, states / scale, compute_mode="donot_use_mm_for_euclid_dist")
    present, numbers = treatments.unique(return_inverse=True)
    plans = sinkhorn_plans(distances, one_hot(numbers).T.bool(), sharpness=sharpness, rounds=rounds)
    return states.new_zeros(count).index_add(0, present, scale * (plans * distances).sum(dim=(1, 2)))


def imbalance(states: Tensor, treatments: Tensor, shares: Tensor) -> Tensor:
    """Σ_t (1 − p_t) · W(Φ | T = t, Φ | T ≠ t), in units of the spread of Φ, so that shrinking Φ gains nothing.

    Shapes: `states` (rows, width), `treatments` (rows,), `shares` (treatments,); returns a scalar.

    >>> imbalance(torch.tensor([[0.0], [100.0]]), torch.tensor([0, 1]), torch.tensor([0.5, 0.5]))
    tensor(2.)
    """
    centred = _at_least_float32(states) - _at_least_float32(states).mean(dim=0)
    centred = centred / centred.detach().abs().max().clamp(min=1)
    spread = centred.square().sum(dim=1).mean().clamp(min=1e-12).sqrt()
    return ((1 - shares) * treatment_distances(centred / spread, treatments, len(shares))).sum()


def _at_least_float32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
