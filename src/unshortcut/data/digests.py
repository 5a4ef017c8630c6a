"""A hash of cells, by which runs and the cache know their data again."""

import hashlib
from collections.abc import Iterable
from typing import Any

from unshortcut.data.names import as_text
from unshortcut.data.pictures import Picture


def digest_of_cells(columns: Iterable[Iterable[Any]]) -> str:
    digest = hashlib.sha256()
    for cells in columns:
        for cell in cells:
            text = cell.digest if isinstance(cell, Picture) else as_text(cell)
            digest.update(f"{len(text)}:{text}".encode())
        digest.update(b"|")
    return digest.hexdigest()
