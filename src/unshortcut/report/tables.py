"""The tables of an audit and of a stress test, as rows of text."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unshortcut.core.errors import shortened
from unshortcut.core.results import Results
from unshortcut.core.results.audit import Cue, Elsewhere, ShortcutResult
from unshortcut.core.results.stress import EditResult
from unshortcut.report.wording import (
    EFFECT_LEFT,
    ROLES,
    outcome,
    percent,
    signed,
    usual_share,
    what_it_sees,
    worst_part,
)
from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS
from unshortcut.tasks.tokens import split

_OF_THE_TASK, _OF_THE_FIRST, _OF_OTHERS = 16, 8, 3
_NAME = 28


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

    for each in results.with_role("suspect"):
        if each.name.startswith("pattern:"):
            marked = [row.inputs[name][start:end] for row in each.examples for name, (start, end) in row.marks.items()]
            shown.append((" ".join(split(" ".join(marked))), each.rows))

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


def of_edits(edits: list[EditResult]) -> Listing:
    effects = [(edit, name, effect) for edit in edits for name, effect in edit.models.items()]
    words = {"edit": [shortened(edit.name) for edit, _, _ in effects]}
    if len(edits[0].models) > 1:
        words["model"] = [name for _, name, _ in effects]
    words["result"] = [outcome(edit, effect) for edit, _, effect in effects]
    parts = [worst_part(effect) for _, _, effect in effects]
    if any(parts):
        words["worst"] = [
            f"{100 * each.moved:.0f} % of {shortened(each.name, 16) or 'rows'}" if each else "" for each in parts
        ]
    figures = {"rows": [f"{edit.rows:,}" for edit, _, _ in effects]}
    for title, field in (("changed %", "flipped"), ("control %", "control"), ("kept %", "kept")):
        shares = [getattr(effect, field) for _, _, effect in effects]
        if any(shares):
            figures[title] = list(map(percent, shares))
    if any(effect.accuracy_after for _, _, effect in effects):
        pairs = [(effect.accuracy_before, effect.accuracy_after) for _, _, effect in effects]
        figures["accuracy %"] = [" → ".join(map(percent, pair)) if pair[1] else "–" for pair in pairs]
    rows = [list(row) for row in zip(*words.values(), *figures.values(), strict=True)]
    return Listing("", [*words, *figures], rows, words=len(words))
