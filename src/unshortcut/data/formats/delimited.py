"""CSV and TSV. Every cell is text: "NA" and "007" stay what they are."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, counted
from unshortcut.data import limits
from unshortcut.data.cells import could_run, is_guarded
from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile

_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
_QUOTE_REMEDY = 'Close it, and write a quote inside a field as "".'
_MOST_VALUES_OF_A_CATEGORY = limits.CLASSES
_NEARLY_ALL = 0.8


def read(file: TextFile, usual_delimiter: str) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(limits.FIELD_CHARACTERS)
    delimiter = max(
        _DELIMITERS, key=lambda each: (*_evidence(_Rows(file, each, strict=False)), each == usual_delimiter)
    )
    if delimiter != usual_delimiter:
        note(f"{file.path} was read as separated by {_DELIMITERS[delimiter]}.")
    rows = _Rows(file, delimiter, quoted=delimiter != "\t" or _uses_quoting(file))
    return grid.frames(str(file.path), rows.as_written())


@dataclass(frozen=True)
class _Rows:
    """One way of dividing a file into rows of cells. Each row comes with the number of its first line."""

    file: TextFile
    delimiter: str
    quoted: bool = True
    strict: bool = True

    def __iter__(self) -> Iterator[grid.Row]:
        # Typed files put a space after each comma, and that space would hide an opening quote.
        reader = csv.reader(
            self.file.lines(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=f"{self.delimiter} " in self.file.read(2000).partition("\n")[0],
            strict=self.strict,
        )
        line = 1
        try:
            for cells in reader:
                if line > 1 or not re.fullmatch("sep=.", self.delimiter.join(cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                cause = f"a field is above the limit of {limits.FIELD_CHARACTERS:,} characters."
            else:
                cause = f"a quote opens a field but does not end it. {_QUOTE_REMEDY}"
            raise InputError(f"{self.file.path}, line {line}: {cause}") from error

    def as_written(self) -> Iterator[grid.Row]:
        """The rows, none of them lost inside another, and without the guard against formulas."""
        for line, cells in self:
            joined = "\0" + "\0".join(cells)
            if ("\n" in joined or "\r" in joined) and (lost := self._swallowed_rows(cells)):
                raise InputError(
                    f"{self.file.path}, line {line}: a quote opens a field that swallows the next "
                    f"{counted(lost, 'row')}. {_QUOTE_REMEDY}"
                )
            if "\0'" in joined and any(map(is_guarded, cells)) and self._is_guarded_throughout:
                note(f"{self.file.path}: the ' that keeps a spreadsheet from running text as a formula was taken off.")
                yield line, [cell[1:] if is_guarded(cell) else cell for cell in cells]
            else:
                yield line, cells

    def _swallowed_rows(self, cells: Sequence[str]) -> int:
        """Between two stray quotes lie whole rows, with values that their columns have elsewhere too."""
        for at, cell in enumerate(cells):
            if self.delimiter in cell and ("\n" in cell or "\r" in cell):
                lines = [line.split(self.delimiter) for line in cell.replace("\r", "\n").split("\n") if line]
                lines[0], lines[-1] = [*cells[:at], *lines[0]], [*lines[-1], *cells[at + 1 :]]
                whole = [line for line in lines if len(line) == len(cells)]
                least = _NEARLY_ALL * len(lines)
                if len(whole) >= max(least, 2) and any(
                    sum(line[column] in values for line in whole) >= least
                    for column, values in self._values_by_column.items()
                    if column != at and column < len(cells)
                ):
                    return len(lines) - 1
        return 0

    @cached_property
    def _values_by_column(self) -> dict[int, set[str]]:
        values: dict[int, set[str]] = defaultdict(set)
        for _, cells in self:
            for column, cell in enumerate(cells):
                if cell and len(values[column]) < _MOST_VALUES_OF_A_CATEGORY:
                    values[column].add(cell)
        return values

    @cached_property
    def _is_guarded_throughout(self) -> bool:
        """In a file with any bare formula, a leading ' is no guard but part of the text."""
        return not any(could_run(cell) for _, cells in self for cell in cells)


def _evidence(rows: _Rows) -> tuple[int, float, int]:
    """For a delimiter: the usual names that the header then has, the share of rows that fit it, how early it comes."""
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
    plain, quoted = (_count(_Rows(file, "\t", quoted=each)) for each in (False, True))
    if plain is not None and plain != quoted:
        note(f"{file.path}: quotes were read as ordinary characters, since each line is a whole row.")
        return False
    return quoted is not None or _quotes_close(file)


def _count(numbered_rows: _Rows) -> int | None:
    """The number of rows, or None if they do not all fit the header."""
    try:
        rows = (cells for _, cells in numbered_rows if not grid.is_blank(cells))
        sample = list(islice(rows, grid.SAMPLE_ROWS))
        header, *body = sample[grid.header_position(sample) :] if sample else [[]]
        fitting = [grid.fits(cells, header) for part in (body, rows) for cells in part]
    except InputError:
        return None
    return len(fitting) if all(fitting) else None


def _quotes_close(file: TextFile) -> bool:
    """In a broken file this picks the reading whose error names the line that is really at fault."""
    try:
        return all(_Rows(file, "\t"))
    except InputError:
        return False
