"""Writing files so that a reader, or a crash, sees all of one or none of it."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unshortcut import processes

PARTIAL = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move the file or folder written there to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        yield scratch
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
