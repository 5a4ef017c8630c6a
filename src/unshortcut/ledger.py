"""What a job reads and what it is to write, so that it never writes over its own input.

Readers call `record_read`, and a job calls `claim` for its outputs before any long work. If they name the same file,
whichever comes second is refused.
"""

from collections.abc import Hashable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from os.path import normcase, realpath
from pathlib import Path

from unshortcut.ambient import holding
from unshortcut.errors import InputError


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
    if (ledger := _current.get()) and (source := ledger.read.find(path)):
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
