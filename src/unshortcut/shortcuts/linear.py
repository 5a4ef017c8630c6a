"""The learners of the fast shortcut models: logistic regression or, for many classes, one in closed form.

Their weights give evidence: what a row's features add to the logarithm of the class shares.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from unshortcut.core.console import note
from unshortcut.core.results.audit import Cue
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts import cues
from unshortcut.shortcuts.base import OutOfFold
from unshortcut.shortcuts.crossfit import CrossFitted
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators, rows_by_class
from unshortcut.shortcuts.probabilities import MOST_ORDINARY_CLASSES, OnDemand, Probabilities, are_many, log_shares
from unshortcut.shortcuts.regression import regress
from unshortcut.tasks.examples import Examples

_SMOOTHINGS = 4.0 ** np.arange(10)
_LEAST_GAIN_IN_NATS = 3
_RIDGE = 0.1
_MOST_FEATURES = 200_000
_MOST_WEIGHTS = 3_000_000
_LABELS_AT_ONCE = 32
_SIGNIFICANT_CUES, _THEIR_SCALE = (10, 200), (5, 2)


def fit_counts(matrix: sparse.csr_array, targets: np.ndarray, classes: int) -> Arrays:
    """Naive Bayes, with a weight only for a feature and a class that occur together.

    A feature's class shares are smoothed towards those of all rows, by as many made-up rows as best predict each of its
    own rows from the others. A feature that predicts them hardly better than the class shares do gets no weights.
    """
    together = rows_by_class(matrix, targets)
    label, feature, both = together.row, together.col, together.data.astype(float)
    rows, in_class = np.bincount(feature, both, matrix.shape[1]), np.bincount(targets)[label]

    lift_by_others = (both - 1) * (len(targets) - 1) / (in_class - 1).clip(min=1)
    gains = np.array(
        [
            np.bincount(feature, both * np.log((lift_by_others + extra) / (rows[feature] - 1 + extra)), len(rows))
            for extra in _SMOOTHINGS
        ]
    )
    if (rows == 2).any():
        # One row has no other to predict, so such a feature is trusted as far as those with two rows are.
        gains[:, rows == 1] = gains[:, rows == 2].mean(axis=1, keepdims=True)

    weights = np.log1p(both * len(targets) / in_class / _SMOOTHINGS[gains.argmax(axis=0)][feature], dtype=np.float32)
    kept = (gains.max(axis=0) > _LEAST_GAIN_IN_NATS)[feature]
    table = sparse.csr_array((weights[kept], (feature[kept], label[kept])), shape=(len(rows), classes))
    return {"weights": table.data, "classes": table.indices, "starts": table.indptr}


def evidence_of_counts(learned: Arrays, matrix: sparse.csr_array, classes: int) -> np.ndarray:
    parts = learned["weights"], learned["classes"], learned["starts"]
    return (matrix @ sparse.csr_array(parts, shape=(matrix.shape[1], classes))).toarray()


def fit_means(values: np.ndarray, targets: np.ndarray, classes: int) -> Arrays:
    """Linear discriminant analysis of standardised values. Each class's mean is shrunk by one made-up row at zero."""
    means = np.zeros((classes, values.shape[1]))
    np.add.at(means, targets, values)
    means /= np.bincount(targets, minlength=classes)[:, None] + 1
    within = values - means[targets]
    weights = np.linalg.solve(within.T @ within / len(values) + _RIDGE * np.eye(values.shape[1]), means.T)
    return {"weights": weights.astype(np.float32), "intercept": -(means.T * weights).sum(axis=0, dtype=np.float32) / 2}


def evidence_of_means(learned: Arrays, values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32) @ learned["weights"] + learned["intercept"]


