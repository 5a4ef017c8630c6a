"""Shortcut models that are a small network: MoCaD's for one text, and for the overlap of two."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from unshortcut.core import processes
from unshortcut.core.settings import Schedule
from unshortcut.core.spec import Shortcut
from unshortcut.models.encoded import Encoded, Features, Subset, predict_logits
from unshortcut.models.features import WordVectors
from unshortcut.models.text import Tokens, tokenize
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.base import OutOfFold, ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.shortcuts.kinds.texts import OneInput, TwoInputs
from unshortcut.shortcuts.linear import standardised
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import hold_out
from unshortcut.tasks.targets import OneOf, Target
from unshortcut.training.fit import FitEnvironment, fit_or_recall
from unshortcut.training.objective import Plain
from unshortcut.training.validation import ByAccuracy, Validation, set_weights, weights_of

_MOST_VALIDATION_ROWS = 1000
_WIDTH = 128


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


class WithWordVectors(ShortcutModel):
    """Takes the main model's embeddings, and keeps a copy."""

    def prepare(self, data: Examples) -> None:
        self.arrays |= arrays.nest("vectors", WordVectors.pack(self.config.model))

    @cached_property
    def vectors(self) -> WordVectors:
        return WordVectors.unpack(arrays.unnest("vectors", self.arrays))


class MaxPooled(OneInput, WithWordVectors, Neural):
    def features(self, data: Examples, *, fitting: bool) -> Tokens:
        return Tokens(tokenize(self.vectors.tokenizer, [data.texts(self.column)]), self.vectors.tokenizer)

    def network(self) -> nn.Module:
        return _SentenceClassifier(torch.from_numpy(self.vectors.matrix), self.n_targets, recurrent=False)


class Lstm(MaxPooled):
    def network(self) -> nn.Module:
        return _SentenceClassifier(torch.from_numpy(self.vectors.matrix), self.n_targets, recurrent=True)


class _SentenceClassifier(nn.Module):
    """Fixed word vectors, a projection or an LSTM, the maximum over the words, and a non-linear classifier."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, classes: int, *, recurrent: bool) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.project = nn.Sequential(nn.Linear(vectors.shape[1], _WIDTH), nn.Dropout(0.1))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True) if recurrent else None
        self.classify = two_layer_classifier(_WIDTH, classes)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **_: Tensor) -> dict[str, Tensor]:
        states = self.project(self.vectors[input_ids])
        if self.lstm is not None:
            states, _ = self.lstm(states)
        return {"logits": self.classify(states.masked_fill(attention_mask[..., None] == 0, -10).amax(dim=1))}


class OverlapWithVectors(TwoInputs, WithWordVectors, Neural):
    def features(self, data: Examples, *, fitting: bool) -> Features:
        shares, flags = self.overlaps(data)
        values = np.column_stack([*shares.values(), *flags.values(), self._similarities(data)])
        return Features(standardised(values, self.arrays, fitting=fitting))

    def network(self) -> nn.Module:
        return _FeatureClassifier(len(self.arrays["mean"]), self.n_targets)

    def _similarities(self, data: Examples) -> np.ndarray:
        """The mean, least and greatest cosine between a word of the second input and its nearest in the first."""
        first, second = self.words(data)
        vectors = self.vectors.of_words(first.vocabulary)
        summaries = np.zeros((len(data), 3))
        for row in np.flatnonzero((first.lengths > 0) & (second.lengths > 0)).tolist():
            cosines = vectors[np.unique(first.of_row(row))] @ vectors[np.unique(second.of_row(row))].T
            nearest = cosines.max(axis=0)
            if self.config.symmetric:
                nearest = np.r_[nearest, cosines.max(axis=1)]
            summaries[row] = nearest.mean(), nearest.min(), nearest.max()
        return summaries


class _FeatureClassifier(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classify = two_layer_classifier(width, classes)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {"logits": self.classify(features)}
