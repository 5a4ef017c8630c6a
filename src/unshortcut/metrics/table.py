"""Every score of a classifier, defined once: for the results, the report and the public functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import sparse

from unshortcut.metrics.bootstrap import Bootstrap

_FLOOR_AS_SHARE_OF_CHANCE = 0.02
_SMALLEST_CELL = 11


@dataclass(frozen=True)
class Answers:
    """What one model did on some rows. A score that needs a missing part does not apply."""

    is_right: np.ndarray
    strata: np.ndarray
    ranking: np.ndarray | None = None
    # With several labels a row, these two are (rows, labels).
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))
    decisions: np.ndarray = field(default_factory=lambda: np.empty(0))
    # Of each choice, and −1 where there is none.
    lengths: np.ndarray | None = None
    is_hard: np.ndarray | None = None
    neutral_weights: np.ndarray | None = None
    clusterings: Sequence[np.ndarray] = ()
    groups: Sequence[np.ndarray] = ()


@dataclass(frozen=True)
class Metric:
    """`rows` is how many the score rests on, which bounds its interval when they all agree."""

    title: str
    meaning: str
    draws: Callable[[Answers, Bootstrap], np.ndarray | None]
    rows: Callable[[Answers], int] = lambda answers: len(answers.is_right)
    is_shown: bool = True
    least: float = 0
    higher_is_better: bool = True

    def value(self, answers: Answers) -> float:
        draws = self.draws(answers, Bootstrap(np.zeros(len(answers.is_right))))
        return float("nan") if draws is None else float(draws[0])


def neutral_weights(likelihood: np.ndarray, classes: int) -> np.ndarray:
    """1 / b_y, from the shortcut model's probability of each row's label."""
    return 1 / likelihood.clip(min=_FLOOR_AS_SHARE_OF_CHANCE / classes)


def _accuracy(answers: Answers, bootstrap: Bootstrap) -> np.ndarray:
    return bootstrap.mean(answers.is_right)


def _weighted_accuracy(title: str, meaning: str, weights: Callable, *, is_shown: bool = True) -> Metric:
    def draws(answers: Answers, bootstrap: Bootstrap) -> np.ndarray | None:
        return None if weights(answers) is None else bootstrap.mean(answers.is_right, weights(answers))

    return Metric(title, meaning, draws, lambda answers: int(np.count_nonzero(weights(answers))), is_shown)


def _balanced_accuracy(answers: Answers, bootstrap: Bootstrap) -> np.ndarray:
    return bootstrap.macro_mean(answers.is_right, answers.strata)


def _auc(answers: Answers, bootstrap: Bootstrap) -> np.ndarray | None:
    if answers.ranking is None or answers.labels.ndim == 1:
        return None if answers.ranking is None else bootstrap.auc(answers.ranking, answers.strata)
    columns = zip(answers.ranking.T, answers.labels.T > 0, strict=True)
    by_label = [bootstrap.auc_between(scores, has, ~has) for scores, has in columns if has.any() and not has.all()]
    return np.mean(by_label, axis=0) if by_label else None


def _f1(answers: Answers, bootstrap: Bootstrap, *, pooled: bool) -> np.ndarray:
    """By label, it is the mean over those that these rows have."""
    true, called = answers.labels, answers.decisions
    both, either = (bootstrap.column_sums(sparse.csr_array(each)) for each in (2 * true * called, true + called))
    with np.errstate(invalid="ignore"):
        if pooled:
            return both.sum(axis=1) / either.sum(axis=1)
        return np.ma.masked_invalid(both / either)[:, true.any(axis=0)].mean(axis=1).filled(np.nan)


def _length_lead(answers: Answers) -> np.ndarray:
    """By how much each row's right choice is longer than the longest other."""
    assert answers.lengths is not None
    is_right = np.arange(answers.lengths.shape[1]) == answers.labels[:, None]
    return answers.lengths[is_right] - np.where(is_right, -1, answers.lengths).max(axis=1)


