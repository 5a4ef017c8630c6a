"""What edits do to a model's answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from unshortcut.core.results.base import Estimate

FEWEST_ROWS_TO_TEST = 30
"""An edit that applies to fewer different rows is not tested."""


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
