"""The notation KIND[:ARG[,ARG]...][+option=value]..."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from unshortcut.core.console import CONTROLS
from unshortcut.core.files import expanded

_OPTION = re.compile(r"(?<!\\)\+([a-z][a-z_-]*)=")
_ESCAPE = re.compile(r"\\([+,])|\\u([0-9a-fA-F]{4})")
_TAKES_A_LIST = ("overlap", "words", "length", "swap", "delete")
# A regular expression has escapes and plus signs of its own, so it is taken as it stands.
_TAKES_A_REGEX = ("pattern", "strip")
_OPTION_OF_A_REGEX = re.compile(r"\+(column|folds|share|weight|from)=")
_AMERICAN = {"color": "colour", "gray": "grey", "recolor": "recolour"}


class Shortcut:
    r"""A shortcut, for names that are awkward in a string. There a literal + or , is written \+ or \,,
    and a control character as in \u202b.

    >>> Shortcut("only", "hypothesis", model="lstm")
    Shortcut.parse('only:hypothesis+model=lstm')
    """

    def __init__(self, kind: str, *args: str, **options: object) -> None:
        self.kind = _AMERICAN.get(kind, kind)
        self.args = tuple(map(str, args))
        self.options = {name.replace("_", "-"): str(value) for name, value in options.items()}

    @classmethod
    def parse(cls, spec: "str | Shortcut") -> "Shortcut":
        if isinstance(spec, Shortcut):
            return spec
        is_a_regex = spec.partition(":")[0].strip().lower() in _TAKES_A_REGEX
        head, *rest = (_OPTION_OF_A_REGEX if is_a_regex else _OPTION).split(spec)
        kind, _, argument = head.partition(":")
        kind = kind.strip().lower()
        args = re.split(r"(?<!\\),", argument) if kind in _TAKES_A_LIST else [argument]
        parsed = cls(kind, *(arg if is_a_regex else _unescaped(arg.strip()) for arg in args if arg.strip()))
        parsed.options = {
            name.replace("_", "-"): _unescaped(value) for name, value in zip(rest[::2], rest[1::2], strict=True)
        }
        return parsed

    def covers(self, spec: str, key: Callable[[str], str] = str.casefold) -> bool:
        """Whether it is of this kind, with these arguments (by `key`) if any are given here. Options do not count."""
        other = Shortcut.parse(spec)
        ours, theirs = (set(map(key, each.args)) for each in (self, other))
        return self.kind == other.kind and (not ours or ours == theirs)

    def __str__(self) -> str:
        args = [_escaped(arg).replace(",", "\\,") if self.kind in _TAKES_A_LIST else _escaped(arg) for arg in self.args]
        if self.kind in _TAKES_A_REGEX:
            args = [_spelled_out(arg) for arg in self.args]
        options = "".join(f"+{name}={_escaped(value)}" for name, value in sorted(self.options.items()))
        return self.kind + (":" + ",".join(args) if args else "") + options

    def __repr__(self) -> str:
        return f"Shortcut.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shortcut) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def files_in(args: Sequence[str] | Shortcut) -> list[Path]:
    """Those that the arguments name, as @FILE."""
    if isinstance(args, Shortcut):
        args = () if args.kind in _TAKES_A_REGEX else args.args
    return [expanded(arg[1:]) for arg in args if arg.startswith("@")]


def _escaped(text: str) -> str:
    """A terminal cannot show a control character, so a name that is to be pasted spells it out."""
    text = re.sub(r"\\(?=u([0-9a-fA-F]{4}))", lambda match: r"\u005c" if _is_spelled(match[1]) else "\\", text)
    return re.sub(r"\+(?=[a-z][a-z_-]*=)", r"\\+", _spelled_out(text))


def _spelled_out(text: str) -> str:
    return CONTROLS.sub(lambda match: rf"\u{ord(match[0]):04x}", text)


def _unescaped(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        mark, code = escape.groups()
        if mark:
            return mark
        return chr(int(code, 16)) if _is_spelled(code) else escape[0]

    return _ESCAPE.sub(meaning, text)


def _is_spelled(code: str) -> bool:
    r"""Only control characters and the backslash are, so a path such as C:\u2024 stays as it is."""
    character = chr(int(code, 16))
    return character == "\\" or bool(CONTROLS.match(character))
