"""What a verdict adds for choices, and for several labels."""

from collections.abc import Iterator

from unshortcut.report.numbers import percent
from unshortcut.report.quoting import code
from unshortcut.results import Results
from unshortcut.results.models import ModelResult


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
