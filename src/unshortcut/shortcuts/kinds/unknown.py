"""`unknown`: what most rows of a class have in common, for shortcuts that nobody has named.

The weakest of models guesses the class whose mean is nearest. If a style or a footer sets the classes apart more than
their content does, it sees only that, and errs on the rows that lack it. Otherwise it sees a part of the task. It
cannot tell which, so its method is `cautious`.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from unshortcut.core.errors import InputError
from unshortcut.models import new_classifier, saved_classifier
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts import tokens
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.shortcuts.probabilities import MOST_ORDINARY_CLASSES, are_many
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text

_WORD_BUCKETS = 2**14


class NearestMean(CrossFitted):
    """Its probabilities depend on the guess alone. Graded ones would take the task from the rows that it gets right."""

    def prepare(self, data: Examples) -> None:
        if are_many(self.n_targets):
            raise InputError(f"`{self.spec}` is for at most {MOST_ORDINARY_CLASSES} classes. Name a shortcut.")
        if not isinstance(modality := data.schema.modality, Text):
            backbone = new_classifier(self.config.model, modality, data.classes, seed=0)
            self.arrays |= arrays.nest("backbone", arrays.pack_folder(backbone.save))

    def features(self, data: Examples, *, fitting: bool) -> Any:
        """Unit vectors: a text's words, or what the main model makes of a picture before any training."""
        if isinstance(modality := data.schema.modality, Text):
            bags = HashingVectorizer(analyzer=tokens.split, n_features=_WORD_BUCKETS, binary=True, dtype=np.float32)
            return normalize(sparse.hstack([bags.transform(texts) for texts in data.inputs], format="csr"))
        with arrays.unpacked_folder(arrays.unnest("backbone", self.arrays)) as folder:
            encoded = saved_classifier(folder, modality, freeze=True).encode(data.inputs, self.config.device)
        values = encoded.batch(np.arange(len(data)))["features"].numpy()
        if fitting:
            self.arrays["centre"] = values.mean(axis=0)
        return normalize(values - self.arrays["centre"])

    def fit_fold(self, features: Any, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        members = np.eye(self.n_targets, dtype=np.float32)[targets]
        means = features[rows].T @ (members / members.sum(axis=0).clip(min=1))
        counts = np.full((self.n_targets, self.n_targets), 0.5)
        np.add.at(counts, (_nearest(means, features[rows]), targets), 1)
        return {"means": means, "by_guess": counts / counts.sum(axis=1, keepdims=True)}

    def predict_fold(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray:
        return learned["by_guess"][_nearest(learned["means"], features[rows])]


def _nearest(means: np.ndarray, features: Any) -> np.ndarray:
    return (features @ means - np.square(means).sum(axis=0) / 2).argmax(axis=1)
