"""Named arrays, the one form in which learned state is stored, and the checksum of their files.

So it goes wherever the file goes, and whoever saves other weights in its place leaves no wrong checksum behind.
The format is the header's length in 8 bytes, the header as JSON, and the tensors' bytes.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from unshortcut.core import files
from unshortcut.core.files import atomic, reading

_METADATA, _KEY = "__metadata__", "unshortcut_sha256"
Arrays: TypeAlias = dict[str, np.ndarray]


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


def save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(
            safetensors.numpy.save({name: np.asarray(each, order="C") for name, each in arrays.items()})
        )
        add(scratch)


def load(path: Path) -> Arrays:
    check(path)
    with reading(path):
        return safetensors.numpy.load_file(path)


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def pack_json(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def unpack_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def pack_folder(write: Callable[[Path], object]) -> Arrays:
    """The files that `write` puts in a folder."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        return {path.name: np.fromfile(path, dtype=np.uint8) for path in Path(folder).iterdir() if path.is_file()}


@contextmanager
def unpacked_folder(arrays: Arrays) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in arrays.items():
            content.tofile(Path(folder, Path(name).name))
        yield Path(folder)
