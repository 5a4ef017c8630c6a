"""What an audit finds in data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from unshortcut.core.results.base import Estimate


@dataclass(frozen=True, kw_only=True)
class ExampleRow:
    """`marks` has, for an input, where in the text that is shown the cue starts and ends."""

    row: int
    inputs: dict[str, str]
    label: str
    predictions: dict[str, str] = field(default_factory=dict)
    marks: dict[str, tuple[int, int]] = field(default_factory=dict)
    thumbnail: Annotated[str | None, Field(exclude=True)] = field(default=None, repr=False, compare=False)


Standing = Literal["holds", "breaks", "unclear"]
Role = Literal["suspect", "unsure", "leak", "task"]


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
    examples: list[ExampleRow] = field(default_factory=list, repr=False)
    first_rows: list[int] = field(default_factory=list, repr=False)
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
    """`share` of the `rows` that have the cue carry `label`.

    Among choices, the `rows` are those in which only some have it, and the `label` is "right" or "wrong".
    """

    cue: str
    label: str
    rows: int
    share: float
    by_chance: float | None = None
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

    `lead` is its balanced accuracy on all rows, on a scale from chance (0) to perfect (1), and `share` its
    part of all the information in the label. One that was `discovered`
    is the audit's own idea, and `about` says what it stands for. `edits` would prove that a model leans on it. If
    few rows contradict it, `training_edits` would make more.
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
    share: float | None = None
    examples: list[ExampleRow] = field(default_factory=list, repr=False)
    first_rows: list[int] = field(default_factory=list, repr=False)
    discovered: bool = False
    about: str | None = None
    role: Role | None = None
    why: str | None = None
    edits: list[str] = field(default_factory=list)
    training_edits: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """Rows whose inputs repeat an earlier row's, rows whose inputs occur with several labels, and for each test set
    the rows whose inputs are also in the data.

    Near-copies are counted apart from those, and their rows are listed."""

    duplicate_rows: int
    conflicting_rows: int
    test_overlap: dict[str, int]
    conflicts: list[ExampleRow] = field(repr=False)
    near_copy_rows: int = 0
    near_copies: list[list[int]] = field(default_factory=list, repr=False)
    test_near_overlap: dict[str, list[int]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """What `clean` did. Every row of the data is in one of the `files` but `hard`, which repeats some of `test`.

    `stripped` has the rows that each finding changed. `words_alone` is the accuracy of a bag of words before and after,
    and `hard_accuracy` that of the remaining shortcuts on `hard`, beside guessing.
    """

    rows: int
    files: dict[str, str]
    rows_in: dict[str, int]
    set_aside: dict[str, int]
    stripped: dict[str, int]
    words_alone: tuple[float, float] | None = None
    hard_accuracy: tuple[float, float] | None = None
