"""The one reader: any supported source as a table, whole or in chunks."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import expanded, record_read
from unshortcut.core.flags import flag
from unshortcut.data import names, pictures
from unshortcut.data.formats import arrow, coco, delimited, folders, grid, records
from unshortcut.data.formats.grid import is_spreadsheet, read
from unshortcut.data.formats.records import read_fasttext, recognises
from unshortcut.data.formats.text import TextFile
from unshortcut.data.picture_files import PictureFinder

Source: TypeAlias = Any
"""A path, a glob pattern, a list of paths, `hf:NAME`, a pandas or Polars frame, a `datasets.Dataset`, a list of
dictionaries or tuples, or a dictionary of lists."""
TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".txt"}


@dataclass(frozen=True)
class Table:
    """Cells as they were read. The frame's index is each row's number in its file, counted in `unit`s.

    Relative paths of pictures start in one of the `folders`. In JSON, later rows may bring more columns.
    `sources` names, for each column that was made from another, that other. `saved` is then the file's own frame.
    """

    name: str
    frame: pd.DataFrame
    unit: str = "row"
    folders: tuple[Path, ...] = ()
    may_gain_columns: bool = False
    is_by_class: bool = False
    sources: Mapping[str, str] = field(default_factory=dict)
    saved: pd.DataFrame | None = None

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def is_field(self, column: str) -> bool:
        """Such as `data.text`, inside the column `data`."""
        return column in self.sources and column.startswith(f"{self.sources[column]}.")

    def key(self, column: str) -> str:
        """What is compared with the usual names of columns. For a field, that is its own name."""
        return names.column_key(column.removeprefix(f"{self.sources[column]}.") if column in self.sources else column)

    def related(self, columns: Collection[str]) -> set[str]:
        """The columns that hold the same values again: those that these were made from, or that were made from them."""
        found = {source for column in columns for source in self._sources_of(column)}
        return found | {other for other in self.sources if set(self._sources_of(other)) & set(columns)}

    def _sources_of(self, column: str) -> Iterator[str]:
        while self.sources.get(column, column) != column:
            column = self.sources[column]
            yield column

    def with_columns(self, columns: Mapping[str, Sequence[Any]], source: str) -> "Table":
        added = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
        kept = self.frame.drop(columns=list(columns), errors="ignore")
        return replace(
            self,
            frame=pd.concat([kept.reset_index(drop=True), added], axis="columns").set_axis(self.frame.index),
            sources={**self.sources, **dict.fromkeys(columns, source)},
            saved=self.frame if self.saved is None else self.saved,
        )

    def locate(self, position: int) -> str:
        return f"{self.name}, {self.unit} {self.frame.index[position]}"

    def column(self, name: str) -> str:
        """The column that the user means by `name`."""
        self.check_has([name])
        return str(names.find_column(name, self.columns))

    def check_has(self, wanted: Sequence[str], remedy: str = "") -> None:
        if missing := [name for name in wanted if names.find_column(name, self.columns) is None]:
            raise InputError(
                f"{self.name} has no column{'s' if len(missing) > 1 else ''} {listed(missing)}. "
                f"Its columns are {listed(self.columns, 30)}. {remedy}".strip()
            )

    def with_pictures_in(self, folder: str | Path | None) -> "Table":
        if folder is None:
            return self
        if not Path(folder).is_dir():
            raise InputError(f"{flag('--images', folder)} is not a folder. Check the path.")
        return replace(self, folders=(Path(folder), *self.folders))

    def renamed(self, rename: Mapping[str, str]) -> "Table":
        """Apply those renames whose old name is here. A column that had the new name gives way."""
        found = {column: new for old, new in rename.items() if (column := names.find_column(old, self.columns))}
        displaced = {name: f"original_{name}" for name in found.values() if name in self.columns and name not in found}
        if displaced:
            note(f"{self.name}: after {flag('--rename')}, its own {listed(displaced)} is not used.")
        new = found | displaced
        sources = {new.get(column, column): new.get(source, source) for column, source in self.sources.items()}
        return replace(self, frame=self.frame.rename(columns=new), sources=sources)


def read_table(
    source: Source, *, split: str | None = "train", check: Callable[[Table], object] = lambda _: None
) -> Table:
    """The whole table. `split` is the part to read of a source that has several, if the source names none.

    `check` sees the first rows, so that a wrong column is named before a large file is read.
    """
    spool, chunks = pictures.Spool(), list[Table]()
    for chunk in read_chunks(source, split=split):
        if not (chunks or chunk.may_gain_columns):
            check(chunk)
        chunks.append(with_pictures_on_disk(chunk, spool))
    return joined(source, chunks)


def joined(source: Source, chunks: Sequence[Table]) -> Table:
    files = len({chunk.name for chunk in chunks})
    if files == 1:
        return replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]))
    note(f"Read {files} files as one table.")
    starts = tuple(dict.fromkeys(folder for chunk in chunks for folder in chunk.folders))
    frame = pd.concat([_with_whole_paths(chunk) if len(starts) > 1 else chunk.frame for chunk in chunks])
    frame = frame.set_axis(range(1, len(frame) + 1))
    return Table(describe(source), frame, folders=starts, is_by_class=all(chunk.is_by_class for chunk in chunks))


def read_chunks(source: Source, *, split: str | None = "train") -> Iterator[Table]:
    """The table a few thousand rows at a time. There is at least one row."""
    first: Table | None = None
    for part in _parts(source, split):
        for start in range(0, len(part.frame), grid.CHUNK_ROWS):
            chunk = replace(part, frame=part.frame.iloc[start : start + grid.CHUNK_ROWS])
            first = first or chunk
            yield chunk if chunk.name == first.name else _as_shard_of(chunk, first)
    if first is None:
        raise InputError(f"{describe(source)} is empty: it has no rows of data.")


def paths_of(source: Source) -> list[str] | None:
    """The source as it would be typed in a shell, or None if it is in memory."""
    parts = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fspath, parts)) if parts and all(isinstance(each, str | os.PathLike) for each in parts) else None


def describe(source: Source) -> str:
    if paths := paths_of(source):
        return paths[0] + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    return f"the {type(source).__name__}"


def _parts(source: Source, split: str | None) -> Iterator[Table]:
    name, paths = describe(source), [expanded(each) for each in paths_of(source) or []]
    try:
        record_read(paths)
        annotated = coco.read(paths, split)
        if annotated is not None:
            yield Table(name, annotated, "picture", (paths[0].parent,))
        elif isinstance(source, str) and source.startswith("hf:"):
            dataset = arrow.load_hub_dataset(source[3:], split or "train")
            yield from (Table(name, frame) for frame in arrow.read_dataset(name, dataset))
        elif isinstance(source, str | os.PathLike):
            yield from _path_parts(paths[0])
        elif isinstance(source, list | tuple) and not any(isinstance(row, list | tuple | dict) for row in source[:1]):
            for part in source:
                yield from _parts(part, split)
        else:
            yield from (Table(name, frame) for frame in _object_frames(name, source))
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error


def _object_frames(name: str, source: Any) -> Iterable[pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        return [arrow.read_pandas(name, source)]
    if hasattr(source, "features") and hasattr(source, "with_format"):
        return arrow.read_dataset(name, source)
    if hasattr(source, "to_arrow"):
        return arrow.read_polars(name, source)
    if type(source).__name__ == "DatasetDict":
        raise InputError(f"Choose one of the splits of {name}: {listed(source)}.")
    if not isinstance(source, list | tuple | dict):
        raise InputError(f"Data is a path, a DataFrame, a datasets.Dataset or a list of rows, not {name}.")
    rows = source if isinstance(source, dict) else grid.as_records(source)
    if isinstance(rows, list) and not all(isinstance(row, dict) for row in rows):
        raise InputError(f"The rows of {name} must all be dictionaries, or all be tuples of one length.")
    try:
        frame = pd.DataFrame(rows, dtype=object)
    except ValueError as error:
        raise InputError(f"The columns of {name} must be lists of one length.") from error
    return [arrow.read_pandas(name, frame)]


def _path_parts(path: Path) -> Iterator[Table]:
    if path.is_dir():
        yield from _folder_parts(path)
    elif path.is_file():
        yield from _file_parts(path)
    elif path.exists():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save the data to a file.")
    elif matches := sorted(glob.glob(str(path))):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        record_read(map(Path, matches))
        for match in matches:
            yield from _path_parts(Path(match))
    else:
        raise InputError(f"{path} does not exist. Check the path.")


def _folder_parts(folder: Path) -> Iterator[Table]:
    files = folders.visible_files(folder)
    if listing := folders.read(folder, files, lambda file: read_table(file).frame):
        yield Table(str(folder), listing.frame, "file", (folder,), is_by_class=listing.is_by_class)
        return
    shards = [path for path in files if TABLE_SUFFIXES & set(path.suffixes)]
    if files and not shards:
        raise InputError(f"{folder} holds {listed(files, 3)}, and no table, text or picture that can be read.")
    if len({re.sub(r"\d+", "", path.as_posix()) for path in shards}) > 1:
        raise InputError(f"{folder} holds {listed(shards, 5)}, which are not shards of one table. Name the file.")
    record_read(folder / shard for shard in shards)
    for shard in shards:
        yield from _path_parts(folder / shard)


def _file_parts(path: Path) -> Iterator[Table]:
    with path.open("rb") as raw:
        magic = raw.read(4)
    suffixes, unit, is_json = {suffix.lower() for suffix in path.suffixes}, "row", False
    if pictures.is_picture(path):
        frames, unit = iter([pd.DataFrame({"image": [path.name]}, index=[1])]), "picture"
    elif magic == b"PAR1":
        frames = arrow.read_parquet(path)
    elif is_spreadsheet(path, magic):
        frames = read(path)
    else:
        file = TextFile(path)
        is_json = bool(suffixes & {".json", ".jsonl", ".ndjson"} or re.match(r'\s*(\[\s*)?\{\s*"', file.read(4096)))
        unit = "row" if is_json and not records.has_one_row_a_line(file) else "line"
        usual_delimiter = "\t" if suffixes & {".tsv", ".tab", ".txt"} else ","
        if is_json:
            frames = records.read(file)
        elif recognises(file):
            frames = read_fasttext(file)
        else:
            frames = delimited.read(file, usual_delimiter)
    return (Table(str(path), frame, unit, (path.parent,), may_gain_columns=is_json) for frame in frames)


def _as_shard_of(chunk: Table, first: Table) -> Table:
    chunk = chunk.renamed({name: name for name in first.columns})
    if set(chunk.columns) != set(first.columns):
        odd = sorted(set(chunk.columns) ^ set(first.columns))
        raise InputError(f"{first.name} and {chunk.name} cannot be one table: only one has the columns {listed(odd)}.")
    return chunk


def _with_whole_paths(chunk: Table) -> pd.DataFrame:
    """Each of several folders may have a `cat/1.png` of its own."""
    finder = PictureFinder(chunk.folders)
    columns = [each for each in chunk.columns if any(map(pictures.is_picture, chunk.frame[each].dropna().head(5)))]
    return chunk.frame.assign(**{each: list(map(finder.whole_path, chunk.frame[each])) for each in columns})


def with_pictures_on_disk(chunk: Table, spool: pictures.Spool) -> Table:
    frame = chunk.frame.copy(deep=False)
    for column in chunk.columns:
        if any(map(pictures.is_embedded, frame[column].dropna().head(5))):
            frame[column] = list(map(PictureFinder(chunk.folders, spool).picture, frame[column]))
    return replace(chunk, frame=frame)


class Drawn(NamedTuple):
    """The `table` is in random order. `positions` are its rows' among all those of the source, from 0."""

    table: Table
    positions: np.ndarray
    total: int


def draw_rows(source: Source, most: int, seed: int) -> Drawn:
    """Each row gets a random rank, and the lowest are kept."""
    # A stream of its own: data that was simulated with the same seed would otherwise come out sorted.
    (rng,) = np.random.default_rng(seed).spawn(1)
    spool, total, cutoff = pictures.Spool(), 0, 1.0
    chunks, ranks, positions = list[Table](), np.empty(0), np.empty(0, dtype=int)
    for chunk in read_chunks(source, split="test"):
        drawn = rng.random(len(chunk.frame))
        kept = np.flatnonzero(drawn < cutoff)
        if len(kept):
            chunks.append(with_pictures_on_disk(_taken(chunk, kept), spool))
            ranks, positions = np.r_[ranks, drawn[kept]], np.r_[positions, total + kept]
        total += len(drawn)
        if len(ranks) > most:
            cutoff = np.partition(ranks, most)[most]
    # The cutoff falls as rows go by, so only about most × ln(total / most) were ever kept.
    lowest = np.argsort(ranks)[:most]
    return Drawn(_taken(joined(source, chunks), lowest), positions[lowest], total)


def _taken(table: Table, positions: np.ndarray) -> Table:
    return replace(table, frame=table.frame.iloc[positions])
