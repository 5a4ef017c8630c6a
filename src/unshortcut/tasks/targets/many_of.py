"""Each row has any number of the classes, and each class is a yes or no of its own."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, logit

from unshortcut.calibration.base import FLOOR
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data import names
from unshortcut.data.labels import ClassNames, are_structured, find_separator, label_key, label_sets
from unshortcut.data.tables import Table
from unshortcut.tasks.targets.base import Target

if TYPE_CHECKING:
    from torch import Tensor

MOST_LABELS = 200
_THRESHOLDS = logit(np.arange(0.02, 0.92, 0.02))
_ROWS_FOR_A_THRESHOLD = 10


class ManyOf(Target):
    """`labels` is (rows, classes), of 0 and 1. A row is right if all of its labels are."""

    name = "many_of"
    described = "several labels for each row"
    problem_type = "multi_label_classification"
    metrics = ("micro_f1", "macro_f1", "accuracy", "auc", "neutral_accuracy", "worst_group_accuracy")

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
        """An empty list or cell has none of the labels. A row is unlabelled if it is null, or `--unlabelled`."""
        cells, skipped = table.frame[column].tolist(), set(map(label_key, several(options.unlabelled)))
        rows = np.flatnonzero([not names.is_missing(cell) and label_key(cell) not in skipped for cell in cells])
        cells = [cells[at] for at in rows]
        sets = label_sets(cells, options.label_separator or _separator(cells, model_classes))
        classes = tuple(model_classes) or _classes(sets, table, column, exact=options.exact_labels)
        known, labels = ClassNames(classes), np.zeros((len(sets), len(classes)), dtype=int)
        for at, own in enumerate(sets):
            meant = [name for each in own for name in several((options.label_map or {}).get(each, each))]
            if unknown := [name for name in meant if known.find(name) is None]:
                raise InputError(
                    f"{table.locate(rows[at])}: the label {listed(unknown)} is not among the model's, "
                    f"{listed(classes)}. Correct it, or map it with "
                    f"{flag('--label-map', f'{unknown[0][:60]}=LABEL[+LABEL]')}."
                )
            labels[at, np.array(list(map(known.find, meant)), dtype=int)] = 1
        return cls.of(classes, labels), rows

    @cached_property
    def strata(self) -> np.ndarray:
        """A row's rarest label or, if it has none, a number of its own."""
        rarity = np.where(self.labels, self.counts, len(self) + 1)
        return np.where(self.labels.any(axis=1), rarity.argmin(axis=1), len(self.classes))

    @property
    def prior(self) -> np.ndarray:
        return super().prior.clip(max=1 - 0.5 / len(self))

    @property
    def guessing(self) -> float:
        return float(np.unique(self.labels, axis=0, return_counts=True)[1].max() / len(self))

    def members(self, labels: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array(labels.astype(float))

    def spelled(self, labels: np.ndarray) -> np.ndarray:
        spelled = [", ".join(own) or "(none)" for own in self.written(np.atleast_2d(labels))]
        return np.array(spelled, dtype=object).reshape(labels.shape[:-1])

    def written(self, labels: np.ndarray) -> list[list[str]]:
        return [list(compress(self.classes, row)) for row in labels.tolist()]

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    @staticmethod
    def logits_of(probabilities: np.ndarray) -> np.ndarray:
        return logit(probabilities.astype(float).clip(FLOOR, 1 - FLOOR))

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        return (logits > 0).astype(int)

    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities > 0.5).astype(int)

    def thresholds(self, logits: np.ndarray) -> np.ndarray:
        """Each by its F1. Labels with too few rows for that share the one that is best for all."""
        called = (logits > threshold for threshold in _THRESHOLDS)
        f1 = np.array([2 * (each * self.labels).sum(0) / (each.sum(0) + self.counts).clip(min=1) for each in called])
        # Of thresholds that do equally well, the one nearest to a probability of a half.
        f1 -= 1e-9 * abs(_THRESHOLDS)[:, None]
        return _THRESHOLDS[np.where(self.counts >= _ROWS_FOR_A_THRESHOLD, f1.argmax(axis=0), f1.sum(axis=1).argmax())]

    def is_right(self, decisions: np.ndarray) -> np.ndarray:
        return (decisions == self.labels).all(axis=1)

    def likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        return np.where(self.labels, probabilities, 1 - probabilities).prod(axis=1)

    def log_likelihood(self, logits: np.ndarray) -> np.ndarray:
        return log_expit(np.where(self.labels, logits, -logits)).sum(axis=1)

    @staticmethod
    def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(logits, labels.to(logits.dtype), reduction="none").sum(dim=1)

    @staticmethod
    def disagreement(logits: "Tensor", others: "Tensor") -> "Tensor":
        """`losses.edits.consistency` between each label's no and yes, summed."""
        return ((logits.sigmoid() - others.sigmoid()) * (logits - others)).sum(dim=1) / 2


def _separator(cells: list[Any], classes: Sequence[str]) -> str | None:
    """The rows are known to have several labels, so a separator needs less proof here."""
    if are_structured(cells):
        return None
    texts = set(map(names.as_text, cells))
    return find_separator(cells, classes) or next((each for each in "|;" if any(each in text for text in texts)), ",")


def _classes(sets: list[list[str]], table: Table, column: str, *, exact: bool) -> tuple[str, ...]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name in (name for own in sets for name in own):
        spellings[name if exact else label_key(name)][name] += 1
    if not 2 <= len(spellings) <= MOST_LABELS:
        raise InputError(
            f"The column {column!r} of {table.name} has {len(spellings):,} different labels. Where a row may have "
            f"several, there must be from 2 to {MOST_LABELS}."
        )
    in_order = sorted(spellings, key=lambda key: (int(key) if key.isdecimal() else np.inf, key))
    return tuple(spellings[key].most_common(1)[0][0] for key in in_order)
