"""What several verdicts say: what a shortcut gives away, how errors fall on groups, and what a task adds."""

from collections.abc import Iterator, Sequence

from unshortcut.core.errors import code
from unshortcut.core.results import Results
from unshortcut.core.results.audit import Cue, ShortcutResult
from unshortcut.core.results.models import ModelResult
from unshortcut.report.wording import (
    classes_of_interest,
    guessing,
    joined,
    percent,
    span_in_points,
    what_it_sees,
)

ONLY_YOU = "Only you can say what is a shortcut and what is real signal. Removing real signal costs accuracy."
TRAIN_WITHOUT_IT = "If the shortcut in this command should not decide the label, train a model without it:"


def describe(
    shortcuts: Sequence[ShortcutResult], results: Results, *, with_why: bool = False, most: int = 3
) -> Iterator[str]:
    for shortcut in shortcuts[:most]:
        cue = f" {_strongest_cue(shortcut, results)}" if shortcut.found and (shortcut.terms or shortcut.cues) else ""
        why = f" {shortcut.why}" if with_why and shortcut.why else ""
        yield f"{code(shortcut.name)} ({what_it_sees(shortcut)}) {_evidence(shortcut, results)}{cue}{why}"
    if others := shortcuts[most:]:
        yield f"Weaker than these: {joined(list(map(called, others)))}."


def called(shortcut: ShortcutResult) -> str:
    """A pattern or a list of phrases reads badly in a sentence."""
    return shortcut.about if shortcut.about and shortcut.name != "identity" else code(shortcut.name)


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
    if shortcut.name.startswith("style:") or cue.cue == "any match" or len(shortcut.terms) == 1:
        return f"Of its rows, {shares}."
    return f"Its strongest cue is {code(cue.cue)}: of the {cue.rows:,} rows that have it, {shares}."


def _evidence(shortcut: ShortcutResult, results: Results) -> str:
    if not (shortcut.found and shortcut.accuracy):
        return "does not clearly predict the label."
    is_in_some_rows = shortcut.name.startswith(("words:", "pattern:", "identity", "style:", "format"))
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


def uneven_errors(results: Results) -> Iterator[str]:
    """Only where the task is to find one class. With more, no one figure sums it up, and the report has them all."""
    for name, test in results.tests.items():
        model = test.models.get("debiased") or test.models["baseline"]
        label, *others = classes_of_interest(model)
        if others or not ((gaps := model.gaps.get(label)) and gaps.false_positive):
            continue
        said = (
            f"On {code(name)}, the share of rows falsely called {code(label)} differs between a group and all rows by "
            f"{percent(gaps.false_positive)} points on average."
        )
        matched = gaps.matched_false_positive
        if matched and matched.gain:
            said += f" At the baseline's recall, that gap changed by {span_in_points(matched.gain)} (95 % interval)."
        yield said


def by_task(results: Results, test: str, model: ModelResult, baseline: ModelResult | None = None) -> Iterator[str]:
    def figure(metric: str) -> str:
        beside = f" (baseline: {percent(getattr(baseline, metric))} %)" if baseline else ""
        return f"{percent(getattr(model, metric))} %{beside}"

    if model.macro_f1:
        micro = "" if baseline else f"micro-F1 is {figure('micro_f1')} and "
        yield f"On {code(test)}, {micro}macro-F1 is {figure('macro_f1')}."
    is_about_length = not results.shortcuts or any(each.name.startswith("length") for each in results.shortcuts)
    if is_about_length and model.longer_wins_accuracy and model.shorter_wins_accuracy:
        longer, shorter = figure("longer_wins_accuracy"), figure("shorter_wins_accuracy")
        yield f"On {code(test)}, it gets {shorter} where a shorter choice is right, and {longer} where the longest is."


def label_that_lost_most(test: str, model: ModelResult, baseline: ModelResult) -> Iterator[str]:
    """A mean over many labels hides what the shortcut's own label pays."""
    gains = {label: each.f1.gain for label, each in model.classes.items() if each.f1 and each.f1.gain}
    if model.macro_f1 and (lost := [label for label, gain in gains.items() if gain.interval[1] < 0]):
        label = min(lost, key=lambda each: gains[each].interval[1])
        before, after = (percent(each.classes[label].f1) for each in (baseline, model))
        yield f"On {code(test)}, the F1 of {code(label)} fell from {before} % to {after} %."
