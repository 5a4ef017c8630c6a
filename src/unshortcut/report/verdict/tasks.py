"""What a verdict adds for choices, and for several labels."""

from collections.abc import Iterator

from unshortcut.report.numbers import percent
from unshortcut.report.quoting import code
from unshortcut.results.models import ModelResult


def by_task(test: str, model: ModelResult, baseline: ModelResult | None = None) -> Iterator[str]:
    def figure(metric: str) -> str:
        beside = f" (baseline: {percent(getattr(baseline, metric))} %)" if baseline else ""
        return f"{percent(getattr(model, metric))} %{beside}"

    if model.macro_f1:
        micro = "" if baseline else f"micro-F1 is {figure('micro_f1')} and "
        yield f"On {code(test)}, {micro}macro-F1 is {figure('macro_f1')}."
    if model.longer_wins_accuracy and model.shorter_wins_accuracy:
        longer, shorter = figure("longer_wins_accuracy"), figure("shorter_wins_accuracy")
        yield f"On {code(test)}, it gets {shorter} where a shorter choice is right, and {longer} where the longest is."
