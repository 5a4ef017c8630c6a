"""Labelled rows that have been checked: what every job works on."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.console import muted_notes, note
from unshortcut.data import limits, names, picture_files, pictures
from unshortcut.data.columns import Schema, choose_columns, choose_roles, match_columns
from unshortcut.data.labels import UNLABELLED, Labels, find_labels, match_labels
from unshortcut.data.tables import Source, Table, read_chunks, read_table
from unshortcut.errors import InputError, listed
from unshortcut.results import ExampleRow
from unshortcut.settings import Reading

_SHOWN_CHARACTERS = 600


@dataclass(frozen=True, eq=False)
class Examples:
    """The frame's inputs are `str` or `Picture`, and its index is each row's position in its file, from 0."""

    name: str
    schema: Schema
    frame: pd.DataFrame
    classes: tuple[str, ...]
    labels: np.ndarray
    model_classes: tuple[str, ...]
    from_model: np.ndarray
    rows_skipped: int = 0
    is_by_class: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def inputs(self) -> list[list[Any]]:
        return [self.frame[column].tolist() for column in self.schema.inputs]

    @property
    def metadata_columns(self) -> list[str]:
        return [column for column in self.frame.columns if column not in (*self.schema.inputs, self.schema.label)]

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def class_shares(self) -> np.ndarray:
        return self.class_counts / len(self)

    def take(self, positions: np.ndarray) -> "Examples":
        return replace(self, frame=self.frame.iloc[positions], labels=self.labels[positions])

    def texts(self, column: str) -> list[str]:
        return [names.as_text(cell) for cell in self.frame[column].tolist()]

    def identities(self, column: str) -> np.ndarray:
        """A number for each row that is the same for the same picture, or text apart from case and spacing."""
        if column not in self._identities:
            cells = self.frame[column].tolist()
            keys = [
                cell.digest if isinstance(cell, pictures.Picture) else names.fold(names.as_text(cell)) for cell in cells
            ]
            self._identities[column] = pd.util.hash_array(np.array(keys, dtype=object), categorize=False)
        return self._identities[column]

    @cached_property
    def _identities(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def digest(self) -> str:
        """A hash of the inputs and the labels."""
        return digest_of_cells([*self.inputs, self.classes, self.labels.tolist()])

    def across_classes(self, positions: np.ndarray, most: int) -> list[int]:
        """The first few of these rows, taking the classes in turn."""
        turn = pd.Series(positions).groupby(self.labels[positions]).cumcount()
        return positions[np.argsort(turn.to_numpy(), kind="stable")[:most]].tolist()

    def show(self, position: int, predictions: Mapping[str, str] | None = None) -> ExampleRow:
        cells = {column: self.frame[column].iloc[position] for column in self.schema.inputs}
        return ExampleRow(
            row=int(self.frame.index[position]),
            inputs={column: _shortened(str(cell)) for column, cell in cells.items()},
            label=self.classes[self.labels[position]],
            predictions=dict(predictions or {}),
            thumbnail=next((cell.thumbnail() for cell in cells.values() if isinstance(cell, pictures.Picture)), None),
        )


def load_examples(source: Source, reading: Reading, *, split: str = "train", others: Iterable[Source] = ()) -> Examples:
    """Read a file that defines the columns and the classes. The `others` that must match it are checked early."""
    named = [*reading.inputs, *filter(None, [reading.label])]
    table = _defining_table(source, reading, split, named)
    schema = choose_columns(table, reading.inputs, reading.label)
    for other in others:
        with muted_notes():
            _check_columns(next(read_chunks(other, split="test")), schema, reading)
    labels = find_labels(table, schema.label, reading.unlabelled, is_test=split == "test", exact=reading.exact_labels)
    data = _labelled(table, schema, labels)
    if schema.modality == "image" and (white := picture_files.white_for(data.inputs[0], data.name)):
        data.frame[schema.inputs[0]] = picture_files.on_one_scale(data.inputs[0], white, data.name)
        return replace(data, schema=replace(schema, white=white))
    return data


def load_pairs(source: Source, reading: Reading, input: str | None, target: str | None) -> tuple[Examples, str, str]:
    """Read a generator's file. Returns its rows, as the pairs that a classifier reads, and its input and target."""
    table = _defining_table(source, reading, "train", list(filter(None, [input, reading.label, target])))
    schema, input, target = choose_roles(table, input, reading.label, target)
    labels = find_labels(table, schema.label, reading.unlabelled, exact=reading.exact_labels)
    return _labelled(table, schema, labels), input, target


