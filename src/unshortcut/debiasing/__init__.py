"""Debiasing recipes. Each is one file here, and one line in `options.METHODS`."""

from pkgutil import resolve_name
from typing import Any

from unshortcut.core.flags import check_choice
from unshortcut.core.options import METHODS


def find_method(name: str) -> Any:
    check_choice("method", name, list(METHODS))
    return resolve_name(f"{__name__}.{METHODS[name]}")
