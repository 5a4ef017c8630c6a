"""What holds for everything that a job opens or says, however deep in it that happens."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

encoding: ContextVar[str | None] = ContextVar("encoding", default=None)
header = ContextVar("header", default="auto")
trusts_models = ContextVar("trusts_models", default=False)
in_shell = ContextVar("in_shell", default=False)


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
