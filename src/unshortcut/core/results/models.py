"""How models were trained, and how they score."""

from __future__ import annotations

from dataclasses import dataclass, field

from unshortcut.core.results.audit import ExampleRow
from unshortcut.core.results.base import Estimate, Score

SMALLEST_GROUP = 20
"""A group with fewer rows is scored, but is left out of the worst-group accuracy."""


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
    thresholds: dict[str, float] = field(default_factory=dict, repr=False)
    cure: str | None = None
    by_seed: list[TrainingResult] = field(default_factory=list, repr=False)


@dataclass(frozen=True, kw_only=True)
class ClassResult:
    rows: int
    predicted_share: Score
    precision: Score | None
    recall: Score | None
    f1: Score | None = None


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
    balanced_accuracy: Score | None
    auc: Score | None
    hard_accuracy: Score | None
    easy_accuracy: Score | None
    neutral_accuracy: Score | None
    worst_group_accuracy: Score | None
    unbiased_accuracy: Score | None
    longer_wins_accuracy: Score | None = None
    shorter_wins_accuracy: Score | None = None
    length_correlation: Score | None = None
    micro_f1: Score | None = None
    macro_f1: Score | None = None
    worst_group: str | None
    strength: float | None
    classes: dict[str, ClassResult] = field(repr=False)
    groups: dict[str, GroupResult] = field(repr=False)
    leaning: Leaning | None = None
    gaps: dict[str, Gaps] = field(default_factory=dict, repr=False)

    @property
    def gives_one_answer(self) -> bool:
        return any(each.predicted_share.value == 1 for each in self.classes.values())

    def is_at_chance(self, chance: float) -> bool:
        """Several labels are seldom all right at once, so there the ranking tells."""
        if self.macro_f1:
            return self.auc.interval[0] <= 0.5 if self.auc else not self.macro_f1.value
        return chance < 1 and (self.balanced_accuracy or self.accuracy).interval[0] <= chance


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
    metric: str | None = None

    @property
    def measure_of_cost(self) -> str:
        """The `metric`, if one was chosen. Several labels are seldom all right at once."""
        return self.metric or ("micro_f1" if any(model.micro_f1 for model in self.models.values()) else "accuracy")

    @property
    def measure_of_gain(self) -> str:
        return self.measure_of_cost if self.challenge or self.hard_rows is None else "neutral_accuracy"


@dataclass(frozen=True, kw_only=True)
class FreeFix:
    """The baseline with the shortcut subtracted. The `curve` has each strength, its ordinary score, and its score here.

    At `strength` it is as good as the debiased model on the ordinary test. It then has `score`, and the debiased model
    stands `above` that.
    """

    test: str
    metric: str
    ordinary_test: str
    ordinary_metric: str
    curve: list[tuple[float, float, float]] = field(repr=False)
    strength: float
    score: float
    above: Estimate


@dataclass(frozen=True, kw_only=True)
class RandomPairs:
    """For each model, the share of randomly re-paired rows that it puts in each class."""

    rows: int
    models: dict[str, dict[str, Score]]
