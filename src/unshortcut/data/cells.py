"""Single cells: the lists that they hold, their hash, and the guard that keeps a spreadsheet from running them."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from unshortcut.data import names
from unshortcut.data.names import as_text
from unshortcut.data.pictures import Picture

_CELLS_AT_ONCE = 1024
_UNREADABLE = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
# NumPy, and so pandas for a column that came from Parquet, leaves out the commas.
_ITEM_WITHOUT_COMMA = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d.}e])(\s+(?=['"{\dTF-]))?""")
_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"-|[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def unpacked(cell: Any) -> Any:
    """The list or dictionary that a cell holds or spells. Any other cell is returned as it is."""
    if isinstance(cell, str) and (text := cell.strip()).startswith(("[", "{", "(")):
        with suppress(*_UNREADABLE):
            return json.loads(text)
        with suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
            with_commas = _ITEM_WITHOUT_COMMA.sub(lambda item: f"{item[1]}, " if item[2] else item[1], text)
            found = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", with_commas))
            # "(1)" is no tuple.
            cell = found if names.is_nested(found) else cell
    return list(cell) if isinstance(cell, tuple | set | np.ndarray) else cell


def as_lists(cells: list[Any]) -> list[list[Any]] | None:
    """The cells as lists, if each is one or is empty."""
    lists = []
    for cell in map(unpacked, cells):
        if not isinstance(cell, list) and names.as_text(cell).strip():
            return None
        lists.append(cell if isinstance(cell, list) else [])
    return lists


def padded(lists: list[list[Any]]) -> list[list[Any]]:
    """All as long as the longest, and none empty."""
    width = max([1, *map(len, lists)])
    return [each + [None] * (width - len(each)) for each in lists]


def digest_of_cells(columns: Iterable[Iterable[Any]]) -> str:
    digest = hashlib.sha256()
    for cells in columns:
        texts = (cell.digest if isinstance(cell, Picture) else as_text(cell) for cell in cells)
        while some := list(islice(texts, _CELLS_AT_ONCE)):
            digest.update("".join([f"{len(text)}:{text}" for text in some]).encode())
        digest.update(b"|")
    return digest.hexdigest()


def could_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)


def guarded(text: str) -> str:
    """Text that already looks guarded gets one more ', so that taking one off always gives it back."""
    return "'" + text if could_run(text.lstrip("'")) else text


def is_guarded(text: str) -> bool:
    return text.startswith("'") and could_run(text.lstrip("'"))
