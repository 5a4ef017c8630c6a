"""An option is declared once, as a field of a dataclass. That gives its keyword argument, flag, help and check."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache
from types import MappingProxyType
from typing import Any, ClassVar, Literal, get_type_hints

from unshortcut.core.console import shell_word
from unshortcut.core.context import holding
from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import expanded

_OF_PATHS = {"FILE", "FOLDER", "DIR", "RUN", "MODEL", "NAME_OR_FOLDER"}


@dataclass(frozen=True)
class Flag:
    """`many` is what a repeated flag is in Python: a list of values or of sources, or a dictionary.

    For "pairs" each is NAME=VALUE; for "sums" NAME=A+B; for "files" NAME=FILE, where the name may be left out.
    `off` is a second flag, with its help, that sets the option to None.
    """

    metavar: str | None
    help: str
    name: str = ""
    many: Literal["values", "sources", "pairs", "sums", "files"] | None = None
    least: float | None = None
    choices: Sequence[str] = ()
    off: tuple[str, str] | None = None
    may_be_left_out: bool = False
    panel: str | None = None


class Argument(Flag):
    """On the command line it has a place, and no name."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """A job's options are the fields of one subclass, which inherits the groups that it shares with other jobs."""

    panel: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        for keyword, declared in flags_of(type(self)).items():
            value = getattr(self, keyword)
            if value is None:
                continue
            if declared.many == "values":
                object.__setattr__(self, keyword, several(value))
            is_path = declared.metavar in _OF_PATHS and isinstance(value, str | os.PathLike)
            if is_path and os.fspath(value).startswith("~"):
                object.__setattr__(self, keyword, str(expanded(value)))
            if declared.least is not None and not declared.least <= value < math.inf:
                raise InputError(f"{flag(declared.name)} must be at least {declared.least}, not {value}.")
            if declared.choices:
                check_choice(keyword, value, declared.choices)

    def only(self, group: type["Options"]) -> dict[str, Any]:
        """The values of those options that belong to the group."""
        return {keyword: getattr(self, keyword) for keyword in flags_of(group) if hasattr(self, keyword)}

    def given(self, group: type["Options"]) -> dict[str, Any]:
        """Of those, the ones that were changed from their defaults."""
        defaults = {field.name: field.default for field in fields(self) if field.default is not MISSING}
        return {
            name: value
            for name, value in self.only(group).items()
            if name in defaults and _differs(value, defaults[name])
        }


def _differs(value: Any, default: Any) -> bool:
    """A table cannot be compared with None."""
    return value is not None if default is None else value != default


def _flags_of(options: type[Options]) -> dict[str, Flag]:
    """By keyword. A subclass that narrows a field's type keeps its flag."""
    found = {}
    for group in reversed(options.__mro__):
        for keyword, hint in get_type_hints(group, include_extras=True).items():
            if keyword in vars(group).get("__annotations__", {}):
                for flag in (each for each in getattr(hint, "__metadata__", ()) if isinstance(each, Flag)):
                    name = flag.name or f"--{keyword.replace('_', '-')}"
                    found[keyword] = replace(flag, name=name, panel=flag.panel or vars(group).get("panel"))
    return found


flags_of: Callable[[Any], dict[str, Flag]] = cache(_flags_of)


_arguments: ContextVar[Mapping[str, Flag]] = ContextVar("arguments", default=MappingProxyType({}))


def speaking_of(arguments: Mapping[str, Flag]) -> AbstractContextManager:
    """While a job is called from Python, `flag` names these keyword arguments."""
    return holding(_arguments, arguments)


def flag(name: str, value: object = None, *, code: bool = False) -> str:
    """An option for a message, as the user would type it: `--rename a=b`, or in Python `rename={'a': 'b'}`.

    With `code`, a flag stands between backticks, as an argument always does.
    """
    for keyword, declared in _arguments.get().items():
        if declared.off and name == declared.off[0]:
            return f"`{keyword}=None`"
        if name in declared.name.split("/"):
            return f"`{_as_argument(keyword, declared, name, value)}`"
    typed = name if value is None else f"{name} {shell_word(str(value))}"
    return f"`{typed}`" if code else typed


def _as_argument(keyword: str, declared: Flag, name: str, value: object) -> str:
    if declared.metavar is None:
        return f"{keyword}={not name.startswith('--no-')}"
    if value is None:
        return keyword
    text = str(value)
    key, is_pair, rest = text.partition("=")
    if is_pair and declared.many in ("pairs", "sums", "files"):
        return f"{keyword}={ {key: rest}!r}"
    is_number_or_placeholder = re.fullmatch(r"[-.0-9]+|[A-Z]+", text)
    return f"{keyword}={text if is_number_or_placeholder else repr(text)}"


def several(value: Any) -> tuple[Any, ...]:
    """Let a caller write one value where a list of them is meant."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {option} {value!r}. Choose from {listed(choices, 20)}.")
