"""Talking to the user's shell: options as flags, exit codes, results on stdout, and the one question that we ask."""

import inspect
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import MISSING, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_type_hints

import typer

from unshortcut.core import context, processes
from unshortcut.core.console import command_line, printable, say
from unshortcut.core.errors import InputError, RunError
from unshortcut.core.files import expanded
from unshortcut.core.flags import Argument, Flag, Options, flags_of

if TYPE_CHECKING:
    from unshortcut.core.results import Results
    from unshortcut.core.results.base import Shown

FAILED, BAD_INPUT, FOUND, INTERRUPTED = 1, 2, 3, 130


def add_command(app: typer.Typer, name: str, options: type[Options], handle: Callable[..., None]) -> None:
    """`handle` gets the keyword arguments for Python, and then any flags that it declares itself."""
    flags = flags_of(options)

    def command(**given: Any) -> None:
        with running():
            arguments = dict(_arguments(flags, given))
        handle(arguments, **{keyword: given[keyword] for keyword in own})

    own = dict(list(inspect.signature(handle).parameters.items())[1:])
    parameters = [*_parameters(options), *(each.replace(kind=each.KEYWORD_ONLY) for each in own.values())]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    app.command(name, help=re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.getdoc(options) or ""))(command)


def _parameters(options: type[Options]) -> Iterator[inspect.Parameter]:
    def parameter(keyword: str, kind: Any, declaration: Any, default: Any) -> inspect.Parameter:
        annotation = Annotated[kind, declaration]
        return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    hints = get_type_hints(options)
    for field in fields(options):
        flag, types = flags_of(options)[field.name], get_args(hints[field.name]) or [hints[field.name]]
        kind: Any = next((each for each in (bool, int, float) if each in types), str)
        default = False if flag.name.startswith("--no-") else None if flag.many else field.default
        if field.default is MISSING and not flag.may_be_left_out:
            default = inspect.Parameter.empty
        if isinstance(flag, Argument):
            declaration = typer.Argument(metavar=flag.metavar, help=flag.help)
        else:
            declaration = typer.Option(flag.name, metavar=flag.metavar, help=flag.help, rich_help_panel=flag.panel)
        yield parameter(field.name, list[kind] if flag.many else kind, declaration, default)
        if flag.off:
            switch = typer.Option(flag.off[0], help=flag.off[1], rich_help_panel=flag.panel)
            yield parameter(f"no_{field.name}", bool, switch, False)


def _arguments(flags: dict[str, Flag], given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for keyword, flag in flags.items():
        value = given[keyword]
        if flag.off and given[f"no_{keyword}"]:
            yield keyword, None
        elif flag.name.startswith("--no-"):
            yield keyword, not value
        elif flag.many in ("pairs", "sums", "files"):
            yield keyword, _by_name(flag, value or [])
        elif value is not None:
            yield keyword, value


def _by_name(flag: Flag, values: list[str]) -> dict[str, Any]:
    from unshortcut.tasks.loading import name_of

    found: dict[str, str] = {}
    option = "each" if isinstance(flag, Argument) else flag.name
    for value in values:
        name, _, rest = value.partition("=")
        if flag.many == "files" and ("=" not in value or Path(value).exists()):
            name, rest = name_of(value), value
        if not (name and rest):
            raise InputError(f"Write {option} as {flag.metavar}, not {value!r}.")
        if found.setdefault(name, rest) != rest:
            raise InputError(f"The name {name!r} is given twice. Write {option} as {flag.metavar}, with its own name.")
    return {name: rest.split("+") if flag.many == "sums" else rest for name, rest in found.items()}


@contextmanager
def running() -> Iterator[None]:
    """Turn errors into a sentence and an exit code, and keep other libraries' prints off stdout."""
    # Pillow warns of odd metadata in pictures that it reads well.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with redirect_stdout(sys.stderr), context.holding(context.in_shell, True):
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


def exit_on(failures: Sequence[str]) -> None:
    if failures:
        say(f"Check failed: {'; '.join(failures)}.")
        raise typer.Exit(FOUND)


def print_json(value: object) -> None:
    if processes.is_writer():
        print(json.dumps(value, indent=2))


def print_text(text: str) -> None:
    if processes.is_writer():
        print(printable(text))


def with_consent(train: Callable[[Sequence[str] | None], "Results"], shortcuts: Sequence[str] | None) -> "Results":
    """Train. If no shortcut was named, ask which to remove or, with nobody to ask, give the command to paste."""
    from unshortcut.shortcuts.discovery.suspects import ShortcutNeededError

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
