"""Whether a rate is over a limit, by a test that stays valid however often one looks and whenever one stops.

Bet a fixed share of your wealth on each row being over the limit. If the true mean is not, your wealth reaches
1/α with a chance of at most α, ever (Ville's inequality; Waudby-Smith and Ramdas 2024). We average several such shares.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import logsumexp

Kind = Literal["all", "class", "term"]
FALSE_ALARMS = 0.05
# Of the largest bet that cannot lose everything. Bold ones settle clear cases, and timid ones noisy cases.
_BETS = np.array([0.05, 0.12, 0.25, 0.5, 0.75, 0.95])
_WEIGHTS = np.array([0.05, 0.1, 0.15, 0.15, 0.15, 0.4])
# A pass shows that the rate is under this many times its limit. Between the two, no number of rows would be enough.
_MARGIN = 2.5
_SLACK = 2 / 3
_FEWEST_TO_WIPE_OUT = 5
_LEAST_MARGIN, _MOST_MARGIN = 0.03, 0.15


def chance_of_at_most(values: np.ndarray, limit: float, least: float) -> float:
    """A p-value against the mean being at most `limit`, for values that cannot be under `least`."""
    if limit <= least:
        return 0.0 if (values > least).any() else 1.0
    wealth = np.log1p(np.outer(_BETS / (limit - least), values - limit)).sum(axis=1)
    return float(np.exp(-max(logsumexp(wealth, b=_WEIGHTS), 0)))


@dataclass(frozen=True, eq=False)
class Claim:
    """That an edit harms at most a `limit` share of some rows beyond its control: all, or those of a class or a term.

    `harmed` and `control` say, for each row, whether the edit and its control moved the answer. `level` is this claim's
    part of the chance of a false alarm.
    """

    kind: Kind
    name: str
    harmed: np.ndarray
    control: np.ndarray | None
    limit: float
    level: float

    @cached_property
    def excess(self) -> np.ndarray:
        return self.harmed.astype(float) - (0 if self.control is None else self.control)

    @property
    def rows(self) -> int:
        return len(self.harmed)

    @property
    def rate(self) -> float:
        return float(self.excess.mean()) if self.rows else 0.0

    @cached_property
    def p_value(self) -> float:
        return chance_of_at_most(self.excess, self.limit, least=0 if self.control is None else -1)

    @property
    def fails(self) -> bool:
        return self.p_value < self.level

    @property
    def is_suspicious(self) -> bool:
        """It would fail if it were the only claim."""
        return self.p_value < FALSE_ALARMS

    @property
    def ceiling(self) -> float:
        return self.limit + float(np.clip((_MARGIN - 1) * self.limit, _LEAST_MARGIN, _MOST_MARGIN))

    @property
    def holds_easily(self) -> bool:
        """More rows would hardly change the verdict."""
        return self.rate <= self.limit / 2 and self.is_surely_under(self.ceiling)

    @property
    def wipes_out(self) -> bool:
        """Every answer of a class moved. A control that moves most of them can hide that in a few rows."""
        return self.kind == "class" and self.rows >= _FEWEST_TO_WIPE_OUT and bool(self.harmed.all())

    @property
    def is_open(self) -> bool:
        return (self.rate > self.limit or self.wipes_out) and not self.is_surely_under(self.ceiling)

    @property
    def slack(self) -> float:
        """A model that harmless changes move a lot cannot be measured as finely."""
        return _SLACK * float(self.control.mean()) if self.control is not None and self.rows else 0.0

    @property
    def is_over(self) -> bool:
        return self.rate > self.limit + self.slack

    @property
    def holds(self) -> bool:
        """When there are no more rows to try."""
        return not self.is_over and self.is_surely_under(self.ceiling + self.slack)

    def is_surely_under(self, rate: float) -> bool:
        return chance_of_at_most(-self.excess, -rate, least=-1) < FALSE_ALARMS
