"""A folder of pictures, with a folder inside for each class."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from unshortcut.console import note
from unshortcut.data.formats import grid
from unshortcut.data.pictures import SUFFIXES
from unshortcut.errors import InputError, listed

_SPLITS = {"train", "test", "val", "valid", "validation", "dev"}


def visible_files(folder: Path) -> list[Path]:
    """Files below the folder, relative to it. A class folder may be a link."""
    below = (path for entry in folder.iterdir() for path in (entry.rglob("*") if entry.is_dir() else [entry]))
    files = (path.relative_to(folder) for path in below if not path.is_dir())
    return sorted(path for path in files if not any(part.startswith((".", "__MACOSX")) for part in path.parts))


def read(folder: Path, files: list[Path]) -> Iterator[pd.DataFrame]:
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    if strays := [path for path in files if path.suffix.lower() not in SUFFIXES]:
        note(f"{folder}: ignored {len(strays):,} files that are not pictures: {listed(strays, 3)}.")
    tops = {path.parts[0] for path in pictures if len(path.parts) > 1}
    if tops and {top.lower() for top in tops} <= _SPLITS:
        raise InputError(f"{folder} holds the splits {listed(sorted(tops))}, not classes. Give one of those folders.")

    frame = pd.DataFrame({"image": [path.as_posix() for path in pictures]}, index=range(1, len(pictures) + 1))
    if tops:
        frame["label"] = [path.parts[0] if len(path.parts) > 1 else None for path in pictures]
    for start in range(0, len(frame), grid.CHUNK_ROWS):
        yield frame.iloc[start : start + grid.CHUNK_ROWS]
