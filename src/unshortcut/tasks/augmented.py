"""The columns that mark a file's generated rows, and the rows that they were made from."""

from collections.abc import Iterable

import numpy as np

from unshortcut.data.labels import label_key
from unshortcut.tasks.examples import Examples

GENERATED, SOURCE_ROW, LABEL_SOURCE = COLUMNS = "generated", "source_row", "label_source"


def is_generated(data: Examples) -> np.ndarray:
    if not {GENERATED, SOURCE_ROW} <= set(data.metadata_columns):
        return np.zeros(len(data), dtype=bool)
    return is_true(data.texts(GENERATED))


def is_true(cells: Iterable[object]) -> np.ndarray:
    return np.array([label_key(cell) in ("true", "1") for cell in cells])


def made_from(data: Examples, rows: np.ndarray) -> np.ndarray:
    """Whether each row was generated from one of the real rows at these positions."""
    generated = is_generated(data)
    if not generated.any():
        return generated
    sources = np.array([label_key(cell) for cell in data.texts(SOURCE_ROW)])
    return generated & np.isin(sources, sources[rows[~generated[rows]]])
