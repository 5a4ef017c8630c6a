"""What a shortcut gives away. Every verdict opens with this."""

from collections.abc import Iterator, Sequence

from unshortcut.report.numbers import percent
from unshortcut.report.quoting import code, codes
from unshortcut.report.terms import what_it_sees
from unshortcut.results import Results, ShortcutResult

ONLY_YOU = "Only you can say what is a shortcut and what is real signal. Removing real signal costs accuracy."
TRAIN_WITHOUT_IT = "If the shortcut in this command should not decide the label, train a model without it:"
_DESCRIBED = 3


def describe(shortcuts: Sequence[ShortcutResult], results: Results) -> Iterator[str]:
    for shortcut in shortcuts[:_DESCRIBED]:
        cue = f" {_strongest_cue(shortcut, results)}" if shortcut.found and shortcut.cues else ""
        yield f"{code(shortcut.name)} ({what_it_sees(shortcut.name)}) {_evidence(shortcut)}{cue}"
    if others := shortcuts[_DESCRIBED:]:
        yield f"Weaker than these: {codes(each.name for each in others)}."


def _strongest_cue(shortcut: ShortcutResult, results: Results) -> str:
    cue = shortcut.cues[0]
    return (
        f"Its strongest cue is {code(cue.cue)}: of the {cue.rows:,} rows that have it, {percent(cue.share)} % are "
        f"{code(cue.label)}, against {percent(results.share_of(cue.label))} % of all rows."
    )


def _evidence(shortcut: ShortcutResult) -> str:
    if not (shortcut.found and shortcut.accuracy):
        return "does not clearly predict the label."
    # A shortcut is found by the information in it, which accuracy shows only where it changes the likeliest class.
    if shortcut.accuracy.interval[0] <= shortcut.majority:
        return "shifts the odds of the label, though seldom enough to change the best guess."
    rows = "the rows that have one" if shortcut.name.startswith("words:") else "the rows"
    return (
        f"predicts the label: a model that sees nothing else gets {percent(shortcut.accuracy)} % of {rows} right, "
        f"where guessing the commonest class gets {percent(shortcut.majority)} %."
    )
