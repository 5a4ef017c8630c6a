"""COCO's annotation files, alone or together, and Karpathy's split file. Each picture becomes one row."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.data.formats.text import TextFile

_KARPATHY_SPLITS = {"train": ("train", "restval"), "validation": ("val",), "test": ("test",)}
# An object that is not followed by another on the next line, as in JSON Lines.
_ONE_OBJECT = re.compile(r"\s*\{(?![^\n]*\}[ \t]*\n\s*\{)")

Rows = dict[Any, dict[str, Any]]


def read(paths: Sequence[Path], split: str | None) -> pd.DataFrame | None:
    """None if these are not such files. Of Karpathy's file, only the pictures of the `split` are read."""
    documents = {path: _document(path) for path in paths}
    if not paths or not all(documents.values()):
        return None
    rows: Rows = {}
    for path, document in documents.items():
        try:
            if "annotations" in document:
                _add_annotated(document, rows)
            else:
                _add_karpathy(path, document["images"], split, rows)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not in COCO's layout: a picture or a key is missing ({error}).") from error
    frame = pd.DataFrame(rows.values(), index=range(1, len(rows) + 1), dtype=object)
    frame = frame.drop(columns=[column for column in ("captions", "objects") if not frame[column].map(bool).any()])
    if "objects" in frame and "captions" not in frame:
        frame["label"] = [sorted(set(objects)) for objects in frame["objects"]]
    return frame


def _document(path: Path) -> Any:
    if path.is_file() and ".json" in path.suffixes and _ONE_OBJECT.match((file := TextFile(path)).read(2**20)):
        # Whatever else it is, the reader of JSON will say so.
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            document = json.loads(file.read())
            first = document["images"][0]
            if isinstance(first, dict) and ("annotations" in document or "sentences" in first):
                return document
    return None


def _add_annotated(document: dict[str, Any], rows: Rows) -> None:
    for image in document["images"]:
        metadata = {key: value for key, value in image.items() if key not in ("id", "file_name") and "url" not in key}
        rows.setdefault(image["id"], _row(image["id"], image.get("file_name"), []) | metadata)
    categories = {category["id"]: category["name"] for category in document.get("categories", [])}
    for annotation in document["annotations"]:
        row = rows.get(annotation["image_id"])
        if row is None:
            raise KeyError(annotation["image_id"])
        if "caption" in annotation:
            row["captions"].append(annotation["caption"])
        else:
            row["objects"].append(categories[annotation["category_id"]])


def _add_karpathy(path: Path, images: list[dict[str, Any]], split: str | None, rows: Rows) -> None:
    if split and len({image["split"] for image in images}) > 1:
        images = [image for image in images if image["split"] in _KARPATHY_SPLITS[split]]
        note(f"{path}: only the {len(images):,} pictures marked {listed(_KARPATHY_SPLITS[split])} were read.")
        if not images:
            raise InputError(f"{path} has no picture marked {listed(_KARPATHY_SPLITS[split])}.")
    for image in images:
        image_id = image.get("cocoid", image["filename"])
        file = str(PurePosixPath(image.get("filepath", ""), image["filename"]))
        rows[image_id] = _row(image_id, file, [sentence["raw"] for sentence in image["sentences"]])


def _row(image_id: Any, file: str | None, captions: list[str]) -> dict[str, Any]:
    return {"image_id": image_id, "image": file, "captions": captions, "objects": []}
