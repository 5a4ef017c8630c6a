"""Writing a table, chunk by chunk, as CSV, TSV, JSON Lines or Parquet."""

import csv
import gzip
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.files import atomic, claim, expanded
from unshortcut.data import names, pictures
from unshortcut.data.cells import guarded

_FORMAT = re.compile(r"\.(csv|tsv|jsonl|json)(\.gz)?$|\.(parquet)$", re.IGNORECASE)


def check_destination(name: str | Path) -> Path:
    """Claim the file for a table, before any long work."""
    path = expanded(name)
    format_of(path)
    claim(path)
    return path


def format_of(path: Path) -> str:
    match = _FORMAT.search(path.name)
    if match is None or path.is_dir():
        raise InputError(f"Cannot write a table to {path}. Give a file name ending in .csv, .tsv, .jsonl or .parquet.")
    return (match[1] or match[3]).lower()


def with_columns(frame: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with more columns. One of its own is never overwritten: the new one is numbered instead."""
    free = {}
    for name, values in added.items():
        unused = next(each for each in chain([name], (f"{name}_{n}" for n in count(2))) if each not in frame.columns)
        if unused != name:
            note(f"The data already has a column {name!r}, so the new one is {unused!r}.")
        free[unused] = values
    return pd.concat([frame, pd.DataFrame(free, index=frame.index)], axis="columns")


def write_table(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write the frames as one file, in constant memory, and return the number of rows."""
    kind = format_of(path)
    # A later chunk may bring a new column or a wider type, so all are set aside before the header is written.
    with tempfile.TemporaryFile() as spool, atomic(path) as scratch:
        columns: dict[str, None] = {}
        sizes = []
        for frame in frames:
            columns |= dict.fromkeys(frame.columns)
            sizes.append(len(frame))
            pickle.dump(frame, spool)

        def chunks() -> Iterator[pd.DataFrame]:
            spool.seek(0)
            for _ in sizes:
                yield pickle.load(spool).reindex(columns=list(columns))

        if kind == "parquet":
            _write_parquet(scratch, chunks(), _common_schema(chunks()))
        else:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(scratch, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
                _write_text(file, kind, list(columns), _plain_rows(chunks()))
    return sum(sizes)


def _write_text(file: IO[str], kind: str, columns: list[str], rows: Iterator[list[Any]]) -> None:
    if kind in ("csv", "tsv"):
        writer = csv.writer(file, delimiter="," if kind == "csv" else "\t")
        writer.writerow(map(_spreadsheet_cell, columns))
        writer.writerows(map(_spreadsheet_cell, row) for row in rows)
        return
    opening, separator, closing = ("[\n", ",\n", "\n]\n") if kind == "json" else ("", "\n", "\n")
    for number, row in enumerate(rows):
        file.write((separator if number else opening) + _json(dict(zip(columns, row, strict=True))))
    file.write(closing)


def _plain_rows(frames: Iterator[pd.DataFrame]) -> Iterator[list[Any]]:
    def plain(cell: Any) -> Any:
        if pictures.is_embedded(cell):
            note("Picture bytes cannot go into a text file and were left out. Write to .parquet to keep them.")
            return cell["path"] if isinstance(cell, dict) else None
        return None if names.is_missing(cell) else cell

    for frame in frames:
        for row in zip(*(frame[column].tolist() for column in frame.columns), strict=True):
            yield [plain(cell) for cell in row]


def _spreadsheet_cell(cell: Any) -> str:
    text = _as_string(cell) or ""
    safe = guarded(text)
    if safe != text:
        note("Text that could run as a spreadsheet formula got a leading ', which unshortcut takes off when it reads.")
    return safe


def _json(value: Any) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda x: x.tolist() if isinstance(x, np.ndarray | np.generic) else str(x)
    )


def _as_string(cell: Any) -> str | None:
    if names.is_missing(cell):
        return None
    return _json(cell) if names.is_nested(cell) else names.as_text(cell) if isinstance(cell, str) else str(cell)


def _common_schema(frames: Iterator[pd.DataFrame]) -> pa.Schema:
    """Each column's widest type; text, for a column whose values have no type in common."""
    types: dict[str, pa.DataType] = {}
    for frame in frames:
        for column in frame.columns:
            try:
                found = _type_of(frame[column])
                both = [pa.schema([(column, kind)]) for kind in (types.get(column, found), found)]
                types[column] = pa.unify_schemas(both, promote_options="permissive").types[0]
            except (pa.ArrowException, OverflowError, UnicodeError):
                types[column] = pa.string()
    return pa.schema(types)


def _type_of(cells: pd.Series) -> pa.DataType:
    if cells.isna().all():
        return pa.null()
    kind = pa.array(cells, from_pandas=True).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    loses_times = pa.types.is_date(kind) and any(isinstance(cell, datetime) for cell in cells)
    return pa.string() if loses_times or isinstance(kind, pa.BaseExtensionType) or "struct<>" in str(kind) else kind


def _write_parquet(path: Path, frames: Iterator[pd.DataFrame], schema: pa.Schema) -> None:
    def array(cells: pd.Series, kind: pa.DataType) -> pa.Array:
        if kind == pa.string():
            return pa.array(map(_as_string, cells.tolist()), kind)
        return pa.array([None if names.is_missing(cell) else cell for cell in cells.tolist()], kind)

    with pq.ParquetWriter(path, schema) as writer:
        for frame in frames:
            writer.write_table(pa.table([array(frame[field.name], field.type) for field in schema], schema=schema))
