"""The rows that a stress test edits: a random sample of a file, with or without labels."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.data.nested import prepared
from unshortcut.data.tables import Source, Table, draw_rows
from unshortcut.edits.base import Row, row_key
from unshortcut.models.scorers.base import Model, Task
from unshortcut.tasks.columns import choose_columns, match_columns
from unshortcut.tasks.examples import Examples, Schema
from unshortcut.tasks.gathering import matched
from unshortcut.tasks.inputs import MODALITIES
from unshortcut.tasks.splits import in_turns
from unshortcut.tasks.targets import OneOf, Target


@dataclass(frozen=True, eq=False)
class Sample:
    """In random order. `positions` are the rows' places in their file, from 0, and `table` has them as read."""

    table: Table
    schema: Schema
    rows: list[Row]
    positions: np.ndarray
    options: DataOptions
    # The model was trained on these rows. It can fail on them, but not pass.
    is_memorised: bool = False

    @classmethod
    def read(cls, table: Table, schema: Schema, positions: np.ndarray, options: DataOptions) -> "Sample":
        """A schema from elsewhere knows how to read its inputs. A new one learns that here."""
        modality = schema.modality
        is_new = modality == type(modality)()
        columns = [modality.learn(table, each)[1] if is_new else modality.read(table, each) for each in schema.inputs]
        rows = [dict(zip(schema.inputs, cells, strict=True)) for cells in zip(*columns, strict=True)]
        return cls(table, schema, rows, positions, options)

    @classmethod
    def of(cls, data: Examples, options: DataOptions, seed: int = 0) -> "Sample":
        frame = data.frame.sample(frac=1, random_state=seed)
        rows = frame[list(data.schema.inputs)].to_dict("records")
        return cls(Table(data.name, frame), data.schema, rows, frame.index.to_numpy(), options)

    @cached_property
    def pool(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, dtype=object)

    @cached_property
    def task(self) -> Task:
        is_a_guess = not (self.options.label or self.options.label_map)
        classes: tuple[str, ...] = ()
        try:
            if self.schema.label:
                with muted_notes():
                    target, _ = self.schema.target.read(self.table, self.schema.label, self.options, is_test=True)
                classes = target.classes
        except InputError:
            if not is_a_guess:
                raise
        return Task(self.schema, classes, self.options, is_a_guess)

    @cached_property
    def distinct(self) -> list[int]:
        """The positions of the rows that are no repeat of an earlier one, which would be no new evidence."""
        first: dict[tuple[str, ...], int] = {}
        return [at for at, row in enumerate(self.rows) if first.setdefault(row_key(row), at) == at]

    @property
    def by_label_in_turns(self) -> list[int]:
        """The same, so that a rare label comes early."""
        if not self.task.classes or self.schema.layout.choices:
            return self.distinct
        labels = pd.factorize(self.table.frame[self.schema.label].iloc[self.distinct].astype(str))[0]
        return [self.distinct[at] for at in in_turns(labels)]

    def without(self, identities: np.ndarray, *, symmetric: bool = False) -> "Sample":
        """Without a model's training rows: it holds to the answers that it has memorised, whatever the edit."""
        own = Examples(self.table.name, self.schema, self.pool, OneOf.of(())).row_identities(symmetric=symmetric)
        kept = np.flatnonzero(~np.isin(own, identities))
        if len(kept) < min(FEWEST_ROWS_TO_TEST, len(own)):
            return replace(self, is_memorised=True)
        if len(kept) < len(own):
            note(f"{self.table.name}: {len(own) - len(kept):,} rows that the model was trained on are left out.")
        return self.take(kept)

    def take(self, kept: np.ndarray) -> "Sample":
        table = replace(self.table, frame=self.table.frame.iloc[kept])
        return replace(self, table=table, rows=[self.rows[at] for at in kept], positions=self.positions[kept])

    def labels_for(self, model: Model) -> tuple[Target, np.ndarray] | None:
        """In the model's classes, with the positions of the rows that have one."""
        if not self.schema.label or model.target is not self.schema.target:
            return None
        try:
            with muted_notes():
                return self.schema.target.read(
                    self.table, self.schema.label, model.for_tests(self.options), model.classes
                )
        except InputError as error:
            if not self.task.labels_are_a_guess:
                raise
            note(f"Accuracy is left out. {error}")
            return None

    def right_answers(self, model: Model) -> pd.DataFrame | None:
        """Where a row has one class, which of the model's classes are right for it: none, if it has no label."""
        labels = self.labels_for(model) if self.schema.target is OneOf else None
        if labels is None:
            return None
        target, labelled = labels
        right = np.zeros((len(self.rows), len(model.classes)), dtype=bool)
        right[labelled] = target.labels[:, None] == target.from_model
        return pd.DataFrame(right, columns=model.classes)


def load_sample(
    source: Source, options: DataOptions, most: int | None, seed: int, schema: Schema | None = None
) -> Sample:
    """With the `schema` of a model that is known, the file's columns are matched to that."""
    table, positions, total = draw_rows(
        _as_table(source), most or max(each.usual_calls for each in MODALITIES.values()), seed
    )
    table = prepared(table, options.rename).with_pictures_in(options.images)
    if schema is None:
        schema = choose_columns(table, options, needs_label=False)
        table, _ = matched(table, schema)
    else:
        table, schema = _matched(table, schema, next(iter(several(options.label)), None))
    most = most or schema.modality.usual_calls
    if total > most:
        note(f"{table.name}: {most:,} of its {total:,} rows were drawn at random. {flag('--max-rows')} changes that.")
    return Sample.read(replace(table, frame=table.frame.iloc[:most]), schema, positions[:most], options)


def _as_table(source: Source) -> Source:
    """Without labels, data may be one column: a Series, or a list of texts that are not the names of files."""
    if isinstance(source, pd.Series):
        return source.to_frame(source.name or "text")
    are_texts = isinstance(source, list) and all(isinstance(each, str) for each in source)
    if are_texts and len(source) >= FEWEST_ROWS_TO_TEST and not any(map(os.path.exists, source)):
        return {"text": source}
    return source


def _matched(table: Table, schema: Schema, label: str | None) -> tuple[Table, Schema]:
    if schema.layout.choices or schema.layout.labels:
        with suppress(InputError), muted_notes():
            return matched(table, schema)
        return matched(table, replace(schema, label=""))
    table, _ = matched(table, replace(schema, label=""))
    if label:
        return table, replace(schema, label=table.column(label))
    try:
        return table, replace(schema, label=match_columns(table, [schema.label])[schema.label])
    except InputError:
        return table, replace(schema, label="")
