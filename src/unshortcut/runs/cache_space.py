"""Where the cache lies, how large it is, and keeping it within its limit."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock
from platformdirs import user_cache_path

from unshortcut import files
from unshortcut.errors import InputError

Kind = Literal[
    "baselines", "edited", "features", "helpers", "logits", "onnx", "patches", "shortcuts", "tokens", "written"
]
UNFINISHED, LOCK = "-unfinished", ".lock"
_GB = 10**9

_USUAL_LIMIT_GB = 20
# The folder is the user's choice and may hold their own files, so nothing with another name is ever deleted.
_OURS = re.compile(rf"({re.escape(files.PARTIAL)}\d+-)?[0-9a-f]{{32}}({UNFINISHED})?")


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
        if excess > 0 and entry.path != newest and entry.drop():
            excess -= entry.size
