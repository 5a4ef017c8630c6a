"""Which columns are the inputs and the label: as named, as guessed, or as matched to another file's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unshortcut.console import note
from unshortcut.data import contents, names, other_tasks
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed
from unshortcut.modalities import MODALITIES, Modality
from unshortcut.targets import OneOf, Target


@dataclass(frozen=True)
class Schema:
    inputs: tuple[str, ...]
    label: str
    modality: Modality
    target: type[Target] = OneOf


class _UnclearColumnsError(InputError):
    """Nothing is wrong with the file, but the user has to name its columns."""


def choose_columns(table: Table, inputs: Sequence[str] = (), label: str | None = None) -> Schema:
    table.check_has([*inputs, *filter(None, [label])])
    if not (inputs and label):
        other_tasks.refuse(table, has_label=bool(label or _named(table, names.ANY_LABEL)), has_inputs=bool(inputs))
    schema = _schema(table, inputs, label)
    if not (inputs and label):
        note(
            f"Guessed the columns: input {listed(schema.inputs)}; label {schema.label!r}. "
            "--input and --label override this."
        )
    return schema


def choose_inputs(table: Table, inputs: Sequence[str] = (), label: str | None = None) -> Schema:
    """For a job that can do without labels. Unless a column is named or called one, the label is ""."""
    table.check_has([*inputs, *filter(None, [label])])
    if not inputs:
        other_tasks.refuse(table, has_label=True, has_inputs=False)
    schema = _schema(table, inputs, label, needs_label=False)
    if not inputs or (schema.label and not label):
        found = f"label {schema.label!r}" if schema.label else "no label"
        note(f"Guessed the columns: input {listed(schema.inputs)}; {found}. --input and --label override this.")
    return schema


def _schema(table: Table, inputs: Sequence[str], label: str | None, *, needs_label: bool = True) -> Schema:
    chosen = [table.column(name) for name in inputs]
    label_column = table.column(label) if label else _label_by_name(table, chosen)
    chosen = chosen or _guess_inputs(table, label_column)
    label_column = label_column or (_label_by_content(table, chosen) if needs_label else "")

    if label_column in chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"The inputs {listed(chosen)} and the label {label_column!r} must all be different columns.")
    modality = next(kind for kind in MODALITIES.values() if any(kind.recognises(table, each) for each in chosen))
    if len(chosen) > modality.most_inputs:
        raise InputError(f"The input is one text, two texts or one picture, not {listed(chosen)}. Join or drop some.")
    return Schema(tuple(chosen), label_column, modality())


def choose_roles(table: Table, input: str | None, treatment: str | None, target: str | None) -> tuple[Schema, str, str]:
    """A generator's columns as a labelled pair, and which of the two it reads and which it writes."""
    table.check_has(list(filter(None, [input, treatment, target])))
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
        if len(others) == 1:
            found[name] = others[0]
            note(f"{table.name}: the column {others[0]!r} was taken as {name!r}.")
    missing = [name for name in wanted if name not in found]
    table.check_has(missing, f"Say which to use with {' '.join(f'--rename OLD={name}' for name in missing)}.")
    return found


def read_inputs(table: Table, schema: Schema) -> list[list[Any]]:
    """One list of cells for each of the schema's inputs."""
    found = match_columns(table, schema.inputs)
    return [schema.modality.read(table, found[name]) for name in schema.inputs]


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
    found = [column for column in table.columns if column not in inputs and contents.holds_few_values(table, column)]
    if len(found) != 1:
        raise _UnclearColumnsError(
            f"Cannot tell which column of {table.name} is the label. Its columns are {listed(table.columns, 30)}. "
            "Choose with --label COLUMN."
        )
    return found[0]


def _guess_inputs(table: Table, label: str | None) -> list[str]:
    others = [column for column in table.columns if column != label and contents.sample(table, column)]
    if images := [column for column in others if contents.holds_pictures(table, column)]:
        embedded = [column for column in images if not isinstance(contents.sample(table, column)[0], str | Path)]
        texts = [column for column in _named(table, names.TEXTS) if column in others and column not in images]
        return _unambiguous(table, (embedded or images) + texts, most=1)

    flat = [column for column in others if not any(map(names.is_nested, contents.sample(table, column)))]
    for column in set(others) - set(flat):
        if names.column_key(column) in names.KNOWN:
            note(f"{table.name}: the column {column!r} holds nested values, not text, so it is not an input.")
    for pair in names.PAIRS:
        first, second = ([column for column in _named(table, side) if column in flat] for side in pair)
        if first and second:
            return _unambiguous(table, first + second, most=2)
    usual = _named(table, names.TEXTS)
    if texts := [column for column in flat if column in usual or contents.holds_prose(table, column)]:
        return _unambiguous(table, texts, most=2)
    return _unambiguous(table, [column for column in flat if contents.names_pictures(table, column)], most=1)


def _unambiguous(table: Table, candidates: list[str], most: int) -> list[str]:
    if not 1 <= len(candidates) <= most:
        raise _UnclearColumnsError(
            f"Cannot tell which columns of {table.name} are the input. Its columns are {listed(table.columns, 30)}. "
            "Choose with --input COLUMN (one, or two for a pair)."
        )
    return candidates


def _named(table: Table, family: Sequence[str]) -> list[str]:
    return [column for column in table.columns if names.column_key(column) in family]
