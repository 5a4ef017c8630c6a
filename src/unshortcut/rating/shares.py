"""Each system's share of yeses, with intervals that hold for however few items.

Resampling sees no doubt where all items agree, as a handful often do. So the items get random (Dirichlet) weights
along with one made-up item: the worst possible for a lower bound, and the best for an upper. With one yes or no for
each item, that is the exact binomial interval. With many items it approaches the bootstrap's.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from unshortcut.results.estimates import Estimate, Score

_DRAWS = 10_000


class Shares:
    def __init__(self, marks: Iterable[tuple[Hashable, str, bool]]) -> None:
        """Each mark is an item, a system, and yes or no. An item has one weight for all systems, which pairs them."""
        counts = Counter(marks)
        items, systems = {item for item, _, _ in counts}, sorted({system for _, system, _ in counts})
        table = [[[counts[item, system, yes] for yes in (False, True)] for system in systems] for item in items]
        # Equal items are drawn as one, since a sum of exponential weights is a gamma.
        kinds, times = np.unique(table, axis=0, return_counts=True)
        rng = np.random.default_rng(0)
        made_up, weights = rng.exponential(size=_DRAWS), rng.gamma(times, size=(_DRAWS, len(times)))

        self._value, self._low, self._high = {}, {}, {}
        for system, (noes, yeses) in zip(systems, kinds.transpose(1, 2, 0), strict=True):
            asked = noes + yeses
            extra = made_up * (times @ asked) / (times @ (asked > 0))
            self._value[system] = float(times @ yeses / (times @ asked))
            self._low[system] = weights @ yeses / (weights @ asked + extra)
            self._high[system] = 1 - weights @ noes / (weights @ asked + extra)

    def estimate(self, system: str) -> Estimate:
        return Estimate(self._value[system], _interval(self._low[system], self._high[system]))

    def score(self, system: str, against: str) -> Score | None:
        """None for a system without marks."""
        if system not in self._value:
            return None
        share = self.estimate(system)
        return Score(share.value, share.interval, [share.value], self._gain(system, against))

    def clear_leader(self, systems: Sequence[str]) -> str | None:
        """The system whose gain over each of the others has its whole interval above zero."""
        best = max(self._value, key=self._value.__getitem__)
        gains = [self._gain(best, other) for other in systems if other != best]
        return best if all(gain and gain.interval[0] > 0 for gain in gains) else None

    def _gain(self, system: str, other: str) -> Score | None:
        if other == system or other not in self._value:
            return None
        value = self._value[system] - self._value[other]
        low, high = self._low[system] - self._high[other], self._high[system] - self._low[other]
        return Score(value, _interval(low, high), [value])


def _interval(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    return float(np.quantile(low, 0.025)), float(np.quantile(high, 0.975))
