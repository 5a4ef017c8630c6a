"""What a shortcut gives away. Every verdict opens with this."""

from collections.abc import Iterator, Sequence

from unshortcut.report.numbers import percent
from unshortcut.report.quoting import code, codes
from unshortcut.report.terms import guessing, what_it_sees
from unshortcut.results import Results
from unshortcut.results.shortcuts import Cue, ShortcutResult

ONLY_YOU = "Only you can say what is a shortcut and what is real signal. Removing real signal costs accuracy."
TRAIN_WITHOUT_IT = "If the shortcut in this command should not decide the label, train a model without it:"
_DESCRIBED = 3


def describe(shortcuts: Sequence[ShortcutResult], results: Results, *, with_why: bool = False) -> Iterator[str]:
    for shortcut in shortcuts[:_DESCRIBED]:
        cue = f" {_strongest_cue(shortcut, results)}" if shortcut.found and (shortcut.terms or shortcut.cues) else ""
        why = f" {shortcut.why}" if with_why and shortcut.why else ""
        yield f"{code(shortcut.name)} ({what_it_sees(shortcut)}) {_evidence(shortcut, results)}{cue}{why}"
    if others := shortcuts[_DESCRIBED:]:
        yield f"Weaker than these: {codes(each.name for each in others)}."


def _strongest_cue(shortcut: ShortcutResult, results: Results) -> str:
    terms = [Cue(cue=t.term, label=t.label, rows=t.rows, share=t.shares[t.label]) for t in shortcut.terms[:1]]
    cue = (terms or shortcut.cues)[0]
    if cue.by_chance is not None:
        return (
            f"Its strongest cue is {code(cue.cue)}: in the {cue.rows:,} rows where that tells the choices apart, "
            f"it marks a {cue.label} one {percent(cue.share)} % of the time, "
            f"against {percent(cue.by_chance)} % by chance."
        )
    shares = (
        f"{percent(cue.share)} % are {code(cue.label)}, against {percent(results.share_of(cue.label))} % of all rows"
    )
    if shortcut.name.startswith("style:") or len(shortcut.terms) == 1:
        return f"Of its rows, {shares}."
    return f"Its strongest cue is {code(cue.cue)}: of the {cue.rows:,} rows that have it, {shares}."


def _evidence(shortcut: ShortcutResult, results: Results) -> str:
    if not (shortcut.found and shortcut.accuracy):
        return "does not clearly predict the label."
    is_in_some_rows = shortcut.name.startswith(("words:", "identity", "style:", "format"))
    # A footer's rows may all be of one class, and then no model can beat the commonest class among them.
    if is_in_some_rows and shortcut.accuracy.interval[0] <= shortcut.majority:
        return f"is in {shortcut.rows:,} rows, and shifts the odds of the label there."
    # A shortcut is found by the information in it, which accuracy shows only where it changes the likeliest class.
    if shortcut.accuracy.interval[0] <= shortcut.majority:
        return "shifts the odds of the label, though seldom enough to change the best guess."
    rows = "the rows that have one" if is_in_some_rows else "the rows"
    return (
        f"predicts the label: a model that sees nothing else gets {percent(shortcut.accuracy)} % of {rows} right, "
        f"where {guessing(results)} gets {percent(shortcut.majority)} %."
    )
