"""What a job found, as frozen records. `results.json` is these records, field for field."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from unshortcut.core.errors import InputError
from unshortcut.core.flags import several
from unshortcut.core.results.audit import Cleaning, Cue, PictureGroup, Repeats, Role, ShortcutResult
from unshortcut.core.results.base import FORMAT, Estimate, Shown, values_of
from unshortcut.core.results.models import FreeFix, ModelResult, RandomPairs, TestResult, TrainingResult
from unshortcut.core.results.stress import MOST_UNANSWERED, EditResult, failures_among
from unshortcut.core.spec import Shortcut

if TYPE_CHECKING:
    import pandas as pd

Task = Literal["one_of", "choice", "many_of"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Results(Shown):
    """What `audit`, `clean`, `train` and `evaluate` return."""

    format: int = FORMAT
    kind: Literal["audit", "clean", "train", "evaluate"]
    task: Task = "one_of"
    data: str
    rows: int
    rows_skipped: int
    inputs: list[str]
    label: str
    classes: dict[str, int]
    shortcuts: list[ShortcutResult]
    combined: ShortcutResult | None = None
    repeats: Repeats | None = None
    command: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, TrainingResult] = field(default_factory=dict)
    truncated: dict[str, int] = field(default_factory=dict)
    hidden_differences: dict[str, int] = field(default_factory=dict)
    unanswered: dict[str, int] = field(default_factory=dict)
    compared_with: str | None = None
    tests: dict[str, TestResult] = field(default_factory=dict)
    tests_hash: str | None = None
    free_fix: list[FreeFix] = field(default_factory=list)
    random_pairs: RandomPairs | None = None
    edits: list[EditResult] = field(default_factory=list)
    picture_groups: list[PictureGroup] | None = None
    looked_for: list[str] = field(default_factory=list)
    not_looked_for: list[str] = field(default_factory=list)
    stress_command: str | None = None
    clean_command: str | None = None
    cleaning: Cleaning | None = None
    matching: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False)
    allowed: list[str] = field(default_factory=list)
    min_accuracy: float | None = None

    def with_role(self, role: Role) -> list[ShortcutResult]:
        """The suspects, the unsure findings, the leaks, or what is probably the task."""
        return [each for each in self.shortcuts if each.role == role]

    def matches(self) -> pd.DataFrame:
        """Which rows have each finding: a column of booleans under its name, indexed as the data."""
        if self.matching is None:
            raise InputError("Only the results of `audit` know the rows of their findings. Audit the data again.")
        return self.matching.copy()

    @property
    def better_free_fix(self) -> FreeFix | None:
        """The first, if subtracting the shortcut does at least as well as training on every test that shows a gain."""
        is_better = self.free_fix and all(each.strength and each.above.value <= 0 for each in self.free_fix)
        return self.free_fix[0] if is_better else None

    def share_of(self, label: str) -> float:
        """The share of all rows that have this label."""
        return self.classes[label] / self.rows

    def usual_share(self, cue: Cue) -> float:
        """What the cue's `share` would be if it said nothing."""
        return self.share_of(cue.label) if cue.by_chance is None else cue.by_chance

    def leaned_on(self, allow: str | Iterable[str] = ()) -> list[str]:
        """The shortcuts that the model leans on. An edit decides where it can, and otherwise the gap in accuracy."""
        allowed = [Shortcut.parse(spec) for spec in (*several(allow), *self.allowed)]
        has_gap = any(model.leaning and model.leaning.found for model in self._shipped.values())
        found = []
        for shortcut in self.shortcuts:
            own = [edit for edit in self.edits if edit.name in shortcut.edits or self.training]
            if any(each.covers(shortcut.name) for each in allowed):
                continue
            counted = [edit.effect for edit in own if not any(each.covers(edit.name) for each in allowed)]
            is_cleared = bool(own) and (not counted or any(each.passes for each in counted))
            is_cleared &= not any(each.unclear for each in counted)
            if any(each.found for each in counted) or (has_gap and not is_cleared and shortcut.role != "unsure"):
                found.append(shortcut.name)
        return found

    def failures(self, allow: str | Iterable[str] = ()) -> list[str]:
        """Why `evaluate --check` would fail. Of a run's two models, it judges the debiased one."""
        if not self.tests or (self.repeats is None and self.min_accuracy is None):
            raise InputError("Only a model that was evaluated with its training data can be checked.")
        allow = [*several(allow), *self.allowed]
        lines = [f"the model leans on {name}" for name in self.leaned_on(allow)]
        if not self.shortcuts:
            lines += failures_among(self.edits, allow)
        is_measured = any(model.leaning for model in self._shipped.values())
        is_tested = any(edit.effect.found or edit.effect.passes for edit in self.edits)
        if self.shortcuts and not (lines or is_measured or is_tested):
            lines.append("no test set has the rows to show whether the model leans on the shortcut")
        for name, model in self._shipped.items():
            test = self.tests[name]
            if self.repeats and self.repeats.test_overlap.get(name, 0) > test.rows / 2:
                lines.append(f"most rows of `{name}` are training rows, so it shows nothing")
            if model.is_at_chance(test.chance) and (not test.challenge or model.gives_one_answer):
                lines.append(f"the model is not clearly better than guessing on `{name}`")
            answered = test.rows / (test.rows + self.unanswered.get(name, 0))
            if 1 - answered > MOST_UNANSWERED:
                lines.append(f"the model gave no answer to {100 * (1 - answered):.0f} % of `{name}`")
            if self.min_accuracy is not None and answered * model.accuracy.value < self.min_accuracy:
                lines.append(
                    f"accuracy on `{name}` is {100 * answered * model.accuracy.value:.1f} %, under "
                    f"{100 * self.min_accuracy:g} %"
                )
        return lines

    @property
    def _shipped(self) -> dict[str, ModelResult]:
        return {name: test.models.get("debiased") or test.models["baseline"] for name, test in self.tests.items()}

    def to_frame(self) -> pd.DataFrame:
        """The main table: a row for each test set and model or, for an audit, for each shortcut."""
        import pandas as pd

        if not self.tests:
            rows = [{"shortcut": each.name, "found": each.found, **values_of(each)} for each in self.shortcuts]
            return pd.DataFrame(rows).set_index("shortcut")
        rows = [
            {"test": test_name, "model": name, **values_of(model)}
            for test_name, test in self.tests.items()
            for name, model in test.models.items()
        ]
        return pd.DataFrame(rows).set_index(["test", "model"]).dropna(axis="columns", how="all")


