"""What edits do to a model's answers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from unshortcut.core.flags import several
from unshortcut.core.results.base import Estimate
from unshortcut.core.spec import Shortcut

FEWEST_ROWS_TO_TEST = 30
"""An edit that applies to fewer different rows is not tested."""
MOST_UNANSWERED = 0.2
EDITED_CHOICE = "the edited choice"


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
class Part:
    """Some rows that are judged on their own: all, those that had one answer, or those with one term.

    `moved` is the share in which the answer changed or a probability moved far, and `control` is its yardstick.
    """

    kind: Literal["all", "class", "term"]
    name: str
    rows: int
    moved: float
    control: float | None
    found: bool


NotShown = Literal["few_rows", "one_answer", "random", "truncated", "training_rows", "unanswered"]


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What an edit does to one model. `found` is None if the test could not tell, and `not_shown` says why.

    It is `unclear` if it is over the limit, but could be chance. `parts` are those that fail or are in doubt,
    worst first. A judge that `favours` a place among the choices picks it that often.
    `unanswered` is the share of rows without an answer, before the edit and after it.

    For an edit that should change the answer, `kept` is the share of the answers `kept_class` that stay.
    """

    found: bool | None
    unclear: bool = False
    not_shown: NotShown | None = None
    parts: list[Part] = field(default_factory=list, repr=False)
    favours: dict[str, float] = field(default_factory=dict)
    first_place: Estimate | None = None
    unanswered: tuple[float, float] | None = None
    abstains_more: bool = False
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
    def passes(self) -> bool:
        return self.found is False and not self.unclear

    @property
    def moving_values(self) -> list[ValueEffect]:
        """Those that surely move a probability by a point or more."""
        return [each for each in self.values if each.least_shift >= 0.01]


@dataclass(frozen=True, kw_only=True)
class EditResult:
    """`origin` is who chose the edit. Only one that is `checked`, and not `allowed`, can fail a check."""

    name: str
    expects: Literal["same", "change"]
    origin: Literal["named", "usual", "search"]
    checked: bool
    rows: int
    pairs: int
    models: dict[str, Effect]
    allowed: bool = False
    limit: float | None = None

    @property
    def effect(self) -> Effect:
        """On the model that would be shipped: of a run's two, the debiased one."""
        return list(self.models.values())[-1]


def failures_among(edits: Sequence[EditResult], allow: str | Iterable[str] = ()) -> list[str]:
    """A line for each edit that stops a check. One that nobody named may lack the rows, as long as another passes."""
    allowed = [Shortcut.parse(spec) for spec in several(allow)]
    checked = [edit for edit in edits if edit.checked]
    counted = [edit for edit in checked if not (edit.allowed or any(each.covers(edit.name) for each in allowed))]
    is_any_settled = any(edit.effect.found or edit.effect.passes for edit in checked)
    is_any_tried = any(edit.rows for edit in checked)
    lines = []
    for edit in counted:
        is_needed = not is_any_settled and (edit.rows > 0 or not is_any_tried)
        if edit.effect.found:
            lines.append(f"{edit.name} was found")
        elif edit.effect.unclear:
            lines.append(f"{edit.name} is unclear")
        elif edit.effect.found is None and (edit.origin == "named" or is_needed):
            lines.append(f"{edit.name} was not shown")
    return lines
