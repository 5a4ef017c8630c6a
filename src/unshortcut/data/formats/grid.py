"""Rows of cells, from a delimited file or a sheet: finding the header, and checking each row against it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pandas as pd

from unshortcut.console import note
from unshortcut.data import limits, names
from unshortcut.errors import InputError, listed

CHUNK_ROWS = 8192
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20

Row = tuple[int, Sequence[Any]]


def frames(source: str, numbered_rows: Iterator[Row]) -> Iterator[pd.DataFrame]:
    rows = (row for row in numbered_rows if not is_blank(row[1]))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    start = header_position([cells for _, cells in sample])
    header = sample[start][1]
    if start:
        note(f"{source}: the header is on line {sample[start][0]}; what stands above it was taken as a title.")
    columns = column_names(source, header)

    body = chain(sample[start + 1 :], rows)
    while chunk := list(islice(body, CHUNK_ROWS)):
        kept = {line: _fitted(source, line, cells, header) for line, cells in chunk if cells != header}
        if len(kept) < len(chunk):
            note(f"{source} repeats its header further down; the repeats are not rows.")
        yield pd.DataFrame(list(kept.values()), index=list(kept), columns=columns, dtype=object)


def is_blank(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def known_names(cells: Sequence[Any]) -> set[str]:
    return {names.column_key(cell) for cell in cells[:100] if isinstance(cell, str) and len(cell) < 40} & names.KNOWN


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """The first row that has the usual column names or, failing that, the first that is as full as the table."""
    for position, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        known = known_names(cells)
        if len(known) > 1 or "label" in known or (known and position == 0):
            return position
    usual = Counter(map(_width, rows)).most_common(1)[0][0]
    return next((at for at, cells in enumerate(rows[:_MOST_TITLE_ROWS]) if _width(cells) >= min(usual, 2)), 0)


def fits(cells: Sequence[Any], header: Sequence[Any]) -> bool:
    """Empty cells at the end of a row or of the header make no difference."""
    return len(cells) == len(header) or (len(cells) >= _width(header) and _width(cells) <= len(header))


def column_names(source: str, header: Sequence[Any]) -> list[str]:
    if len(header) > limits.COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns; the limit is {limits.COLUMNS:,}.")
    columns = [names.as_text(cell).strip().lstrip("\ufeff") or f"unnamed_{at}" for at, cell in enumerate(header, 1)]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise InputError(f"{source} has more than one column called {listed(repeated)}. Give each its own name.")
    return columns


def _fitted(source: str, line: int, cells: Sequence[Any], header: Sequence[Any]) -> Sequence[Any]:
    if len(cells) == len(header):
        return cells
    if not fits(cells, header):
        raise InputError(
            f"{source}, line {line}: {len(cells)} field{'s' * (len(cells) != 1)} where the header has {len(header)}. "
            "Complete or remove the row, or put quotes around text that holds the separator or a line break."
        )
    return [*cells, *[""] * len(header)][: len(header)]


def _width(cells: Sequence[Any]) -> int:
    return next((at for at in range(len(cells), 0, -1) if not is_blank(cells[at - 1 : at])), 0)
