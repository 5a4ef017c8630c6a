"""Calibration for choices and for several labels: a scale for each model's logits.

Choices share one scale and have no offset, so their order cannot matter. Each label has its own of both (Platt 1999).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from unshortcut.shortcuts.on_demand import Probabilities, in_full
from unshortcut.targets import ManyOf, Target
from unshortcut.targets.choice import ABSENT

_SCALES = (1e-4, 1e3)
# Towards a scale of 1 and no offset. It only decides where a label has next to no rows.
_PULL = 0.1


@dataclass(frozen=True)
class Rescaling:
    """`scales` is (folds, models, K or 1), and `offsets` (folds, K or 1). New rows get the mean over the folds."""

    target: type[Target]
    scales: np.ndarray
    offsets: np.ndarray

    def apply(self, models: Sequence[Probabilities]) -> np.ndarray:
        whole = np.array(list(map(in_full, models)))
        logits = np.einsum("mnk,fmk->fnk", self.target.logits_of(whole), self.scales) + self.offsets[:, None]
        return np.mean([self.target.probabilities(np.where(whole[0] > 0, each, ABSENT)) for each in logits], axis=0)


def rescale(models: Sequence[Probabilities], target: Target, fold_of: np.ndarray) -> tuple[np.ndarray, Rescaling]:
    """Each row's probabilities by the map that did not see it, and the maps. With one fold, the map sees all."""
    whole, calibrated, maps = np.array(list(map(in_full, models))), np.empty(models[0].shape), []
    for fold in (folds := np.unique(fold_of)):
        rows = np.flatnonzero((fold_of != fold) | (len(folds) == 1))
        maps.append(_fit(whole[:, rows], target.take(rows)))
        calibrated[fold_of == fold] = maps[-1].apply(list(whole[:, fold_of == fold]))
    scales, offsets = np.vstack([each.scales for each in maps]), np.vstack([each.offsets for each in maps])
    return calibrated, Rescaling(type(target), scales, offsets)


def _fit(probabilities: np.ndarray, target: Target) -> Rescaling:
    is_by_label, usual = isinstance(target, ManyOf), target.logits_of(target.prior)
    evidence, truth = target.logits_of(probabilities) - usual, target.members(target.labels).toarray()
    start = np.vstack([np.full((len(evidence), len(usual)), 1 / len(evidence)), np.zeros(len(usual))])
    absent = np.where(probabilities[0] > 0, 0, ABSENT)
    # Each label's loss is scaled by its rows, so that rare ones converge as soon as common ones.
    weight = 1 / (len(target) * target.prior)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        *scales, offsets = parameters = flat.reshape(start.shape)
        logits = np.einsum("mnk,mk->nk", evidence, scales) + offsets + usual + absent
        slope = target.probabilities(logits) - truth
        gradient = np.vstack([np.einsum("mnk,nk->mk", evidence, slope), slope.sum(axis=0)])
        if is_by_label:
            loss = np.logaddexp(0, np.where(truth, -logits, logits)).sum(axis=0)
        else:
            loss, gradient = -target.log_likelihood(logits).sum(), gradient.sum(axis=1, keepdims=True)
        loss = loss + _PULL * ((parameters - start) ** 2).sum(axis=0) / 2
        return float(loss @ weight), ((gradient + _PULL * (parameters - start)) * weight).ravel()

    bounds = [_SCALES] * start[:-1].size + [(None, None) if is_by_label else (0, 0)] * len(usual)
    best = minimize(loss_and_gradient, start.ravel(), jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
    *scales, offsets = best.reshape(start.shape)
    return Rescaling(type(target), np.array([scales]), (offsets + usual * (1 - np.sum(scales, axis=0)))[None])
