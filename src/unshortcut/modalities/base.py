"""All that the rest of the code may ask about a kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from unshortcut.data.tables import Table
from unshortcut.spec import Shortcut


class Modality(ABC):
    """Subclasses are frozen dataclasses. Their fields are what was learned from the training data: a run keeps them."""

    name: ClassVar[str]
    most_inputs: ClassVar[float]
    # The name of its `Classifier`, which is imported only when torch is needed.
    classifier: ClassVar[str]
    # Whether a table that we did not write holds the input itself, rather than its name.
    is_in_the_cell: ClassVar[bool]
    most_ease_in_steps: ClassVar[int]
    # Of the validation rows, for checking an export.
    most_rows_kept: ClassVar[int]
    # For Learned-Mixin, from its paper.
    entropy_weight: ClassVar[float]
    # The inputs that a user's function gets at once, and that a stress test gives a model in all.
    rows_in_a_call: ClassVar[int]
    usual_calls: ClassVar[int]

    @staticmethod
    @abstractmethod
    def recognises(table: Table, column: str) -> bool: ...

    @abstractmethod
    def read(self, table: Table, column: str) -> list[Any]:
        """The column's cells as inputs that are known to be usable."""

    def learn(self, table: Table, column: str) -> tuple["Modality", list[Any]]:
        """`read` for the training data. Also returns the modality that reads other files in the same way."""
        return self, self.read(table, column)

    @abstractmethod
    def identity(self, cell: Any) -> str:
        """The same for two inputs that count as one, and so link their rows."""

    def shown(self, row: Mapping[str, Any]) -> dict[str, str]:
        """A row's inputs, for a person."""
        return {column: str(cell) for column, cell in row.items()}

    def thumbnail(self, cell: Any) -> str | None:
        """A data URI, for an input that `str` does not show."""
        return None

    def small_copy(self, cell: Any) -> Any:
        """The input as a run may keep it, in a table."""
        return cell

    @abstractmethod
    def default_model(self, inputs: int) -> str: ...

    @abstractmethod
    def usual_shortcuts(self, inputs: Sequence[str]) -> list[Shortcut]:
        """Those that an audit tries unasked, and that need no download."""

    @abstractmethod
    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        """Those that a stress test tries unasked. Any that apply to few rows come first, and leave their calls."""
