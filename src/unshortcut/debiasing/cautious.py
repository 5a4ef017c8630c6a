"""For a shortcut model that may be seeing the task: try the cures on a linear model first, and take one that is safe.

The hard rows are those that the shortcut gets wrong. Removing a real shortcut wins many of them and costs few others.
Removing a part of the task, or learning from wrong labels, costs as much as it wins. docs/training.md has the rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize

from unshortcut import shortcuts
from unshortcut.core import processes
from unshortcut.core.console import note, progress
from unshortcut.core.flags import flag
from unshortcut.debiasing.base import Debiasing, DebiasingProblem
from unshortcut.debiasing.poe import ProductOfExperts
from unshortcut.debiasing.reweighting import ExampleReweight
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.tasks.splits import assign_folds, link_rows, sample_rows
from unshortcut.tasks.targets import Choice, Target
from unshortcut.tasks.targets.choice import ABSENT

_FOLDS, _MOST_ROWS, _ITERATIONS = 5, 20_000, 100
_PENALTY = 0.01
_LEAST_GAIN_FOR_A_LOSS = 2
# If more rows are hard, the linear model has not learned the task, and cannot vouch for the weights.
_MOST_HARD_ROWS = 0.1
_HARMLESS_COST = 0.01
_STANDARD_ERRORS = 2
_CURES: dict[str, Callable[[DebiasingProblem], Debiasing]] = {
    "none": lambda problem: ProductOfExperts(replace(problem, strength=0)),
    "poe": ProductOfExperts,
    "example-reweight": ExampleReweight,
}


class Cautious(Debiasing):
    is_one_loss = False
    targets_it_suits = (Target,)

    @classmethod
    def run(cls, problem: DebiasingProblem, setup: TrainingSetup) -> Trained:
        data, settings, device = setup.train, setup.settings, str(setup.environment.device)
        config = ShortcutConfig(
            schema=data.schema, classes=data.classes, model=settings.model_for_shortcuts, device_name=device
        )
        reader = shortcuts.build("unknown", config)
        assert isinstance(reader, CrossFitted)
        reader.prepare(data)
        features = reader.features(data, fitting=True)
        lines = features[0] if isinstance(data.target, Choice) else features
        cure, why = processes.gather(choose(problem, lines, link_rows(data)[0]))[0]
        note(why)
        if cure == "none" and settings.baseline and not setup.edits and problem.prior == "train":
            trained = setup.baseline()
        else:
            trained = setup.fit(_CURES[cure](problem))
        return replace(trained, result=replace(trained.result, cure=cure))


@dataclass(frozen=True)
class _Change:
    """For each row, 1 if a cure fixed it and −1 if it broke it."""

    by_row: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.by_row.sum() / max(len(self.by_row), 1))

    @property
    def at_worst(self) -> float:
        return self.mean - _STANDARD_ERRORS * np.sqrt(np.count_nonzero(self.by_row)) / max(len(self.by_row), 1)


def choose(problem: DebiasingProblem, features: Any, groups: np.ndarray) -> tuple[str, str]:
    """The cure, and the reason. `features` are unit vectors: one for each row or, among choices, for each place."""
    rows = sample_rows(problem.target.strata, _MOST_ROWS)
    features = features[_lines(problem.target, rows)]
    problem = replace(problem.take(rows), ease_in=0)
    target = problem.target
    features = features[:, np.flatnonzero(abs(features).sum(axis=0))]
    folds = assign_folds(groups[rows], target.strata, _FOLDS)
    plain, removed = (_is_right_out_of_fold(_CURES[cure](problem), features, folds) for cure in ("none", "poe"))

    evidence = target.logits_of(problem.probabilities) - target.logits_of(problem.class_shares)
    is_hard = ~target.is_right(target.decisions(evidence))
    hard, easy = _Change((removed - plain)[is_hard]), _Change((removed - plain)[~is_hard])
    trial = (
        f"In a trial with a linear model, removing the shortcut changed accuracy by {100 * hard.mean:+.1f} points on "
        f"the {is_hard.sum():,} rows that it gets wrong, and by {100 * easy.mean:+.1f} on the others."
    )
    if hard.at_worst > 0 and hard.mean >= -_LEAST_GAIN_FOR_A_LOSS * easy.mean:
        return "poe", f"{trial} So it is removed, as by {flag('--method', 'poe')}."
    if is_hard.mean() <= _MOST_HARD_ROWS and _is_harmless_to_reweight(problem, features, folds, plain):
        cure = f"those rows only weigh more, as by {flag('--method', 'example-reweight')}, which cost under a point"
        return "example-reweight", f"{trial} It may be part of the task, so {cure}."
    return "none", f"{trial} It may be part of the task, and no cure was safe, so nothing is removed."


def _is_harmless_to_reweight(problem: DebiasingProblem, features: Any, folds: np.ndarray, plain: np.ndarray) -> bool:
    if not isinstance(problem.target, ExampleReweight.targets_it_suits):
        return False
    return _Change(_is_right_out_of_fold(ExampleReweight(problem), features, folds) - plain).at_worst > -_HARMLESS_COST


def _lines(target: Target, rows: np.ndarray) -> np.ndarray:
    """Of the features, for these rows."""
    places = len(target.classes) if isinstance(target, Choice) else 1
    return (rows[:, None] * places + np.arange(places)).ravel()


def _logits(target: Target, features: Any, weights: np.ndarray) -> np.ndarray:
    """The first of the weights is the intercept."""
    logits = (features @ weights[1:] + weights[0]).reshape(len(target), -1)
    return np.where(target.offered, logits, ABSENT).astype(np.float32) if isinstance(target, Choice) else logits


def _is_right_out_of_fold(cure: Debiasing, features: Any, folds: np.ndarray) -> np.ndarray:
    target, is_right = cure.problem.target, np.zeros(len(folds), dtype=int)
    with progress("Trying a cure on a linear model", len(np.unique(folds))) as advance:
        for fold in np.unique(folds):
            held, kept = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
            weights = _fitted(cure, features[_lines(target, kept)], kept)
            own = target.take(held)
            is_right[held] = own.is_right(own.decisions(_logits(own, features[_lines(target, held)], weights)))
            advance(1)
    return is_right


def _fitted(cure: Debiasing, features: Any, kept: np.ndarray) -> np.ndarray:
    """The intercept, and under it the weights, that minimise the cure's own loss."""
    rows, target = torch.from_numpy(kept), cure.problem.target.take(kept)
    shape = 1 + features.shape[1], 1 if isinstance(target, Choice) else len(target.classes)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with_intercept = flat.reshape(shape).astype(np.float32)
        weights = with_intercept[1:]
        logits = torch.tensor(_logits(target, features, with_intercept), requires_grad=True)
        loss = cure.loss(logits, cure.labels[rows], rows).sum()
        slopes = torch.autograd.grad(loss, logits)[0].numpy().reshape(-1, shape[1])
        gradient = np.vstack([slopes.sum(axis=0), features.T @ slopes + _PENALTY * weights])
        return loss.item() + _PENALTY * np.square(weights).sum() / 2, gradient.ravel().astype(float)

    start = np.zeros(shape).ravel()
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    return best.x.reshape(shape)
