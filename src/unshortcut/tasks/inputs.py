"""The kinds of input: texts, one picture, and texts with choices."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, counted
from unshortcut.core.flags import flag
from unshortcut.core.options import DEFAULT_TEXT_MODEL
from unshortcut.core.spec import Shortcut
from unshortcut.data import contents, limits, names, picture_files
from unshortcut.data.chats import Chat, messages_in
from unshortcut.data.choices import CHOICES, LETTERS, Choices
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Table

_SIDE_KEPT = 320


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


@dataclass(frozen=True)
class Text(Modality):
    name = "text"
    most_inputs = math.inf
    classifier = "unshortcut.models.text:TextClassifier"
    is_in_the_cell = True
    most_ease_in_steps = 100
    most_rows_kept = 1000
    entropy_weight = 0.03
    rows_in_a_call = 256
    usual_calls = 10_000

    @staticmethod
    def recognises(table: Table, column: str) -> bool:
        return True

    def read(self, table: Table, column: str) -> list[str]:
        cells, texts = table.frame[column].tolist(), []
        if contents.holds_chats(table, column):
            cells = [Chat.of(messages) if (messages := messages_in(cell)) else cell for cell in cells]
        for position, cell in enumerate(cells):
            if not isinstance(cell, str) and (names.is_nested(cell) or isinstance(cell, Picture)):
                raise InputError(
                    f"{table.locate(position)}: the column {column!r} holds nested values, not text "
                    f"({str(cell)[:40]}). Put the text itself there, or choose another {flag('--input')}."
                )
            texts.append(cell if isinstance(cell, Chat) else names.as_text(cell))
            if len(texts[-1]) > (most := limits.FIELD_CHARACTERS):
                raise InputError(f"{table.locate(position)}: {column!r} is above the limit of {most:,} characters.")
        if empty := sum(not text.strip() for text in texts):
            note(f"{table.name}: {column!r} is empty in {empty:,} row{'s' if empty > 1 else ''}, kept as empty text.")
        if errors := [text for text in texts if text[:1] == "#" and text.lower() in names.SPREADSHEET_ERRORS]:
            note(
                f"{table.name}: {column!r} is a spreadsheet's error, such as {errors[0]}, "
                f"in {len(errors):,} of the rows."
            )
        return texts

    def identity(self, cell: str) -> str:
        return names.fold(cell)

    def default_model(self, inputs: int) -> str:
        return "cross-encoder/ms-marco-MiniLM-L6-v2" if inputs > 1 else DEFAULT_TEXT_MODEL

    def usual_shortcuts(self, inputs: Sequence[str]) -> list[Shortcut]:
        alone = [Shortcut("only", column) for column in inputs]
        overlaps = [_overlap(pair, inputs) for pair in combinations(inputs, 2)]
        return [*alone, *overlaps, Shortcut("length")]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        of_any = ["swap:names", "swap:identity", "mention", "pad", "format", "typos", "case"]
        of_pairs = [
            *(Shortcut("mismatch", each) for each in inputs),
            Shortcut("reorder", names.in_pair_order(inputs)[-1]),
        ]
        return [*map(Shortcut.parse, of_any), *of_pairs] if len(inputs) > 1 else list(map(Shortcut.parse, of_any))


@dataclass(frozen=True)
class Pictures(Modality):
    """`white` is the value that is white in pictures of more than 8 bits."""

    name = "image"
    most_inputs = 1
    classifier = "unshortcut.models.images:ImageClassifier"
    is_in_the_cell = False
    most_ease_in_steps = 0
    most_rows_kept = 200
    entropy_weight = 0.36
    rows_in_a_call = 32
    usual_calls = 3000

    white: float | None = None

    @staticmethod
    def recognises(table: Table, column: str) -> bool:
        return contents.holds_pictures(table, column) or contents.names_pictures(table, column)

    def read(self, table: Table, column: str) -> list[Picture]:
        return picture_files.on_one_scale(picture_files.checked(table, column), self.white, table.name)

    def learn(self, table: Table, column: str) -> tuple["Pictures", list[Picture]]:
        found = picture_files.checked(table, column)
        white = picture_files.white_for(found, table.name)
        return Pictures(white), picture_files.on_one_scale(found, white, table.name)

    def identity(self, cell: Picture) -> str:
        return cell.digest

    def thumbnail(self, cell: Picture) -> str:
        return cell.thumbnail()

    def small_copy(self, cell: Picture) -> bytes:
        return cell.as_jpeg(_SIDE_KEPT)

    def default_model(self, inputs: int) -> str:
        return "microsoft/resnet-50"

    def usual_shortcuts(self, inputs: Sequence[str]) -> list[Shortcut]:
        return [Shortcut(kind) for kind in ("colour", "border", "size", "brightness")]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        return [Shortcut(kind) for kind in ("grey", "recolour", "border", "corner", "resample", "patches")]


@dataclass(frozen=True)
class WithChoices(Text):
    name = "choices"
    classifier = "unshortcut.models.choices:ChoiceScorer"
    most_rows_kept = 300
    rows_in_a_call = 64
    usual_calls = 3000

    @staticmethod
    def recognises(table: Table, column: str) -> bool:
        return column in table.columns and isinstance(table.frame[column].iloc[0], Choices)

    def read(self, table: Table, column: str) -> list[Any]:
        if column != CHOICES:
            return super().read(table, column)
        cells = [cell if isinstance(cell, Choices) else Choices(cell) for cell in table.frame[column]]
        if empty := sum(not all(text.strip() for text in cell.offered) for cell in cells):
            note(f"{table.name}: a choice is empty in {counted(empty, 'row')}.")
        return cells

    def identity(self, cell: Any) -> str:
        return "\0".join(map(names.fold, cell.offered)) if isinstance(cell, Choices) else names.fold(cell)

    def shown(self, row: Mapping[str, Any]) -> dict[str, str]:
        choices = {f"choice {letter}": text for letter, text in zip(LETTERS, row[CHOICES].offered, strict=False)}
        return {name: str(cell) for name, cell in row.items() if name != CHOICES} | choices

    def small_copy(self, cell: Any) -> Any:
        return list(cell) if isinstance(cell, Choices) else str(cell)

    def default_model(self, inputs: int) -> str:
        return DEFAULT_TEXT_MODEL

    def usual_shortcuts(self, inputs: Sequence[str]) -> list[Shortcut]:
        overlaps = [_overlap((column, CHOICES), inputs) for column in inputs[:-1]]
        return [Shortcut("length"), Shortcut("format"), Shortcut("only", CHOICES), *overlaps]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        return list(map(Shortcut.parse, ["swap:identity", "order", "pad", "format"]))


# The first that recognises a column is its modality, and any column can be text.
MODALITIES: dict[str, type[Modality]] = {each.name: each for each in (WithChoices, Pictures, Text)}


def _overlap(pair: Sequence[str], inputs: Sequence[str]) -> Shortcut:
    """Two inputs need not be named."""
    return Shortcut("overlap", *pair) if len(inputs) > 2 else Shortcut("overlap")
