"""Any task's rows as texts with one class each, so that a search for cues is written once and serves every task."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from unshortcut.data.choices import CHOICES
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import Choice, OneOf

NO_AND_YES = ("no", "yes")
PLACE = "place of the choice"
_flattened: WeakKeyDictionary[Examples, Examples] = WeakKeyDictionary()


def one_class_each(data: Examples) -> Examples:
    """A row with several labels gets its rarest. Each different choice is a row, with its usual fate as its class."""
    if isinstance(data.target, OneOf):
        return data
    if not isinstance(data.target, Choice):
        return data.with_target(OneOf.of([*data.classes, "(none)"], data.target.strata))
    each = flattened(data)
    # An answer that is in many pairs is no more evidence than one that is in a single pair.
    texts = pd.factorize(each.identities[CHOICES])[0]
    first = np.unique(texts, return_index=True)[1]
    wins = np.bincount(texts, each.target.labels) / np.bincount(texts) > each.target.labels.mean()
    return Examples(data.name, each.schema, each.frame.iloc[first], OneOf.of(("wrong", "right"), wins))


def telling_inputs(data: Examples) -> tuple[str, ...]:
    """Those that can hold a cue. A question is the same for all of its choices."""
    return (CHOICES,) if data.schema.layout.choices else data.schema.inputs


def flattened(data: Examples) -> Examples:
    """A row for each choice, with its place. The index is the position of the row that it is from."""
    if data not in _flattened:
        rows, places = np.nonzero(offered_in(data))
        texts = [text for cell in data.inputs[-1] for text in cell.offered]
        frame = data.frame[list(data.schema.inputs)].iloc[rows].set_axis(rows).assign(**{CHOICES: texts, PLACE: places})
        schema = replace(data.schema, modality=Text(), target=OneOf)
        _flattened[data] = Examples(data.name, schema, frame, OneOf.of(NO_AND_YES, places == data.target.labels[rows]))
    return _flattened[data]


def offered_in(data: Examples) -> np.ndarray:
    assert isinstance(data.target, Choice)
    return data.target.offered
