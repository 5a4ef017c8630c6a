"""Results in a few lines on stdout."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from unshortcut.console import plain_console, printable
from unshortcut.report.numbers import CAPTION_TITLES, METRIC_TITLES, bits, figure, percent
from unshortcut.results import Results, Shown, TestResult

_CUES = 8


def show(results: Shown) -> None:
    console = plain_console(stderr=False)
    if isinstance(results, Results):
        _show_tables(console, results)
    else:
        console.print()
        console.print(_main_table(results))
    console.print()
    for sentence in results.verdict.summary:
        console.print(Text(printable(sentence)))
    for caveat in results.verdict.warnings:
        console.print(Text(printable(f"Warning: {caveat.text}"), "yellow"))
    if isinstance(results, Results) and results.command:
        console.print("\nIf this should not decide the label, train without it:")
        console.print(Text(printable(f"  {results.command}"), "bold"), soft_wrap=True)


def _main_table(results: Shown) -> Table:
    frame = results.to_frame()
    rows = [
        [str(name), *(figure(cell, column) if isinstance(cell, float) else str(cell) for column, cell in row.items())]
        for name, row in frame.to_dict("index").items()
    ]
    return _table(
        [frame.index.name, *(CAPTION_TITLES.get(name, name.replace("_", " ")) for name in frame.columns)], rows
    )


def _show_tables(console: Console, results: Results) -> None:
    if results.kind == "audit":
        _show_shortcuts(console, results)
    for name, test in results.tests.items():
        console.print(
            Text(printable(f"\n{name}: {test.rows:,} rows, majority guess {percent(test.majority)} %"), "bold")
        )
        console.print(_scores(test))


def _show_shortcuts(console: Console, results: Results) -> None:
    rows = [
        [
            each.name,
            "found" if each.found else "the task" if each.is_task else "no",
            bits(each.bits),
            percent(each.accuracy),
            percent(each.balanced_accuracy),
        ]
        for each in results.shortcuts
    ]
    console.print()
    console.print(_table(["shortcut", "", "bits", "accuracy", "balanced"], rows))
    for each in results.shortcuts:
        if each.cues and (each.found or each.is_task):
            console.print(Text(printable(f"\nStrongest cues of {each.name}"), "bold"))
            for cue in each.cues[: _CUES * 2 if each.is_task else _CUES if each is results.shortcuts[0] else 3]:
                console.print(
                    Text(printable(f'  "{cue.cue}": {cue.label} in {percent(cue.share)} % of {cue.rows:,} rows'))
                )


def _scores(test: TestResult) -> Table:
    metrics = [metric for metric in METRIC_TITLES if any(getattr(model, metric) for model in test.models.values())]
    rows = [
        [
            name if model.strength is None else f"{name} s={model.strength:g}",
            *(percent(getattr(model, metric)) for metric in metrics),
        ]
        for name, model in test.models.items()
    ]
    return _table(["model", *(METRIC_TITLES[metric].removeprefix("shortcut-") for metric in metrics)], rows)


def _table(headers: list[str], rows: Iterable[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(header, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
