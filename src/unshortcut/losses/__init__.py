"""Losses as pure functions. Each returns one value for each row; take the mean yourself.

For classifiers, `shortcut` is the shortcut model's log-probabilities, log b, with the shape of `logits`. The model that
they train expects uniform classes. To keep the training shares π instead, pass log b − log π.

For generators, `shares` is p_t, the share of each treatment in training.
"""

from unshortcut.losses.counterfactual import (
    explicit_cmle,
    gumbel_noise,
    gumbel_softmax,
    implicit_cmle,
    other_treatments,
    reinforce,
    reparameterise,
    sequence_nll,
)
from unshortcut.losses.debiasing import drift, inverse_reweight, inverse_weights, learned_mixin, product_of_experts
from unshortcut.losses.transport import imbalance, treatment_distances

__all__ = [
    "drift",
    "explicit_cmle",
    "gumbel_noise",
    "gumbel_softmax",
    "imbalance",
    "implicit_cmle",
    "inverse_reweight",
    "inverse_weights",
    "learned_mixin",
    "other_treatments",
    "product_of_experts",
    "reinforce",
    "reparameterise",
    "sequence_nll",
    "treatment_distances",
]
