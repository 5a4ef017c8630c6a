"""The paper's rules for scoring a study, and each system's share of yeses with its interval.

Resampling sees no doubt where all items agree, as a handful often do. So the items get random (Dirichlet) weights
along with one made-up item: the worst possible for a lower bound, and the best for an upper. With one yes or no for
each item, that is the exact binomial interval. With many items it approaches the bootstrap's.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from unshortcut.core.results.base import Estimate, Score
from unshortcut.studies.answers import Answer
from unshortcut.studies.design import COMPARISONS, NONE, Key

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


def score_labels(answers: Sequence[Answer], key: Key) -> dict[str, Any]:
    """How often a rater picks the label that the system was asked for."""
    marks = []
    for answer in answers:
        secret = key.screens[answer.screen]
        marks.append((secret.item, secret.systems["a"], answer.choices["label"] == secret.asked_for))
    return {
        **_compared({"accuracy": Shares(marks)}, key.systems),
        "ties": {},
        "agreement": {"label": krippendorff_alpha(_votes(answers, "label").values())},
    }


def score_captions(answers: Sequence[Answer], key: Key) -> dict[str, Any]:
    """The share of answers that call a system's caption accurate, and the share of pictures that it wins."""
    accurate: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for answer in answers:
        for letter, system in key.screens[answer.screen].systems.items():
            accurate[answer.screen, system].append(answer.choices[f"accurate_{letter}"] == "yes")
    shares = {"accuracy": Shares((*caption, yes) for caption, said in accurate.items() for yes in said)}
    agreement, ties = {"accuracy": krippendorff_alpha(accurate.values())}, {}
    for question in COMPARISONS:
        votes = _votes(answers, question)
        won = {screen: key.screens[screen].systems.get(winner(cast)) for screen, cast in votes.items()}
        shares[question] = Shares((screen, each, each == best) for screen, best in won.items() for each in key.systems)
        ties[question] = Shares((screen, NONE, best is None) for screen, best in won.items()).estimate(NONE)
        agreement[question] = krippendorff_alpha(votes.values())
    return {**_compared(shares, key.systems), "ties": ties, "agreement": agreement}


def winner(votes: Sequence[str]) -> str:
    """The choice with the most votes, or none if two share that."""
    (first, most), *others = Counter(votes).most_common(2)
    return NONE if others and others[0][1] == most else first


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Agreement beyond chance on nominal ratings, from 1 down. None if no unit has two ratings, or none ever differ."""
    counts = [Counter(unit) for unit in units if len(unit) > 1]
    expected = _disagreement(sum(counts, Counter())) if counts else 0
    return 1 - sum(map(_disagreement, counts)) / expected if expected else None


def _compared(shares: Mapping[str, Shares], systems: Sequence[str]) -> dict[str, Any]:
    return {
        "systems": {
            system: {question: each.score(system, against=systems[0]) for question, each in shares.items()}
            for system in systems
        },
        "winners": {question: each.clear_leader(systems) for question, each in shares.items()},
    }


def _disagreement(counts: Counter) -> float:
    return (counts.total() ** 2 - sum(count**2 for count in counts.values())) / (counts.total() - 1)


def _votes(answers: Sequence[Answer], question: str) -> Mapping[str, list[str]]:
    votes = defaultdict(list)
    for answer in answers:
        votes[answer.screen].append(answer.choices[question])
    return dict(sorted(votes.items()))
