"""The labels of some rows, and all that the rest of the code may ask about them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax

from unshortcut.calibration.base import FLOOR
from unshortcut.core.options import DataOptions
from unshortcut.data.tables import Table
from unshortcut.metrics.table import neutral_weights

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """`labels` has an entry for each row, in the form that `loss` takes.

    Logits and probabilities are (rows, K), over the `model_classes`. A test file's `classes` may merge those: the
    model's class k counts as the class `from_model[k]`.
    """

    name: ClassVar[str]
    described: ClassVar[str]
    # The entries of `metrics.table.METRICS` that apply.
    metrics: ClassVar[tuple[str, ...]]
    # As transformers calls it.
    problem_type: ClassVar[str | None]

    classes: tuple[str, ...]
    labels: np.ndarray
    model_classes: tuple[str, ...]
    from_model: np.ndarray

    @classmethod
    def of(cls, classes: Sequence[str], labels: Sequence[int] | np.ndarray = ()) -> Self:
        """With the model's own classes."""
        return cls(tuple(classes), np.asarray(labels, dtype=int), tuple(classes), np.arange(len(classes)))

    @classmethod
    @abstractmethod
    def read(
        cls,
        table: Table,
        column: str,
        options: DataOptions,
        model_classes: Sequence[str] = (),
        *,
        is_test: bool = False,
    ) -> tuple[Self, np.ndarray]:
        """The labels, and the positions of the rows that have any. Without `model_classes`, the file defines them."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, labels=self.labels[rows])

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A number for each row. Splits and samples keep the share of each, and balanced scores weigh them alike."""

    @property
    def balancing_weights(self) -> np.ndarray:
        return 1 / np.bincount(self.strata)[self.strata]

    @abstractmethod
    def members(self, labels: np.ndarray) -> sparse.csr_array:
        """For labels or decisions, (rows, classes): 1 where a row has the class."""

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows of each class."""
        return self.members(self.labels).sum(axis=0).astype(int)

    @property
    def shares(self) -> np.ndarray:
        return self.counts / len(self)

    @property
    def prior(self) -> np.ndarray:
        """The shares that a debiased model is to keep. None is 0, so that each has a logit."""
        return self.counts.clip(min=0.5) / len(self)

    @property
    def blind(self) -> np.ndarray:
        """(rows, K): the probabilities of a model that sees no input."""
        return np.broadcast_to(self.shares, (len(self), len(self.classes)))

    @property
    @abstractmethod
    def guessing(self) -> float:
        """The accuracy of the best answer that ignores the input."""

    @property
    def chance(self) -> float:
        """The same, with every stratum counting equally where that is scored."""
        return self.guessing

    def has(self, labels: np.ndarray, k: int) -> np.ndarray:
        """For labels or decisions, whether each row has this class."""
        return self.members(labels)[:, [k]].toarray()[:, 0] > 0

    @abstractmethod
    def spelled(self, labels: np.ndarray) -> np.ndarray:
        """Labels or decisions as a person reads them."""

    def written(self, labels: np.ndarray) -> Sequence[object] | np.ndarray:
        """The same, as a column of a table."""
        return self.spelled(labels)

    @staticmethod
    @abstractmethod
    def probabilities(logits: np.ndarray) -> np.ndarray: ...

    @staticmethod
    @abstractmethod
    def logits_of(probabilities: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def decisions(self, logits: np.ndarray) -> np.ndarray:
        """The model's answers, in the form of the `labels`."""

    @abstractmethod
    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        """The same, from probabilities."""

    def thresholds(self, logits: np.ndarray) -> np.ndarray | None:
        """For each class that is decided on its own, the logit from which it is best called on these rows."""
        return None

    def merged(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities of the `classes`, from those of the model's."""
        return probabilities

    def ranking(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes): scores that order the rows by how likely each class is."""
        return logits

    @abstractmethod
    def is_right(self, decisions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row, the probability of its true label."""

    @abstractmethod
    def log_likelihood(self, logits: np.ndarray) -> np.ndarray: ...

    def lift(self, shortcut: np.ndarray) -> np.ndarray:
        """For each row, how many times likelier a shortcut model finds its label than a blind one does."""
        return self.likelihood(shortcut) / self.likelihood(self.blind)

    def points_towards(self, shortcut: np.ndarray) -> np.ndarray:
        """Whether a shortcut model favours each row's label."""
        return self.lift(shortcut) > 1 + 1e-6

    def neutral_weights(self, shortcut: np.ndarray) -> np.ndarray:
        """Weights for the rows, under which the shortcut says nothing of the label."""
        return neutral_weights(self.lift(shortcut), 1)

    @staticmethod
    @abstractmethod
    def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
        """The plain training loss of each row."""

    @staticmethod
    @abstractmethod
    def disagreement(logits: "Tensor", others: "Tensor") -> "Tensor":
        """For each row, how far two answers to it are apart."""


class Exclusive(Target):
    def members(self, labels: np.ndarray) -> sparse.csr_array:
        places = np.arange(len(labels)), labels
        return sparse.csr_array((np.ones(len(labels)), places), shape=(len(labels), len(self.classes)))

    def spelled(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.classes, dtype=object)[labels]

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    @staticmethod
    def logits_of(probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities.clip(min=FLOOR))

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        return self.from_model[logits.argmax(axis=1)]

    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        return self.decisions(probabilities)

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

    @staticmethod
    def disagreement(logits: "Tensor", others: "Tensor") -> "Tensor":
        from unshortcut.losses.debiasing import consistency

        return consistency(logits, others)
