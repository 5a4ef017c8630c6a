"""The audited rows, with what the audit learned about each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

from unshortcut.calibration.base import FLOOR
from unshortcut.core.console import note
from unshortcut.core.results.audit import PictureGroup
from unshortcut.data.pictures import Picture
from unshortcut.data.writing import with_columns
from unshortcut.shortcuts.balancing import Balance
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.probabilities import Probabilities, are_many, in_full, row_blocks, rows_of
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.near_copies import near_copies
from unshortcut.tasks.targets import Choice

# What a picture weighs in a block of rows, as a number of probabilities.
_CELLS_FOR_A_PICTURE = 10_000
_MOST_LEAD = 0.02


def exported_rows(
    data: Examples, probabilities: Probabilities, probed: Sequence[Probed], groups: list[PictureGroup] | None
) -> Iterator[pd.DataFrame]:
    """Several shortcuts also get columns of their own, unless there are hundreds of classes.

    With `groups` the table is meant to be trained or tested on, so it keeps the pictures and not just their names.
    """
    if data.schema.layout.choices:
        yield _of_choices(data, in_full(probabilities), probed)
        return
    by_prefix = {"shortcut_": probabilities}
    if len(probed) > 1 and not are_many(len(data.classes)):
        by_prefix |= {f"{each.model.name} ": each.probabilities for each in probed}
    pictures = [column for column in data.frame.columns if isinstance(data.frame[column].iloc[0], Picture)]
    copy_of = pd.Series(data.frame.index).groupby(near_copies(data)).transform("first").to_numpy()
    group = None if groups is None else _group_of_each_row(groups, data)
    for rows in row_blocks(probabilities.shape if group is None else (len(data), _CELLS_FOR_A_PICTURE)):
        some, added = data.take(rows), {"row": data.frame.index[rows]}
        for prefix, each in by_prefix.items():
            block = rows_of(each, rows)
            added |= {f"{prefix}{name}": column for name, column in zip(data.classes, block.T, strict=True)}
            added.setdefault("hard", ~some.target.is_right(some.target.likeliest(block)))
        added["copy_of"] = copy_of[rows]
        as_given = some.frame if data.saved is None else data.saved.loc[some.frame.index]
        frame = as_given.astype(dict.fromkeys(pictures, str))
        if group is not None:
            added["group"], frame[data.schema.inputs[0]] = group[rows], list(map(whole_picture, some.inputs[0]))
        yield with_columns(frame, added)


def _of_choices(data: Examples, probabilities: np.ndarray, probed: Sequence[Probed]) -> pd.DataFrame:
    """The file's own rows, with three ways of training on them elsewhere without the shortcut."""
    assert data.saved is not None
    target, right = data.target, data.target.likelihood(probabilities)
    assert isinstance(target, Choice)
    of_each = [in_full(each.probabilities) for each in probed]
    if any(each.model.spec.kind == "length" for each in probed):
        # Its model sees ranges of length, so it may not favour the longer of two close choices.
        lengths = target.lengths + 1
        of_each.append(lengths / lengths.sum(axis=1, keepdims=True))
    balance = Balance(target, [probabilities, *of_each])
    weights = balance.weights()
    if abs(balance.lead(weights)) > _MOST_LEAD:
        note(f"Too few rows of {data.name} go against the shortcut for `weight` to cancel it. Add some that do.")
    added = {
        "row": data.frame.index,
        "shortcut_probability": right,
        "hard": ~target.is_right(target.likeliest(probabilities)),
        "weight": weights,
        "balanced": balance.subset(),
    }
    if data.schema.layout.ranked and len(data.classes) == 2:
        # TRL subtracts the margin from the difference of the scores, so this one gives the product of experts.
        added["margin"] = -logit(right.clip(FLOOR, 1 - FLOOR))
    return with_columns(data.saved.loc[data.frame.index], added)


def _group_of_each_row(groups: list[PictureGroup], data: Examples) -> np.ndarray:
    names = np.array([f"usual {name}" for name in data.classes], dtype=object)[data.target.labels]
    for group in groups:
        names[data.frame.index.get_indexer(group.rows)] = group.name
    return names


def whole_picture(picture: Picture) -> str | dict[str, str | bytes]:
    if isinstance(picture.place, Path):
        return str(picture.place.resolve())
    return {"bytes": picture.content(), "path": picture.name}
