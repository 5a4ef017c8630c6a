"""Rows of cells, from a delimited file or a spreadsheet: finding the header, and checking the rows."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from statistics import median
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from unshortcut.core import context
from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data import limits, names

CHUNK_ROWS = 8192
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20
_MOST_WIDE_TITLE_ROWS = 3
_WORDS_OF_A_TEXT = 4
Row = tuple[int, Sequence[Any]]
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^>]*\bt=")e"')


def frames(source: str, numbered_rows: Iterator[Row]) -> Iterator[pd.DataFrame]:
    rows = dropwhile(lambda row: is_blank(row[1]), (row for row in numbered_rows if row[1]))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    header, below = _header_and_body(source, sample)
    columns = column_names(source, header)

    body, left_out = chain(below, rows), 0
    while chunk := list(islice(body, CHUNK_ROWS)):
        # In a table of one column, an empty cell is still a row.
        kept = {
            line: _fitted(source, line, cells, header)
            for line, cells in chunk
            if len(header) == len(cells) == 1 or not (cells == header or is_blank(cells))
        }
        left_out += len(chunk) - len(kept)
        yield pd.DataFrame(list(kept.values()), index=list(kept), columns=columns, dtype=object)
    if left_out:
        note(f"{source}: passed over {left_out:,} lines that are empty or repeat the header.")


def as_records(rows: Sequence[Any]) -> list[Any]:
    """Rows that are lists or tuples get their names from a header, if there is one, and else from their places."""
    if not (rows and all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows)):
        return list(rows)
    told = context.header.get()
    has_header = _names_columns(rows[0], rows[1:SAMPLE_ROWS]) if told == "auto" else told == "yes"
    header = rows[0] if has_header else getattr(rows[0], "_fields", numbered_names(len(rows[0])))
    return [dict(zip(header, row, strict=True)) for row in rows[has_header:]]


def numbered_names(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column_{at}" for at in range(1, width + 1)]


def is_blank(cells: Sequence[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 (a generator for each row of a large file takes several times as long)
        if not isinstance(cell, str) or cell.strip():
            return False
    return True


def known_names(cells: Sequence[Any]) -> set[str]:
    return {names.column_key(cell) for cell in cells[:100] if isinstance(cell, str) and len(cell) < 40} & names.KNOWN


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """The row near the top with the most usual column names or, if none has any, the first as wide as the table."""
    usual = Counter(filter(None, map(_width, rows))).most_common(1)[0][0]
    top = list(enumerate(rows[:_MOST_TITLE_ROWS]))
    wide = [at for at, cells in top if _width(cells) >= usual]
    # A title may have a comma in it, but several full rows are data.
    last = wide[min(_MOST_WIDE_TITLE_ROWS, len(wide) - 1)] if wide else 0
    named = [at for at, cells in top[: last + 1] if _names_columns(cells, rows[at + 1 :])]
    if named:
        return max(named, key=lambda at: len(known_names(rows[at])))
    return wide[0] if wide else 0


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


def _header_and_body(source: str, sample: list[Row]) -> tuple[Sequence[Any], list[Row]]:
    rows, told = [cells for _, cells in sample], context.header.get()
    start = header_position(rows)
    if told == "no" or (told == "auto" and _is_data(rows[start], rows[start + 1 :])):
        header = numbered_names(Counter(map(len, rows)).most_common(1)[0][0])
        if told == "auto":
            note(
                f"{source} has no header, so its columns are {listed(header, 6)}. {flag('--header', 'yes')} overrides "
                "this."
            )
        return header, sample
    if start:
        note(f"{source}: the header is on line {sample[start][0]}; what stands above it was taken as a title.")
    return rows[start], sample[start + 1 :]


def _is_data(cells: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    """A row like those below it: one cell comes again in its column, and one is several words, as its column is."""
    others = [row for row in below if len(row) == len(cells) and row != cells]
    if not others or _names_columns(cells, below):
        return False
    columns = list(zip(cells, zip(*others, strict=True), strict=True))
    recurs = any(cell in column for cell, column in columns if not is_blank([cell]))
    return recurs and any(_is_wordy(cell) and median(map(_is_wordy, column)) for cell, column in columns)


def _is_wordy(cell: Any) -> bool:
    return names.count_words(names.as_text(cell)) >= _WORDS_OF_A_TEXT


def _names_columns(cells: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    """A cell such as "question" is a value, not a name, if it comes again further down."""
    known = known_names(cells)
    return bool(known and known.difference(*(known_names(other) for other in below if other != cells)))


def _fitted(source: str, line: int, cells: Sequence[Any], header: Sequence[Any]) -> Sequence[Any]:
    if len(cells) == len(header):
        return cells
    if not fits(cells, header):
        raise InputError(
            f"{source}, line {line}: {len(cells)} field{'s' if len(cells) != 1 else ''} where the header has "
            f"{len(header)}. Complete or remove the row, or put quotes around text that holds the separator or a line "
            "break."
        )
    return [*cells, *[""] * len(header)][: len(header)]


def _width(cells: Sequence[Any]) -> int:
    return next((at for at in range(len(cells), 0, -1) if not is_blank(cells[at - 1 : at])), 0)


def is_spreadsheet(path: Path, magic: bytes) -> bool:
    if magic != b"PK\x03\x04":
        return magic == b"\xd0\xcf\x11\xe0"
    if not zipfile.is_zipfile(path):
        return path.suffix.lower() != ".zip"
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def read(path: Path) -> Iterator[pd.DataFrame]:
    try:
        with CalamineWorkbook.from_filelike(_with_errors_as_text(path)) as book:
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if hidden := [name for name in book.sheet_names if name not in shown]:
                note(f"{path}: the hidden sheets {listed(hidden)} were not read.")
            sheets = {name: book.get_sheet_by_name(name).to_python() for name in shown}
            first_row = {name: (book.get_sheet_by_name(name).start or (0, 0))[0] + 1 for name in sheets}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a spreadsheet that can be read ({error}). Save it as xlsx or CSV.") from error

    filled = [name for name, rows in sheets.items() if not all(map(is_blank, rows))]
    if not filled:
        return
    name = _data_sheet(path, {name: sheets[name] for name in filled})
    # A spreadsheet stores the 7 that was typed as 7.0.
    rows = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in sheets[name]
    )
    yield from frames(str(path), enumerate(rows, first_row[name]))


def _data_sheet(path: Path, sheets: dict[str, list]) -> str:
    if len(sheets) == 1:
        return next(iter(sheets))
    headers = {name: rows[header_position(rows[:SAMPLE_ROWS])] for name, rows in sheets.items()}
    tables = [name for name, header in headers.items() if sum(bool(names.as_text(cell)) for cell in header) > 1]
    if len(tables) != 1:
        tables = [name for name, header in headers.items() if known_names(header)]
    if len(tables) != 1:
        raise InputError(f"{path} has the sheets {listed(sheets)}. Save the one with the data as a file of its own.")
    note(f"{path} has the sheets {listed(sheets)}; only {tables[0]!r} was read.")
    return tables[0]


def _with_errors_as_text(path: Path) -> IO[bytes]:
    """calamine reads an error cell, such as #N/A, as empty. Marked as a formula's text, it reads as it is shown."""
    if not zipfile.is_zipfile(path):
        return io.BytesIO(path.read_bytes())
    most, copy = limits.decompressed_bytes(path.stat().st_size), io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as changed:
        if sum(member.file_size for member in archive.infolist()) > most:
            raise InputError(f"{path} unpacks to over the limit of {most:,} bytes. Save it as CSV.")
        for name in archive.namelist():
            content = archive.read(name)
            changed.writestr(name, _ERROR_CELL.sub(rb'\1str"', content) if "worksheets/" in name else content)
    copy.seek(0)
    return copy
