"""What a verdict adds for choices, and for several labels."""

from collections.abc import Iterator

from unshortcut.report.numbers import percent
from unshortcut.report.quoting import code
from unshortcut.results.models import ModelResult


def by_task(test: str, model: ModelResult, baseline: ModelResult | None = None) -> Iterator[str]:
    def figure(metric: str, unit: str = "") -> str:
        beside = f" (baseline: {percent(getattr(baseline, metric))})" if baseline else ""
        return f"{percent(getattr(model, metric))}{unit}{beside}"

    if model.macro_f1:
        yield f"On {code(test)}, micro-F1 is {figure('micro_f1')} and macro-F1 {figure('macro_f1')}."
    if model.longer_wins_accuracy and model.shorter_wins_accuracy:
        longer, shorter = figure("longer_wins_accuracy", " %"), figure("shorter_wins_accuracy", " %")
        yield f"On {code(test)}, it gets {longer} where the longest choice is right, and {shorter} where a shorter is."
    if model.length_correlation:
        yield f"The correlation of its scores with length there is {figure('length_correlation')}, out of 100."
