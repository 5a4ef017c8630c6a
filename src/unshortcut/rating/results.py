"""What building a human study made, and what its raters said."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from unshortcut.results.estimates import Estimate, Score, estimates_frame
from unshortcut.results.plain import FORMAT
from unshortcut.results.shown import Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False)
class Study(Shown):
    """What `study.build` returns. Its `items` were drawn from the `eligible` ones, on which all systems differ."""

    kind: Literal["study"] = "study"
    study: str
    of: str
    systems: list[str]
    labels: list[str] = field(default_factory=list)
    eligible: int
    items: int
    screens: int
    files: dict[str, str]

    def to_frame(self) -> pd.DataFrame:
        """The files that were written."""
        import pandas as pd

        return pd.Series(self.files, name="path").rename_axis("file").to_frame()


@dataclass(frozen=True, kw_only=True, repr=False)
class Tally(Shown):
    """What `study.tally` returns. Gains are against the first system, and `agreement` is Krippendorff's alpha.

    A question has a winner only if one system is clearly ahead of every other.
    """

    format: int = FORMAT
    kind: Literal["tally"] = "tally"
    study: str
    of: str
    raters: int
    items: int
    answers: int
    dropped: dict[str, int]
    by_rater: dict[str, dict[str, int]] = field(default_factory=dict)
    systems: dict[str, dict[str, Score | None]]
    winners: dict[str, str | None] = field(default_factory=dict)
    ties: dict[str, Estimate]
    agreement: dict[str, float | None]

    def to_frame(self) -> pd.DataFrame:
        """The scores, for each system."""
        return estimates_frame(self.systems, "system")
