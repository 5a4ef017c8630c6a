"""A folder of pictures or of texts, with a folder inside for each class, or with a file of metadata."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from unshortcut.console import note
from unshortcut.data import names, pictures
from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile, is_hidden
from unshortcut.errors import InputError, listed

# The names and the column that the `imagefolder` of `datasets` looks for.
_METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_FILE_NAME = re.compile(r"(.+_)?file_name")
_SPLIT = re.compile(r"(?<![a-z])(train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev|eval(?:uation)?)(?:set|(?![a-z]))")


def visible_files(folder: Path) -> list[Path]:
    """Files below the folder, relative to it. A class folder may be a link."""
    below = (path for entry in folder.iterdir() for path in (entry.rglob("*") if entry.is_dir() else [entry]))
    return sorted(file for path in below if not (path.is_dir() or is_hidden(file := path.relative_to(folder))))


def has_metadata(files: Sequence[Path]) -> bool:
    return any(path.name.lower() in _METADATA_FILES for path in files)


def read(folder: Path, files: list[Path], read_file: Callable[[Path], pd.DataFrame]) -> pd.DataFrame | None:
    """A row for each picture or text, or None if the folder holds neither."""
    found, texts = [path for path in files if pictures.is_picture_file(folder / path)], _documents(folder, files)
    # Pictures often come with a text file each, and texts with a stray picture.
    holds_texts = len(texts) > 2 * len(found)
    if not (found := texts if holds_texts else found):
        return None
    metadata = [] if holds_texts else [path for path in files if path.name.lower() in _METADATA_FILES]
    if not any(len(path.parts) == 1 for path in metadata):
        _refuse_splits(folder, _tops(found))
    if strays := sorted(set(files) - {*found, *metadata}):
        what = "the texts of a class" if holds_texts else "pictures"
        note(f"{folder}: ignored {len(strays):,} files that are not {what}: {listed(strays, 3)}.")

    if metadata:
        frame = _described(folder, found, {path: read_file(folder / path) for path in metadata})
    else:
        frame = pd.DataFrame({"file" if holds_texts else "image": [path.as_posix() for path in found]}, dtype=object)
        if holds_texts:
            frame["text"] = [TextFile(folder / path).read().strip() for path in found]
        if _tops(found):
            frame["label"] = list(map(_top, found))
    return frame.set_axis(range(1, len(frame) + 1))


def _documents(folder: Path, files: Sequence[Path]) -> list[Path]:
    """The text files that hold one text each, and are not the shards of a table."""
    texts = [path for path in files if path.suffix.lower() == ".txt" or path.name.isdecimal()]
    texts = [path for path in texts if _top(path)] or texts
    if len(texts) < max(2, len(files) / 2):
        return []
    first, last = (TextFile(folder / path).read(2000).partition("\n")[0] for path in (texts[0], texts[-1]))
    header = re.split("[,\t;|]", first)
    return [] if len(header) > 1 and ((first == last and "\t" in first) or len(grid.known_names(header)) > 1) else texts


def _refuse_splits(folder: Path, tops: Sequence[str]) -> None:
    """`train` can be a class, as can `train_station` beside `test_tube`. Splits differ in that one word alone."""
    alike: dict[str, list[str]] = defaultdict(list)
    for top in tops:
        if match := _SPLIT.search(top.lower()):
            alike[re.sub(r"[\W\d_]", "", top.lower().replace(match[0], "", 1))].append(top)
    splits = max(alike.values(), key=len, default=[])
    if len(splits) > 1 or (splits and len(tops) == 1):
        first = min(splits, key=lambda top: "train" not in top.lower())
        raise InputError(
            f"{folder} holds the splits {listed(splits)}, not classes. Give one of those folders, such as "
            f"{folder / first}."
        )


def _described(folder: Path, found: Sequence[Path], metadata: dict[Path, pd.DataFrame]) -> pd.DataFrame:
    """The rows of the metadata files, each of whose paths starts at its own folder."""
    parts = []
    for file, frame in metadata.items():
        if (column := next((each for each in frame.columns if _FILE_NAME.fullmatch(each.lower())), None)) is None:
            raise InputError(f"{folder / file} has no column 'file_name'. Add it, or give that file as the data.")
        paths = [(file.parent / names.as_text(cell).strip().replace("\\", "/")).as_posix() for cell in frame[column]]
        parts.append(frame.drop(columns=column).assign(image=paths))
    frame = pd.concat(parts, ignore_index=True)
    note(f"{folder}: the rows are those of {listed(metadata, 3)}.")
    if unlisted := sorted({path.as_posix() for path in found} - set(frame["image"])):
        note(f"{folder}: ignored {len(unlisted):,} pictures that the metadata does not list: {listed(unlisted, 3)}.")
    if _tops(found) and not any(names.column_key(each) in (*names.ANY_LABEL, "folder") for each in frame.columns):
        frame["folder"] = [_top(Path(path)) for path in frame["image"]]
    return frame


def _top(path: Path) -> str | None:
    return path.parts[0] if len(path.parts) > 1 else None


def _tops(paths: Sequence[Path]) -> list[str]:
    return sorted(set(filter(None, map(_top, paths))))
