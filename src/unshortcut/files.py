"""Writing files so that a reader, or a crash, sees all of one or none of it; and reading them back."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unshortcut import ledger, processes
from unshortcut.errors import InputError

PARTIAL = ".partial-"


def expanded(name: str | os.PathLike[str]) -> Path:
    """The path that a user means: `~` is the home folder, in Python as in a shell."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser fails on a name such as ~draft.csv)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move the file or folder written there to `path` if the block succeeds."""
    ledger.check_unread(path)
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
