"""`unknown`: what most rows of a class have in common, for shortcuts that nobody has named.

The weakest of models guesses the class whose mean is nearest. If a style or a footer sets the classes apart more than
their content does, it sees only that, and errs on the rows that lack it. Otherwise it sees a part of the task. It
cannot tell which, so its method is `cautious`.
"""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from unshortcut.core.errors import InputError
from unshortcut.data.choices import CHOICES
from unshortcut.models import new_classifier, saved_classifier
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.shortcuts.probabilities import MOST_ORDINARY_CLASSES, are_many
from unshortcut.tasks import tokens
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.questions import flattened, offered_in

_WORD_BUCKETS = 2**14


class NearestMean(CrossFitted):
    """Its probabilities depend on the guess alone. Graded ones would take the task from the rows that it gets right."""

    folds_in_threads = True

    def prepare(self, data: Examples) -> None:
        if are_many(self.n_targets):
            raise InputError(f"`{self.spec}` is for at most {MOST_ORDINARY_CLASSES} classes. Name a shortcut.")
        modality = data.schema.modality
        if not isinstance(modality, Text):
            backbone = new_classifier(self.config.model, modality, data.classes, seed=0)
            self.arrays |= arrays.nest("backbone", arrays.pack_folder(backbone.save))

    def features(self, data: Examples, *, fitting: bool) -> Any:
        """Unit vectors: a text's words, or what the main model makes of a picture before any training."""
        modality = data.schema.modality
        if isinstance(modality, Text):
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
        # scikit-learn's NearestCentroid would make a dense copy of these sparse rows.
        means = features[rows].T @ (members / members.sum(axis=0).clip(min=1))
        counts = np.full((self.n_targets, self.n_targets), 0.5)
        np.add.at(counts, (_nearest(means, features[rows]), targets), 1)
        return {"means": means, "by_guess": counts / counts.sum(axis=1, keepdims=True)}

    def predict_fold(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray:
        return learned["by_guess"][_nearest(learned["means"], features[rows])]


class NearestChoice(NearestMean):
    """It guesses the choice that lies furthest from the mean of the wrong ones towards that of the right ones."""

    tasks: ClassVar[tuple[str, ...]] = ("choice",)

    def features(self, data: Examples, *, fitting: bool) -> Any:
        """A line for each place of each row in turn, which is empty where the row has no choice."""
        each, offered = flattened(data), offered_in(data)
        alone = replace(each, schema=replace(each.schema, inputs=(CHOICES,)))
        to_places = sparse.eye_array(offered.size, format="csc", dtype=np.float32)[:, np.flatnonzero(offered)]
        return sparse.csr_array(to_places @ super().features(alone, fitting=fitting)), offered

    def fit_fold(self, features: Any, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        lines, offered = features
        surprise = np.zeros(offered.shape, dtype=np.float32)
        surprise[rows] = np.eye(offered.shape[1])[targets] - offered[rows] / offered[rows].sum(axis=1, keepdims=True)
        direction = lines.T @ surprise.ravel()
        right = np.count_nonzero(_furthest(direction, features)[rows] == targets)
        return {"direction": direction, "right": np.array([(right + 0.5) / (len(rows) + 1)])}

    def predict_fold(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray:
        offered, right = features[1][rows], learned["right"][0]
        probabilities = offered * (1 - right) / (offered.sum(axis=1, keepdims=True) - 1)
        probabilities[np.arange(len(rows)), _furthest(learned["direction"], features)[rows]] = right
        return probabilities


def _furthest(direction: np.ndarray, features: Any) -> np.ndarray:
    lines, offered = features
    return np.where(offered, (lines @ direction).reshape(offered.shape), -np.inf).argmax(axis=1)


def _nearest(means: np.ndarray, features: Any) -> np.ndarray:
    return (features @ means - np.square(means).sum(axis=0) / 2).argmax(axis=1)