def load_matching(source: Source, schema: Schema, classes: Sequence[str], reading: Reading, split: str) -> Examples:
    """Read a file whose columns and labels must match those that a model was trained with."""
    table = read_table(source, split=split, check=lambda first: _check_columns(first, schema, reading))
    table = table.renamed(reading.rename).with_pictures_in(reading.images)
    found = match_columns(table, [*schema.inputs, schema.label])
    table = table.renamed({column: name for name, column in found.items()})
    data = _labelled(table, schema, match_labels(table, schema.label, classes, reading.label_map, reading.unlabelled))
    if schema.modality == "image":
        data.frame[schema.inputs[0]] = picture_files.on_one_scale(data.inputs[0], schema.white, data.name)
    return data


def checked_input(table: Table, column: str, modality: str) -> list[Any]:
    """The column's cells as texts or as pictures that are known to open."""
    return picture_files.checked(table, column) if modality == "image" else _checked_texts(table, column)


def digest_of_cells(columns: Iterable[Iterable[Any]]) -> str:
    digest = hashlib.sha256()
    for cells in columns:
        for cell in cells:
            text = cell.digest if isinstance(cell, pictures.Picture) else names.as_text(cell)
            digest.update(f"{len(text)}:{text}".encode())
        digest.update(b"|")
    return digest.hexdigest()


def _defining_table(source: Source, reading: Reading, split: str, named: Sequence[str]) -> Table:
    def renamed(table: Table) -> Table:
        # The renames are for the other files. Applied here too, they could overwrite a column that is already right.
        return table.renamed({old: new for old, new in reading.rename.items() if new not in table.columns})

    table = read_table(source, split=split, check=lambda first: renamed(first).check_has(named))
    return renamed(table).with_pictures_in(reading.images)


def _check_columns(first_rows: Table, schema: Schema, reading: Reading) -> None:
    if not first_rows.may_gain_columns:
        match_columns(first_rows.renamed(reading.rename), [*schema.inputs, schema.label])


def _labelled(table: Table, schema: Schema, labels: Labels) -> Examples:
    kept = np.flatnonzero(labels.numbers != UNLABELLED)
    if not len(kept):
        raise InputError(f"{table.name} has no labelled rows in its column {schema.label!r}.")
    if skipped := np.flatnonzero(labels.numbers == UNLABELLED).tolist():
        marks = dict.fromkeys(map(names.as_text, table.frame[schema.label].iloc[skipped]))
        note(
            f"{table.name}: skipped {len(skipped):,} unlabelled row{'s' * (len(skipped) > 1)} (label {listed(marks)}; "
            f"the first is {table.unit} {table.frame.index[skipped[0]]})."
        )
    table = replace(table, frame=table.frame.iloc[kept])
    frame = table.frame.set_axis(kept)
    for column in schema.inputs:
        frame[column] = pd.Series(checked_input(table, column, schema.modality), index=kept, dtype=object)
    return Examples(
        name=table.name,
        schema=schema,
        frame=frame,
        classes=labels.classes,
        labels=labels.numbers[kept],
        model_classes=labels.model_classes,
        from_model=labels.from_model,
        rows_skipped=len(skipped),
        is_by_class=table.is_by_class,
    )


def _checked_texts(table: Table, column: str) -> list[str]:
    texts = []
    for position, cell in enumerate(table.frame[column].tolist()):
        if not isinstance(cell, str) and (names.is_nested(cell) or isinstance(cell, pictures.Picture)):
            raise InputError(
                f"{table.locate(position)}: the column {column!r} holds nested values, not text "
                f"({str(cell)[:40]}). Put the text itself there, or choose another --input."
            )
        texts.append(names.as_text(cell))
        if len(texts[-1]) > limits.FIELD_CHARACTERS:
            raise InputError(
                f"{table.locate(position)}: {column!r} is above the limit of {limits.FIELD_CHARACTERS:,} characters."
            )
    if empty := sum(not text.strip() for text in texts):
        note(f"{table.name}: {column!r} is empty in {empty:,} row{'s' * (empty > 1)}, kept as empty text.")
    if errors := [text for text in texts if text[:1] == "#" and text.lower() in names.SPREADSHEET_ERRORS]:
        note(f"{table.name}: {column!r} is a spreadsheet's error, such as {errors[0]}, in {len(errors):,} of the rows.")
    return texts


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
