"""How figures and the user's names are written, and what our terms mean."""

import math
import re
from collections.abc import Iterable

from unshortcut import edits
from unshortcut.core.errors import code
from unshortcut.core.results import Results
from unshortcut.core.results.audit import ShortcutResult
from unshortcut.core.results.base import Column, Estimate
from unshortcut.core.results.models import ModelResult, TestResult
from unshortcut.core.results.stress import EditResult, Effect, Part
from unshortcut.core.spec import Shortcut
from unshortcut.data.labels import positive_class
from unshortcut.edits.custom import Function
from unshortcut.metrics import table
from unshortcut.shortcuts import KINDS

# A span stands apart from the words around it, so a stray backtick within a word opens nothing.
CODE_SPAN = re.compile(r"(?<![^\s(])(?P<fence>`+)(?!`)(?P<pad> ?)(?P<text>.+?)(?P=pad)(?<!`)(?P=fence)(?![\w`])")
_MOSTLY_PROBABILITIES = 1.5
MODELS = {
    "baseline": "The model as plain training left it.",
    "rebalanced": "The baseline with its thresholds moved to expect even classes.",
    "adjusted": "The baseline with the shortcut subtracted from its answers, at a strength from 0 (none) to 1 (all).",
    "method-only": "Trained by the debiasing method, on the real rows alone. It chose the new rows.",
    "rows-only": "Trained plainly, on the real rows and the new ones.",
    "debiased": "Trained not to lean on the shortcut.",
}
ROLES: dict[str | None, str] = {"suspect": "suspect", "unsure": "unsure", "leak": "leak", "task": "the task"}
EFFECT_LEFT = "the points that a term adds to its class's share, among rows that are alike in their other words."
METRICS = {name: metric for name, metric in table.METRICS.items() if metric.is_shown}


def figure(value: float | None, column: Column, sign: str = "") -> str:
    if value is None or math.isnan(value):
        return "–"
    return f"{column.scale * value:{sign}z.{column.digits}f}".replace("-", "−")


def with_interval(share: Estimate) -> str:
    return f"{percent(share)} % (95 % interval {percent(share.interval[0])} to {percent(share.interval[1])})"


def percent(share: float | Estimate | None) -> str:
    if share is None:
        return "–"
    return f"{100 * (share.value if isinstance(share, Estimate) else share):.1f}"


def signed(share: float) -> str:
    text = f"{100 * share:+.1f}".replace("-", "−")
    return "0.0" if text[1:] == "0.0" else text


def gain_with_interval(gain: Estimate) -> str:
    return f"{signed(gain.value)} points (95 % interval {signed(gain.interval[0])} to {signed(gain.interval[1])})"


def span_in_points(change: Estimate) -> str:
    return f"{signed(change.interval[0])} to {signed(change.interval[1])} points"


def unbroken(sentence: str) -> str:
    """With no line break between a figure and its percent sign."""
    return re.sub(r"(?<=\d) %", "\N{NO-BREAK SPACE}%", sentence)


def bits(amount: float | Estimate | None) -> str:
    if amount is None:
        return "–"
    return f"{amount.value if isinstance(amount, Estimate) else amount:z.3f}"


def codes(names: Iterable[str], most: int = 5) -> str:
    return joined([code(name) for name in names], most)


def joined(phrases: list[str], most: int = 5) -> str:
    """A, B and C, with a long list cut short."""
    *others, last = phrases if len(phrases) <= most else [*phrases[:most], f"{len(phrases) - most:,} more"]
    return f"{', '.join(others)} and {last}" if others else last


def what_it_sees(shortcut: ShortcutResult) -> str:
    kind = KINDS.get(Shortcut.parse(shortcut.name).kind)
    return shortcut.about or (kind.sees if kind else "all of them together")


def usual_share(results: Results) -> str:
    return "by chance" if results.task == "choice" else "of all rows"


def guessing(results: Results) -> str:
    """What a test set's `majority` is the accuracy of."""
    return {"one_of": "guessing the commonest class", "choice": "guessing", "many_of": "guessing the commonest labels"}[
        results.task
    ]


def classes_of_interest(model: ModelResult) -> list[str]:
    """Of two classes, the errors on one are those on the other, so the positive one is enough."""
    classes = list(model.classes)
    if model.macro_f1:
        return classes
    positive = positive_class(classes)
    return classes if positive is None else [classes[positive]]


def next_command(results: object) -> str | None:
    """Proof comes before removal, unless training would make the same edits, and so give the proof as well."""
    if isinstance(results, Results) and results.clean_command:
        return results.clean_command
    if isinstance(results, Results) and any(each.training_edits for each in results.with_role("suspect")[:1]):
        return results.command
    named = (getattr(results, name, None) for name in ("repair_command", "stress_command", "command"))
    return next(filter(None, named), None)


def what_it_does(edit: str) -> str:
    return edits.KINDS.get(Shortcut.parse(edit).kind, Function).does


def outcome(edit: EditResult, effect: Effect) -> str:
    if effect.found:
        return "allowed" if edit.allowed else "fails" if edit.checked else "you judge"
    if effect.found is None:
        return "not shown"
    if effect.unclear:
        return "allowed" if edit.allowed else "unclear"
    old = edit.models.get("old")
    return "no worse" if old and old.found else "passes"


def metrics_of(test: TestResult) -> list[str]:
    return [metric for metric in METRICS if any(getattr(model, metric) for model in test.models.values())]


def models_of(results: Results) -> list[str]:
    return [name for name in MODELS if any(name in test.models for test in results.tests.values())]


def worst_part(effect: Effect) -> Part | None:
    """Unless the share of changed answers says it all."""
    part = next(iter(effect.parts), None)
    if part and part.kind == "all" and effect.flipped and part.moved < _MOSTLY_PROBABILITIES * effect.flipped.value:
        return None
    return part
