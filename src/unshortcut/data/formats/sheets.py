"""Spreadsheets."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from unshortcut.console import note
from unshortcut.data import limits, names
from unshortcut.data.formats import grid
from unshortcut.errors import InputError, listed


def read(path: Path) -> Iterator[pd.DataFrame]:
    _check_unpacked_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
            first_row = {name: (book.get_sheet_by_name(name).start or (0, 0))[0] + 1 for name in sheets}
    except CalamineError as error:
        raise InputError(f"{path} is not a spreadsheet that can be read ({error}). Save it as xlsx or CSV.") from error

    filled = [name for name, rows in sheets.items() if not all(map(grid.is_blank, rows))]
    if not filled:
        return
    name = _data_sheet(path, {name: sheets[name] for name in filled})
    # A spreadsheet stores the 7 that was typed as 7.0.
    rows = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in sheets[name]
    )
    yield from grid.frames(str(path), enumerate(rows, first_row[name]))


def _data_sheet(path: Path, sheets: dict[str, list]) -> str:
    if len(sheets) == 1:
        return next(iter(sheets))
    headers = {name: rows[grid.header_position(rows[: grid.SAMPLE_ROWS])] for name, rows in sheets.items()}
    tables = [name for name, header in headers.items() if sum(bool(names.as_text(cell)) for cell in header) > 1]
    if len(tables) != 1:
        tables = [name for name, header in headers.items() if grid.known_names(header)]
    if len(tables) != 1:
        raise InputError(f"{path} has the sheets {listed(sheets)}. Save the one with the data as a file of its own.")
    note(f"{path} has the sheets {listed(sheets)}; only {tables[0]!r} was read.")
    return tables[0]


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        most = limits.decompressed_bytes(path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most:
                raise InputError(f"{path} unpacks to over the limit of {most:,} bytes. Save it as CSV.")
