"""Shortcut models that are a small network, trained by the one trainer."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from unshortcut import processes
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.splits import hold_out
from unshortcut.models.encoded import Encoded, Subset, predict_logits
from unshortcut.runs import cache
from unshortcut.runs.arrays import Arrays
from unshortcut.settings import Schedule
from unshortcut.shortcuts.base import OutOfFold, ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.spec import Shortcut
from unshortcut.targets import OneOf, Target
from unshortcut.training.fit import FitEnvironment, fit_or_recall
from unshortcut.training.objective import Plain
from unshortcut.training.validation import ByAccuracy, Validation, set_weights, weights_of

_MOST_VALIDATION_ROWS = 1000


class Neural(CrossFitted):
    options: ClassVar[tuple[str, ...]] = (*CrossFitted.options, "epochs")
    default_epochs: ClassVar[int] = 6

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        epochs = self.whole_number("epochs", self.default_epochs)
        self.schedule = Schedule(epochs=epochs, learning_rate=2e-3, batch_size=64 - 64 % processes.count(), patience=3)

    @abstractmethod
    def network(self) -> nn.Module:
        """An untrained network with `n_targets` outputs."""

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        self._fitted_on = cache.digest(self.name, self.arrays, self.config.texture_model, data.digest, data.schema)
        return super().cross_fit(data, groups)

    def fit_fold(self, features: Encoded, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        torch.manual_seed(0)
        network = self.network()
        train, valid = hold_out(groups, targets, min(len(rows) // 10, _MOST_VALIDATION_ROWS))
        valid = valid if len(valid) else train
        target = OneOf.of(list(map(str, range(self.n_targets))), targets)
        validation = ByAccuracy(Subset(features, rows[valid]), target.take(valid))
        key, encoded = (self._fitted_on, rows[train], rows[valid]), Subset(features, rows[train])
        train_plainly(self, key, network, encoded, target.take(train), validation, self.schedule)
        return weights_of(network)

    def predict_fold(self, learned: Arrays, features: Encoded, rows: np.ndarray) -> np.ndarray:
        network = self.network()
        set_weights(network, learned)
        return softmax(predict_logits(network, Subset(features, rows), self.config.device), axis=1)


def train_plainly(
    owner: ShortcutModel,
    key: tuple[object, ...],
    network: nn.Module,
    encoded: Encoded,
    target: Target,
    validation: Validation,
    schedule: Schedule,
) -> None:
    """Through the cache, so that a killed job goes on from the fold and the step that it had reached."""
    environment = FitEnvironment(title=f"Training {owner.name}", device=owner.config.device)
    fit_or_recall(
        key,
        network,
        encoded,
        target.labels,
        objective=Plain(target),
        validation=validation,
        schedule=schedule,
        seed=0,
        environment=environment,
    )


def two_layer_classifier(width: int, classes: int, hidden: int = 128) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, classes))
