"""Labelled rows that have been checked, with the columns that they were read from: what every job works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import regex

from unshortcut.core.results.audit import ExampleRow
from unshortcut.data import names
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.choices import CHOICES, LETTERS
from unshortcut.data.layouts import Layout
from unshortcut.tasks.inputs import Modality
from unshortcut.tasks.targets import Choice, OneOf, Target

_SHOWN_ROWS = 8
_SHOWN_CHARACTERS = 600


@dataclass(frozen=True)
class Schema:
    """The `inputs` and the `label` are columns of the table once it is gathered, as its `layout` says."""

    inputs: tuple[str, ...]
    label: str
    modality: Modality
    target: type[Target] = OneOf
    layout: Layout = field(default_factory=Layout)

    def as_options(self) -> dict[str, Any]:
        """The options that name these columns."""
        layout = self.layout
        if not layout.choices:
            return {"inputs": list(self.inputs), "label": list(layout.labels) or self.label}
        asking = {"inputs": [] if layout.implicit else list(self.inputs[:-1])}
        if layout.ranked:
            return asking | {"chosen": layout.choices[0], "rejected": list(layout.choices[1:])}
        return asking | {"choices": list(layout.choices), "label": self.label}


@dataclass(frozen=True, eq=False)
class Examples:
    """The frame's inputs are as the modality read them, and its index is each row's position in its file, from 0.

    Where columns were gathered into one, `saved` has all of the file's rows as they were.
    """

    name: str
    schema: Schema
    frame: pd.DataFrame
    target: Target
    rows_skipped: int = 0
    is_by_class: bool = False
    is_challenge: bool = False
    saved: pd.DataFrame | None = None

    @classmethod
    def unlabelled(cls, name: str, schema: Schema, frame: pd.DataFrame, classes: Sequence[str]) -> "Examples":
        """For a shortcut model to read. The labels only hold a place."""
        target = schema.target.of(classes, np.zeros(len(frame)))
        if isinstance(target, Choice):
            lengths = np.array([[-1 if text is None else len(text) for text in cell] for cell in frame[CHOICES]])
            target = replace(Choice.of(LETTERS[: lengths.shape[1]], target.labels), lengths=lengths)
        return cls(name, schema, frame, target)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def inputs(self) -> list[list[Any]]:
        return [self.frame[column].tolist() for column in self.schema.inputs]

    @property
    def metadata_columns(self) -> list[str]:
        return [column for column in self.frame.columns if column not in (*self.schema.inputs, self.schema.label)]

    @cached_property
    def digest(self) -> str:
        """A hash of the inputs and the labels."""
        return digest_of_cells([*self.inputs, self.classes, self.target.labels.tolist()])

    def take(self, positions: np.ndarray) -> "Examples":
        return replace(self, frame=self.frame.iloc[positions], target=self.target.take(positions))

    def with_target(self, target: Target) -> "Examples":
        return replace(self, target=target, schema=replace(self.schema, target=type(target)))

    def texts(self, column: str) -> list[str]:
        return [names.as_text(cell) for cell in self.frame[column].tolist()]

    @cached_property
    def identities(self) -> dict[str, np.ndarray]:
        """For each input column, a number for each row that is the same wherever the input counts as the same."""
        keys = (np.array(list(map(self.schema.modality.identity, cells)), dtype=object) for cells in self.inputs)
        return dict(zip(self.schema.inputs, (pd.util.hash_array(each, categorize=False) for each in keys), strict=True))

    def row_identities(self, *, symmetric: bool = False) -> np.ndarray:
        """A number that is the same for rows with the same inputs, in any file."""
        values = np.column_stack(list(self.identities.values()))
        frame = pd.DataFrame(np.sort(values) if symmetric else values)
        return pd.util.hash_pandas_object(frame, index=False).to_numpy()

    def show_some(self, positions: np.ndarray, decisions: Mapping[str, np.ndarray]) -> list[ExampleRow]:
        """The first few of these rows, taking the classes in turn."""
        turn = pd.Series(positions).groupby(self.target.strata[positions]).cumcount()
        first = np.argsort(turn.to_numpy(), kind="stable")[:_SHOWN_ROWS]
        return [self.show(position, decisions) for position in positions[first]]

    def show(
        self, position: int, decisions: Mapping[str, np.ndarray] | None = None, around: regex.Pattern | None = None
    ) -> ExampleRow:
        """`decisions` has each model's for all rows. A long text is cut to a window `around` its first match."""
        cells, spelled = {name: self.frame[name].iloc[position] for name in self.schema.inputs}, self.target.spelled
        label, inputs, marks = str(spelled(self.target.labels[position])), {}, {}
        for name, text in self.schema.modality.shown(cells).items():
            if self.schema.layout.ranked and name.startswith("choice "):
                name = f"{name} ({'chosen' if name == f'choice {label}' else 'rejected'})"
            inputs[name], mark = _window(text, around.search(text) if around else None)
            if mark:
                marks[name] = mark
        return ExampleRow(
            row=int(self.frame.index[position]),
            inputs=inputs,
            marks=marks,
            label=label,
            predictions={model: str(spelled(each[position])) for model, each in (decisions or {}).items()},
            thumbnail=self.schema.modality.thumbnail(cells[self.schema.inputs[0]]),
        )

    def described(self) -> dict[str, Any]:
        """The fields of `Results` that describe the data."""
        return {
            "task": self.target.name,
            "data": self.name,
            "rows": len(self),
            "rows_skipped": self.rows_skipped,
            "inputs": list(self.schema.inputs),
            "label": self.schema.label,
            "classes": dict(zip(self.classes, self.target.counts.tolist(), strict=True)),
        }


def _window(text: str, match: regex.Match | None) -> tuple[str, tuple[int, int] | None]:
    """The part of a text that is shown, and where the match lies in that."""
    start = 0 if match is None or match.end() <= _SHOWN_CHARACTERS else max(match.start() - _SHOWN_CHARACTERS // 3, 0)
    end, opening = start + _SHOWN_CHARACTERS, "…" if start else ""
    shown = opening + text[start:end] + ("…" if end < len(text) else "")
    if match is None:
        return shown, None
    return shown, (match.start() - start + len(opening), min(match.end(), end) - start + len(opening))
