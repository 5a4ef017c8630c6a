"""The checksum of a safetensors file, which is kept among its own metadata.

So it goes wherever the file goes, and whoever saves other weights in its place leaves no wrong checksum behind.
The format is the header's length in 8 bytes, the header as JSON, and the tensors' bytes.
"""

import hashlib
import json
import shutil
from io import BufferedReader
from pathlib import Path
from typing import Any

from safetensors import safe_open

from unshortcut import files

_METADATA, _KEY = "__metadata__", "unshortcut_sha256"


def add(path: Path) -> None:
    """The header is written here, since safetensors would put the metadata in another order each time."""
    with files.atomic(path) as scratch, path.open("rb") as plain, scratch.open("wb") as marked:
        header = _read_header(plain)
        start = plain.tell()
        header[_METADATA] = header.get(_METADATA, {}) | {_KEY: _checksum(header, plain)}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        marked.write(len(text).to_bytes(8, "little") + text)
        plain.seek(start)
        shutil.copyfileobj(plain, marked)


def check(path: Path) -> None:
    """Raise if the file is damaged. One that has no checksum is not read beyond its header."""
    with files.reading(path):
        with safe_open(path, "numpy") as tensors:
            expected = (tensors.metadata() or {}).get(_KEY)
        with path.open("rb") as file:
            if expected and expected != _checksum(_read_header(file), file):
                raise ValueError("it fails its checksum")


def _read_header(file: BufferedReader) -> dict[str, Any]:
    return json.loads(file.read(int.from_bytes(file.read(8), "little")))


def _checksum(header: dict[str, Any], rest: BufferedReader) -> str:
    """Of the tensors' names, types and shapes, and of their bytes."""
    tensors = {name: layout for name, layout in header.items() if name != _METADATA}
    hashed = hashlib.sha256(json.dumps(tensors, sort_keys=True).encode())
    return hashlib.file_digest(rest, lambda: hashed).hexdigest()
