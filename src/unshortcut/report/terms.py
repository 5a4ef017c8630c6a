"""What our terms mean. The terminal and the page explain those that they use, in these words."""

from unshortcut import edits
from unshortcut.data.labels import positive_class
from unshortcut.metrics import table
from unshortcut.results import Results
from unshortcut.results.edits import EditResult, Effect
from unshortcut.results.models import ModelResult, TestResult
from unshortcut.results.shortcuts import ShortcutResult
from unshortcut.shortcuts import KINDS
from unshortcut.spec import Shortcut

MODELS = {
    "baseline": "The model as plain training left it.",
    "rebalanced": "The baseline with its thresholds moved to expect even classes.",
    "adjusted": "The baseline with the shortcut subtracted from its answers, at a strength from 0 (none) to 1 (all).",
    "method-only": "Trained by the debiasing method, on the real rows alone. It chose the new rows.",
    "rows-only": "Trained plainly, on the real rows and the new ones.",
    "debiased": "Trained not to lean on the shortcut.",
}
ROLES: dict[str | None, str] = {"suspect": "suspect", "leak": "leak", "task": "the task"}
EFFECT_LEFT = "the points that a term adds to its class's share, among rows that are alike in their other words."
METRICS = {name: metric for name, metric in table.METRICS.items() if metric.is_shown}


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
    return classes if (positive := positive_class(classes)) is None else [classes[positive]]


def next_command(results: object) -> str | None:
    """Proof comes before removal, unless training would make the same edits, and so give the proof as well."""
    if isinstance(results, Results) and any(each.training_edits for each in results.with_role("suspect")[:1]):
        return results.command
    return getattr(results, "stress_command", None) or getattr(results, "command", None)


def what_it_does(edit: str) -> str:
    return edits.KINDS.get(Shortcut.parse(edit).kind, edits.functions.Function).does


def outcome(edit: EditResult, effect: Effect) -> str:
    if effect.found is None:
        return "not tested"
    if effect.found:
        return "fails" if edit.checked else "you judge"
    return "unclear" if effect.unclear else "not found"


def metrics_of(test: TestResult) -> list[str]:
    return [metric for metric in METRICS if any(getattr(model, metric) for model in test.models.values())]


def models_of(results: Results) -> list[str]:
    return [name for name in MODELS if any(name in test.models for test in results.tests.values())]
