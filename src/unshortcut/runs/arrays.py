"""Named arrays, the one form in which learned state is stored. Text and whole folders can travel as arrays too."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy

from unshortcut.files import atomic, reading
from unshortcut.runs import checksums

Arrays: TypeAlias = dict[str, np.ndarray]


def save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(
            safetensors.numpy.save({name: np.asarray(each, order="C") for name, each in arrays.items()})
        )
        checksums.add(scratch)


def load(path: Path) -> Arrays:
    checksums.check(path)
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
