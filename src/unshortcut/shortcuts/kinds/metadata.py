"""`column:COLUMN` and `order`: what a row's metadata, or its place in the file, says about its label."""

import re
import warnings

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.data import names
from unshortcut.runs import arrays
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators, unigrams
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.phrases import as_phrases
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import Words, split_columns

_MOST_CATEGORIES = 12
_MOSTLY = 0.9
_SAMPLE_ROWS = 1000
_NAMED_CHARACTERS = 80
_YEAR_LAST = re.compile(r"(?<!\S)(\d{1,2})([-/.]) ?\d{1,2}\2 ?\d\d")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}([. ]\d{3})+)(,\d+)?")
_GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHAPE = re.compile(
    rf"""\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}} | \d{{1,2}}[-/.]\d{{1,2}}[-/.]\d{{2,4}} | \d{{8}}t\d{{4}}
    | (?:19|20)\d\d[-/]\d\d$ | \d{{4}}\W{_MONTH} | \d{{1,2}}\W*{_MONTH}\W*\d\d | {_MONTH}\W+\d{{1,2}}\W+\d\d\b
    | .*\b[a-z]{{3,9}}\b.*\b\d{{4}}\b""",
    re.VERBOSE,
)
_RESPELLINGS = [
    # 2024年3月1日, 2024년 3월 1일
    (r"(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", r"\1-\2-\3 "),
    # 10:00 AM - 4 Mar 2024
    (r"^(\d+:[\d:]+(?: ?[ap]m)?)\W+(.+)", r"\2 \1"),
    # 1. 3. 2024
    (r"^(\d+)\. (\d+)\. (\d+)", r"\1.\2.\3"),
    # A web server's 10/Oct/2000:13:55:36, and 01MAR2024:10:00
    (rf"({_MONTH}/?\d{{4}}):", r"\1 "),
    # JavaScript's GMT+0100 (Central European Time), whose sign the parser would reverse
    (r"(?:gmt|utc)(?=[-+]\d)| \([a-z ]+\)$", ""),
    # A zone's name can mean several offsets (CST, IST), so such a time is taken as it stands.
    (r"(:\d\d(?: ?[ap]m)?) [a-z]{1,3}t\b", r"\1"),
]


