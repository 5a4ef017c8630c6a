"""From a recipe that takes its options as one record to a public function that takes them as keyword arguments."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from unshortcut.core import context
from unshortcut.core.console import collecting_notes
from unshortcut.core.errors import RunError
from unshortcut.core.files import keeping
from unshortcut.core.flags import Flag, Options, flag, flags_of, speaking_of

P = ParamSpec("P")
Given = TypeVar("Given", bound=Options)
Found = TypeVar("Found")

_SAVE_MEMORY = {"accumulation": "raise", "batch_size": "lower", "max_length": "lower", "image_size": "lower"}
# As torch says it on a GPU, on a CPU, and on a CPU under Windows.
_NO_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")


def job(options: Callable[P, Given]) -> Callable[[Callable[[Given], Found]], Callable[P, Found]]:
    """Type checkers, editors and `help` all see the fields of `options` as the function's own arguments."""

    def decorate(recipe: Callable[[Given], Found]) -> Callable[P, Found]:
        flags = flags_of(options)

        @wraps(recipe)
        def function(*args: P.args, **kwargs: P.kwargs) -> Found:
            _check_keywords(recipe.__name__, kwargs, flags)
            with speaking_of({} if context.in_shell.get() else flags):
                return _run(recipe, options(*args, **kwargs))

        signature = inspect.signature(options).replace(return_annotation=recipe.__annotations__["return"])
        parameters = [each.replace(annotation=_bare(each.annotation)) for each in signature.parameters.values()]
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__annotations__ = {each.name: each.annotation for each in parameters} | {
            "return": signature.return_annotation
        }
        arguments = "\n".join(f"    {each.name}: {flags[each.name].help}" for each in parameters)
        parts = inspect.getdoc(options), inspect.getdoc(recipe), f"Args:\n{arguments}"
        function.__doc__ = "\n\n".join(filter(None, parts))
        return function

    return decorate


def _check_keywords(function: str, given: Iterable[str], flags: Mapping[str, Flag]) -> None:
    for keyword in given:
        if keyword not in flags:
            close = get_close_matches(keyword, flags, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"help({function}) lists those that it has."
            raise TypeError(f"{function}() has no argument {keyword!r}. {hint}")


def _run(recipe: Callable[[Given], Found], options: Given) -> Found:
    """Collect the job's notes, and put the machine's failures in words."""
    try:
        with (
            context.holding(context.encoding, getattr(options, "encoding", None)),
            context.holding(context.header, getattr(options, "header", "auto")),
            context.holding(context.trusts_models, getattr(options, "trust_model", False)),
            collecting_notes(),
            keeping(),
        ):
            return recipe(options)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            flags = flags_of(type(options))
            remedies = [f"{verb} {flag(flags[name].name)}" for name, verb in _SAVE_MEMORY.items() if name in flags]
            raise RunError(f"Out of memory. {', or '.join([*remedies, 'use fewer rows']).capitalize()}.") from error
        raise
    except OSError as error:
        raise RunError(f"Stopped: {error}. What was finished is whole: mend this and repeat the command.") from error


def _bare(annotation: Any) -> Any:
    return annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation
