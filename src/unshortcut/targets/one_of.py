"""Each row has one class, and its label is the number of that class."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax

from unshortcut.data.labels import UNLABELLED
from unshortcut.data.tables import Table
from unshortcut.flags import several
from unshortcut.metrics.table import METRICS
from unshortcut.options import DataOptions
from unshortcut.targets.base import Target
from unshortcut.targets.reading import find_labels, match_labels

if TYPE_CHECKING:
    from torch import Tensor


class OneOf(Target):
    name = "one_of"
    metrics = tuple(METRICS)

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

    def members(self, labels: np.ndarray) -> sparse.csr_array:
        places = np.arange(len(labels)), labels
        return sparse.csr_array((np.ones(len(labels)), places), shape=(len(labels), len(self.classes)))

    def spelled(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.classes, dtype=object)[labels]

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        return self.from_model[scores.argmax(axis=1)]

    def is_right(self, decisions: np.ndarray) -> np.ndarray:
        return decisions == self.labels

    def likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        return self.merged(probabilities)[np.arange(len(self)), self.labels]

    def log_likelihood(self, logits: np.ndarray) -> np.ndarray:
        return log_softmax(logits, axis=1)[np.arange(len(self)), self.labels]

    @staticmethod
    def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(logits, labels, reduction="none")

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
