"""Which rows of the user's file train, validate and test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unshortcut.data.examples import Examples
from unshortcut.data.splits import hold_out, row_identities, sample_rows
from unshortcut.errors import InputError

_HELD_OUT_SHARE = 0.1
_MOST_TEST_ROWS = 5000
_MOST_VALIDATION_ROWS = 2000
_FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT = 200


@dataclass(frozen=True)
class Split:
    """Positions in the file. Shortcut models see all `known` rows; the main model trains on `train`."""

    known: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    @property
    def pool(self) -> np.ndarray:
        """The rows that a model may train on. `train` is a random sample of them."""
        return np.setdiff1d(self.known, self.valid)

    def of_pool_and_valid(self, of_known: np.ndarray) -> list[np.ndarray]:
        return [of_known[np.searchsorted(self.known, rows)] for rows in (self.pool, self.valid)]

    def frame(self, data: Examples, probabilities: np.ndarray, chosen: np.ndarray, *, symmetric: bool) -> pd.DataFrame:
        """What became of each row, with the shortcut probabilities of the known ones."""
        part = np.full(len(data), "shortcut only", dtype=object)
        part[self.train], part[self.valid], part[self.test] = "train", "validation", "test"
        rows = pd.DataFrame(
            {"row": data.frame.index, "split": part, "label": np.array(data.classes, dtype=object)[data.labels]}
        )
        rows["trains_debiased"] = np.isin(np.arange(len(data)), chosen)
        rows["identity"] = row_identities(data, symmetric=symmetric)
        return rows.join(
            pd.DataFrame(probabilities, index=self.known, columns=[f"shortcut_{name}" for name in data.classes])
        )


def split_rows(data: Examples, groups: np.ndarray, *, test: bool, validation: bool, max_rows: int | None) -> Split:
    """The same for every seed, so that the spread over seeds is that of training alone."""
    if max_rows and max_rows < len(data.classes):
        raise InputError(f"--max-rows {max_rows} is fewer than the {len(data.classes)} classes.")
    share = max(round(_HELD_OUT_SHARE * len(data)), 1)
    everything = np.arange(len(data))
    known, tested = _divided(data, groups, everything, min(share, _MOST_TEST_ROWS) if test else 0)
    most = max((max_rows or len(data)) // 5, _FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT)
    train, valid = _divided(data, groups, known, min(share, most, _MOST_VALIDATION_ROWS) if validation else 0)
    if max_rows and max_rows < len(train):
        train = train[sample_rows(data.labels[train], max_rows)]
    return Split(known, train, valid, tested)


def _divided(data: Examples, groups: np.ndarray, rows: np.ndarray, held_out: int) -> tuple[np.ndarray, np.ndarray]:
    if not held_out:
        return rows, rows[:0]
    kept, held = hold_out(groups[rows], data.labels[rows], held_out)
    if not len(held):
        raise InputError(
            f"{data.name} has too few different rows to hold any out. Add rows, or give --valid and --test."
        )
    return rows[kept], rows[held]
