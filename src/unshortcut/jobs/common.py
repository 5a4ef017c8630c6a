"""The steps that several jobs share."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from unshortcut.console import collecting_notes, say
from unshortcut.data.columns import Schema
from unshortcut.data.examples import Examples, load_matching
from unshortcut.data.tables import Source
from unshortcut.errors import InputError, RunError
from unshortcut.report.verdict import verdict_on
from unshortcut.results import Results, Shown
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.settings import Reading, several
from unshortcut.shortcuts.spec import Shortcut

Specs: TypeAlias = str | Shortcut | Sequence[str | Shortcut] | None
Names: TypeAlias = str | Sequence[str] | None
Tests: TypeAlias = Mapping[str, Source] | Source | None
LabelMap: TypeAlias = Mapping[str, str | Sequence[str]] | None
Found = TypeVar("Found", bound=Shown)


@contextmanager
def job() -> Iterator[list[str]]:
    """Collect the job's notes, and put the machine's failures in words."""
    try:
        with collecting_notes() as notes:
            yield notes
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error):
            raise RunError(
                "Out of memory. Raise --accumulation, or lower --batch-size, --max-length, --image-size or --max-rows."
            ) from error
        raise
    except OSError as error:
        raise RunError(f"Stopped: {error}. What was finished is whole: mend this and repeat the command.") from error


def named_tests(tests: Tests) -> dict[str, Source]:
    """A test set without a name is called after its file."""
    if tests is None or (isinstance(tests, Mapping) and not tests):
        return {}
    if isinstance(tests, Mapping):
        return dict(tests)
    sources = several(tests) if isinstance(tests, list | tuple) else [tests]
    named = {test_name(source): source for source in sources}
    if len(named) < len(sources):
        raise InputError("Two test sets have the same name. Give each its own, as NAME=FILE.")
    return named


def test_name(source: Source) -> str:
    return Path(source).name.split(".")[0] or "test" if isinstance(source, str | os.PathLike) else "test"


def load_tests(tests: Tests, schema: Schema, classes: Sequence[str], reading: Reading) -> dict[str, Examples]:
    return {
        name: load_matching(source, schema, classes, reading, "test") for name, source in named_tests(tests).items()
    }


def load_held_out(source: Source, data: Examples, reading: Reading, split: str) -> Examples:
    """Rows that must have the very classes of `data`."""
    rows = load_matching(source, data.schema, data.classes, reading, split)
    if rows.classes != data.classes:
        raise InputError(f"{rows.name} has coarser classes than {data.name}. Only a classifier's --test may have.")
    return rows


def results_about(data: Examples, kind: Literal["audit", "train", "evaluate"], **fields: Any) -> Results:
    return Results(
        kind=kind,
        data=data.name,
        rows=len(data),
        rows_skipped=data.rows_skipped,
        inputs=list(data.schema.inputs),
        label=data.schema.label,
        classes=dict(zip(data.classes, data.class_counts.tolist(), strict=True)),
        **fields,
    )


def manifest_for(data: Examples, kind: str, reading: Reading, **fields: Any) -> Manifest:
    return Manifest(
        **{"data_hash": data.digest, **fields}, kind=kind, classes=data.classes, reading=reading, **vars(data.schema)
    )


def open_output(out: str | Path | None, kind: str) -> RunFolder | None:
    folder = None if out is None else RunFolder(out)
    if folder:
        folder.check_usable(kind)
    return folder


def already_finished(folder: RunFolder, has_these_tests: Callable[[Any], bool]) -> Any:
    """The run's results, or None if there is work left to do."""
    if not (folder.results_file.exists() and has_these_tests(results := folder.results())):
        return None
    say(f"{folder.path} is finished. These are its results.")
    return results


def finish(results: Found, notes: Sequence[str], folder: RunFolder | None) -> Found:
    """Add the notes and the verdict, and write the results and the report if there is a folder for them."""
    noted = replace(results, notes=list(notes))  # type: ignore[type-var]
    results = replace(noted, verdict=verdict_on(noted))  # type: ignore[type-var]
    if folder:
        from unshortcut.report.page import render

        folder.save_results(results, render(results))
    return results
