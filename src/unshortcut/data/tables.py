"""The one reader: any supported source as a table, whole or in chunks."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from unshortcut.console import note
from unshortcut.data import names, pictures
from unshortcut.data.formats import arrow, delimited, folders, records, sheets
from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError, listed

Source: TypeAlias = Any
"""A path, a glob pattern, a list of paths, `hf:NAME`, a pandas or Polars frame, or a `datasets.Dataset`."""

TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".txt"}
_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    """Cells as they were read. The frame's index is each row's number in its file, counted in `unit`s."""

    name: str
    frame: pd.DataFrame
    unit: str = "row"
    folder: Path = field(default_factory=Path)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def locate(self, position: int) -> str:
        return f"{self.name}, {self.unit} {self.frame.index[position]}"

    def column(self, name: str) -> str:
        """The column that the user means by `name`."""
        if (found := names.find_column(name, self.columns)) is None:
            raise InputError(f"{self.name} has no column {name!r}. Its columns are {listed(self.columns, 30)}.")
        return found

    def renamed(self, rename: Mapping[str, str]) -> "Table":
        """Apply those renames whose old name is here. A column that had the new name gives way."""
        found = {column: new for old, new in rename.items() if (column := names.find_column(old, self.columns))}
        displaced = {name: f"original_{name}" for name in found.values() if name in self.columns and name not in found}
        if displaced:
            note(f"{self.name}: after --rename, its own {listed(displaced)} is not used.")
        return replace(self, frame=self.frame.rename(columns=found | displaced))


def read_table(source: Source, *, split: str = "train") -> Table:
    """The whole table. `split` is the part of a Hub data set to read when the source names none."""
    spool = pictures.Spool()
    chunks = [_with_pictures_on_disk(chunk, spool) for chunk in read_chunks(source, split=split)]
    frame = pd.concat([chunk.frame for chunk in chunks])
    if len({chunk.name for chunk in chunks}) == 1:
        return replace(chunks[0], frame=frame)
    note(f"Read {len({chunk.name for chunk in chunks})} files as one table.")
    return Table(describe(source), frame.set_axis(range(1, len(frame) + 1)), folder=chunks[0].folder)


def read_chunks(source: Source, *, split: str = "train") -> Iterator[Table]:
    """The table a few thousand rows at a time. There is at least one row."""
    first: Table | None = None
    for chunk in _chunks(source, split):
        if len(chunk.frame):
            first = first or chunk
            yield chunk if chunk.name == first.name else _as_shard_of(chunk, first)
    if first is None:
        raise InputError(f"{describe(source)} is empty: it has no rows of data.")


def describe(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if isinstance(source, list | tuple) and source:
        return describe(source[0]) + (f" and {len(source) - 1} more" if len(source) > 1 else "")
    return f"the {type(source).__name__}"


def _chunks(source: Source, split: str) -> Iterator[Table]:
    name = describe(source)
    if isinstance(source, list | tuple):
        for part in source:
            yield from _chunks(part, split)
    elif isinstance(source, str) and source.startswith("hf:"):
        yield from (Table(name, frame) for frame in arrow.read_dataset(name, arrow.load_hub_dataset(source[3:], split)))
    elif isinstance(source, str | os.PathLike):
        try:
            yield from _path_chunks(Path(source).expanduser())
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error
    else:
        yield from (Table(name, frame) for frame in _object_frames(name, source))


def _object_frames(name: str, source: Any) -> Iterator[pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        return arrow.read_pandas(name, source)
    if hasattr(source, "features") and hasattr(source, "with_format"):
        return arrow.read_dataset(name, source)
    if hasattr(source, "to_arrow"):
        return arrow.read_polars(name, source)
    hint = " Choose one of its splits." if type(source).__name__ == "DatasetDict" else ""
    raise InputError(f"Data is a path, a pandas or Polars DataFrame or a datasets.Dataset, not {name}.{hint}")


def _path_chunks(path: Path) -> Iterator[Table]:
    if path.is_dir():
        yield from _folder_chunks(path)
    elif path.is_file():
        frames, unit = _file_frames(path)
        yield from (Table(str(path), frame, unit, path.parent) for frame in frames)
    elif path.exists():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save the data to a file.")
    elif matches := sorted(glob.glob(str(path))):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        for match in matches:
            yield from _path_chunks(Path(match))
    else:
        raise InputError(f"{path} does not exist. Check the path.")


def _folder_chunks(folder: Path) -> Iterator[Table]:
    files = folders.visible_files(folder)
    if any(path.suffix.lower() in pictures.SUFFIXES for path in files):
        yield from (Table(str(folder), frame, "picture", folder) for frame in folders.read(folder, files))
        return
    shards = [path for path in files if TABLE_SUFFIXES & set(path.suffixes)]
    if len({re.sub(r"\d+", "", path.as_posix()) for path in shards}) > 1:
        raise InputError(f"{folder} holds {listed(shards, 5)}, which are not shards of one table. Name the file.")
    for shard in shards:
        yield from _path_chunks(folder / shard)


def _file_frames(path: Path) -> tuple[Iterator[pd.DataFrame], str]:
    with path.open("rb") as raw:
        magic = raw.read(4)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if path.suffix.lower() in pictures.SUFFIXES:
        return iter([pd.DataFrame({"image": [path.name]}, index=[1])]), "picture"
    if magic == b"PAR1":
        return arrow.read_parquet(path), "row"
    if magic in _SPREADSHEET_MAGIC:
        return sheets.read(path), "row"
    file = TextFile(path)
    if suffixes & {".json", ".jsonl", ".ndjson"} or re.match(r'\s*(\[\s*)?\{\s*"', file.read(4096)):
        return records.read(file), "line" if records.has_one_row_a_line(file) else "row"
    return delimited.read(file, "\t" if suffixes & {".tsv", ".tab", ".txt"} else ","), "line"


def _as_shard_of(chunk: Table, first: Table) -> Table:
    chunk = chunk.renamed({name: name for name in first.columns})
    if set(chunk.columns) != set(first.columns):
        odd = sorted(set(chunk.columns) ^ set(first.columns))
        raise InputError(f"{first.name} and {chunk.name} cannot be one table: only one has the columns {listed(odd)}.")
    return chunk


def _with_pictures_on_disk(chunk: Table, spool: pictures.Spool) -> Table:
    frame = chunk.frame.copy(deep=False)
    for column in chunk.columns:
        if any(map(pictures.is_embedded, frame[column].dropna().head(5))):
            frame[column] = [pictures.to_picture(cell, chunk.folder, spool) for cell in frame[column]]
    return replace(chunk, frame=frame)
