"""The last step of every job."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from unshortcut.core import files, processes
from unshortcut.core.console import notes_so_far
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.results.base import Caveat, Shown, Verdict
from unshortcut.report.markdown import as_markdown
from unshortcut.runs.folder import RunFolder

Found = TypeVar("Found", bound=Shown)


def publish(
    results: Found,
    judge: Callable[[Any], Verdict | Iterable[str | Caveat]],
    folder: RunFolder | None = None,
    template: Path | None = None,
    summary: Path | None = None,
) -> Found:
    """Add the notes and the verdict, and write the results and the report if there is a folder for them."""
    noted = replace(results, notes=notes_so_far())
    said = judge(noted)
    results = replace(noted, verdict=said if isinstance(said, Verdict) else Verdict.listing(said))
    if folder:
        from unshortcut.report.page import render

        folder.save_results(results, render(results, template))
    if summary and processes.is_writer():
        files.write_text(summary, as_markdown(results))
    return results


def claim_summary(name: str | Path | None) -> Path | None:
    if name is None:
        return None
    path = files.expanded(name)
    if path.is_dir():
        raise InputError(f"{flag('--summary')} needs the name of a file, and {path} is a folder.")
    files.claim(path)
    return path
