"""Results on stdout. The verdict comes last, since the end is what a terminal leaves on the screen."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from unshortcut.core.console import plain_console, printable
from unshortcut.core.results import Results, StressResults
from unshortcut.core.results.audit import Cue, Elsewhere, ShortcutResult
from unshortcut.core.results.base import Column, Shown, Verdict
from unshortcut.core.results.models import TestResult
from unshortcut.core.results.stress import EditResult
from unshortcut.report.wording import (
    EFFECT_LEFT,
    METRICS,
    MODELS,
    ROLES,
    figure,
    metrics_of,
    models_of,
    next_command,
    outcome,
    percent,
    shortened,
    signed,
    unbroken,
    usual_share,
    what_it_sees,
)
from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS
from unshortcut.shortcuts.tokens import split

_OF_THE_TASK, _OF_THE_FIRST, _OF_OTHERS = 16, 8, 3
_NAME = 28


def show(results: Shown) -> None:
    console = plain_console(stderr=False)
    if isinstance(results, StressResults):
        _show_edits(console, results.edits)
    elif not isinstance(results, Results):
        console.print()
        console.print(_main_table(results))
    elif results.kind == "audit":
        _show_shortcuts(console, results)
    else:
        _show_scores(console, results)
    _show_verdict(console, results.verdict, as_lists=isinstance(results, Results) and results.kind == "audit")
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


def _show_shortcuts(console: Console, results: Results) -> None:
    for listing in listings(results):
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


def _show_edits(console: Console, edits: list[EditResult]) -> None:
    effects = [(edit, name, effect) for edit in edits for name, effect in edit.models.items()]
    words = {"edit": [shortened(edit.name) for edit, _, _ in effects]}
    words |= {"model": [name for _, name, _ in effects]} if len(edits[0].models) > 1 else {}
    words["result"] = [outcome(edit, effect) for edit, _, effect in effects]
    figures = {"rows": [f"{edit.rows:,}" for edit, _, _ in effects]}
    for title, field in (("changed %", "flipped"), ("control %", "control"), ("kept %", "kept")):
        shares = [getattr(effect, field) for _, _, effect in effects]
        if any(shares):
            figures[title] = list(map(percent, shares))
    if any(effect.accuracy_after for _, _, effect in effects):
        pairs = [(effect.accuracy_before, effect.accuracy_after) for _, _, effect in effects]
        figures["accuracy %"] = [" → ".join(map(percent, pair)) if pair[1] else "–" for pair in pairs]
    console.print()
    console.print(_table([*words, *figures], zip(*words.values(), *figures.values(), strict=True), words=len(words)))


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


class Listing(NamedTuple):
    """The first `words` columns hold words, and the others figures."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    words: int
    footer: str = ""


def listings(results: Results) -> Iterator[Listing]:
    themes = [each for each in results.with_role("task") if each.terms]
    others = [each for each in results.shortcuts if each not in themes]
    rows = [
        [shortened(each.name, _NAME), what_it_sees(each), f"yes: {ROLES[each.role]}" if each.role else "no"]
        for each in others
    ]
    yield Listing("", ["candidate", "what it looks at", "predicts the label"], rows, words=3)
    lists = [each for each in others if each.terms and (each.found or not each.discovered)]
    for each in lists:
        yield _of_terms(each, results, explained=each is lists[0])
    if themes:
        rows = [[what_it_sees(each), ", ".join(term.term for term in each.terms)] for each in themes]
        yield Listing("Themes that are probably the task", ["theme", "words"], rows, words=2)
    for each in others:
        if each.role and not each.terms and each.name != "order" and own_cues(each, results):
            most = _OF_THE_TASK if each.is_task else _OF_THE_FIRST if each is others[0] else _OF_OTHERS
            yield _of_cues(each, results, most)


def own_cues(shortcut: ShortcutResult, results: Results) -> list[Cue]:
    """The task's cues, without those that a suspect already shows, whole or as a fragment."""
    if shortcut.role != "task":
        return shortcut.cues
    shown = [(" ".join(split(term.term)), term.rows) for each in results.with_role("suspect") for term in each.terms]

    def is_shown(cue: Cue) -> bool:
        words = f" {' '.join(split(cue.cue))} "
        return sum(rows for term, rows in shown if words in f" {term} ") > MOSTLY_THE_SAME_ROWS * cue.rows

    return [cue for cue in shortcut.cues if not is_shown(cue)]


def _of_cues(shortcut: ShortcutResult, results: Results, most: int) -> Listing:
    shown = own_cues(shortcut, results)[:most]
    rows = [
        [
            *_shares(cue.cue, cue.label, cue.rows, cue.share, results.usual_share(cue)),
            *_standings(cue.tests, shown[0].tests),
        ]
        for cue in shown
    ]
    headers = ["cue", "goes with", "rows", "of those rows", usual_share(results), *_test_headers(shown[0].tests)]
    return Listing(f"Strongest cues of {shortened(shortcut.name)}", headers, rows, words=2)


def _of_terms(shortcut: ShortcutResult, results: Results, *, explained: bool) -> Listing:
    shown = shortcut.terms[:_OF_THE_FIRST]
    rows = [
        [
            *_shares(term.term, term.label, term.rows, term.shares[term.label], results.share_of(term.label)),
            signed(term.effect.value) if term.effect else "–",
            *_standings(term.tests, shown[0].tests),
        ]
        for term in shown
    ]
    headers = ["term", "goes with", "rows", "of those", "of all", "effect left", *_test_headers(shown[0].tests)]
    more = len(shortcut.terms) - len(shown)
    footer = f"--json and the report have {more:,} more. " if more else ""
    footer += f"Effect left: {EFFECT_LEFT}" if explained else ""
    return Listing(
        f"Terms of {shortcut.name if shortcut.discovered else shortened(shortcut.name)}",
        headers,
        rows,
        words=2,
        footer=footer.strip(),
    )


def _shares(name: str, label: str, rows: int, share: float, base: float) -> list[str]:
    return [shortened(name), shortened(label), f"{rows:,}", f"{percent(share)} %", f"{percent(base)} %"]


def _test_headers(tests: Mapping[str, Elsewhere]) -> list[str]:
    return [f"in {shortened(name)}" for name in tests]


def _standings(own: Mapping[str, Elsewhere], tests: Mapping[str, Elsewhere]) -> list[str]:
    return [own[name].standing if name in own else "–" for name in tests]