class Linear(CrossFitted):
    folds_in_threads = True
    inverse_penalty: ClassVar[float] = 0.5

    @property
    def is_bayes(self) -> bool:
        """A run may hold a logistic regression of any number of classes, so this goes by what is stored."""
        return "log_shares" in self.arrays

    @abstractmethod
    def evidence(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray:
        """What one fold's model from `bayes` adds to the logarithm of the class shares."""

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        if are_many(self.n_targets):
            note(
                f"With over {MOST_ORDINARY_CLASSES} classes, the shortcut models use Bayes' rule in place of logistic "
                "regression, and may understate a shortcut that is spread over many cues."
            )
            self.arrays["log_shares"] = log_shares(data.target.labels, self.n_targets)
        return super().cross_fit(data, groups)

    def out_of_fold(self, features: Any, fold_of: np.ndarray) -> Probabilities:
        if not self.is_bayes:
            return super().out_of_fold(features, fold_of)
        models = self.fold_models

        def logits(rows: np.ndarray) -> np.ndarray:
            found = np.empty((len(rows), self.n_targets), dtype=np.float32)
            for fold, learned in enumerate(models):
                own = fold_of[rows] == fold
                found[own] = self.evidence(learned, features, rows[own]) + self.arrays["log_shares"]
            return found

        return OnDemand((len(fold_of), self.n_targets), logits)

    def mean_of_folds(self, features: Any, n_rows: int) -> Probabilities:
        if not self.is_bayes:
            return super().mean_of_folds(features, n_rows)
        models, prior = self.fold_models, self.arrays["log_shares"]
        return OnDemand(
            (n_rows, self.n_targets),
            lambda rows: prior + sum(self.evidence(learned, features, rows) for learned in models) / len(models),
        )

    def fit_labels(self, features: Any, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Iterator[Arrays]:
        for start in range(0, labels.shape[1], _LABELS_AT_ONCE):
            together = self.fit_fold(features, rows, labels[:, start : start + _LABELS_AT_ONCE], groups)
            yield from map(_of_two_classes, together["weights"].T, together["intercept"])

    def regress(self, matrix: Any, targets: np.ndarray, scale: np.ndarray | float = 1) -> Arrays:
        """`targets` has a class for each row, or a column for each label. A weight's `scale` lightens its penalty."""
        penalty = 1 / (self.inverse_penalty * np.square(scale))
        if targets.ndim == 2:
            weights, intercept = regress(matrix, targets, penalty, is_one_of=False)
        elif self.n_targets == 2:
            weights, intercept = regress(matrix, targets[:, None], penalty, is_one_of=False)
            return _of_two_classes(weights[:, 0], intercept[0])
        else:
            marks = np.ones(len(targets)), targets, np.arange(len(targets) + 1)
            truth = sparse.csr_array(marks, shape=(len(targets), self.n_targets))
            weights, intercept = regress(matrix, truth, penalty, is_one_of=True)
        return {"weights": weights, "intercept": intercept}


def _of_two_classes(weights: np.ndarray, intercept: float) -> Arrays:
    """The second class was fitted against a first that stays at zero."""
    return {"weights": np.column_stack([np.zeros_like(weights), weights]), "intercept": np.array([0, intercept])}


class OnMeasurements(Linear):
    """A linear model on a vector of numbers for each row, standardised."""

    inverse_penalty = 0.05

    @abstractmethod
    def measure(self, data: Examples) -> np.ndarray: ...

    def features(self, data: Examples, *, fitting: bool) -> np.ndarray:
        return standardised(self.measure(data), self.arrays, fitting=fitting)

    def fit_fold(self, features: np.ndarray, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        if self.is_bayes:
            return fit_means(features[rows], targets, self.n_targets)
        return self.regress(features[rows], targets)

    def evidence(self, learned: Arrays, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return evidence_of_means(learned, features[rows])

    def predict_fold(self, learned: Arrays, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return softmax(features[rows] @ learned["weights"] + learned["intercept"], axis=1)


class OnIndicators(Linear):
    """A linear model on named yes-or-no features, which double as the cues that the audit shows."""

    tf_idf: ClassVar[bool] = False

    @abstractmethod
    def indicators(self, data: Examples, *, fitting: bool) -> Indicators | None: ...

    def features(self, data: Examples, *, fitting: bool) -> Indicators | None:
        found = self.indicators(data, fitting=fitting)
        if found is None:
            return None
        if fitting:
            found = found.commonest(min(_MOST_FEATURES, _MOST_WEIGHTS // (1 if self.is_bayes else self.n_targets)))
            self.arrays["names"] = arrays.pack_json(found.names)
            self.arrays["idf"] = np.log((1 + len(data)) / (1 + found.rows_with_each)).astype(np.float32) + 1
        else:
            found = found.aligned_to(arrays.unpack_json(self.arrays["names"]))
        if self.tf_idf and found.names and not self.is_bayes:
            return Indicators(normalize(found.matrix @ sparse.diags_array(self.arrays["idf"]), copy=False), found.names)
        return found

    def fit_fold(self, features: Indicators, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        if self.is_bayes:
            # Copies of a row would make each of its features look like a cue.
            first = ~pd.MultiIndex.from_arrays([groups, targets]).duplicated()
            return fit_counts(features.matrix[rows[first]], targets[first], self.n_targets)
        matrix = features.matrix[rows]
        if not self.tf_idf:
            return self.regress(matrix, targets)
        scales = [
            scale_of_cues(cues.significant(matrix, each).feature, matrix.shape[1]) for each in np.atleast_2d(targets.T)
        ]
        return self.regress(matrix, targets, np.column_stack(scales))

    def predict_fold(self, learned: Arrays, features: Indicators, rows: np.ndarray) -> np.ndarray:
        return softmax(features.matrix[rows] @ learned["weights"] + learned["intercept"], axis=1)

    def evidence(self, learned: Arrays, features: Indicators, rows: np.ndarray) -> np.ndarray:
        return evidence_of_counts(learned, features.matrix[rows], self.n_targets)

    def cues(self, features: Indicators, data: Examples) -> list[Cue]:
        return cues.strongest(self.readable(cues.candidates(features, data.target.labels), data), data)

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        found = self.indicators(data, fitting=False)
        if found is None:
            return {}
        learned = set(arrays.unpack_json(self.arrays["names"]))
        known = [cue for cue in dict.fromkeys(cues) if cue in learned]
        return dict(zip(known, found.aligned_to(known).matrix.toarray().T > 0, strict=True))

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        """The cues as a person should see them. The features' own names are part of the run format."""
        return found


def scale_of_cues(significant: Sequence[int] | np.ndarray, features: int) -> np.ndarray:
    """A penalty strong enough for thousands of idle words would also flatten one real cue.

    Scaling up the cues that are significant within a fold lightens their penalty alone, the more so the fewer they are.
    """
    scale = np.ones(features, dtype=np.float32)
    scale[significant] = np.interp(len(significant), _SIGNIFICANT_CUES, _THEIR_SCALE)
    return scale


def standardised(values: np.ndarray, learned: Arrays, *, fitting: bool) -> np.ndarray:
    if fitting:
        learned["mean"], learned["spread"] = values.mean(axis=0), values.std(axis=0).clip(min=1e-3)
    return (values - learned["mean"]) / learned["spread"]
