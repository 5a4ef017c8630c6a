"""Work that runs share, keyed by content. It can be deleted at any time, and a failure to keep it is no error."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from unshortcut import processes
from unshortcut.console import note
from unshortcut.errors import InputError
from unshortcut.files import atomic
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays


def root() -> Path:
    return Path(os.environ.get("UNSHORTCUT_CACHE") or user_cache_path("unshortcut"))


def digest(*parts: object) -> str:
    """A hash of arrays, dictionaries of them, and values with a faithful `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, dict):
            part = [digest(*item) for item in sorted(part.items())]
        if isinstance(part, np.ndarray):
            hashed.update(np.ascontiguousarray(part).data)
            part = (part.shape, part.dtype.str)
        hashed.update(repr(part).encode())
    return hashed.hexdigest()[:32]


def entry(kind: str, *key: object) -> Path:
    return root() / kind / digest(_code_digest(), *key)


def cached(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays at this entry, computed and kept if they are not there."""
    found = None
    with suppress(InputError):
        found = arrays.load(path)
    # Computing may need every process, so all of them compute if any has to.
    if processes.agree(found is not None) and found is not None:
        return found
    computed = compute()
    _keep(lambda: arrays.save(path, computed))
    return computed


def keep_folder(folder: Path, path: Path) -> None:
    _keep(lambda: None if path.exists() else _copy_folder(folder, path))


def _copy_folder(source: Path, destination: Path) -> None:
    with atomic(destination) as scratch:
        shutil.copytree(source, scratch)


def _keep(write: Callable[[], None]) -> None:
    if processes.is_writer():
        try:
            write()
        except OSError as error:
            note(f"The cache in {root()} cannot be written ({error.strerror}). Set UNSHORTCUT_CACHE to move it.")


@cache
def _code_digest() -> str:
    """Entries made by other code are never reused, released or not."""
    package = Path(__file__).parents[1]
    makers = ("data", "shortcuts", "models", "training", "methods", "generation", "losses")
    sources = [path.read_bytes() for name in makers for path in sorted((package / name).rglob("*.py"))]
    return digest(*sources, *map(version, ("torch", "transformers", "scikit-learn")))
