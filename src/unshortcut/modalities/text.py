"""Any number of texts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from unshortcut.console import note
from unshortcut.data import contents, limits, names
from unshortcut.data.chats import Chat, messages_in
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Table
from unshortcut.errors import InputError
from unshortcut.modalities.base import Modality
from unshortcut.options import DEFAULT_TEXT_MODEL
from unshortcut.spec import Shortcut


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
                    f"({str(cell)[:40]}). Put the text itself there, or choose another --input."
                )
            texts.append(cell if isinstance(cell, Chat) else names.as_text(cell))
            if len(texts[-1]) > (most := limits.FIELD_CHARACTERS):
                raise InputError(f"{table.locate(position)}: {column!r} is above the limit of {most:,} characters.")
        if empty := sum(not text.strip() for text in texts):
            note(f"{table.name}: {column!r} is empty in {empty:,} row{'s' * (empty > 1)}, kept as empty text.")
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
        overlaps = [Shortcut("overlap", *pair * (len(inputs) > 2)) for pair in combinations(inputs, 2)]
        return [*alone, *overlaps, Shortcut("length")]

    def usual_edits(self, inputs: Sequence[str]) -> list[Shortcut]:
        of_any = ["swap:names", "swap:identity", "pad", "format", "typos", "case"]
        of_pairs = [
            *(Shortcut("mismatch", each) for each in inputs),
            Shortcut("reorder", names.in_pair_order(inputs)[-1]),
        ]
        return [*map(Shortcut.parse, of_any), *of_pairs * (len(inputs) > 1)]
