"""One model's scores on one test set, each with its interval and its paired gain.

Across classes the comparison is unfair. Where one class is rare, the shortcut model is wrong on little else, and every
model is worse on that class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from unshortcut.core.results.models import SMALLEST_GROUP, ClassResult, Gaps, GroupResult, Leaning, ModelResult
from unshortcut.evaluation.groups import (
    AUCS,
    MATCHED_RATES,
    MEAN_GAPS,
    RATES,
    Groups,
    Measure,
    aucs,
    error_rates,
    threshold_at,
)
from unshortcut.metrics.bootstrap import Bootstrap, score
from unshortcut.metrics.table import METRICS, Answers
from unshortcut.shortcuts.probabilities import by_blocks
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import link_rows
from unshortcut.tasks.targets import Choice

_MOST_CLASSES_WITH_GROUP_RATES = 20
Measures = dict[Any, Measure]
"""By name, or by a tuple of a name and the class or group that it is for."""
_SHUFFLES = 2000
# Stricter than the intervals, since an accusation is costly and every test set is another chance to make one.
_FALSE_ALARMS = 0.005


class Sides:
    """Each class's rows, divided into those where the shortcut points towards that class and the rest."""

    def __init__(self, towards: np.ndarray, labels: np.ndarray) -> None:
        self._classes = np.intersect1d(labels[towards], labels[~towards])
        has_both = np.isin(labels, self._classes)
        self._cells = np.where(has_both, 2 * np.searchsorted(self._classes, labels) + towards, -1)
        self.rows_away, self.rows_towards = self._counts(has_both).sum(axis=0).tolist()

    def accuracies(self, correct: np.ndarray, bootstrap: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the accuracy away and towards, with the same class weights on both sides (Mantel-Haenszel's)."""
        cells, shape = 2 * len(self._classes), (-1, len(self._classes), 2)
        rows = bootstrap.sums(np.ones(len(correct)), self._cells, cells).reshape(shape)
        right = bootstrap.sums(correct.astype(float), self._cells, cells).reshape(shape)
        # A class weighs n₀n₁ / n, which for each of its rows is the other side's share of the class.
        weights = rows[..., ::-1] / rows.sum(axis=2, keepdims=True).clip(min=1)
        with np.errstate(invalid="ignore"):
            away, towards = ((weights * right).sum(axis=1) / (weights * rows).sum(axis=1)).T
        return away, towards

    def is_beyond_chance(self, correct: np.ndarray) -> bool:
        """A permutation test within classes, which unlike the bootstrap holds when a side has a handful of rows."""
        rows, right = self._counts(self._cells >= 0), self._counts((self._cells >= 0) & correct)
        shuffled = np.random.default_rng(0).hypergeometric(
            right.sum(axis=1), (rows - right).sum(axis=1), rows[:, 1], size=(_SHUFFLES, len(rows))
        )
        # A judge that always picks the longer answer leans on length even where the data favours the shorter.
        by_chance, seen = shuffled.sum(axis=1), right[:, 1].sum()
        return bool(min(np.mean(by_chance >= seen), np.mean(by_chance <= seen)) < _FALSE_ALARMS)

    def _counts(self, kept: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells[kept], minlength=2 * len(self._classes)).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class TestSet:
    """`shortcut` and all logits are over the model's classes, which the labels here may merge."""

    data: Examples
    groups: Groups = field(default_factory=dict)
    shortcut: np.ndarray | None = None
    clusterings: Sequence[np.ndarray] = ()
    symmetric: bool = False

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(link_rows(self.data, symmetric=self.symmetric)[0])

    @cached_property
    def hard(self) -> np.ndarray | None:
        return None if self.shortcut is None else ~self.data.target.is_right(self.data.target.likeliest(self.shortcut))

    @cached_property
    def neutral_weights(self) -> np.ndarray | None:
        return None if self.shortcut is None else self.data.target.neutral_weights(self.shortcut)

    @cached_property
    def sides(self) -> Sides | None:
        """None unless the shortcut points both ways within some class."""
        target = self.data.target
        sides = None if self.shortcut is None else Sides(target.points_towards(self.shortcut), target.strata)
        return sides if sides and sides.rows_away else None

    @cached_property
    def small_groups(self) -> list[str]:
        return [name for name, members in self.groups.items() if members.sum() < SMALLEST_GROUP]

    def measure(
        self,
        logits: np.ndarray,
        baseline: np.ndarray | None = None,
        *,
        ranked: bool = True,
        at_zero: np.ndarray | float = 0.5,
    ) -> Measures:
        """`ranked` is False when the logits only mark a predicted class, and so give no AUC.

        `baseline` has the logits whose recall the groups' matched rates are at. `at_zero` is the probability
        that a logit of 0 stands for: with several labels, each one's threshold.
        """
        target, bootstrap = self.data.target, self.bootstrap
        answers = self._answers(logits, ranked=ranked)
        decisions = answers.decisions
        found: Measures = {
            name: Measure(draws, METRICS[name].rows(answers), METRICS[name].least)
            for name in target.metrics
            if (draws := METRICS[name].draws(answers, bootstrap)) is not None
        }
        if sides := self.sides:
            away, towards = sides.accuracies(answers.is_right, bootstrap)
            found["away"], found["towards"] = Measure(away, sides.rows_away), Measure(towards, sides.rows_towards)
            found["gap"] = Measure(towards - away, min(sides.rows_towards, sides.rows_away), least=-1)
            found["beyond_chance"] = Measure(np.array(sides.is_beyond_chance(answers.is_right)), 0)
        return found | self._by_class(decisions) | self._by_group(answers, decisions, baseline, at_zero)

    def draws(self, logits: np.ndarray, metric: str) -> np.ndarray:
        """Of one score that applies here."""
        draws = METRICS[metric].draws(self._answers(logits, ranked=metric == "auc"), self.bootstrap)
        assert draws is not None
        return draws

    def _answers(self, logits: np.ndarray, *, ranked: bool) -> Answers:
        target = self.data.target
        decisions = target.decisions(logits)
        return Answers(
            is_right=target.is_right(decisions),
            strata=target.strata,
            ranking=by_blocks(target.ranking, logits) if ranked else None,
            labels=target.labels,
            decisions=decisions,
            lengths=target.lengths if isinstance(target, Choice) else None,
            is_hard=self.hard,
            neutral_weights=self.neutral_weights,
            clusterings=self.clusterings,
            groups=[members for name, members in self.groups.items() if name not in self.small_groups],
        )

    def _by_class(self, decisions: np.ndarray) -> Measures:
        target = self.data.target
        true, predicted = target.members(target.labels), target.members(decisions)
        in_class, called, both = map(self.bootstrap.column_sums, (true, predicted, true.multiply(predicted)))
        rows = np.broadcast_to(self.bootstrap.rows[:, None], called.shape)
        ratios = {"recall": (both, in_class), "precision": (both, called), "predicted_share": (called, rows)}
        ratios["f1"] = 2 * both, in_class + called
        with np.errstate(invalid="ignore"):
            return {
                (name, k): Measure(draws, round(whole[0, k]))
                for name, (part, whole) in ratios.items()
                for k, draws in enumerate((part / whole).T)
            }

    def _by_group(
        self, answers: Answers, decisions: np.ndarray, baseline: np.ndarray | None, at_zero: np.ndarray | float
    ) -> Measures:
        target, groups, bootstrap = self.data.target, self.groups, self.bootstrap
        offsets = np.broadcast_to(logit(at_zero), len(target.classes))
        found: Measures = {
            ("accuracy", name): Measure(bootstrap.mean(answers.is_right, members), members.sum())
            for name, members in groups.items()
        }
        large = {name: members for name, members in groups.items() if name not in self.small_groups}
        for k in range(self._rates if groups else 0):
            true = target.has(target.labels, k)
            measures = [*error_rates(true, target.has(decisions, k), groups, bootstrap)]
            if answers.ranking is not None:
                scores = answers.ranking[:, k]
                measures += aucs(true, scores, large, bootstrap)
                if baseline is not None:
                    threshold = threshold_at(true, scores, target.has(target.decisions(baseline), k))
                    measures += error_rates(true, scores >= threshold, large, bootstrap, "matched_")
                    measures.append((("threshold",), Measure(expit(threshold + offsets[k]), 0)))
            found |= {(*key, k): measure for key, measure in measures}
        return found

    @property
    def _rates(self) -> int:
        """The number of classes that have error rates in each group."""
        classes = 0 if isinstance(self.data.target, Choice) else len(self.data.classes)
        return classes if classes <= _MOST_CLASSES_WITH_GROUP_RATES else 0

    def result(
        self, by_seed: Sequence[Measures], plain: Sequence[Measures] | None, strength: float | None = None
    ) -> ModelResult:
        def of(key: Any) -> Any:
            first = by_seed[0].get(key)
            if first is None:
                return None
            ours, theirs = ([each[key].draws for each in model] for model in (by_seed, plain or ()))
            return score(ours, theirs, first.rows, first.least)

        classes = self.data.classes
        groups = {
            name: GroupResult(
                rows=int(members.sum()),
                accuracy=of(("accuracy", name)),
                **{
                    rate: {classes[k]: of((rate, name, k)) for k in range(self._rates)}
                    for rate in (*RATES, *MATCHED_RATES, *AUCS)
                },
            )
            for name, members in self.groups.items()
        }
        gaps = {
            classes[k]: Gaps(
                **{gap: of((gap, k)) for gap in MEAN_GAPS},
                threshold=(matched := by_seed[0].get(("threshold", k))) and float(matched.draws),
            )
            for k in range(self._rates if groups else 0)
        }
        large = [name for name in groups if name not in self.small_groups]
        leaning = None
        if sides := self.sides:
            low, high = of("gap").interval
            leaning = Leaning(
                # The permutation test takes every row for independent, and the interval does not.
                found=all(each["beyond_chance"].draws for each in by_seed) and (low > 0 or high < 0),
                **{name: of(name) for name in ("towards", "away", "gap")},
                rows_towards=sides.rows_towards,
                rows_away=sides.rows_away,
            )
        return ModelResult(
            **{name: of(name) for name in METRICS},
            worst_group=min(large, key=lambda name: (groups[name].accuracy.value, groups[name].rows), default=None),
            strength=strength,
            classes={
                name: ClassResult(
                    rows=int(self.data.target.counts[k]),
                    **{ratio: of((ratio, k)) for ratio in ("predicted_share", "precision", "recall", "f1")},
                )
                for k, name in enumerate(classes)
            },
            groups=groups,
            leaning=leaning,
            gaps=gaps,
        )
