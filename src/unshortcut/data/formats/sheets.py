"""Spreadsheets."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from unshortcut.console import note
from unshortcut.data import limits, names
from unshortcut.data.formats import grid
from unshortcut.errors import InputError, listed

_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^>]*\bt=")e"')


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
