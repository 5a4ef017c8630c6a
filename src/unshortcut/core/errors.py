"""The two ways in which a job fails. The command line turns them into exit codes 2 and 1."""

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