@dataclass(frozen=True, kw_only=True, repr=False)
class StressResults(Shown):
    """What `stress` returns. `calls` are the distinct inputs that each model was given.

    `shortfalls` are the ways in which its accuracy is too low.
    """

    format: int = FORMAT
    kind: Literal["stress"] = "stress"
    task: Task = "one_of"
    model: str
    data: str
    rows: int
    inputs: list[str]
    label: str | None
    classes: list[str]
    calls: int
    max_flips: float
    candidates: int = 0
    edits: list[EditResult]
    against: str | None = None
    accuracy: dict[str, Estimate] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)
    command: str | None = None
    repair_command: str | None = None

    def failures(self, allow: str | Iterable[str] = ()) -> list[str]:
        """Why `--check` would fail, a line for each reason. A kind alone, such as "swap", allows all of that kind."""
        return [*failures_among(self.edits, allow), *self.shortfalls]

    def to_frame(self) -> pd.DataFrame:
        """A row for each edit and model."""
        import pandas as pd

        rows = [
            {"edit": edit.name, "model": name, "expects": edit.expects, "rows": edit.rows, "found": effect.found}
            | values_of(effect)
            for edit in self.edits
            for name, effect in edit.models.items()
        ]
        frame = pd.DataFrame(rows).set_index(["edit", "model"])
        return frame[[column for column in frame.columns if column == "found" or frame[column].notna().any()]]
