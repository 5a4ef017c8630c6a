"""Records to JSON values, and back."""

from __future__ import annotations

from functools import cache
from typing import Any

from pydantic import TypeAdapter

FORMAT = 2


def to_plain(record: Any) -> Any:
    """A record as JSON values."""
    return _adapter(type(record)).dump_python(record, mode="json")


def from_plain(kind: Any, values: Any) -> Any:
    """The record of type `kind` that `to_plain` turned into `values`."""
    return _adapter(kind).validate_python(values)


_adapter: Any = cache(TypeAdapter)
