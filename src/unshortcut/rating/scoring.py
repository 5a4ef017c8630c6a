"""The paper's rules for scoring a study. Items are resampled whole, so gains are paired."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from unshortcut.evaluation.scores import against_first
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.rating.answers import Answer
from unshortcut.rating.design import COMPARISONS, NONE, Key


def score_labels(answers: Sequence[Answer], key: Key) -> dict[str, Any]:
    """How often a rater picks the label that the system was asked for."""
    secrets = [key.screens[answer.screen] for answer in answers]
    bootstrap = Bootstrap(np.array([secret.item for secret in secrets]))
    right = np.array([each.choices["label"] == secret.asked_for for each, secret in zip(answers, secrets, strict=True)])
    authors = np.array([secret.systems["a"] for secret in secrets])
    return {
        "systems": against_first({name: {"accuracy": bootstrap.mean(right, authors == name)} for name in key.systems}),
        "ties": {},
        "agreement": {"label": krippendorff_alpha(_votes(answers, "label").values())},
    }


def score_captions(answers: Sequence[Answer], key: Key) -> dict[str, Any]:
    """The share of answers that call a system's caption accurate, and the share of pictures that it wins."""
    votes = {name: _votes(answers, name) for name in COMPARISONS}
    screens = list(votes["overall"])
    bootstrap, raters = Bootstrap(np.arange(len(screens))), np.array([len(votes["overall"][each]) for each in screens])
    accurate: dict[str, dict[str, list[bool]]] = {name: {screen: [] for screen in screens} for name in key.systems}
    for answer in answers:
        for letter, system in key.screens[answer.screen].systems.items():
            accurate[system][answer.screen].append(answer.choices[f"accurate_{letter}"] == "yes")
    winners = {
        name: np.array([key.screens[screen].systems.get(winner(cast[screen])) for screen in screens], dtype=object)
        for name, cast in votes.items()
    }

    draws = {
        system: {
            "accuracy": bootstrap.mean(np.array([np.mean(each) for each in accurate[system].values()]), raters),
            **{name: bootstrap.mean(winners[name] == system) for name in COMPARISONS},
        }
        for system in key.systems
    }
    agreement = {name: krippendorff_alpha(cast.values()) for name, cast in votes.items()}
    return {
        "systems": against_first(draws),
        "ties": {
            name: estimate(bootstrap.mean(np.array([each is None for each in won])), len(screens))
            for name, won in winners.items()
        },
        "agreement": {
            "accuracy": krippendorff_alpha(c for each in accurate.values() for c in each.values()),
            **agreement,
        },
    }


def winner(votes: Sequence[str]) -> str:
    """The choice with the most votes, or none if two share that."""
    (first, most), *others = Counter(votes).most_common(2)
    return NONE if others and others[0][1] == most else first


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Agreement beyond chance on nominal ratings, from 1 down. None if no unit has two ratings, or none ever differ."""
    counts = [Counter(unit) for unit in units if len(unit) > 1]
    expected = _disagreement(sum(counts, Counter())) if counts else 0
    return 1 - sum(map(_disagreement, counts)) / expected if expected else None


def _disagreement(counts: Counter) -> float:
    return (counts.total() ** 2 - sum(count**2 for count in counts.values())) / (counts.total() - 1)


def _votes(answers: Sequence[Answer], question: str) -> Mapping[str, list[str]]:
    votes = defaultdict(list)
    for answer in answers:
        votes[answer.screen].append(answer.choices[question])
    return dict(sorted(votes.items()))
