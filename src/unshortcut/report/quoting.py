"""The user's names within our sentences: between backticks, as in Markdown."""

import re
from collections.abc import Iterable

# A span stands apart from the words around it, so a stray backtick within a word opens nothing.
CODE_SPAN = re.compile(r"(?<![^\s(])(?P<fence>`+)(?!`)(?P<pad> ?)(?P<text>.+?)(?P=pad)(?<!`)(?P=fence)(?![\w`])")
_LONGEST = 60


def shortened(text: str, longest: int = _LONGEST) -> str:
    """One line, with an ellipsis if it was cut."""
    text = text.replace("\n", "\\n")
    return text if len(text) <= longest else text[: longest - 1] + "…"


def code(name: str) -> str:
    """The fence is longer than any run of backticks in the name."""
    name = shortened(name)
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"


def codes(names: Iterable[str], most: int = 5) -> str:
    return joined([code(name) for name in names], most)


def joined(phrases: list[str], most: int = 5) -> str:
    """A, B and C, with a long list cut short."""
    *others, last = phrases if len(phrases) <= most else [*phrases[:most], f"{len(phrases) - most:,} more"]
    return f"{', '.join(others)} and {last}" if others else last
