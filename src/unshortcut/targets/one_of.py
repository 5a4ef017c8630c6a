"""Each row has one class, and its label is the number of that class."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from unshortcut.data.labels import UNLABELLED
from unshortcut.data.tables import Table
from unshortcut.flags import several
from unshortcut.metrics.table import neutral_weights
from unshortcut.options import DataOptions
from unshortcut.targets.exclusive import Exclusive
from unshortcut.targets.reading import find_labels, match_labels


class OneOf(Exclusive):
    name = "one_of"
    problem_type = "single_label_classification"
    metrics = (
        *("accuracy", "balanced_accuracy", "auc", "hard_accuracy", "easy_accuracy", "neutral_accuracy"),
        *("worst_group_accuracy", "unbiased_accuracy"),
    )

    @classmethod
    def read(
        cls,
        table: Table,
        column: str,
        options: DataOptions,
        model_classes: Sequence[str] = (),
        *,
        is_test: bool = False,
    ) -> tuple[Self, np.ndarray]:
        unlabelled = None if options.unlabelled is None else several(options.unlabelled)
        if model_classes:
            label_map = {label: several(classes) for label, classes in (options.label_map or {}).items()}
            classes, numbers, from_model = match_labels(table, column, model_classes, label_map, unlabelled)
            found = cls(classes, numbers, tuple(model_classes), from_model)
        else:
            found = cls.of(*find_labels(table, column, unlabelled, is_test=is_test, exact=options.exact_labels))
        rows = np.flatnonzero(found.labels != UNLABELLED)
        return found.take(rows), rows

    @property
    def strata(self) -> np.ndarray:
        return self.labels

    @property
    def guessing(self) -> float:
        return float(self.shares.max())

    @property
    def chance(self) -> float:
        return 1 / int(np.count_nonzero(self.counts))

    def lift(self, shortcut: np.ndarray) -> np.ndarray:
        return self.likelihood(shortcut) / self.shares[self.labels]

    def points_towards(self, shortcut: np.ndarray) -> np.ndarray:
        """The line is the class's mean probability: a rare class may never be the shortcut model's first choice."""
        return self.likelihood(shortcut) > self.merged(shortcut).mean(axis=0, dtype=float)[self.labels]

    def neutral_weights(self, shortcut: np.ndarray) -> np.ndarray:
        """They also even out the classes."""
        return neutral_weights(self.likelihood(shortcut), len(self.classes))

    def merged(self, probabilities: np.ndarray) -> np.ndarray:
        into = self.from_model
        if len(into) == len(self.classes):
            return probabilities
        return probabilities @ sparse.csr_array((np.ones(len(into)), (np.arange(len(into)), into)))

    def ranking(self, logits: np.ndarray) -> np.ndarray:
        """Log odds: they rank as the probabilities do, but do not round to 1."""
        logits = logits.astype(float)
        if len(self.classes) < logits.shape[1]:
            logits = np.column_stack(
                [logsumexp(logits[:, self.from_model == k], axis=1) for k in range(len(self.classes))]
            )
        rest = np.partition(logits, -1, axis=1)[:, :-1]
        log_odds = logits - logsumexp(logits, axis=1, keepdims=True)
        is_top = logits == logits.max(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.where(
                is_top, logits - logsumexp(rest, axis=1, keepdims=True), log_odds - np.log1p(-np.exp(log_odds))
            )
