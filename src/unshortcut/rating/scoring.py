"""The paper's rules for scoring a study."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from unshortcut.rating.answers import Answer
from unshortcut.rating.design import COMPARISONS, NONE, Key
from unshortcut.rating.shares import Shares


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
