"""Bringing a row's choices, or its labels, from the columns in which a file has them into one."""

from dataclasses import replace
from typing import Any

import pandas as pd

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data import choices, layouts, names
from unshortcut.data.choices import CHOICES, as_letters, from_flags, readings_of
from unshortcut.data.labels import TRUTH_VALUES, label_key
from unshortcut.data.layouts import Layout
from unshortcut.data.tables import Table
from unshortcut.tasks.columns import find_answer_key, match_columns
from unshortcut.tasks.examples import Schema


def matched(table: Table, schema: Schema, answer_is: str | None = None) -> tuple[Table, Schema]:
    """Any file for this schema, with the schema's columns. It may lay them out in another way.

    The schema learns from its first file how labels name a choice.
    """
    if schema.layout.choices:
        return _with_choices(table, schema, layout_in(table, schema), answer_is)
    flags = schema.layout.labels
    if flags and schema.label and not _has_only_a_list(table, schema):
        table = with_label_lists(_under_own_names(table, list(flags)), list(flags), schema.label)
    return _under_own_names(table, [*schema.inputs, *filter(None, [schema.label])]), schema


def read_inputs(table: Table, schema: Schema) -> list[list[Any]]:
    """One list of cells for each of the schema's inputs."""
    if schema.layout.choices:
        table = with_choices_as_given(table, schema, layout_in(table, schema))
    found = match_columns(table, schema.inputs)
    return [schema.modality.read(table, found[name]) for name in schema.inputs]


def layout_in(table: Table, schema: Schema) -> Layout:
    """The schema's own, if the table has those columns."""
    own = schema.layout
    found = [names.find_column(column, table.columns) for column in own.choices]
    if all(found):
        layout = replace(own, choices=tuple(map(str, found)))
    elif guessed := layouts.of_choices(table) or (CHOICES in table.columns and Layout((CHOICES,))):
        layout = guessed
    else:
        raise InputError(
            f"{table.name} has no choices in {listed(own.choices)}. Its columns are {listed(table.columns, 30)}. Say "
            f"which to use with {flag('--rename', f'OLD={own.choices[0]}')}."
        )
    lacks_prompt = len(schema.inputs) > 1 and names.find_column(schema.inputs[-2], table.columns) is None
    return replace(layout, implicit=lacks_prompt and layouts.has_implicit_prompt(table, layout.choices))


def with_choices_as_given(table: Table, schema: Schema, layout: Layout, rows: list[list] | None = None) -> Table:
    """In the file's order, and without labels."""
    asking = list(schema.inputs[:-1])
    table = _under_own_names(table, asking[:-1] if layout.implicit else asking)
    rows = rows or choices.cells_of_choices(table, layout.choices)
    rest = replace(table, frame=table.frame.drop(columns=list(layout.choices)))
    return choices.with_choices(rest, rows, asking[-1] if asking else None, is_implicit=layout.implicit)


def with_label_lists(table: Table, flags: list[str], label: str) -> Table:
    """A row with every flag empty or −1 is unlabelled."""
    keys = table.frame[flags].map(lambda cell: TRUTH_VALUES.get(key := label_key(cell), key))
    is_unlabelled = keys.isin(["", "-1"]).all(axis="columns")
    odd = ~keys.isin(["0", "1", ""])[~is_unlabelled]
    if odd.any(axis=None):
        row, column = odd.stack().idxmax()
        raise InputError(
            f"{table.name}, {table.unit} {row}: {column!r} is {keys.at[row, column]!r}. Each of several label columns "
            f"must hold 0 or 1. If it is no label, name the others with {flag('--label')}."
        )
    lists = [[flag for flag, key in zip(flags, row, strict=True) if key == "1"] for row in keys.to_numpy().tolist()]
    column = pd.Series(lists, index=keys.index, dtype=object).mask(is_unlabelled, None)
    return replace(table, frame=table.frame.drop(columns=flags).assign(**{label: column}))


def _with_choices(given: Table, schema: Schema, layout: Layout, answer_is: str | None) -> tuple[Table, Schema]:
    table = with_choices_as_given(given, schema, layout)
    frame, reading = table.frame, "column"
    if layout.ranked:
        prompts = frame[schema.inputs[-2]] if len(schema.inputs) > 1 else [""] * len(frame)
        shuffled = list(map(choices.shuffled, frame[CHOICES], map(names.as_text, prompts)))
        frame[CHOICES] = pd.Series([cell for cell, _ in shuffled], index=frame.index, dtype=object)
        letters = [letter for _, letter in shuffled]
    elif schema.label:
        key = names.find_column(schema.label, table.columns) or find_answer_key(given, layout.choices)
        flags = layouts.winner_flags(given)
        if key in flags:
            letters = from_flags(given, flags)
        else:
            readings = readings_of(layout.choices, given)
            letters, reading = as_letters(table, key, readings, answer_is, schema.layout.answer_is)
    if not schema.label:
        return table, schema
    learned = replace(schema.layout, answer_is=schema.layout.answer_is or reading)
    return replace(table, frame=frame.assign(**{schema.label: letters})), replace(schema, layout=learned)


def _has_only_a_list(table: Table, schema: Schema) -> bool:
    has_flags = any(names.find_column(flag, table.columns) for flag in schema.layout.labels)
    return not has_flags and any(names.column_key(column) in names.ANY_LABEL for column in table.columns)


def _under_own_names(table: Table, wanted: list[str]) -> Table:
    return table.renamed({column: name for name, column in match_columns(table, wanted).items()})
