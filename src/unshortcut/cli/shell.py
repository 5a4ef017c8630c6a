"""Talking to the user's shell: exit codes, results on stdout, and the one question that we ask."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from unshortcut import ambient, processes
from unshortcut.console import command_line, printable, say
from unshortcut.errors import InputError, RunError
from unshortcut.files import expanded

if TYPE_CHECKING:
    from unshortcut.results import Results
    from unshortcut.results.shown import Shown

FAILED, BAD_INPUT, FOUND, INTERRUPTED = 1, 2, 3, 130


@contextmanager
def running() -> Iterator[None]:
    """Turn errors into a sentence and an exit code, and keep other libraries' prints off stdout."""
    # Pillow warns of odd metadata in pictures that it reads well.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with redirect_stdout(sys.stderr), ambient.holding(ambient.in_shell, True):
            yield
    except (InputError, RunError) as error:
        # Any process may be the one that failed, so this does not go through `say`.
        print(printable(f"error: {error}"), file=sys.stderr)
        raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None
    except KeyboardInterrupt:
        say("Interrupted. Repeat the command to go on from what was saved.")
        raise typer.Exit(INTERRUPTED) from None


def show(results: "Shown", out: str | Path | None, *, as_json: bool) -> None:
    from unshortcut.report import terminal

    if as_json:
        print_json(results.to_dict())
    else:
        terminal.show(results)
    if out and (report := expanded(out) / "report.html").is_file():
        say(f"\nReport: {report}")
        if report.with_name("model").is_dir():
            say(f"Model:  {report.with_name('model')}")


def print_json(value: object) -> None:
    if processes.is_writer():
        print(json.dumps(value, indent=2))


def print_text(text: str) -> None:
    if processes.is_writer():
        print(printable(text))


def with_consent(train: Callable[[Sequence[str] | None], "Results"], shortcuts: Sequence[str] | None) -> "Results":
    """Train. If no shortcut was named, ask which to remove or, with nobody to ask, give the command to paste."""
    from unshortcut.discovery.suspects import ShortcutNeededError

    try:
        return train(shortcuts)
    except ShortcutNeededError as needed:
        names = [suspect.name for suspect in needed.suspects]
        if not names:
            raise
        if not (sys.stdin.isatty() and sys.stderr.isatty() and processes.count() == 1):
            command = command_line([*sys.argv[1:], "--shortcut", names[0]])
            raise InputError(f"{needed}\nIf the strongest is a shortcut, run:\n  {command}") from None
        say(str(needed))
    for name in names:
        if typer.confirm(printable(f"Is {name} a shortcut, which the model should not use?"), err=True):
            return train([name])
    raise InputError("No shortcut was chosen, so nothing was trained.")
