"""A job's options as the flags of a command."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import typer

from unshortcut.cli import shell
from unshortcut.errors import InputError
from unshortcut.flags import Argument, Flag, Options, flags_of


def add_command(app: typer.Typer, name: str, options: type[Options], handle: Callable[..., None]) -> None:
    """`handle` gets the keyword arguments for Python, and then any flags that it declares itself."""
    flags = flags_of(options)

    def command(**given: Any) -> None:
        with shell.running():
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
    from unshortcut.labelled.loading import name_of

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
