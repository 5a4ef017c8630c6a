"""Results on stdout. The verdict comes last, since the end is what a terminal leaves on the screen."""

import textwrap
from collections.abc import Iterable
from itertools import islice

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from unshortcut.core.console import plain_console, printable
from unshortcut.core.errors import shortened
from unshortcut.core.results import Results, StressResults
from unshortcut.core.results.base import Column, Shown, Verdict
from unshortcut.core.results.models import TestResult
from unshortcut.report.tables import Listing, listings, of_edits
from unshortcut.report.wording import METRICS, MODELS, figure, metrics_of, models_of, next_command, percent, unbroken


def show(results: Shown) -> None:
    console = plain_console(stderr=False)
    if isinstance(results, StressResults):
        _show_listings(console, [of_edits(results.edits)] if results.edits else [])
    elif not isinstance(results, Results):
        console.print()
        console.print(_main_table(results))
    elif results.kind == "clean":
        _show_listings(console, islice(listings(results), 1))
    elif results.kind == "audit":
        _show_listings(console, listings(results))
    else:
        _show_scores(console, results)
    _show_verdict(
        console, results.verdict, as_lists=isinstance(results, Results) and results.kind in ("audit", "clean")
    )
    if command := next_command(results):
        console.print(_text(f"  {command}", "bold"), soft_wrap=True)


def _show_verdict(console: Console, verdict: Verdict, *, as_lists: bool) -> None:
    def say(heading: str, *sentences: str, style: str = "") -> None:
        text = _text(_wrapped(" ".join([heading, *sentences]).strip(), console.width), style)
        text.stylize("bold", 0, len(heading))
        console.print(text)

    console.print()
    if verdict.headline:
        say("Verdict:", verdict.headline, style="bold")
        console.print()
    for heading, sentences in verdict.sections.items():
        if as_lists and len(sentences) > 1:
            say(f"{heading}:")
            for sentence in sentences:
                console.print(_text(_wrapped(f"  - {sentence}", console.width, indent=4)))
        else:
            say(f"{heading}:", *sentences)
    for sentence in () if verdict.sections else verdict.summary:
        say("", sentence)
    for caveat in verdict.warnings:
        say("Warning:", caveat.text, style="yellow")
    if verdict.next_step:
        console.print()
        say("Next:", verdict.next_step)


def _wrapped(text: str, width: int, indent: int = 2) -> str:
    """Rich would break a line at a no-break space."""
    lines = textwrap.fill(unbroken(printable(text)), width, subsequent_indent=" " * indent, break_on_hyphens=False)
    return lines.replace("\N{NO-BREAK SPACE}%", " %")


def _main_table(results: Shown) -> Table:
    frame = results.to_frame()
    columns = {key: results.columns.get(key, Column(key.replace("_", " "))) for key in frame.columns}
    rows = [
        [name, *(figure(cell, columns[key]) if isinstance(cell, float) else cell for key, cell in row.items())]
        for name, row in frame.to_dict("index").items()
    ]
    return _table([frame.index.name, *(column.title for column in columns.values())], rows)


def _show_listings(console: Console, tables: Iterable[Listing]) -> None:
    for listing in tables:
        console.print(_text(f"\n{listing.title}".rstrip(), "bold"), soft_wrap=True)
        console.print(_table(listing.headers, listing.rows, listing.words))
        if listing.footer:
            console.print(_text(_wrapped(listing.footer, console.width), "dim"))


def _show_scores(console: Console, results: Results) -> None:
    for name, test in results.tests.items():
        fails = ", on which the shortcut fails" if test.challenge else ""
        console.print(_text(f"\n{shortened(name)}: {test.rows:,} rows{fails}. Scores are percentages.", "bold"))
        console.print(_scores(test))
    metrics = {metric for test in results.tests.values() for metric in metrics_of(test)}
    legend = {name: MODELS[name] for name in models_of(results)}
    legend |= {_title(name): metric.meaning for name, metric in METRICS.items() if name in metrics}
    indent = max(map(len, legend)) + 2
    console.print()
    for term, meaning in legend.items():
        console.print(_text(_wrapped(term.ljust(indent) + meaning, console.width, indent), "dim"))


def _scores(test: TestResult) -> Table:
    metrics = metrics_of(test)
    rows = [
        [
            name if model.strength is None else f"{name} at {model.strength:g}",
            *(percent(getattr(model, metric)) for metric in metrics),
        ]
        for name, model in test.models.items()
    ]
    return _table(["model", *map(_title, metrics)], rows)


def _title(metric: str) -> str:
    return METRICS[metric].title.removeprefix("shortcut-")


def _table(headers: list[str], rows: Iterable[Iterable[object]], words: int = 1) -> Table:
    """The first `words` columns hold words, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(header, justify="left" if position < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(_text(str(cell)) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
