"""Typed tables: Parquet, Hugging Face data sets, and pandas and Polars frames."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import expanded, record_read
from unshortcut.data.formats import grid

_ROWS_WITH_BYTES = 32


def read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield from _frames(str(path), file.iter_batches(_chunk_rows(file.schema_arrow)), file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a Parquet file that can be read ({error}).") from error


def read_dataset(name: str, dataset: Any) -> Iterator[pd.DataFrame]:
    schema = dataset.features.arrow_schema
    return _frames(name, dataset.with_format("arrow").iter(_chunk_rows(schema)), schema)


def read_polars(name: str, frame: Any) -> Iterator[pd.DataFrame]:
    table = frame.to_arrow()
    return _frames(name, table.to_batches(_chunk_rows(table.schema)), table.schema)


def read_pandas(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.set_axis(grid.column_names(name, list(frame.columns)), axis="columns")
    return frame.set_axis(range(1, len(frame) + 1))


def load_hub_dataset(address: str, usual_split: str) -> Any:
    """The data set at `NAME`, `NAME:SPLIT` or `NAME:CONFIG:SPLIT`, where NAME may also be a folder."""
    try:
        import datasets
    except ImportError as error:
        raise InputError("Reading `hf:` data needs the `datasets` package: pip install datasets") from error

    # The colon of a Windows drive is part of the name.
    name, *rest = re.split(r"(?<!^[A-Za-z]):|:(?![\\/])", address)
    folder = expanded(name)
    if folder.is_dir():
        name = str(folder)
        record_read(folder.rglob("*"))
    try:
        if any((Path(name) / marker).exists() for marker in ("dataset_dict.json", "state.json")):
            loaded = datasets.load_from_disk(name)
        else:
            loaded = datasets.load_dataset(name, *rest[:-1])
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"The data set {name!r} could not be loaded: {str(error).splitlines()[0]}") from error
    if not isinstance(loaded, dict):
        return loaded
    split = rest[-1] if rest else usual_split
    if split not in loaded:
        raise InputError(f"{name} has no split {split!r}, only {listed(loaded)}. Name one as hf:{name}:SPLIT.")
    return loaded[split]


def _frames(source: str, batches: Iterable[Any], schema: pa.Schema) -> Iterator[pd.DataFrame]:
    columns = grid.column_names(source, schema.names)
    class_names = _class_names(schema)
    done = 0
    for batch in batches:
        frame = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        for column, classes in class_names.items():
            frame[column] = _named(batch[column].to_pylist(), classes, f"{source}: {column!r}")
        yield frame.set_axis(columns, axis="columns").set_axis(range(done + 1, done + len(frame) + 1))
        done += len(frame)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names behind the numbers of each column of ClassLabel, or of lists of it."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    found = {}
    for column, feature in metadata.get("info", {}).get("features", {}).items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if column in schema.names and isinstance(item, dict) and item.get("_type") == "ClassLabel":
            kind = schema.field(column).type
            if pa.types.is_integer(getattr(kind, "value_type", kind)):
                found[column] = item["names"]
    return found


def _named(cells: list[Any], classes: list[str], place: str) -> Any:
    """−1 has no name, and so is unlabelled."""
    lists = [cell if isinstance(cell, list) else [cell] for cell in cells]
    numbers = [[number for number in each if number is not None and number >= 0] for each in lists]
    largest = max((number for each in numbers for number in each), default=0)
    if largest >= len(classes):
        raise InputError(f"{place} has the value {largest}, but only {len(classes)} class names.")
    if any(isinstance(cell, list) for cell in cells):
        return pd.Series([[classes[number] for number in each] for each in numbers], dtype=object)
    return pd.Categorical.from_codes([each[0] if each else -1 for each in numbers], classes)


def _chunk_rows(schema: pa.Schema) -> int:
    return _ROWS_WITH_BYTES if any("binary" in str(kind) for kind in schema.types) else grid.CHUNK_ROWS
