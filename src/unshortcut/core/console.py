"""Notes, progress bars and commands to paste. Text from the data is shown, never interpreted."""

import re
import shlex
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from unshortcut.core import processes
from unshortcut.core.context import holding

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LOG_LINES = 30
# The time left follows the recent pace, since updates can slow severalfold after a warm-up.
_PACE_SECONDS = 300
_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)
_muted = ContextVar("muted", default=False)
_hides_bars = ContextVar("hides_bars", default=False)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def command_line(words: Iterable[object]) -> str:
    """A command of ours, to paste into a POSIX shell or, on Windows, into PowerShell."""
    return " ".join(["unshortcut", *(shell_word(str(word)) for word in words)])


def shell_word(word: str) -> str:
    return _for_powershell(word) if sys.platform == "win32" else _for_posix(word)


def _for_posix(word: str) -> str:
    if not CONTROLS.search(word):
        return shlex.quote(word)
    # Between $' and ', the shell turns these escapes back into the characters that a terminal cannot show.
    escaped = word.replace("\\", "\\\\").replace("'", "\\'")
    return "$'" + CONTROLS.sub(lambda match: _as_bytes(match[0]), escaped) + "'"


def _as_bytes(character: str) -> str:
    # A file name that is not Unicode has its bytes as surrogates.
    errors = "surrogateescape" if "\udc80" <= character <= "\udcff" else "surrogatepass"
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors=errors))


def _for_powershell(word: str) -> str:
    """Double quotes where they are safe, since cmd.exe knows no others. To PowerShell, curly ones are quotes too."""
    if re.fullmatch(r"--[\w-]+|[\w./\\][\w./\\:+=-]*", word):
        return word
    if not re.search(r'[$`%"“”„]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def plain_console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, quiet=not processes.is_writer())


def say(text: str) -> None:
    plain_console(stderr=True).print(printable(text), soft_wrap=True)


def note(text: str) -> None:
    """Tell the user what was assumed or left out. A job keeps its notes in its results, each once."""
    notes = _collected.get()
    if notes is not None:
        if text in notes:
            return
        notes.append(text)
    if not _muted.get():
        say(f"note: {text}")


def collecting_notes() -> AbstractContextManager:
    return holding(_collected, [])


def notes_so_far() -> list[str]:
    return list(_collected.get() or [])


@contextmanager
def muted_notes() -> Iterator[None]:
    """For a step that is borrowed from another job, whose notes would speak of that job's flags."""
    with holding(_muted, True), collecting_notes():
        yield


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left (in a log file, an occasional line). Yields the function that advances it."""
    console = plain_console(stderr=True)
    if _hides_bars.get():
        yield lambda _: None
        return
    if not (console.is_terminal or console.is_jupyter):
        yield _LogLines(title, total, done).advance
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, speed_estimate_period=_PACE_SECONDS
    ) as bar:
        task = bar.add_task(printable(title), total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)


def hidden_progress() -> AbstractContextManager:
    """For a step that is repeated many times under a bar of its own."""
    return holding(_hides_bars, True)


class _LogLines:
    def __init__(self, title: str, total: int | None, done: int) -> None:
        self.title, self.total, self.done = title, total, done
        self.lines = deque([(time.monotonic(), done)], maxlen=_PACE_SECONDS // _SECONDS_BETWEEN_LOG_LINES)

    def advance(self, steps: int) -> None:
        self.done += steps
        now = time.monotonic()
        (then, done_then), (latest, _) = self.lines[0], self.lines[-1]
        if now - latest < _SECONDS_BETWEEN_LOG_LINES:
            return
        self.lines.append((now, self.done))
        if self.total is None:
            say(f"{self.title}: {self.done:,}")
            return
        left = (now - then) * (self.total - self.done) / max(self.done - done_then, 1)
        say(f"{self.title}: {self.done:,}/{self.total:,}, {timedelta(seconds=round(left))} left")
