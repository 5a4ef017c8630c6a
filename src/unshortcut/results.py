"""What a job found, as frozen records. `results.json` is these records, field for field."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from unshortcut.console import printable
from unshortcut.errors import InputError
from unshortcut.flags import several
from unshortcut.spec import Shortcut

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
SMALLEST_GROUP = 20
"""A group with fewer rows is scored, but is left out of the worst-group accuracy."""
FEWEST_ROWS_TO_TEST = 30
"""An edit that applies to fewer different rows is not tested."""


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Score(Estimate):
    """The mean over seeds. The interval is over rows; `gain` is against the plain model with the same prior."""

    by_seed: list[float]
    gain: Score | None = None


@dataclass(frozen=True, kw_only=True)
class ExampleRow:
    row: int
    inputs: dict[str, str]
    label: str
    predictions: dict[str, str] = field(default_factory=dict)
    thumbnail: Annotated[str | None, Field(exclude=True)] = field(default=None, repr=False, compare=False)


Standing = Literal["holds", "breaks", "unclear"]
Role = Literal["suspect", "leak", "task"]


@dataclass(frozen=True, kw_only=True)
class Elsewhere:
    """A cue in a test file: its class has `share` of the `rows` with the cue there, and `base` of all rows."""

    standing: Standing
    rows: int
    share: float | None
    base: float


@dataclass(frozen=True, kw_only=True)
class Term:
    """One word of a list. `effect` is its `label`'s share of its rows, less that in like rows without the word."""

    term: str
    rows: int
    label: str
    shares: dict[str, float]
    effect: Estimate | None
    tests: dict[str, Elsewhere] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PictureGroup:
    """Pictures of one class that a weak model takes for another."""

    name: str
    label: str
    mistaken_for: str
    rows: list[int] = field(repr=False)
    examples: list[ExampleRow] = field(repr=False)
    usual: list[ExampleRow] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Cue:
    """`share` of the `rows` that have the cue carry `label`."""

    cue: str
    label: str
    rows: int
    share: float
    examples: list[ExampleRow] = field(default_factory=list, repr=False)
    tests: dict[str, Elsewhere] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ReliabilityCurve:
    confidence: list[float]
    accuracy: list[float]
    rows: list[int]


@dataclass(frozen=True, kw_only=True)
class ShortcutResult:
    """How much one shortcut says about the label, on rows that its model was not fitted on.

    `lead` is its balanced accuracy on all rows, on a scale from chance (0) to perfect (1). One that was `discovered`
    is the audit's own idea, and `about` says what it stands for. `edits` would prove that a model leans on it.
    """

    name: str
    found: bool
    is_task: bool
    reason: str
    rows: int
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    majority: float
    lead: float
    bits: Estimate | None
    classwise_ece: dict[str, float]
    confidence: Literal["over-confident", "under-confident", "well calibrated"]
    reliability: dict[str, ReliabilityCurve] = field(repr=False)
    cues: list[Cue] = field(repr=False)
    too_rare: list[str]
    surest: list[ExampleRow] = field(repr=False)
    defeating: list[ExampleRow] = field(repr=False)
    terms: list[Term] = field(default_factory=list, repr=False)
    tests: dict[str, Standing] = field(default_factory=dict)
    discovered: bool = False
    about: str | None = None
    role: Role | None = None
    why: str | None = None
    edits: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """Rows whose inputs repeat an earlier row's, rows whose inputs occur with several labels, and for each test set
    the rows whose inputs are also in the data."""

    duplicate_rows: int
    conflicting_rows: int
    test_overlap: dict[str, int]
    conflicts: list[ExampleRow] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    """Rows, steps and seconds of the first seed; `by_seed` has every seed's."""

    rows: int
    steps: int
    seconds: float
    resumed_from_step: int
    best_step: int
    validation_accuracy: float | None
    validation_loss: float | None = None
    losses: list[dict[str, float]] = field(default_factory=list, repr=False)
    effective_rows: float | None = None
    blend: float | None = None
    by_seed: list[TrainingResult] = field(default_factory=list, repr=False)


