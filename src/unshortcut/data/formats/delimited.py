"""CSV and TSV. Every cell is text: "NA" and "007" stay what they are."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd

from unshortcut.console import note
from unshortcut.data import limits
from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError

_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}


def read(file: TextFile, usual_delimiter: str) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    delimiter = max(_DELIMITERS, key=lambda each: (*_evidence(file, each), each == usual_delimiter))
    if delimiter != usual_delimiter:
        note(f"{file.path} was read as separated by {_DELIMITERS[delimiter]}.")
    quoted = delimiter != "\t" or _uses_quoting(file)
    return grid.frames(str(file.path), _rows(file, delimiter, quoted=quoted))


def _rows(file: TextFile, delimiter: str, *, quoted: bool, strict: bool = True) -> Iterator[grid.Row]:
    # Typed files put a space after each comma, and that space would hide an opening quote.
    reader = csv.reader(
        file.lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=f"{delimiter} " in file.read(2000).partition("\n")[0],
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            if line > 1 or not re.fullmatch("sep=.", delimiter.join(cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a field is above the limit of {limits.FIELD_CHARACTERS:,} characters."
        else:
            cause = 'a quote opens a field but does not end it. Close it, and write a quote inside a field as "".'
        raise InputError(f"{file.path}, line {line}: {cause}") from error


def _evidence(file: TextFile, delimiter: str) -> tuple[int, float, int]:
    """For a delimiter: the usual names that the header then has, the share of rows that fit it, how early it comes."""
    rows = _rows(file, delimiter, quoted=True, strict=False)
    sample: list = []
    with suppress(InputError):
        sample.extend(cells for _, cells in islice(rows, grid.SAMPLE_ROWS) if not grid.is_blank(cells))
    if not sample:
        return 0, 0.0, 0
    start = grid.header_position(sample)
    header, *body = sample[start:]
    share = sum(grid.fits(cells, header) for cells in body) / max(len(body), 1)
    return len(grid.known_names(header)), round(share, 1) if len(header) > 1 else 0.0, -start


def _uses_quoting(file: TextFile) -> bool:
    """Spreadsheets quote the fields of a TSV; GLUE and its kin never do, and their text may open with a quote."""
    if not any('"' in line for line in file.lines()):
        return True
    plain, quoted = _count_rows(file, quoted=False), _count_rows(file, quoted=True)
    if plain is not None and plain != quoted:
        note(f"{file.path}: quotes were read as ordinary characters, since each line is a whole row.")
        return False
    return quoted is not None or _quotes_close(file)


def _count_rows(file: TextFile, *, quoted: bool) -> int | None:
    """The number of rows, or None if they do not all fit the header."""
    try:
        rows = (cells for _, cells in _rows(file, "\t", quoted=quoted) if not grid.is_blank(cells))
        sample = list(islice(rows, grid.SAMPLE_ROWS))
        header, *body = sample[grid.header_position(sample) :] if sample else [[]]
        fitting = [grid.fits(cells, header) for part in (body, rows) for cells in part]
    except InputError:
        return None
    return len(fitting) if all(fitting) else None


def _quotes_close(file: TextFile) -> bool:
    """In a broken file this picks the reading whose error names the line that is really at fault."""
    try:
        return all(_rows(file, "\t", quoted=True))
    except InputError:
        return False