class Column(OnIndicators):
    """Reads the column as categories, numbers, dates or codes, whichever its values are."""

    usage = "column:COLUMN"
    argument_counts = range(1, 2)
    inverse_penalty = 1.0

    @property
    def columns(self) -> tuple[str, ...]:
        return (self._reading["column"],)

    @property
    def is_bookkeeping(self) -> bool:
        return self._reading["is_id"]

    @property
    def holds_categories(self) -> bool:
        return self._reading["as"] == "category"

    @property
    def _reading(self) -> dict:
        return arrays.unpack_json(self.arrays["reading"])

    def prepare(self, data: Examples) -> None:
        column = names.find_column(self.spec.args[0], data.metadata_columns)
        if column is None:
            has = (
                f"Its metadata columns are {listed(data.metadata_columns)}" if data.metadata_columns else "It has none"
            )
            raise InputError(
                f"`{self.spec}`: {data.name} has no such metadata column. {has}. For an input, use `only:`."
            )
        cells = _cells(data, column)
        kind = _kind_of(cells, column)
        is_serial = kind == "code" or (kind == "number" and all(map(str.isdecimal, cells)))
        is_id = is_serial and len(set(cells)) > _MOSTLY * len(cells) and not any(" " in cell for cell in cells)
        self.arrays["reading"] = arrays.pack_json({"column": column, "as": kind, "is_id": is_id, "respell": True})

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators | None:
        name, kind = self._reading["column"], self._reading["as"]
        column = names.find_column(name, data.metadata_columns)
        if column is None:
            return None
        cells = _cells(data, column)
        if kind.startswith("number"):
            numbers = _numbers(cells, decimal_comma=kind == "number with decimal comma")
            cells = [
                cell if np.isnan(number) else f"{number:.15g}" for cell, number in zip(cells, numbers, strict=True)
            ]
            parts = [Indicators.ranges(name, numbers, self.arrays)]
        elif kind.startswith("date"):
            parts = self._of_dates(name, self._times(cells))
        else:
            parts = self._of_codes(name, cells) if kind == "code" else []
        return Indicators.join([Indicators.categories([_category(name, cell) for cell in cells]), *parts])

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        name = self._reading["column"]
        cells = _cells(data, name)
        cut = {_category(name, cell) for cell in cells if len(cell) > _NAMED_CHARACTERS}
        found = [each._replace(name=f"{each.name}…") if each.name in cut else each for each in found]
        if self._reading["as"] != "code":
            return found
        return as_phrases(found, _parts(cells), data.target.labels, prefix=f"{name} has ")

    def parts(self, data: Examples) -> list[str | None]:
        """Each row's source or period, if the column names those."""
        name, kind = self._reading["column"], self._reading["as"]
        cells = _cells(data, name)
        if kind.startswith("date"):
            times = self._times(cells)
            middle = times.median()
            halves = [f"{name} {side} {middle:%Y-%m-%d}" for side in ("up to", "after")]
            return [None if pd.isna(time) else halves[time > middle] for time in times]
        return [_category(name, cell) if kind == "category" else None for cell in cells]

    def _times(self, cells: list[str]) -> pd.Series:
        # A run that was fitted without respelling must read new rows as it read its own.
        spelled = respelled(cells) if self._reading.get("respell") else cells
        return parse(spelled, day_first=self._reading["as"] == "date with day first")

    def _of_dates(self, name: str, times: pd.Series) -> list[Indicators]:
        seconds = (times.dt.as_unit("s") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(dtype=float)
        parts = [Indicators.ranges(name, seconds, self.arrays, lambda at: str(pd.Timestamp(int(at), unit="s")))]
        for values in (times.dt.day_name(), times.dt.month_name(), times.dt.strftime("hour %H")):
            parts.append(Indicators.categories([None if pd.isna(value) else f"{name} in {value}" for value in values]))
        return parts

    def _of_codes(self, name: str, cells: list[str]) -> list[Indicators]:
        """Ids, paths and free text: their parts, their ends, and the last number in them."""
        words = unigrams(_parts(cells).without_punctuation())
        last_numbers = pd.Series(cells).str.extract(r"(\d{1,15})\D*$")[0].astype(float).to_numpy()
        return [
            Indicators(words.matrix, [f"{name} has {word}" for word in words.names]),
            Indicators.categories([f"{name} starts with {cell[:1]}" for cell in cells]),
            Indicators.categories([f"{name} ends with {cell[-1:]}" for cell in cells]),
            Indicators.ranges(f"number in {name}", last_numbers, self.arrays),
        ]


class RowOrder(OnIndicators):
    """A file that is sorted by label, or that cycles through the labels."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    @property
    def is_bookkeeping(self) -> bool:
        return True

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators | None:
        if not fitting:
            return None
        row, classes = data.frame.index.to_numpy(), len(data.classes)
        cycle = Indicators.at(
            np.arange(len(row)), row % classes, len(row), [f"row mod {classes} = {k}" for k in range(classes)]
        )
        return Indicators.join([Indicators.ranges("row", row, self.arrays), cycle])


def _cells(data: Examples, column: str) -> list[str]:
    return [names.fold(text) for text in data.texts(column)]


def _category(column: str, cell: str) -> str:
    return f"{column} = {cell[:_NAMED_CHARACTERS] or '(empty)'}"


def _parts(cells: list[str]) -> Words:
    return split_columns([[re.sub(r"(\d+)|_", r" \1 ", cell) for cell in cells]])[0]


def _kind_of(cells: list[str], column: str) -> str:
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    if len(distinct) <= _MOST_CATEGORIES and not np.isfinite(_numbers(distinct, decimal_comma=True)).all():
        return "category"
    sample = distinct[:: max(len(distinct) // _SAMPLE_ROWS, 1)] or [""]
    with_comma = [cell for cell in sample if "," in cell]
    decimal_comma = any(
        _DECIMAL_COMMA.fullmatch(cell) and not _GROUPED_BY_COMMAS.fullmatch(cell) for cell in with_comma
    )
    if np.isfinite(_numbers(sample, decimal_comma=decimal_comma)).mean() >= _MOSTLY:
        if with_comma:
            note(f"The commas in {column!r} were read as {'decimal points' if decimal_comma else 'digit grouping'}.")
        return "number with decimal comma" if decimal_comma else "number"
    sample = respelled(sample)
    if np.mean([has_the_shape(cell) for cell in sample]) >= _MOSTLY:
        year_last = [match for cell in distinct if (match := _YEAR_LAST.search(cell))]
        day_first = any(int(match[1]) > 12 or match[2] == "." for match in year_last)
        if parse(sample, day_first=day_first).notna().mean() >= _MOSTLY:
            if year_last:
                note(f"The dates in {column!r} were read with the {'day' if day_first else 'month'} first.")
            return "date with day first" if day_first else "date"
    return "code"


def _numbers(cells: list[str], *, decimal_comma: bool) -> np.ndarray:
    text = pd.Series(cells, dtype=str).str.replace(r"[ $€£%]", "", regex=True).str.replace("−", "-")
    if decimal_comma:
        text = text.where(~text.str.fullmatch(_DECIMAL_COMMA.pattern), text.str.replace(".", "").str.replace(",", "."))
    return pd.to_numeric(text.str.replace(",", ""), errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def respelled(cells: list[str]) -> list[str]:
    """With the spellings that pandas cannot read changed to ones that it can."""
    for pattern, replacement in _RESPELLINGS:
        replace = re.compile(pattern).sub
        cells = [replace(replacement, cell) for cell in cells]
    return cells


def has_the_shape(cell: str) -> bool:
    """The parser alone would take too much for a date, such as "3rd" or "t5"."""
    return bool(_SHAPE.match(cell))


def parse(cells: list[str], *, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(
            pd.Series(cells).str.upper(), errors="coerce", format="mixed", dayfirst=day_first, utc=True
        )
