"""Reading dates in their usual spellings, from cells in lower case."""

import re
import warnings

import pandas as pd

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
