"""Rows that occur twice, with two labels, or in a test set too."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from unshortcut.core.results.audit import Repeats
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.near_copies import near_copies, near_copies_across

_EXAMPLES, _GROUPS_LISTED, _ROWS_LISTED = 10, 100, 100


def rows_also_in(known: np.ndarray, tests: Mapping[str, Examples], *, symmetric: bool) -> dict[str, int]:
    """For each test set, the number of its rows that have one of the `known` identities."""
    return {name: int(np.isin(test.row_identities(symmetric=symmetric), known).sum()) for name, test in tests.items()}


def find_repeats(data: Examples, tests: Mapping[str, Examples], *, symmetric: bool) -> Repeats:
    identities = data.row_identities(symmetric=symmetric)
    rows = pd.DataFrame({"inputs": identities, "label": data.target.spelled(data.target.labels)})
    conflicting = rows.groupby("inputs")["label"].transform("nunique") > 1
    shown = rows[conflicting].drop_duplicates().sort_values("inputs", kind="stable").index[:_EXAMPLES]
    near = near_copies(data)
    is_first = ~rows["inputs"].duplicated().to_numpy()
    sizes = np.bincount(near[is_first], minlength=near.max() + 1)
    largest = [group for group in np.argsort(-sizes, kind="stable")[:_GROUPS_LISTED] if sizes[group] > 1]
    return Repeats(
        near_copy_rows=int((sizes - 1).clip(min=0).sum()),
        near_copies=[data.frame.index[near == group][:_ROWS_LISTED].tolist() for group in largest],
        test_near_overlap={name: _near_only(data, test, identities, symmetric) for name, test in tests.items()},
        duplicate_rows=int(rows["inputs"].duplicated().sum()),
        conflicting_rows=int(conflicting.sum()),
        test_overlap=rows_also_in(identities, tests, symmetric=symmetric),
        conflicts=[data.show(row) for row in shown],
    )


def _near_only(data: Examples, test: Examples, identities: np.ndarray, symmetric: bool) -> list[int]:
    """The test rows that are nearly, but not quite, in the data."""
    here, there = near_copies_across([data, test])
    is_exact = np.isin(test.row_identities(symmetric=symmetric), identities)
    return test.frame.index[np.isin(there, here) & ~is_exact].tolist()
