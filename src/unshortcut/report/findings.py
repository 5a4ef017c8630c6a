"""An audit's tables, as rows of text for the terminal."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unshortcut.report import terms
from unshortcut.report.numbers import percent, signed
from unshortcut.report.quoting import shortened
from unshortcut.results import Results
from unshortcut.results.shortcuts import Cue, Elsewhere, ShortcutResult
from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS
from unshortcut.shortcuts.words import split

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
        [shortened(each.name, _NAME), terms.what_it_sees(each), f"yes: {terms.ROLES[each.role]}" if each.role else "no"]
        for each in others
    ]
    yield Listing("", ["candidate", "what it looks at", "predicts the label"], rows, words=3)
    lists = [each for each in others if each.terms and (each.found or not each.discovered)]
    for each in lists:
        yield _of_terms(each, results, explained=each is lists[0])
    if themes:
        rows = [[terms.what_it_sees(each), ", ".join(term.term for term in each.terms)] for each in themes]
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
    headers = ["cue", "goes with", "rows", "of those rows", terms.usual_share(results), *_test_headers(shown[0].tests)]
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
    footer = f"--json and the report have {more:,} more. " * bool(more)
    footer += f"Effect left: {terms.EFFECT_LEFT}" * explained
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
