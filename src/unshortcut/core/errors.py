"""The two ways in which a job fails, which the command line turns into exit codes 2 and 1; and quoting for messages."""

import re
from collections.abc import Iterable


class InputError(ValueError):
    """The data or the arguments cannot be used. The message names the cause and the remedy."""


class RunError(RuntimeError):
    """Work that had started could not finish."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)[:60]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' if number != 1 else ''}"


def shortened(text: str, longest: int = 60) -> str:
    """One line. It is cut in the middle, since long names often differ only at their ends."""
    text, end = text.replace("\n", "\\n"), longest // 3
    return text if len(text) <= longest else f"{text[: longest - end - 1]}…{text[-end:]}"


def code(name: str) -> str:
    """The fence is longer than any run of backticks in the name."""
    name = shortened(name)
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"
