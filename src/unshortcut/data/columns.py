"""Which columns are the inputs and the label: as named, as guessed, or as matched to another file's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from unshortcut.console import note
from unshortcut.data import names, pictures
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed

_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Schema:
    inputs: tuple[str, ...]
    label: str
    modality: Literal["text", "image"]


class _UnclearColumnsError(InputError):
    """Nothing is wrong with the file, but the user has to name its columns."""


def choose_columns(table: Table, inputs: Sequence[str] = (), label: str | None = None) -> Schema:
    schema = _schema(table, inputs, label)
    if not (inputs and label):
        note(
            f"Guessed the columns: input {listed(schema.inputs)}; label {schema.label!r}. "
            "--input and --label override this."
        )
    return schema


def _schema(table: Table, inputs: Sequence[str], label: str | None) -> Schema:
    chosen = [table.column(name) for name in inputs]
    label_column = table.column(label) if label else _label_by_name(table, chosen)
    chosen = chosen or _guess_inputs(table, label_column)
    label_column = label_column or _label_by_content(table, chosen)

    if label_column in chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"The inputs {listed(chosen)} and the label {label_column!r} must all be different columns.")
    images = [column for column in chosen if _holds_pictures(table, column)]
    if len(chosen) > (1 if images else 2):
        raise InputError(f"The input is one text, two texts or one picture, not {listed(chosen)}. Join or drop some.")
    return Schema(tuple(chosen), label_column, "image" if images else "text")


def choose_roles(table: Table, input: str | None, treatment: str | None, target: str | None) -> tuple[Schema, str, str]:
    """A generator's columns as a labelled pair, and which of the two it reads and which it writes."""
    input, target = (name and table.column(name) for name in (input, target))
    remedy = f"Its columns are {listed(table.columns, 30)}. Choose with --input, --treatment and --target."
    if input and input == target:
        raise InputError(f"--input and --target must be different columns of {table.name}, not both {input!r}.")
    named = names.in_pair_order(column for column in table.columns if column in (input, target))
    try:
        schema = _schema(table, named if len(named) == 2 else (), treatment)
    except _UnclearColumnsError as error:
        raise InputError(f"Cannot tell which columns of {table.name} to use. {remedy}") from error
    if len(schema.inputs) != 2 or not set(named) <= set(schema.inputs):
        raise InputError(f"A generator needs two columns of text in {table.name}. {remedy}")
    guessed = not (input and treatment and target)
    input = input or next(column for column in schema.inputs if column != target)
    target = target or next(column for column in schema.inputs if column != input)
    if guessed:
        note(f"Guessed the columns: input {input!r}; treatment {schema.label!r}; target {target!r}.")
    return schema, input, target


def match_columns(table: Table, wanted: Sequence[str]) -> dict[str, str]:
    """For each wanted name, the table's column with that name or with one of its usual other names."""
    found = {name: column for name in wanted if (column := names.find_column(name, table.columns))}
    for name in [name for name in wanted if name not in found]:
        family = next((family for family in names.FAMILIES if names.column_key(name) in family), ())
        others = [column for column in _named(table, family) if column not in found.values()]
        others = [column for column in others if names.column_key(column) in names.LABELS] or others
        if len(others) != 1:
            raise InputError(
                f"{table.name} has no column {name!r}. Its columns are {listed(table.columns, 30)}. "
                f"Say which to use with --rename OLD={name}."
            )
        found[name] = others[0]
        note(f"{table.name}: the column {others[0]!r} was taken as {name!r}.")
    return found


def _label_by_name(table: Table, inputs: Sequence[str]) -> str | None:
    for family in (names.LABELS, names.OTHER_LABELS):
        found = [column for column in _named(table, family) if column not in inputs]
        if len(found) > 1:
            raise _UnclearColumnsError(
                f"In {table.name} the label could be any of {listed(found)}. Choose with --label COLUMN."
            )
        if found:
            return found[0]
    return None


def _label_by_content(table: Table, inputs: Sequence[str]) -> str:
    def has_few_values(column: str) -> bool:
        cells = [names.as_text(cell) for cell in _sample(table, column)]
        return 1 < len(set(cells)) <= len(cells) / 2

    found = [column for column in table.columns if column not in inputs and has_few_values(column)]
    if len(found) != 1:
        raise _UnclearColumnsError(
            f"Cannot tell which column of {table.name} is the label. Its columns are {listed(table.columns, 30)}. "
            "Choose with --label COLUMN."
        )
    return found[0]


def _guess_inputs(table: Table, label: str | None) -> list[str]:
    others = [column for column in table.columns if column != label and _sample(table, column)]
    if images := [column for column in others if _holds_pictures(table, column)]:
        embedded = [column for column in images if isinstance(_sample(table, column)[0], pictures.Picture)]
        texts = [column for column in _named(table, names.TEXTS) if column in others and column not in images]
        return _unambiguous(table, (embedded or images) + texts, most=1)

    flat = [column for column in others if not any(map(names.is_nested, _sample(table, column)))]
    for column in set(others) - set(flat):
        if names.column_key(column) in names.KNOWN:
            note(f"{table.name}: the column {column!r} holds nested values, not text, so it is not an input.")
    for pair in names.PAIRS:
        first, second = ([column for column in _named(table, side) if column in flat] for side in pair)
        if first and second:
            return _unambiguous(table, first + second, most=2)
    usual = _named(table, names.TEXTS)
    return _unambiguous(table, [column for column in flat if column in usual or _holds_prose(table, column)], most=2)


def _unambiguous(table: Table, candidates: list[str], most: int) -> list[str]:
    if not 1 <= len(candidates) <= most:
        raise _UnclearColumnsError(
            f"Cannot tell which columns of {table.name} are the input. Its columns are {listed(table.columns, 30)}. "
            "Choose with --input COLUMN (twice for a pair)."
        )
    return candidates


def _holds_prose(table: Table, column: str) -> bool:
    """Several words (or a script without spaces), and varied enough not to be a category."""
    cells = [names.as_text(cell) for cell in _sample(table, column)]
    wordy = sum((len(cell.split()) >= 3 or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in cells)
    return wordy > len(cells) / 2 and len(set(cells)) > min(len(cells) / 5, 50)


def _holds_pictures(table: Table, column: str) -> bool:
    cells = _sample(table, column)
    return sum(map(pictures.is_picture, cells)) > len(cells) / 2


def _named(table: Table, family: Sequence[str]) -> list[str]:
    return [column for column in table.columns if names.column_key(column) in family]


def _sample(table: Table, column: str) -> list[Any]:
    """Filled cells from all over the column, since files are often sorted."""
    cells = table.frame[column].iloc[:: max(len(table.frame) // _SAMPLE_ROWS, 1)].tolist()
    return [cell for cell in cells if not names.is_missing(cell) and not (isinstance(cell, str) and not cell.strip())]