@dataclass(frozen=True, kw_only=True)
class ClassResult:
    rows: int
    predicted_share: Score
    precision: Score | None
    recall: Score | None


@dataclass(frozen=True, kw_only=True)
class GroupResult:
    """Each rate is by class. A gap is against all rows, and a matched rate is at the baseline's recall."""

    rows: int
    accuracy: Score
    false_positive_rate: dict[str, Score | None]
    false_negative_rate: dict[str, Score | None] = field(default_factory=dict)
    false_positive_gap: dict[str, Score | None] = field(default_factory=dict)
    false_negative_gap: dict[str, Score | None] = field(default_factory=dict)
    matched_false_positive_rate: dict[str, Score | None] = field(default_factory=dict)
    matched_false_negative_rate: dict[str, Score | None] = field(default_factory=dict)
    subgroup_auc: dict[str, Score | None] = field(default_factory=dict)
    bpsn_auc: dict[str, Score | None] = field(default_factory=dict)
    bnsp_auc: dict[str, Score | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """For one class, the mean size of the groups' gaps. At `threshold`, the first seed has the baseline's recall."""

    false_positive: Score | None
    false_negative: Score | None
    matched_false_positive: Score | None
    matched_false_negative: Score | None
    threshold: float | None


@dataclass(frozen=True, kw_only=True)
class Leaning:
    """Accuracy where the shortcut points `towards` a row's class and `away` from it, with the same mix of classes."""

    found: bool
    towards: Score
    away: Score
    gap: Score
    rows_towards: int
    rows_away: int


@dataclass(frozen=True, kw_only=True)
class ModelResult:
    accuracy: Score
    balanced_accuracy: Score
    auc: Score | None
    hard_accuracy: Score | None
    easy_accuracy: Score | None
    neutral_accuracy: Score | None
    worst_group_accuracy: Score | None
    unbiased_accuracy: Score | None
    worst_group: str | None
    strength: float | None
    classes: dict[str, ClassResult] = field(repr=False)
    groups: dict[str, GroupResult] = field(repr=False)
    leaning: Leaning | None = None
    gaps: dict[str, Gaps] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    strength: float
    accuracy: float
    neutral_accuracy: float


@dataclass(frozen=True, kw_only=True)
class TestResult:
    rows: int
    rows_skipped: int
    majority: float
    chance: float
    hard_rows: int | None
    shortcut_balanced_accuracy: Estimate | None
    challenge: bool
    label_map: dict[str, list[str]]
    flipped: Score | None
    models: dict[str, ModelResult]
    curve: list[CurvePoint] = field(repr=False)
    fixed: list[ExampleRow] = field(repr=False)
    broke: list[ExampleRow] = field(repr=False)
    small_groups: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RandomPairs:
    """For each model, the share of randomly re-paired rows that it puts in each class."""

    rows: int
    models: dict[str, dict[str, Score]]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An input, and the model's top class for it. A model that gives only labels has no `probability`."""

    inputs: dict[str, str]
    prediction: str
    probability: float | None
    thumbnail: Annotated[str | None, Field(exclude=True)] = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class EditExample:
    row: int
    value: str
    before: Answer
    after: Answer


@dataclass(frozen=True, kw_only=True)
class ValueEffect:
    """What one form of an edit does, such as one term of a swap, against a typical term of its kind."""

    value: str
    rows: int
    shift: dict[str, Estimate]

    @property
    def towards(self) -> str:
        return max(self.shift, key=lambda name: self.shift[name].value)

    @property
    def least_shift(self) -> float:
        """The move that its intervals leave no doubt about."""
        return max(max(each.interval[0], -each.interval[1]) for each in self.shift.values())


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What an edit does to one model. `found` is None if it applies to too few rows to tell.

    It is `unclear` if it is not found only because it could be chance.

    For an edit that should change the answer, `kept` is the share of the answers `kept_class` that stay.
    """

    found: bool | None
    unclear: bool = False
    flipped: Estimate | None = None
    control: Estimate | None = None
    excess: Estimate | None = None
    kept: Estimate | None = None
    kept_class: str | None = None
    p_value: float | None = None
    accuracy_before: Estimate | None = None
    accuracy_after: Estimate | None = None
    shift: dict[str, Estimate] = field(default_factory=dict)
    values: list[ValueEffect] = field(default_factory=list, repr=False)
    examples: list[EditExample] = field(default_factory=list, repr=False)

    @property
    def moving_values(self) -> list[ValueEffect]:
        """Those that surely move a probability by a point or more."""
        return [each for each in self.values if each.least_shift >= 0.01]


@dataclass(frozen=True, kw_only=True)
class EditResult:
    """`origin` is who chose the edit. Only one that is `checked` can fail a check."""

    name: str
    expects: Literal["same", "change"]
    origin: Literal["named", "usual", "search"]
    checked: bool
    rows: int
    pairs: int
    models: dict[str, Effect]

    @property
    def effect(self) -> Effect:
        """On the model that would be shipped: of a run's two, the debiased one."""
        return list(self.models.values())[-1]


@dataclass(frozen=True, kw_only=True)
class Caveat:
    code: str
    text: str
    test: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`sections` are the sentences of the `summary` under their headings. `next_step` leads to the results' command."""

    headline: str = ""
    summary: list[str] = field(default_factory=list)
    sections: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[Caveat] = field(default_factory=list)
    next_step: str = ""

    @classmethod
    def of(cls, headline: str, sections: dict[str, list[str]], warnings: list[Caveat], next_step: str) -> Verdict:
        sections = {heading: sentences for heading, sentences in sections.items() if sentences}
        summary = [sentence for sentences in sections.values() for sentence in sentences]
        return cls(headline=headline, summary=summary, sections=sections, warnings=warnings, next_step=next_step)

    @classmethod
    def listing(cls, said: Iterable[str | Caveat]) -> Verdict:
        """From sentences and warnings, with no headings."""
        said = list(said)
        warnings = [each for each in said if isinstance(each, Caveat)]
        return cls(summary=[each for each in said if isinstance(each, str)], warnings=warnings)


class Column(NamedTuple):
    """How a score is written in a table: as a percentage, unless this says otherwise."""

    title: str
    scale: int = 100
    digits: int = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class Shown(ABC):
    """What a job returns: it gives JSON and a frame, and shows itself in a terminal or a notebook."""

    columns: ClassVar[dict[str, Column]] = {}

    verdict: Verdict = field(default_factory=Verdict)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        plain = to_plain(self)
        last = {name: plain.pop(name) for name in ("verdict", "notes")}
        return plain | last

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The main table."""

    def __repr__(self) -> str:
        return printable("\n".join([*self._sentences(), "", self.to_frame().to_string(float_format="{:.3f}".format)]))

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(sentence)}</p>" for sentence in self._sentences())
        return paragraphs + self.to_frame().to_html(float_format="{:.3f}".format)

    def _sentences(self) -> list[str]:
        warnings = [f"Warning: {caveat.text}" for caveat in self.verdict.warnings]
        return list(filter(None, [self.verdict.headline, *self.verdict.summary, *warnings]))


@dataclass(frozen=True, kw_only=True, repr=False)
class Results(Shown):
    """What `audit`, `train` and `evaluate` return."""

    format: int = FORMAT
    kind: Literal["audit", "train", "evaluate"]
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
    compared_with: str | None = None
    tests: dict[str, TestResult] = field(default_factory=dict)
    tests_hash: str | None = None
    random_pairs: RandomPairs | None = None
    edits: list[EditResult] = field(default_factory=list)
    picture_groups: list[PictureGroup] | None = None
    looked_for: list[str] = field(default_factory=list)
    not_looked_for: list[str] = field(default_factory=list)
    stress_command: str | None = None

    def with_role(self, role: Role) -> list[ShortcutResult]:
        """The suspects, the leaks, or what is probably the task."""
        return [each for each in self.shortcuts if each.role == role]

    def share_of(self, label: str) -> float:
        """The share of all rows that have this label."""
        return self.classes[label] / self.rows

    def failures(self) -> list[str]:
        """Why `evaluate --check` would fail. Of a run's two models, it judges the debiased one."""
        if not self.tests or self.repeats is None:
            raise InputError("Only a model that was evaluated with its training data can be checked.")
        models = {name: test.models.get("debiased") or test.models["baseline"] for name, test in self.tests.items()}
        leanings = {name: model.leaning for name, model in models.items() if model.leaning}
        if self.shortcuts and not leanings:
            return ["no test set has the rows to show whether the model leans on the shortcut"]
        return [f"the model leans on the shortcut in {name}" for name, leaning in leanings.items() if leaning.found]

    def to_frame(self) -> pd.DataFrame:
        """The main table: a row for each test set and model or, for an audit, for each shortcut."""
        import pandas as pd

        if not self.tests:
            rows = [{"shortcut": each.name, "found": each.found, **_values(each)} for each in self.shortcuts]
            return pd.DataFrame(rows).set_index("shortcut")
        rows = [
            {"test": test_name, "model": name, **_values(model)}
            for test_name, test in self.tests.items()
            for name, model in test.models.items()
        ]
        return pd.DataFrame(rows).set_index(["test", "model"]).dropna(axis="columns", how="all")


@dataclass(frozen=True, kw_only=True, repr=False)
class StressResults(Shown):
    """What `stress` returns. `calls` are the distinct inputs that each model was given."""

    format: int = FORMAT
    kind: Literal["stress"] = "stress"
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
    command: str | None = None

    def failures(self, allow: str | Iterable[str] = ()) -> list[str]:
        """Why `--check` would fail, in a line for each edit. A kind alone, such as "swap", allows all of that kind."""
        allowed = [Shortcut.parse(spec) for spec in several(allow)]
        counted = [edit for edit in self.edits if edit.checked and not any(each.covers(edit.name) for each in allowed)]
        is_empty = all(edit.effect.found is None for edit in self.edits)
        return [
            f"{edit.name} was {'found' if edit.effect.found else 'not tested'}"
            for edit in counted
            if edit.effect.found or (edit.effect.found is None and (edit.origin == "named" or is_empty))
        ]

    def to_frame(self) -> pd.DataFrame:
        """A row for each edit and model."""
        import pandas as pd

        rows = [
            {"edit": edit.name, "model": name, "expects": edit.expects, "rows": edit.rows, "found": effect.found}
            | _values(effect)
            for edit in self.edits
            for name, effect in edit.models.items()
        ]
        return pd.DataFrame(rows).set_index(["edit", "model"]).dropna(axis="columns", how="all")


def to_plain(record: Any) -> Any:
    """A record as JSON values."""
    return _adapter(type(record)).dump_python(record, mode="json")


def from_plain(kind: Any, values: Any) -> Any:
    """The record of type `kind` that `to_plain` turned into `values`."""
    return _adapter(kind).validate_python(values)


_adapter: Any = cache(TypeAdapter)


def estimates_frame(rows: dict[str, Any], index: str) -> pd.DataFrame:
    import pandas as pd

    values = {name: {key: each and each.value for key, each in row.items()} for name, row in rows.items()}
    return pd.DataFrame.from_dict(values, orient="index", dtype=float).rename_axis(index)


def _values(record: ShortcutResult | ModelResult | Effect) -> dict[str, float | None]:
    """Its estimates, but for the accuracy on easy rows, which follows from the others."""
    names = [each.name for each in fields(record) if str(each.type).startswith(("Score", "Estimate"))]
    return {name: (found := getattr(record, name)) and found.value for name in names if name != "easy_accuracy"}
