"""A folder of pictures or of texts, with a folder inside for each class, or with a file of metadata."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, listed
from unshortcut.data import names, pictures
from unshortcut.data.formats import grid
from unshortcut.data.formats.text import TextFile, is_hidden, note_guessed_encoding

# The names that the `imagefolder` of `datasets` looks for.
_METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_FILE_NAME = re.compile(r"(.+_)?file_?name")
_SPLIT = re.compile(r"(?<![a-z])(train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev|eval(?:uation)?)(?:set|(?![a-z]))")


class Listing(NamedTuple):
    """A row for each picture or text. `is_by_class` is whether the rows come from the folders and not from metadata."""

    frame: pd.DataFrame
    is_by_class: bool


def visible_files(folder: Path) -> list[Path]:
    """Files below the folder, relative to it. A class folder may be a link."""
    below = (path for entry in folder.iterdir() for path in (entry.rglob("*") if entry.is_dir() else [entry]))
    return sorted(file for path in below if not (path.is_dir() or is_hidden(file := path.relative_to(folder))))


def read(folder: Path, files: list[Path], read_file: Callable[[Path], pd.DataFrame]) -> Listing | None:
    """None if the folder holds neither pictures nor texts."""
    images = [path for path in files if pictures.is_picture_file(folder / path)]
    # Pictures often come with a text file each, and texts with a stray picture.
    texts = _documents(folder, sorted(set(files) - set(images))) if len(images) < len(files) / 5 else []
    found = texts or images
    if not found:
        return None
    metadata = {} if texts else _metadata(folder, files, read_file)
    if all(map(_top, metadata)):
        _refuse_splits(folder, _tops(found))
    if strays := sorted(set(files) - {*found, *metadata}):
        what = "the texts of a class" if texts else "pictures"
        note(f"{folder}: ignored {len(strays):,} files that are not {what}: {listed(strays, 3)}.")
    if metadata:
        return Listing(_described(folder, found, metadata), is_by_class=False)

    paths = [path.as_posix() for path in found]
    columns: dict[str, list] = {"file": paths, "text": _contents(folder, found)} if texts else {"image": paths}
    if _tops(found):
        columns["label"] = list(map(_top, found))
    return Listing(pd.DataFrame(columns, index=range(1, len(found) + 1), dtype=object), is_by_class=True)


def _documents(folder: Path, files: Sequence[Path]) -> list[Path]:
    """The text files that hold one text each, and are not the shards of a table."""
    texts = [path for path in files if path.suffix.lower() == ".txt" or path.name.isdecimal()]
    texts = [path for path in texts if _top(path)] or texts
    if len(texts) < max(2, len(files) / 2):
        return []
    with muted_notes():
        first, last = (TextFile(folder / path).read(2000).partition("\n")[0] for path in (texts[0], texts[-1]))
    header = re.split("[,\t;|]", first)
    known = grid.known_names(header)
    # A greeting may open every text too, but in prose a space or nothing follows each comma.
    is_shared_header = first == last and (known or re.search(r"\t|\w[,;|][^\W\d]", first))
    return [] if is_shared_header or len(known) > 1 or first.startswith('{"') else texts


def _contents(folder: Path, texts: Sequence[Path]) -> list[str]:
    with muted_notes():
        files = [TextFile(folder / path) for path in texts]
    guessed = {path: file.encoding for path, file in zip(texts, files, strict=True) if file.is_guessed}
    if guessed:
        note_guessed_encoding(f"{folder}: the text of {listed(guessed, 3)}", " or ".join(sorted(set(guessed.values()))))
    return [file.read().strip() for file in files]


def _metadata(
    folder: Path, files: Sequence[Path], read_file: Callable[[Path], pd.DataFrame]
) -> dict[Path, pd.DataFrame]:
    """Each file of metadata that lists pictures, with their paths from the `folder` in the column `image`."""
    found = {}
    for file in (path for path in files if path.name.lower() in _METADATA_FILES):
        frame = read_file(folder / file)
        columns = [each for each in frame.columns if _FILE_NAME.fullmatch(names.column_key(each))]
        columns += [each for each in frame.columns if pictures.is_picture(frame[each].iloc[0])]
        if columns:
            cells = (names.as_text(cell).strip().replace("\\", "/") for cell in frame[columns[0]])
            paths = [(file.parent / cell).as_posix() for cell in cells]
            found[file] = frame.drop(columns=columns[0]).assign(image=paths)
        elif _has_label(frame):
            raise InputError(f"{folder / file} has no column 'file_name'. Add it, or give that file as the data.")
    return found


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
            f"{folder / first}, or a table that lists its files."
        )


def _described(folder: Path, found: Sequence[Path], metadata: dict[Path, pd.DataFrame]) -> pd.DataFrame:
    """The rows of the metadata. The folders are its classes only if none of its own columns could be."""
    frame = pd.concat(metadata.values(), ignore_index=True)
    note(f"{folder}: the rows are those of {listed(metadata, 3)}.")
    if unlisted := sorted({path.as_posix() for path in found} - set(frame["image"])):
        note(f"{folder}: ignored {len(unlisted):,} pictures that the metadata does not list: {listed(unlisted, 3)}.")
    if _tops(found) and not _has_label(frame) and "folder" not in frame:
        could_be_classes = frame.map(names.as_text).nunique().between(2, len(frame) / 2).any()
        frame["folder" if could_be_classes else "label"] = [_top(Path(path)) for path in frame["image"]]
    return frame.set_axis(range(1, len(frame) + 1))


def _has_label(frame: pd.DataFrame) -> bool:
    return any(names.column_key(column) in names.ANY_LABEL for column in frame.columns)


def _top(path: Path) -> str | None:
    return path.parts[0] if len(path.parts) > 1 else None


def _tops(paths: Sequence[Path]) -> list[str]:
    return sorted(set(filter(None, map(_top, paths))))
