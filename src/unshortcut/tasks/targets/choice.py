"""Each row has choices of its own, and its label is the place of the right one. A preference has two."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from unshortcut.core.options import DataOptions
from unshortcut.data.choices import CHOICES, LETTERS
from unshortcut.data.labels import UNLABELLED
from unshortcut.data.tables import Table
from unshortcut.tasks.targets.base import Exclusive

ABSENT = -1e4
"""The logit of a place that a row has no choice in. It is finite, so that differences of logits are numbers."""


@dataclass(frozen=True, eq=False)
class Choice(Exclusive):
    """The `classes` only name the places. `lengths` has each choice's characters, and −1 where there is none."""

    name = "choice"
    described = "one right choice for each row"
    problem_type = None
    metrics = (
        *("accuracy", "longer_wins_accuracy", "shorter_wins_accuracy", "length_correlation"),
        *("hard_accuracy", "easy_accuracy", "neutral_accuracy", "worst_group_accuracy"),
    )

    lengths: np.ndarray = field(default_factory=lambda: np.empty((0, 0), dtype=int))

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
        """The table has been gathered, so its labels are letters. A model suits any number of choices."""
        lengths = np.array([[-1 if text is None else len(text) for text in cell] for cell in table.frame[CHOICES]])
        places = {letter: at for at, letter in enumerate(LETTERS[: lengths.shape[1]])}
        labels = np.array([places.get(cell, UNLABELLED) for cell in table.frame[column]])
        rows = np.flatnonzero(labels != UNLABELLED)
        return replace(cls.of(list(places), labels), lengths=lengths).take(rows), rows

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, labels=self.labels[rows], lengths=self.lengths[rows])

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(axis=1)

    @property
    def offered(self) -> np.ndarray:
        return self.lengths >= 0

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), dtype=int)

    @property
    def prior(self) -> np.ndarray:
        """The same for every place, however many there are."""
        return np.ones(1)

    @property
    def blind(self) -> np.ndarray:
        return self.offered / self.offered.sum(axis=1, keepdims=True)

    @property
    def guessing(self) -> float:
        return float(self.likelihood(self.blind).mean())


def spread(scores: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Logits, from a score for each choice of each row in turn."""
    logits = np.full(offered.shape, ABSENT, dtype=scores.dtype)
    logits[offered] = scores
    return logits
