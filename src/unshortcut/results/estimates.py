"""Figures with their intervals."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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


def estimates_frame(rows: dict[str, Any], index: str) -> pd.DataFrame:
    import pandas as pd

    values = {name: {key: each and each.value for key, each in row.items()} for name, row in rows.items()}
    return pd.DataFrame.from_dict(values, orient="index", dtype=float).rename_axis(index)


def values_of(record: Any) -> dict[str, float | None]:
    """Its estimates, but for the accuracy on easy rows, which follows from the others."""
    names = [each.name for each in fields(record) if str(each.type).startswith(("Score", "Estimate"))]
    return {name: (found := getattr(record, name)) and found.value for name in names if name != "easy_accuracy"}
