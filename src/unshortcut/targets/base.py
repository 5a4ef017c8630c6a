"""The labels of some rows, and all that the rest of the code may ask about them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy import sparse

from unshortcut.data.tables import Table
from unshortcut.options import DataOptions

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """`labels` has an entry for each row, in the form that `loss` takes.

    Logits and probabilities are (rows, K), over the `model_classes`. A test file's `classes` may merge those: the
    model's class k counts as the class `from_model[k]`.
    """

    name: ClassVar[str]
    # The entries of `metrics.table.METRICS` that apply.
    metrics: ClassVar[tuple[str, ...]]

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

    @abstractmethod
    def spelled(self, labels: np.ndarray) -> np.ndarray:
        """Labels or decisions as a person reads them."""

    @staticmethod
    @abstractmethod
    def probabilities(logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def decisions(self, scores: np.ndarray) -> np.ndarray:
        """The model's answers, in the form of the `labels`, from its logits or its probabilities."""

    @abstractmethod
    def merged(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities of the `classes`, from those of the model's."""

    @abstractmethod
    def ranking(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes): scores that order the rows by how likely each class is."""

    @abstractmethod
    def is_right(self, decisions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row, the probability of its true label."""

    @abstractmethod
    def log_likelihood(self, logits: np.ndarray) -> np.ndarray: ...

    @staticmethod
    @abstractmethod
    def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
        """The plain training loss of each row."""
