"""Which rows of the user's file train, validate and test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from unshortcut.console import note
from unshortcut.errors import InputError
from unshortcut.labelled import augmented
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.splits import hold_out, sample_rows

_HELD_OUT_SHARE = 0.1
_MOST_TEST_ROWS = 5000
_MOST_VALIDATION_ROWS = 2000
_FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT = 200


@dataclass(frozen=True)
class Split:
    """Positions in `data`. Shortcut models see all `known` rows; the main model trains on `train`.

    `validation` is the rows at `valid`, or the user's own.
    """

    data: Examples
    validation: Examples
    known: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    @cached_property
    def pool(self) -> np.ndarray:
        """The rows that a model may train on. `train` is a random sample of them."""
        return np.setdiff1d(self.known, self.valid)

    def of_pool_and_valid(self, of_known: np.ndarray) -> list[np.ndarray]:
        return [of_known[np.searchsorted(self.known, rows)] for rows in (self.pool, self.valid)]

    def frame(self, probabilities: np.ndarray, chosen: np.ndarray, *, symmetric: bool) -> pd.DataFrame:
        """What became of each row, with the shortcut probabilities of the known ones."""
        data = self.data
        part = np.full(len(data), "left out", dtype=object)
        part[self.known] = "shortcut only"
        part[self.train], part[self.valid], part[self.test] = "train", "validation", "test"
        rows = pd.DataFrame({"row": data.frame.index, "split": part, "label": data.target.spelled(data.target.labels)})
        rows["trains_debiased"] = np.isin(np.arange(len(data)), chosen)
        rows["identity"] = data.row_identities(symmetric=symmetric)
        return rows.join(
            pd.DataFrame(probabilities, index=self.known, columns=[f"shortcut_{name}" for name in data.classes])
        )


def split_rows(
    data: Examples, groups: np.ndarray, *, test: bool, valid: Examples | None, max_rows: int | None
) -> Split:
    """The same for every seed, so that the spread over seeds is that of training alone.

    `valid` is the user's own validation set, if any. Only real rows are held out, and no row that was generated from a
    held-out one is used.
    """
    if max_rows and max_rows < len(data.target.prior):
        raise InputError(f"--max-rows {max_rows} is fewer than the {len(data.classes)} classes.")
    real = np.flatnonzero(~augmented.is_generated(data))
    share = max(round(_HELD_OUT_SHARE * len(real)), 1)
    rest, tested = _divided(data, groups, real, min(share, _MOST_TEST_ROWS) if test else 0)
    most = max((max_rows or len(data)) // 5, _FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT)
    train, validating = _divided(data, groups, rest, 0 if valid else min(share, most, _MOST_VALIDATION_ROWS))
    if len(real) < len(data):
        also_valid = real[np.isin(data.row_identities()[real], valid.row_identities())] if valid else real[:0]
        train = np.union1d(train, _usable_generated(data, np.concatenate([tested, validating, also_valid])))
    known = np.union1d(train, validating)
    if max_rows and max_rows < len(train):
        train = train[sample_rows(data.target.strata[train], max_rows)]
    return Split(data, valid or data.take(validating), known, train, validating, tested)


def _usable_generated(data: Examples, held_out: np.ndarray) -> np.ndarray:
    leaking = augmented.made_from(data, held_out)
    if leaking.any():
        note(f"{data.name}: {leaking.sum():,} generated rows were made from held-out rows, and are left out.")
    return np.flatnonzero(augmented.is_generated(data) & ~leaking)


def _divided(data: Examples, groups: np.ndarray, rows: np.ndarray, held_out: int) -> tuple[np.ndarray, np.ndarray]:
    if not held_out:
        return rows, rows[:0]
    kept, held = hold_out(groups[rows], data.target.strata[rows], held_out) if len(rows) else (rows, rows)
    if not len(held):
        raise InputError(
            f"{data.name} has too few different real rows to hold any out. Add rows, or give --valid and --test."
        )
    return rows[kept], rows[held]