def _length_correlation(answers: Answers, bootstrap: Bootstrap) -> np.ndarray | None:
    """Pearson's, with both centred within each row: only differences between one question's scores mean anything."""
    if answers.ranking is None or answers.lengths is None:
        return None
    offered = answers.lengths >= 0
    scores, lengths = (
        (each - np.mean(each, axis=1, where=offered, keepdims=True)) * offered
        for each in (answers.ranking.astype(float), np.log1p(answers.lengths.clip(min=0)))
    )
    both, *spreads = (bootstrap.mean(each.sum(axis=1)) for each in (scores * lengths, scores**2, lengths**2))
    with np.errstate(invalid="ignore"):
        return both / np.sqrt(spreads[0] * spreads[1])


def _rows_of_rarest_class(answers: Answers) -> int:
    return int(np.unique(answers.strata, return_counts=True)[1].min())


def _worst_group_accuracy(answers: Answers, bootstrap: Bootstrap) -> np.ndarray | None:
    by_group = [bootstrap.mean(answers.is_right, members) for members in answers.groups]
    return np.fmin.reduce(by_group) if by_group else None


def _rows_of_worst_group(answers: Answers) -> int:
    return int(min((answers.is_right[members].mean(), members.sum()) for members in answers.groups)[1])


def _unbiased_accuracy(answers: Answers, bootstrap: Bootstrap) -> np.ndarray | None:
    by_clustering = []
    for clusters in answers.clusterings:
        _, cells, rows = np.unique(np.c_[clusters, answers.strata], axis=0, return_inverse=True, return_counts=True)
        large = rows >= _SMALLEST_CELL
        by_clustering.append(bootstrap.macro_mean(answers.is_right, np.where(large, large.cumsum() - 1, -1)[cells]))
    return np.mean(by_clustering, axis=0) if by_clustering else None


METRICS = {
    "micro_f1": Metric("micro-F1", "F1 with every label of every row counting equally.", partial(_f1, pooled=True)),
    "macro_f1": Metric("macro-F1", "The mean of the labels' F1.", partial(_f1, pooled=False)),
    "accuracy": Metric("accuracy", "The share of rows that it gets right.", _accuracy),
    "balanced_accuracy": Metric("balanced", "Accuracy with every class counting equally.", _balanced_accuracy),
    "auc": Metric("AUC", "How well it ranks rows, whatever the threshold. Chance is 50.", _auc, _rows_of_rarest_class),
    "longer_wins_accuracy": _weighted_accuracy(
        "longer wins", "Accuracy where the longest choice is the right one.", lambda each: _length_lead(each) > 0
    ),
    "shorter_wins_accuracy": _weighted_accuracy(
        "shorter wins",
        "Accuracy where a wrong choice is longer than the right one.",
        lambda each: _length_lead(each) < 0,
    ),
    "length_correlation": Metric(
        "with length",
        "The correlation of a choice's score with its length, from −100 to 100.",
        _length_correlation,
        least=-1,
        higher_is_better=False,
    ),
    "hard_accuracy": _weighted_accuracy(
        "hard rows", "Accuracy on the rows that the shortcut alone gets wrong.", lambda each: each.is_hard
    ),
    "easy_accuracy": _weighted_accuracy(
        "easy rows",
        "Accuracy on the rows that the shortcut alone gets right.",
        lambda each: None if each.is_hard is None else ~each.is_hard,
        is_shown=False,
    ),
    "neutral_accuracy": _weighted_accuracy(
        "shortcut-neutral",
        "Accuracy with the rows weighted so that the shortcut is no help.",
        lambda each: each.neutral_weights,
    ),
    "worst_group_accuracy": Metric(
        "worst group", "The lowest accuracy among the groups.", _worst_group_accuracy, _rows_of_worst_group
    ),
    "unbiased_accuracy": Metric(
        "unbiased", "Accuracy with every combination of texture and class counting equally.", _unbiased_accuracy
    ),
}
