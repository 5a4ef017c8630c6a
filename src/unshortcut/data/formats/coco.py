"""COCO's annotation files: its captions and, given beside them, its instances."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError


def read(paths: Sequence[Path]) -> pd.DataFrame | None:
    """A row for each picture, or None if these are not such files."""
    documents = {path: _document(path) for path in paths}
    if not paths or not all(documents.values()):
        return None
    rows: dict[Any, dict[str, Any]] = {}
    for path, document in documents.items():
        try:
            _add(document, rows)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not in COCO's layout: a picture or a key is missing ({error}).") from error
    frame = pd.DataFrame(rows.values(), index=range(1, len(rows) + 1))
    return frame if frame["objects"].map(bool).any() else frame.drop(columns="objects")


def _document(path: Path) -> Any:
    if path.is_file() and ".json" in path.suffixes:
        # Whatever else it is, the reader of tables will say so.
        with suppress(ValueError, RecursionError):
            document = json.loads(TextFile(path).read().lstrip("\ufeff"))
            if isinstance(document, dict) and document.get("images") and "annotations" in document:
                return document
    return None


def _add(document: dict[str, Any], rows: dict[Any, dict[str, Any]]) -> None:
    for image in document["images"]:
        row = {"image_id": image["id"], "image": image.get("file_name"), "captions": [], "objects": []}
        rows.setdefault(image["id"], row)
    categories = {category["id"]: category["name"] for category in document.get("categories", [])}
    for annotation in document["annotations"]:
        row = rows[annotation["image_id"]]
        if "caption" in annotation:
            row["captions"].append(annotation["caption"])
        else:
            row["objects"].append(categories[annotation["category_id"]])
