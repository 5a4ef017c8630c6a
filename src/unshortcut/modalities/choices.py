"""Texts that ask, and the choices that answer them. The choices are the last input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.choices import CHOICES, LETTERS, Choices
from unshortcut.data.tables import Table
from unshortcut.errors import counted
from unshortcut.modalities.text import Text
from unshortcut.options import DEFAULT_TEXT_MODEL
from unshortcut.spec import Shortcut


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
        overlaps = [Shortcut("overlap", *[column, CHOICES] * (len(inputs) > 2)) for column in inputs[:-1]]
        return [Shortcut("length"), Shortcut("format"), Shortcut("only", CHOICES), *overlaps]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        return list(map(Shortcut.parse, ["swap:identity", "order", "pad", "format"]))
