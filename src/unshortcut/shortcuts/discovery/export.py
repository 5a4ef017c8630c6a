"""The audited rows, with what the audit learned about each.

Weighting by 1 / probability does that only if the probabilities are right at every level. Real ones are not: a slightly
longer answer may win nearly as often as a far longer one, which no scale of the logits can express. So those weights
are only the start, and are changed as little as it takes to balance the rows themselves (entropy balancing).
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logit

from unshortcut.calibration.base import FLOOR
from unshortcut.core.console import note
from unshortcut.core.results.audit import PictureGroup
from unshortcut.data.pictures import Picture
from unshortcut.data.writing import with_columns
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.probabilities import Probabilities, are_many, in_full, row_blocks, rows_of
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import Choice, Target

# What a picture weighs in a block of rows, as a number of probabilities.
_CELLS_FOR_A_PICTURE = 10_000
_MOST_LEAD = 0.02
_MOST_LEVELS = 10
_ROWS_FOR_A_LEVEL = 100
# It keeps the fit finite where no balance exists, and costs a fraction of a row where one does.
_PENALTY = 0.01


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
    group = None if groups is None else _group_of_each_row(groups, data)
    for rows in row_blocks(probabilities.shape if group is None else (len(data), _CELLS_FOR_A_PICTURE)):
        some, added = data.take(rows), {"row": data.frame.index[rows]}
        for prefix, each in by_prefix.items():
            block = rows_of(each, rows)
            added |= {f"{prefix}{name}": column for name, column in zip(data.classes, block.T, strict=True)}
            added.setdefault("hard", ~some.target.is_right(some.target.likeliest(block)))
        as_given = some.frame if data.saved is None else data.saved.loc[some.frame.index]
        frame = as_given.astype(dict.fromkeys(pictures, str))
        if group is not None:
            added["group"], frame[data.schema.inputs[0]] = group[rows], list(map(_whole, some.inputs[0]))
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


def _whole(picture: Picture) -> str | dict[str, str | bytes]:
    if isinstance(picture.place, Path):
        return str(picture.place.resolve())
    return {"bytes": picture.content(), "path": picture.name}


class Balance:
    """`shortcuts` has the probabilities of all shortcuts together, and then of any that must be balanced alone too."""

    def __init__(self, target: Target, shortcuts: Sequence[np.ndarray]) -> None:
        self._target, self._together = target, shortcuts[0]
        marks = (mark for each in shortcuts for mark in _marks(each, target.blind))
        self._excess = np.column_stack([self._beyond_chance(mark) for mark in marks])

    def weights(self) -> np.ndarray:
        """With a mean of 1."""
        start = self._target.neutral_weights(self._together)
        weights = self._tilted(start, most=start.sum())
        return weights / weights.mean()

    def subset(self) -> np.ndarray:
        """A row starts with the chance that makes its answer as rare as the least likely answer would have been."""
        right = self._target.likelihood(self._together)
        least = np.where(self._target.blind > 0, self._together, 1).min(axis=1)
        chances = self._tilted((least + 1e-9) / (right + 1e-9), most=1)
        # Drawing at even steps through similar rows keeps the balance, which a coin for each row would blur.
        order = np.argsort(right, kind="stable")
        drawn_so_far = np.floor(chances[order].cumsum() + 0.5)
        is_kept = np.empty(len(order), dtype=bool)
        is_kept[order] = np.diff(drawn_so_far, prepend=0) > 0
        return is_kept

    def lead(self, weights: np.ndarray) -> float:
        """How far above chance the shortcuts' favourite choice still wins under these weights."""
        return float(np.average(self._excess[:, 0], weights=weights))

    def _beyond_chance(self, mark: np.ndarray) -> np.ndarray:
        """For each row, whether its right choice has the mark, less the chance that a random choice has it."""
        return mark[np.arange(len(mark)), self._target.labels] - (mark * self._target.blind).sum(axis=1)

    def _tilted(self, start: np.ndarray, most: float) -> np.ndarray:
        """The weights up to `most` that are nearest to `start` in relative entropy, and leave no mark an excess."""

        def weights_and_overshoot(tilt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            overshoot = np.log(start / most) + self._excess @ tilt
            return most * np.exp(overshoot.clip(max=0)), overshoot.clip(min=0)

        def dual_and_gradient(tilt: np.ndarray) -> tuple[float, np.ndarray]:
            weights, overshoot = weights_and_overshoot(tilt)
            dual = weights.sum() + most * overshoot.sum() + _PENALTY * tilt @ tilt / 2
            return dual, weights @ self._excess + _PENALTY * tilt

        best = minimize(dual_and_gradient, np.zeros(self._excess.shape[1]), jac=True, method="L-BFGS-B").x
        return weights_and_overshoot(best)[0]


def _marks(probabilities: np.ndarray, blind: np.ndarray) -> Iterator[np.ndarray]:
    """Each is (rows, choices): which is the shortcut's favourite, and then which it favours to each degree."""
    yield probabilities == probabilities.max(axis=1, keepdims=True)
    offered = blind > 0
    lift = probabilities / np.where(offered, blind, 1)
    levels = min(len(probabilities) // _ROWS_FOR_A_LEVEL + 1, _MOST_LEVELS)
    edges = np.quantile(lift[offered], np.arange(1, levels) / levels)
    level_of = np.searchsorted(edges, lift)
    for level in range(levels):
        yield level_of == level
