"""Debiasing losses as pure functions. Each returns one value for each row; take the mean yourself.

`shortcut` is the shortcut model's log-probabilities, log b, with the shape of `logits`. The model that they train
expects uniform classes. To keep the training shares π instead, pass log b − log π.
"""

from unshortcut.losses.ensemble import drift, learned_mixin, product_of_experts
from unshortcut.losses.reweighting import inverse_reweight, inverse_weights

__all__ = ["drift", "inverse_reweight", "inverse_weights", "learned_mixin", "product_of_experts"]
