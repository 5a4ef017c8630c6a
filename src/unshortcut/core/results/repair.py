"""What a repair did to a model, and what that cost."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from unshortcut.core.results import StressResults
from unshortcut.core.results.base import Estimate
from unshortcut.core.results.stress import EditResult, failures_among

MOST_CORRELATION = 0.2


@dataclass(frozen=True, kw_only=True)
class Change:
    """A row whose answer the repair changed."""

    row: int
    inputs: dict[str, str]
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class Cost:
    """On unedited rows. `changed` leaves out those on which the original was unsteady under the edits.

    With labels, the `loss` is that in accuracy, where a tie counts half. Without, it is the share `changed`.
    """

    rows: int
    changed: Estimate
    loss: Estimate
    accuracy: dict[str, Estimate] = field(default_factory=dict)
    ties: float = 0
    examples: list[Change] = field(default_factory=list, repr=False)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A cure, on the rows that chose among them."""

    cure: str
    failures: list[str]
    loss: float


@dataclass(frozen=True, kw_only=True, repr=False)
class RepairResults(StressResults):
    """What `repair` returns. `edits` are those to mend, and `others` the usual ones, which must be no worse.

    `correlation` is that of each model's logits with the shortcut's. For each edit, `with_threshold` is the share of
    answers that it changes when only the original's threshold is moved, and `on_new_terms` the share for each model
    among terms that were kept out of training.
    """

    kind: Literal["repair"] = "repair"  # type: ignore[assignment]
    cure: str | None = None
    blind_to: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    cost: Cost | None = None
    max_cost: float
    others: list[EditResult] = field(default_factory=list)
    shortcuts: list[str] = field(default_factory=list)
    correlation: dict[str, float] = field(default_factory=dict)
    with_threshold: dict[str, float] = field(default_factory=dict)
    on_new_terms: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def broken(self) -> list[EditResult]:
        return [edit for edit in self.others if edit.checked and edit.effect.found]

    @property
    def still_leans(self) -> bool:
        return abs(self.correlation.get("repaired", 0)) >= MOST_CORRELATION

    @property
    def costs_too_much(self) -> bool:
        return self.cost is not None and 100 * self.cost.loss.value > self.max_cost + 1e-9

    def failures(self, allow: str | Iterable[str] = ()) -> list[str]:
        """Why `--check` would fail."""
        lines = failures_among(self.edits, allow)
        if self.still_leans:
            lines.append(f"the model still leans on {', '.join(self.shortcuts)}")
        lines += [f"{edit.name} became worse" for edit in self.broken]
        if self.cost and self.costs_too_much:
            lines.append(f"it costs {100 * self.cost.loss.value:.1f} points, over the limit of {self.max_cost:g}")
        return lines
