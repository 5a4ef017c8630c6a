"""From files to examples: the file that defines the columns and classes, and those that must match it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, counted, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data import names
from unshortcut.data.layouts import Layout
from unshortcut.data.nested import prepared
from unshortcut.data.tables import Source, Table, read_chunks, read_table
from unshortcut.tasks import augmented
from unshortcut.tasks.columns import choose_columns, choose_roles, match_columns
from unshortcut.tasks.examples import Examples, Schema
from unshortcut.tasks.gathering import matched
from unshortcut.tasks.targets import OneOf


def load_examples(
    source: Source, options: DataOptions, *, split: str = "train", others: Iterable[Source] = ()
) -> Examples:
    """Read a file that defines the columns and the classes. The `others` that must match it are checked early."""
    table = _defining_table(source, options, split, options.named_columns)
    schema = choose_columns(table, options)
    with muted_notes():
        for other in (each for each in others if each is not None):
            check_columns(next(read_chunks(other, split="test")), _must_have(schema), options.rename)
    data = _labelled(table, schema, options, is_test=split == "test")
    if schema.layout.labels and (data.target.labels.sum(axis=1) == 1).all():
        return _labelled(table, replace(schema, target=OneOf), options, is_test=split == "test")
    return data


def load_pairs(
    source: Source, options: DataOptions, input: str | None, target: str | None
) -> tuple[Examples, str, str]:
    """Read a generator's file. Returns its rows, as the pairs that a classifier reads, and its input and target."""
    table = _defining_table(source, options, "train", [input, *options.named_columns, target])
    schema, input, target = choose_roles(table, input, next(iter(several(options.label)), None), target)
    return _labelled(table, schema, options), input, target


def load_matching(source: Source, schema: Schema, classes: Sequence[str], options: DataOptions, split: str) -> Examples:
    """Read a file whose columns and labels must match those that a model was trained with."""
    wanted = _must_have(schema)
    table = read_table(source, split=split, check=lambda first: check_columns(first, wanted, options.rename))
    return _labelled(prepared(table, options.rename).with_pictures_in(options.images), schema, options, classes)


def load_tests(
    tests: Mapping[str, Source], schema: Schema, classes: Sequence[str], options: DataOptions
) -> dict[str, Examples]:
    loaded = {name: load_matching(source, schema, classes, options, "test") for name, source in tests.items()}
    declared = named_sources(getattr(options, "challenges", None))
    return {name: replace(test, is_challenge=name in declared) for name, test in loaded.items()}


def load_held_out(source: Source, data: Examples, options: DataOptions, split: str) -> Examples:
    """Rows that must have the very classes of `data`."""
    rows = load_matching(source, data.schema, data.classes, options, split)
    if len(rows.classes) < len(rows.target.model_classes):
        raise InputError(
            f"{rows.name} has coarser classes than {data.name}. Only a classifier's {flag('--test')} may have."
        )
    return rows


def load_validation(source: Source | None, data: Examples, options: DataOptions) -> Examples | None:
    """The user's own validation rows, if any, without those that were generated."""
    if source is None:
        return None
    valid = load_held_out(source, data, options, "validation")
    if shared := np.isin(valid.row_identities(), data.row_identities()).sum():
        note(f"{shared:,} rows of {valid.name} are also in {data.name}, which flatters the validation scores.")
    generated = augmented.is_generated(valid)
    if generated.all():
        raise InputError(f"Every row of {valid.name} is generated. Validate on real rows.")
    if generated.any():
        note(f"{valid.name}: {generated.sum():,} generated rows are not used for validation.")
    return valid.take(np.flatnonzero(~generated))


def named_sources(sources: Mapping[str, Source] | Source | None) -> dict[str, Source]:
    """A source without a name is called after its file."""
    if sources is None or isinstance(sources, Mapping):
        return dict(sources or {})
    is_rows = isinstance(sources, list | tuple) and any(isinstance(row, tuple | dict) for row in sources[:1])
    each = several(sources) if isinstance(sources, list | tuple) and not is_rows else [sources]
    named = {name_of(source): source for source in each}
    if len(named) < len(each):
        raise InputError("Two test sets have the same name. Give each its own, as NAME=FILE.")
    return named


def sources_of_tests(
    tests: Mapping[str, Source] | Source | None, challenges: Mapping[str, Source] | Source | None
) -> dict[str, Source]:
    """The ordinary test sets, and then the challenge sets."""
    ordinary, declared = named_sources(tests), named_sources(challenges)
    if both := ordinary.keys() & declared.keys():
        raise InputError(
            f"{listed(both)} names a {flag('--test')} and a {flag('--challenge')}. Give each its own name, as "
            "NAME=FILE."
        )
    return ordinary | declared


def name_of(source: Source) -> str:
    return (isinstance(source, str | os.PathLike) and Path(source).name.split(".")[0]) or "test"


def check_columns(first_rows: Table, wanted: Sequence[str], rename: Mapping[str, str] | None) -> None:
    if not first_rows.may_gain_columns:
        match_columns(prepared(first_rows, rename), wanted)


def _must_have(schema: Schema) -> list[str]:
    """Choices and several labels can be laid out in many ways, so only reading them tells."""
    return [] if schema.layout.choices else [*schema.inputs, *([schema.label] if not schema.layout.labels else [])]


def _defining_table(source: Source, options: DataOptions, split: str, named: Sequence[str | None]) -> Table:
    def renamed(table: Table) -> Table:
        # The renames are for the other files. Applied here too, they could overwrite a column that is already right.
        return prepared(table, {old: new for old, new in (options.rename or {}).items() if new not in table.columns})

    table = read_table(source, split=split, check=lambda first: renamed(first).check_has(list(filter(None, named))))
    return renamed(table).with_pictures_in(options.images)


def _labelled(
    given: Table, schema: Schema, options: DataOptions, model_classes: Sequence[str] = (), *, is_test: bool = False
) -> Examples:
    table, schema = matched(given, schema, options.answer_is)
    classes = model_classes or schema.layout.labels
    target, kept = schema.target.read(table, schema.label, options, classes, is_test=is_test)
    if not len(kept):
        raise InputError(f"{table.name} has no labelled rows in its column {schema.label!r}.")
    if skipped := np.delete(np.arange(len(table.frame)), kept).tolist():
        marks = dict.fromkeys(map(names.as_text, table.frame[schema.label].iloc[skipped]))
        kind = "tied or unlabelled row" if schema.layout.choices else "unlabelled row"
        note(
            f"{table.name}: skipped {counted(len(skipped), kind)} (label {listed(marks)}; "
            f"the first is {table.unit} {table.frame.index[skipped[0]]})."
        )
    # A label's own fields, or the column that it was taken from, would be metadata that gives it away.
    used = [*schema.inputs, schema.label]
    repeats = table.related([*used, *schema.layout.choices, *schema.layout.labels]).difference(used)
    table = replace(table, frame=table.frame.drop(columns=list(repeats), errors="ignore").iloc[kept])
    frame, modality = table.frame.set_axis(kept), schema.modality
    for column in schema.inputs:
        modality, cells = (modality, modality.read(table, column)) if model_classes else modality.learn(table, column)
        frame[column] = pd.Series(cells, index=kept, dtype=object)
    saved = None
    if given.saved is not None or schema.layout != Layout():
        saved = (given.frame if given.saved is None else given.saved).reset_index(drop=True)
    schema = replace(schema, modality=modality)
    return Examples(table.name, schema, frame, target, len(skipped), table.is_by_class, saved=saved)
