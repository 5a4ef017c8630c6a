"""Rows that occur twice, with two labels, or in a test set too."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from unshortcut.core.results.audit import Repeats
from unshortcut.tasks.examples import Examples

_EXAMPLES = 10


def rows_also_in(known: np.ndarray, tests: Mapping[str, Examples], *, symmetric: bool) -> dict[str, int]:
    """For each test set, the number of its rows that have one of the `known` identities."""
    return {name: int(np.isin(test.row_identities(symmetric=symmetric), known).sum()) for name, test in tests.items()}


def find_repeats(data: Examples, tests: Mapping[str, Examples], *, symmetric: bool) -> Repeats:
    identities = data.row_identities(symmetric=symmetric)
    rows = pd.DataFrame({"inputs": identities, "label": data.target.spelled(data.target.labels)})
    conflicting = rows.groupby("inputs")["label"].transform("nunique") > 1
    shown = rows[conflicting].drop_duplicates().sort_values("inputs", kind="stable").index[:_EXAMPLES]
    return Repeats(
        duplicate_rows=int(rows["inputs"].duplicated().sum()),
        conflicting_rows=int(conflicting.sum()),
        test_overlap=rows_also_in(identities, tests, symmetric=symmetric),
        conflicts=[data.show(row) for row in shown],
    )
