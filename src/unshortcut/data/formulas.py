"""The guard that keeps a spreadsheet from running a cell of text as a formula, and its exact inverse."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"-|[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def could_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)


def guarded(text: str) -> str:
    """Text that already looks guarded gets one more ', so that taking one off always gives it back."""
    return "'" + text if could_run(text.lstrip("'")) else text


def is_guarded(text: str) -> bool:
    return text.startswith("'") and could_run(text.lstrip("'"))
