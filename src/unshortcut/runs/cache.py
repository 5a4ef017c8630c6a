"""Work that runs share, keyed by content. It can be deleted at any time, and is kept within a limit.

An entry is a folder of files, with their checksum. Its time of modification is that of its last use.
"""

import hashlib
import math
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from unshortcut.core import files, processes
from unshortcut.core.console import note, say
from unshortcut.core.errors import InputError
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays

Kind = Literal[
    "baselines",
    "edited",
    "features",
    "helpers",
    "logits",
    "onnx",
    "patches",
    "replies",
    "shortcuts",
    "tokens",
    "written",
]
UNFINISHED, LOCK = "-unfinished", ".lock"
_GB = 10**9
_USUAL_LIMIT_GB = 20
# The folder is the user's choice and may hold their own files, so nothing with another name is ever deleted.
_OURS = re.compile(rf"({re.escape(files.PARTIAL)}\d+-)?[0-9a-f]{{32}}({UNFINISHED})?")
_ARRAYS, _CHECKSUM = "arrays.safetensors", "checksum"
_LIBRARIES = ("torch", "transformers", "scikit-learn")


@dataclass(frozen=True, order=True)
class Entry:
    last_used: float
    size: int
    path: Path

    def drop(self) -> bool:
        """False if a job is at work in it."""
        with suppress(OSError):
            if (self.path / LOCK).exists():
                with FileLock(self.path / LOCK, blocking=False):
                    pass
            files.remove(self.path)
        return not self.path.exists()


def root() -> Path:
    return files.expanded(os.environ.get("UNSHORTCUT_CACHE") or user_cache_path("unshortcut"))


def limit() -> float:
    """In bytes."""
    given = os.environ.get("UNSHORTCUT_CACHE_GB") or _USUAL_LIMIT_GB
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return float(given) * _GB
    raise InputError(f"UNSHORTCUT_CACHE_GB must be a number of gigabytes, such as 5, not {given!r}.")


def entries() -> list[Entry]:
    """Those used longest ago come first."""
    found = []
    for path in (each for kind in get_args(Kind) for each in root().glob(f"{kind}/*") if _OURS.fullmatch(each.name)):
        # Another job may drop it meanwhile.
        with suppress(OSError):
            size = sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
            found.append(Entry(path.stat().st_mtime, size, path))
    return sorted(found)


def make_room_for(newest: Path) -> None:
    """Drop what was used longest ago. The newest entry stays, however large, since its job is about to read it."""
    held = entries()
    excess = sum(entry.size for entry in held) - limit()
    for entry in held:
        if excess > 0 and entry.path != newest and entry.path.parent.name != "replies" and entry.drop():
            excess -= entry.size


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


def entry(kind: Kind, *key: object) -> Path:
    limit()  # a wrong setting is named before the work, and not after it
    return root() / kind / digest(_code_digest(), *key)


def lasting(kind: Kind, name: str) -> Path:
    """A folder that its user adds to, and that outlasts an upgrade: what is in it was paid for."""
    path = root() / kind / name
    path.mkdir(parents=True, exist_ok=True)
    os.utime(path)
    return path


def cached(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays at this entry, computed and kept if they are not there."""
    found = None
    with suppress(InputError):
        found = arrays.load(path / _ARRAYS) if holds(path) else None
    if processes.agree(found is not None) and found is not None:
        return found
    computed = compute()
    _keep(path, lambda folder: arrays.save(folder / _ARRAYS, computed))
    return computed


def cached_folder(path: Path, write: Callable[[Path], object]) -> Path:
    """The entry, filled by `write` if it is not there, for files that are used where they lie."""
    if not holds(path):
        files.write_for_all(path, partial(_fill, write=write))
        make_room_for(path)
    return path


@contextmanager
def workspace(path: Path) -> Iterator[Path | None]:
    """A folder for the unfinished work on an entry, which outlasts a kill. None if another run has it, or none can."""
    folder = path.with_name(path.name + UNFINISHED)
    with ExitStack() as held:
        is_ours = not processes.is_writer()
        with suppress(OSError):
            if processes.is_writer():
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / LOCK, blocking=False))
                is_ours = True
        is_ours = processes.agree(is_ours)
        yield folder if is_ours else None
    processes.wait()
    if is_ours and processes.is_writer():
        files.remove(folder)


def keep_folder(folder: Path, path: Path) -> None:
    _keep(path, partial(shutil.copytree, folder))


def copy_out(path: Path, folder: Path) -> None:
    shutil.copytree(path, folder, ignore=shutil.ignore_patterns(_CHECKSUM))


def holds(path: Path) -> bool:
    """Whether the entry is there as it was written. A damaged one is dropped."""
    is_whole = _is_whole(path)
    with suppress(OSError):
        if is_whole:
            os.utime(path)
        elif processes.is_writer() and path.exists():
            say(f"The cache's entry {path} fails its check, and is made again.")
            files.remove(path)
    # Computing may need every process, so all of them compute if any has to.
    return processes.agree(is_whole)


def _keep(path: Path, write: Callable[[Path], object]) -> None:
    if processes.is_writer():
        try:
            with files.atomic(path) as scratch:
                _fill(scratch, write)
            make_room_for(path)
        except OSError as error:
            # Another run may have kept the same entry first.
            if not _is_whole(path):
                note(f"The cache in {root()} cannot be written ({error.strerror}). Set UNSHORTCUT_CACHE to move it.")


def _fill(folder: Path, write: Callable[[Path], object]) -> None:
    write(folder)
    (folder / _CHECKSUM).write_bytes(_checksum(folder))


def _is_whole(path: Path) -> bool:
    try:
        return (path / _CHECKSUM).read_bytes() == _checksum(path)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    return digest_of_files(folder, (path for path in folder.rglob("*") if path.name != _CHECKSUM)).encode()


def digest_of_files(folder: Path, paths: Iterable[Path]) -> str:
    hashes = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            hashes[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


@cache
def _code_digest() -> str:
    """Entries made by other code are never reused, released or not."""
    package = Path(__file__).parents[1]
    return digest(digest_of_files(package, package.rglob("*.py")), *map(version, _LIBRARIES))
