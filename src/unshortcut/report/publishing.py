"""The last step of every job."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from unshortcut.core.console import notes_so_far
from unshortcut.core.results.base import Caveat, Shown, Verdict
from unshortcut.runs.folder import RunFolder

Found = TypeVar("Found", bound=Shown)


def publish(
    results: Found,
    judge: Callable[[Any], Verdict | Iterable[str | Caveat]],
    folder: RunFolder | None = None,
    template: Path | None = None,
) -> Found:
    """Add the notes and the verdict, and write the results and the report if there is a folder for them."""
    noted = replace(results, notes=notes_so_far())
    said = judge(noted)
    results = replace(noted, verdict=said if isinstance(said, Verdict) else Verdict.listing(said))
    if folder:
        from unshortcut.report.page import render

        folder.save_results(results, render(results, template))
    return results
