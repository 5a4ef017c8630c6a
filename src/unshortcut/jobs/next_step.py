"""What to run next, ready to paste: a command or, for data that is only in memory, a call in Python."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path, PurePath
from typing import Any

from unshortcut.core.console import command_line
from unshortcut.core.flags import Argument, Flag, Options, flags_of, several
from unshortcut.core.options import DataOptions, PredictOptions
from unshortcut.core.results import Results
from unshortcut.core.spec import Shortcut
from unshortcut.data.tables import Source, paths_of
from unshortcut.jobs.options import CleanOptions, PredictToFileOptions, RepairOptions, StressOptions, TrainOptions
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.loading import named_sources


def train_command(source: Source, data: Examples, options: Options, **cure: Any) -> str:
    """The `cure` is `shortcuts` or `edits`, with any other arguments."""
    columns = data.schema.as_options()
    tests = {name: named_sources(getattr(options, name, None)) for name in ("tests", "challenges")}
    kept = {**columns, **tests, **options.given(DataOptions), **columns}
    last = {"symmetric": getattr(options, "symmetric", False), **cure, "out": "runs/debiased"}
    return _spelled("train", "train", flags_of(TrainOptions), {"data": source, **kept, **last})


def stress_command(source: Source, data: Examples, options: Options, edits: Sequence[str]) -> str:
    """With a place for the user's own model."""
    columns = data.schema.as_options()
    kept = {**columns, **options.given(DataOptions), **columns, "label_map": None}
    flags = flags_of(StressOptions)
    return _spelled("stress", "stress", flags, {"model": "MODEL", "data": source, **kept, "edits": list(edits)})


def clean_command(
    source: Source, data: Examples, options: Options, findings: Sequence[str], out: object = "cleaned"
) -> str:
    columns = data.schema.as_options()
    kept = {**columns, **options.given(DataOptions), **columns, "symmetric": getattr(options, "symmetric", False)}
    return _spelled(
        "clean", "clean", flags_of(CleanOptions), {"data": source, **kept, "strip": findings, "out": str(out)}
    )


def predict_command(folder: RunFolder, source: Source, options: Options, results: Results | None = None) -> str:
    free = results and results.better_free_fix
    # In training, `model` is where the run started.
    arguments = {"run": folder.path, "data": source, **options.given(PredictOptions), "model": None}
    arguments |= {"subtract": free and free.strength, "out": "predictions.csv"}
    return _spelled("predict", "predict_to_file", flags_of(PredictToFileOptions), arguments)


def repair_command(options: StressOptions, edits: Sequence[Shortcut], shortcuts: Sequence[str]) -> str:
    flags = flags_of(RepairOptions)
    kept = {
        name: value
        for name, value in options.given(StressOptions).items()
        if name in flags and name not in ("out", "max_calls", "data")
    }
    out = next(
        name
        for name in chain(["runs/repaired"], (f"runs/repaired-{n}" for n in count(2)))
        if not Path(name).exists() and name != str(options.out)
    )
    cure = {"edits": list(map(str, edits)), "shortcuts": list(shortcuts), "out": out}
    return _spelled("repair", "repair", flags, {"model": options.model, "data": options.data, **kept, **cure})


def after_repair_command(folder: RunFolder, options: RepairOptions, *, is_wrapper: bool) -> str:
    kept = {
        name: value
        for name, value in options.given(PredictOptions).items()
        if name in flags_of(RepairOptions) and name not in ("data", "model")
    }
    arguments = {"run": folder.path, "data": options.model if options.data is None else options.data, **kept}
    if is_wrapper:
        arguments["model"] = options.model
    return _spelled(
        "predict", "predict_to_file", flags_of(PredictToFileOptions), arguments | {"out": "predictions.csv"}
    )


def _spelled(command: str, function: str, flags: Mapping[str, Flag], arguments: Mapping[str, Any]) -> str:
    sources = {name: arguments[name] for name in ("model", "data") if arguments.get(name) is not None}
    given = {name: value for name, value in arguments.items() if name in sources or value}
    tests = [*given.get("tests", {}).values(), *given.get("challenges", {}).values()]
    if all(map(paths_of, sources.values())) and all(len(paths_of(each) or ()) == 1 for each in tests):
        words = [word for name, value in given.items() for word in _words(flags[name], value)]
        return command_line([command, *words])
    written = []
    for name, value in given.items():
        spelled = _python(value, stand_in=name)
        written.append(spelled if isinstance(flags[name], Argument) else f"{name}={spelled}")
    return f"unshortcut.{function}({', '.join(written)})"


def _words(flag: Flag, value: Any) -> Iterator[str]:
    if isinstance(flag, Argument):
        yield from paths_of(value) or ()
    elif flag.metavar is None:
        yield flag.name
    elif isinstance(value, Mapping):
        for name, each in value.items():
            yield from (flag.name, f"{name}={'+'.join(map(str, several(each)))}")
    else:
        for each in several(value):
            yield from (flag.name, str(each))


def _python(value: Any, stand_in: str) -> str:
    """Data that is only in memory has no name that we could know, so it gets the `stand_in`."""
    if isinstance(value, str | int | float | PurePath):
        return repr(str(value) if isinstance(value, PurePath) else value)
    if paths_of(value):
        return repr(paths_of(value))
    if isinstance(value, Mapping) and stand_in not in ("data", "model"):
        entries = (
            f"{name!r}: {_python(each, name if name.isidentifier() else 'rows')}" for name, each in value.items()
        )
        return "{" + ", ".join(entries) + "}"
    return stand_in
