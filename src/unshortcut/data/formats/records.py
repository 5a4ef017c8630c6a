"""Files of records: JSON Lines, JSON that holds a list of rows, and fastText's lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from unshortcut.core.errors import InputError
from unshortcut.data import limits, names
from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def read(file: TextFile) -> Iterator[pd.DataFrame]:
    records = _lines(file) if has_one_row_a_line(file) else _document(file)
    spelling: dict[str, str] = {}
    while chunk := dict(islice(records, grid.CHUNK_ROWS)):
        for number, record in chunk.items():
            if not isinstance(record, dict):
                raise InputError(f"{file.path}, row {number}: expected an object with a key for each column.")
        keys = dict.fromkeys(key for record in chunk.values() for key in record)
        # "Label" in one row and "label" in the next are one column, unless some row has both.
        column = {key: spelling.setdefault(names.column_key(key), key) for key in keys}
        rows = list(chunk.values())
        if any(key != name for key, name in column.items()):
            merged = [{column[key]: value for key, value in row.items()} for row in rows]
            rows = merged if list(map(len, merged)) == list(map(len, rows)) else rows
        frame = pd.DataFrame(rows, index=list(chunk), dtype=object)
        yield frame.set_axis(grid.column_names(str(file.path), list(frame.columns)), axis="columns")


def has_one_row_a_line(file: TextFile) -> bool:
    if file.read(4096).lstrip().startswith("["):
        return False
    first = [line.strip() for line in islice(filter(str.strip, file.lines()), 2)]
    if len(first) == 1:
        return _wrapped_rows(_parse(file, first[0], 1)) is None
    return not first or not first[0].endswith(("{", "[", ","))


def _lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield number, _parse(file, line.rstrip().lstrip("\ufeff"), number)


def _document(file: TextFile) -> Iterator[tuple[int, Any]]:
    document = _parse(file, file.read(), 1)
    rows = grid.as_records(document) if isinstance(document, list) else _wrapped_rows(document)
    if rows is None:
        raise InputError(f"{file.path} holds no list of rows. Write a JSON array of objects, or one object a line.")
    return enumerate(rows, 1)


def _wrapped_rows(document: Any) -> list | None:
    """The rows of {"version": 1, "data": [{...}, {...}]}, of a list for each column, or as pandas writes them."""
    if not isinstance(document, dict) or not document:
        return None
    if all(isinstance(cells, dict) for cells in document.values()):
        by_row = not grid.known_names(list(document)) and all(map(str.isdecimal, document))
        return pd.DataFrame.from_dict(document, "index" if by_row else "columns", dtype=object).to_dict("records")
    if {"columns", "data"} <= document.keys() and all(len(row) == len(document["columns"]) for row in document["data"]):
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    if all(isinstance(cells, list) for cells in document.values()) and len(set(map(len, document.values()))) == 1:
        rows = [dict(zip(document, cells, strict=True)) for cells in zip(*document.values(), strict=True)]
        if len(document) > 1 or not any(isinstance(cell, dict) for row in rows for cell in row.values()):
            return rows
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return lists[0] if len(lists) == 1 and not grid.known_names(list(document)) else None


def _parse(file: TextFile, text: str, first_line: int) -> Any:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{file.path}, {place}: not valid JSON ({error.msg}). Mend or remove that line.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file.path}, line {first_line}: the JSON is too deep or too large to read.") from error
    if _is_too_deep(value):
        raise InputError(
            f"{file.path}, line {first_line}: the JSON is nested over the limit of {limits.NESTING} levels. Flatten it."
        )
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [part for parts in inside for part in parts if isinstance(part, dict | list)]
        if not level:
            return False
    return True


def recognises(file: TextFile) -> bool:
    first_line = next(filter(str.strip, file.lines()), "")
    return ".csv" not in file.path.suffixes and bool(_LABEL.search(first_line))


def read_fasttext(file: TextFile) -> Iterator[pd.DataFrame]:
    lines = ((number, line) for number, line in enumerate(file.lines(), 1) if line.strip())
    while chunk := dict(islice(lines, grid.CHUNK_ROWS)):
        rows = [(_LABEL.sub("", line).strip(), _LABEL.findall(line) or None) for line in chunk.values()]
        yield pd.DataFrame(rows, index=list(chunk), columns=["text", "label"], dtype=object)
