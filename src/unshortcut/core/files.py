"""Writing files so that a reader, or a crash, sees all of one or none of it, and never over a file that the job reads.

Readers call `record_read`, and a job calls `claim` for its outputs before any long work. If they name the same file,
whichever comes second is refused.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from os.path import normcase, realpath
from pathlib import Path
from typing import Any

from unshortcut.core import processes
from unshortcut.core.context import holding
from unshortcut.core.errors import InputError

PARTIAL = ".partial-"


class _Files:
    """Files that are known again under any name: through links, `..`, or another letter case."""

    def __init__(self) -> None:
        self._paths: dict[Hashable, Path] = {}

    def add(self, path: Path) -> None:
        self._paths[_identity(path)] = path

    def find(self, path: Path) -> Path | None:
        """The name under which it was added."""
        identity = _identity(path)
        known = self._paths.get(identity)
        # The number of a deleted file may have gone to a new one.
        return known if known and _identity(known) == identity else None


@dataclass
class _Ledger:
    read: _Files = field(default_factory=_Files)
    claimed: _Files = field(default_factory=_Files)


_current: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


def keeping() -> AbstractContextManager:
    """For the length of one job."""
    return holding(_current, _Ledger())


def record_read(paths: Iterable[Path]) -> None:
    """The job reads those of these that are files, now or later."""
    if ledger := _current.get():
        for path in filter(Path.is_file, paths):
            if output := ledger.claimed.find(path):
                raise _overwriting(output, path)
            ledger.read.add(path)


def claim(path: Path) -> None:
    """The job is to write this file, as one of its outputs."""
    check_unread(path)
    if ledger := _current.get():
        if ledger.claimed.find(path):
            raise InputError(f"Two outputs would be written to {path}. Give one of them another name.")
        ledger.claimed.add(path)


def check_unread(path: Path) -> None:
    ledger = _current.get()
    if ledger and (source := ledger.read.find(path)):
        raise _overwriting(path, source)


def _identity(path: Path) -> Hashable:
    """What `samefile` compares or, for a file that is yet to be, its place."""
    try:
        status = path.stat()
    except OSError:
        return normcase(realpath(path))
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else normcase(realpath(path))


def _overwriting(output: Path, source: Path) -> InputError:
    what = "an input" if output == source else f"the input {source}"
    return InputError(f"{output} is {what}, and would be overwritten. Give the output another name.")


def expanded(name: str | os.PathLike[str]) -> Path:
    """The path that a user means: `~` is the home folder, in Python as in a shell."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser fails on a name such as ~draft.csv)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move the file or folder written there to `path` if the block succeeds."""
    check_unread(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            # Windows moves nothing onto a folder, even an empty one. This fails for one that holds anything.
            path.rmdir()
        scratch.replace(path)
    finally:
        remove(scratch)


def write_for_all(path: Path, write: Callable[[Path], object]) -> None:
    """The first process writes the file or folder, atomically, and the others wait for it."""
    if processes.is_writer():
        with atomic(path) as scratch:
            write(scratch)
    processes.wait()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Around the reading of a file in a run, and nothing else. Parsers meet damage with exceptions of every kind."""
    try:
        yield path
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is missing or damaged ({first_line(error)}). Restore it, or train into a new folder."
        ) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


@contextmanager
def disk_errors() -> Iterator[None]:
    """The writers of safetensors and torch report a full disk with their own exceptions. Make those OSErrors."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and re.search(
            "os error|I/O error|enforce fail at inline_container", str(error)
        ):
            raise OSError(f"a file could not be written, perhaps because the disk is full ({error})") from error
        raise
