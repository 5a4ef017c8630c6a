"""All that the rest of the code may ask of a source of predictions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unshortcut.core.flags import several
from unshortcut.core.options import DataOptions
from unshortcut.data.labels import ClassNames
from unshortcut.edits.base import Row
from unshortcut.tasks.examples import Examples, Schema
from unshortcut.tasks.targets import ManyOf, OneOf, Target

if TYPE_CHECKING:
    from unshortcut.models.scorers.sigmoids import Sigmoids


@dataclass(frozen=True)
class Task:
    """What the data says about a model that is still to be loaded. Without labels, it has no `classes`."""

    schema: Schema
    classes: tuple[str, ...]
    options: DataOptions
    # Then a model whose classes are not these is still of use.
    labels_are_a_guess: bool = False

    @property
    def expected(self) -> tuple[str, ...]:
        """The classes, as the model should name them."""
        label_map = self.options.label_map or {}
        return tuple(dict.fromkeys(each for name in self.classes for each in several(label_map.get(name, name))))

    def target_of(self, outputs: Sequence[object]) -> type[Target]:
        """A model with other outputs is not held to several labels that were only guessed."""
        known = ClassNames(self.classes)
        is_foreign = self.labels_are_a_guess and len(outputs) > 0 and all(known.find(each) is None for each in outputs)
        return OneOf if self.schema.target is ManyOf and is_foreign else self.schema.target


class Scorer(ABC):
    classes: tuple[str, ...]
    # False if its logits only mark the predicted class, and so cannot rank rows.
    ranks = True
    # With several labels a row, the probability over which each is called. There its logit is 0.
    thresholds: np.ndarray | float = 0.5
    sigmoids: "Sigmoids | None" = None
    # What its probabilities are of.
    target: type[Target] = OneOf

    @abstractmethod
    def logits(self, data: Examples) -> np.ndarray:
        """(rows, classes). The target turns them into probabilities and decisions."""

    def check_covers(self, data: Examples) -> None:  # noqa: B027 (a model can score any row)
        """Raise now what `logits` would raise after the long work."""

    def count_truncated(self, data: Examples, name: str) -> int | None:
        """The rows that were too long for it, or None if no row can be."""
        return None

    def count_hidden(self, data: Examples) -> int:
        """The rows in which cutting made two choices the same."""
        return 0

    def for_tests(self, options: DataOptions) -> DataOptions:
        """The options by which to match labels to its classes."""
        return self.sigmoids.for_tests(options) if self.sigmoids else options


class Model(Scorer):
    """It can also be asked about inputs that are in no file and have no label."""

    @abstractmethod
    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """A column for each of its classes. A row to which it gives no answer is NaN."""

    def again(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """The same, but really asked, and not recalled."""
        return self.probabilities(inputs)

    def abstains(self, data: Examples) -> np.ndarray:
        """For each row, whether it gives no answer."""
        return np.zeros(len(data), dtype=bool)

    def announce(self, rows: Sequence[Row], calls: int) -> None:
        """Say what so many calls about rows like these will take, if they cost money."""

    def unpaid(self, rows: Sequence[Row]) -> int:
        """The calls that these rows would take."""
        return len(rows)

    def misses(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
        """Whether the two rows are known to differ only past what it reads."""
        return False
