"""From a recipe that takes its options as one record to a public function that takes them as keyword arguments."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from unshortcut.core import context
from unshortcut.core.console import collecting_notes
from unshortcut.core.errors import InputError, RunError
from unshortcut.core.files import keeping
from unshortcut.core.flags import Flag, Options, flags_of

P = ParamSpec("P")
Given = TypeVar("Given", bound=Options)
Found = TypeVar("Found")

_SAVE_MEMORY = {"accumulation": "raise", "batch_size": "lower", "max_length": "lower", "image_size": "lower"}
# As torch says it on a GPU, on a CPU, and on a CPU under Windows.
_NO_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")
# The user's own text: as `repr` quotes it, or between backticks.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`(?!--)[^`\n]+`)(?!\w)"""
_VALUE = r"'[^']*'|[^\s=]+=[^\s,]*[^\s,.]|[A-Z]{2,}\b|-?\d+(?:\.\d+)?\b|\w+:\S*\w|[a-z]+\d+\b"


def job(options: Callable[P, Given]) -> Callable[[Callable[[Given], Found]], Callable[P, Found]]:
    """Type checkers, editors and `help` all see the fields of `options` as the function's own arguments."""

    def decorate(recipe: Callable[[Given], Found]) -> Callable[P, Found]:
        flags = flags_of(options)

        @wraps(recipe)
        def function(*args: P.args, **kwargs: P.kwargs) -> Found:
            try:
                return _run(recipe, options(*args, **kwargs))
            except (InputError, RunError) as error:
                if context.in_shell.get():
                    raise
                public = InputError if isinstance(error, InputError) else RunError
                reworded = public(_with_keywords(str(error), flags)).with_traceback(error.__traceback__)
                raise reworded from error.__cause__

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
            remedies = [f"{verb} {flags[name].name}" for name, verb in _SAVE_MEMORY.items() if name in flags]
            raise RunError(f"Out of memory. {', or '.join([*remedies, 'use fewer rows']).capitalize()}.") from error
        raise
    except OSError as error:
        raise RunError(f"Stopped: {error}. What was finished is whole: mend this and repeat the command.") from error


def _bare(annotation: Any) -> Any:
    return annotation.__origin__ if hasattr(annotation, "__metadata__") else annotation


def _with_keywords(message: str, flags: Mapping[str, Flag]) -> str:
    """Messages are written for the command line. In Python, `--rename a=b` becomes `rename={'a': 'b'}`."""
    switches = {flag.off[0]: f"`{keyword}=None`" for keyword, flag in flags.items() if flag.off}
    keywords = {flag.name: keyword for keyword, flag in flags.items()}

    def reworded(match: re.Match[str]) -> str:
        if match["quoted"]:
            return match[0]
        name, *value = re.split("[ =]", match["flag"], maxsplit=1)
        if name in switches:
            return switches[name]
        return f"`{_as_python(keywords[name], flags[keywords[name]], value[0] if value else None)}`"

    spellings = "|".join([*map(_with_a_value, flags.values()), *(rf"{name}(?![\w-])" for name in switches)])
    return re.sub(rf"(?P<quoted>{_QUOTED})|`?(?<![\w-])(?P<flag>{spellings})`?", reworded, message)


def _with_a_value(flag: Flag) -> str:
    """A pattern for the flag, and for the value after it if there is one."""
    values = "|".join([_VALUE, *(rf"{each}(?![\w-])" for each in flag.choices)])
    return rf"{flag.name}(?![\w-])" + (rf"(?:[ =](?:{values}))?" if flag.metavar else "")


def _as_python(keyword: str, flag: Flag, value: str | None) -> str:
    if flag.metavar is None:
        return f"{keyword}={not flag.name.startswith('--no-')}"
    if value is None:
        return keyword
    name, is_pair, rest = value.strip("'").partition("=")
    if is_pair and flag.many in ("pairs", "sums", "files"):
        return f"{keyword}={ {name: rest}!r}"
    return f"{keyword}={value if re.fullmatch(r'[-.0-9]+|[A-Z]+', value) else repr(value.strip(chr(39)))}"
