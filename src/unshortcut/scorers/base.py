"""All that the rest of the code may ask of a source of predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unshortcut.labelled.columns import Schema
from unshortcut.labelled.examples import Examples
from unshortcut.options import DataOptions

if TYPE_CHECKING:
    from unshortcut.scorers.sigmoids import Sigmoids


@dataclass(frozen=True)
class Task:
    """What the data says about a model that is still to be loaded. Without labels, it has no `classes`."""

    schema: Schema
    classes: tuple[str, ...]
    options: DataOptions
    # Then a model whose classes are not these is still of use.
    labels_are_a_guess: bool = False


class Scorer(ABC):
    classes: tuple[str, ...]
    # False if its logits only mark the predicted class, and so cannot rank rows.
    ranks = True

    @abstractmethod
    def logits(self, data: Examples) -> np.ndarray:
        """(rows, classes). The target turns them into probabilities and decisions."""

    def check_covers(self, data: Examples) -> None:  # noqa: B027 (a model can score any row)
        """Raise now what `logits` would raise after the long work."""

    def count_truncated(self, data: Examples, name: str) -> int | None:
        """The rows that were too long for it, or None if no row can be."""
        return None

    def for_tests(self, options: DataOptions) -> DataOptions:
        """The options by which to match labels to its classes."""
        return options


class Model(Scorer):
    """It can also be asked about inputs that are in no file and have no label."""

    sigmoids: "Sigmoids | None" = None

    @abstractmethod
    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """A column for each of its classes."""

    def for_tests(self, options: DataOptions) -> DataOptions:
        return self.sigmoids.for_tests(options) if self.sigmoids else options
