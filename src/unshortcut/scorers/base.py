"""All that the rest of the code may ask of a source of predictions."""

from abc import ABC, abstractmethod

import numpy as np

from unshortcut.labelled.examples import Examples
from unshortcut.options import DataOptions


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
