"""What the jobs of generators and captioners found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from unshortcut.core.results.base import FORMAT, Column, Estimate, Score, Shown, estimates_frame
from unshortcut.core.results.models import TrainingResult

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How often the judge names the treatment asked for: always, when the input alone suggests it, and when not."""

    overall: Estimate
    suggested: Estimate | None
    not_suggested: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Habit:
    """The word most overused for a treatment: its share of those texts, of real ones, and of the other treatments'."""

    word: str
    share: float
    real_share: float
    other_share: float


@dataclass(frozen=True, kw_only=True)
class Diversity:
    """`distinct_n` is the share of n-grams that differ. `copies` repeat their input."""

    words: float
    distinct_1: float
    distinct_2: float
    copies: float


@dataclass(frozen=True, kw_only=True)
class Sample:
    input: str
    suggested: str
    written: dict[str, str]
    judged: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """A generator on one test set. `same_for_all` is the share of inputs that got one text whatever was asked."""

    test: str
    tests_hash: str
    judge: str
    beams: int
    inputs: int
    perplexity: Estimate
    judge_accuracy: Estimate
    critic_accuracy: Estimate
    agreement: Agreement
    by_treatment: dict[str, Agreement]
    habits: dict[str, Habit | None]
    diversity: dict[str, Diversity]
    same_for_all: float
    samples: list[Sample] = field(repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class GeneratorResults(Shown):
    """What `generator.train` returns."""

    format: int = FORMAT
    kind: Literal["generator"] = "generator"
    data: str
    rows: int
    rows_skipped: int
    input: str
    treatment: str
    target: str
    treatments: dict[str, int]
    settings: dict[str, Any]
    training: dict[str, TrainingResult]
    judged: Judgement

    def to_frame(self) -> pd.DataFrame:
        """The judge's agreement, for each treatment."""
        return estimates_frame({name: vars(each) for name, each in self.judged.by_treatment.items()}, "treatment")


@dataclass(frozen=True, kw_only=True, repr=False)
class Augmentation(Shown):
    """What `generator.augment` returns. Of the texts `asked` for, each was kept or dropped for one reason.

    `shortcuts` has their balanced accuracy `before` and `after`; `told_from_real` has it for new rows against real.
    """

    kind: Literal["augment"] = "augment"
    data: str
    out: str
    rows: int
    asked: int
    kept: int
    dropped: dict[str, int]
    by_label: dict[str, dict[str, int]]
    shortcuts: dict[str, dict[str, float]] = field(default_factory=dict)
    told_from_real: dict[str, float] = field(default_factory=dict)

    def to_frame(self) -> pd.DataFrame:
        """What became of the texts, for each label asked for."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.by_label, orient="index").rename_axis("label")


@dataclass(frozen=True, kw_only=True)
class CaptionExample:
    """Each system's caption in pieces, with True for a piece that names an absent object."""

    image_id: str
    reference: str
    captions: dict[str, list[tuple[str, bool]]]
    thumbnail: Annotated[str | None, Field(exclude=True)] = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class CaptionResults(Shown):
    """What `captioner.train` and `captioner.score` return. `scores` is the first system's; gains are against it."""

    columns: ClassVar[dict[str, Column]] = {
        "cider": Column("CIDEr-D", scale=1, digits=3),
        "bleu4": Column("BLEU-4", scale=1, digits=3),
        "rouge_l": Column("ROUGE-L", scale=1, digits=3),
        "chair_s": Column("CHAIRs, %"),
        "chair_i": Column("CHAIRi, %"),
        "object_recall": Column("object recall, %"),
        "length": Column("words", scale=1),
    }

    format: int = FORMAT
    kind: Literal["captioner", "captions"]
    data: str
    rows: int
    rows_skipped: int
    test: str
    images: int
    scores: dict[str, Score | None]
    systems: dict[str, dict[str, Score | None]]
    examples: list[CaptionExample]
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, TrainingResult] = field(default_factory=dict)
    captions: dict[str, int] = field(default_factory=dict)
    critics: dict[str, Estimate] = field(default_factory=dict)
    tests_hash: str | None = None

    def to_frame(self) -> pd.DataFrame:
        """The scores, for each system."""
        return estimates_frame(self.systems, "system")
