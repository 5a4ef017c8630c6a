"""Deep Feature Reweighting (Kirichenko et al. 2023): refit the last layer on group-balanced held-out rows."""

import time
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.debiasing.base import Debiasing, DebiasingProblem
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.models.encoded import pooled_states
from unshortcut.tasks.targets import OneOf

_INVERSE_PENALTY = 0.01


class DeepFeatureReweighting(Debiasing):
    targets_it_suits = (OneOf,)
    is_one_loss = False
    needs_baseline = True
    fits_on_validation = True

    @classmethod
    def run(cls, problem: DebiasingProblem, setup: TrainingSetup) -> Trained:
        started, baseline = time.monotonic(), setup.baseline()
        classifier, held_out = baseline.classifier, problem.about(setup.shortcut_on_validation, setup.valid.target)
        if classifier.head.bias is None:
            raise InputError(
                f"The last layer of {classifier.choice.name} has no bias, which {flag('--method', 'dfr')} needs."
            )
        validation = setup.validation(classifier)
        features = pooled_states(
            classifier.trainable, validation.encoded, len(classifier.classes), setup.environment.device
        )
        weights, bias = refit(features, held_out)
        with torch.no_grad():
            classifier.head.weight.copy_(torch.tensor(weights))
            classifier.head.bias.copy_(torch.tensor(bias))
        note("DFR was fitted on the validation rows, so its validation accuracy is too high.")

        logits = (features @ weights.T + bias).astype(np.float32)
        result = replace(
            baseline.result,
            rows=len(features),
            steps=0,
            best_step=0,
            resumed_from_step=0,
            seconds=round(time.monotonic() - started, 2),
            **validation.figures(logits),
        )
        return Trained(classifier, result, logits)


def refit(features: np.ndarray, held_out: DebiasingProblem) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of a logistic regression in which a class's groups weigh the same."""
    scaler = StandardScaler().fit(features)
    row_weights = held_out.with_target_shares(
        np.bincount(held_out.groups)[held_out.groups] ** -float(held_out.strength)
    )
    fitted = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
    fitted.fit(scaler.transform(features), held_out.labels, sample_weight=row_weights)
    weights = fitted.coef_ / scaler.scale_
    bias = fitted.intercept_ - weights @ scaler.mean_
    if len(weights) == 1:
        return np.vstack([-weights, weights]) / 2, np.r_[-bias, bias] / 2
    return weights, bias
