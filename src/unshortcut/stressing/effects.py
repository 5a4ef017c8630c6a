"""From the answers before and after an edit to its effect. Every interval and test counts source rows, not pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy.stats import binom

from unshortcut.metrics.bootstrap import Bootstrap, estimate, interval
from unshortcut.results.edits import FEWEST_ROWS_TO_TEST, Effect
from unshortcut.results.estimates import Estimate
from unshortcut.stressing.values import by_value

FALSE_ALARMS = 0.05
# An edit that should change the answer is found if, for every class, more than this share of the answers stay.
_MOST_KEPT = 0.5
_FEWEST_ROWS_OF_A_CLASS = 10
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Pairs:
    """One model's probabilities, with a line for each (row, edited row). Pairs of one source share a `group`.

    `right` marks the classes that are right for the source. `by_label`, each class is a yes or no of its own. With
    `only_gains`, an answer flips only by becoming the first class. With `has_one_right_answer`, all rows
    are of one class before the edit, so a model may rightly say so of all.
    """

    classes: tuple[str, ...]
    before: np.ndarray
    after: np.ndarray
    control: np.ndarray | None
    groups: np.ndarray
    values: Sequence[str]
    replaced: Sequence[str]
    right: np.ndarray | None = None
    by_label: bool = False
    thresholds: np.ndarray | float = 0.5
    only_gains: bool = False
    has_one_right_answer: bool = False

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.groups)

    @cached_property
    def flips(self) -> np.ndarray:
        return self._differs(self.after)

    @cached_property
    def control_flips(self) -> np.ndarray:
        return self._differs(self.before if self.control is None else self.control)

    def answer(self, probabilities: np.ndarray) -> str:
        if self.by_label:
            return ", ".join(compress(self.classes, probabilities > self.thresholds)) or "(none)"
        return self.classes[probabilities.argmax()]

    def _differs(self, other: np.ndarray) -> np.ndarray:
        if self.by_label:
            return ((other > self.thresholds) != (self.before > self.thresholds)).any(axis=1)
        top = other.argmax(axis=1)
        differs = top != self.before.argmax(axis=1)
        return differs & (top == 0) if self.only_gains else differs

    def share(self, values: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        rows = len(np.unique(self.groups if among is None else self.groups[among]))
        return estimate(self.bootstrap.mean(values.astype(float), among), rows)


def effect_of(pairs: Pairs, expects: str, max_flips: float, tests: int) -> Effect:
    """`tests` is how many effects are judged in all, for Bonferroni's correction."""
    if (rows := len(np.unique(pairs.groups))) < FEWEST_ROWS_TO_TEST:
        return Effect(found=None)
    # The classes that move most. For a model of a few classes, all.
    shown = np.sort(np.argsort(-abs(pairs.after - pairs.before).mean(axis=0), kind="stable")[:_MOST_CLASSES])
    shifts = {pairs.classes[k]: pairs.after[:, k] - pairs.before[:, k] for k in shown}
    measured = {
        "flipped": pairs.share(pairs.flips),
        "control": None if pairs.control is None else pairs.share(pairs.control_flips),
        "shift": {name: estimate(pairs.bootstrap.mean(shift)) for name, shift in shifts.items()},
        "values": by_value(pairs.values, pairs.replaced, shifts, pairs.groups),
        **_accuracies(pairs),
    }
    if expects == "same":
        differences = pairs.flips.astype(float) - pairs.control_flips
        draws = pairs.bootstrap.mean(differences)
        excess = Estimate(float(draws[0]), interval(draws, rows, least=0 if pairs.control is None else -1))
        p = _beyond_the_limit(pairs, max_flips) if pairs.control is None else _sign_test(differences, pairs.groups)
        measured, is_large = measured | {"excess": excess}, excess.value > max_flips
    elif changing := _class_that_changes_most(pairs):
        name, among = changing
        kept, p = pairs.share(~pairs.flips, among), _sign_test(~pairs.flips[among] - _MOST_KEPT, pairs.groups[among])
        measured, is_large = measured | {"kept": kept, "kept_class": name}, kept.value > _MOST_KEPT
    else:
        return Effect(found=None, **measured)
    is_sure = p < FALSE_ALARMS / tests
    return Effect(found=is_large and is_sure, unclear=is_large and not is_sure, p_value=p, **measured)


def _beyond_the_limit(pairs: Pairs, max_flips: float) -> float:
    """With no control, one flip already differs from none. So a binomial test asks if the rate is over the limit."""
    by_group = pd.Series(pairs.flips).groupby(pairs.groups).mean()
    return float(binom.sf(int(by_group.sum()) - 1, len(by_group), max_flips))


def _sign_test(differences: np.ndarray, groups: np.ndarray) -> float:
    """The chance that so many groups would add up to more than 0, if more and less were equally likely. It is exact."""
    totals = np.bincount(groups, differences)
    return float(binom.sf(np.count_nonzero(totals > 0) - 1, np.count_nonzero(totals), 0.5))


def _class_that_changes_most(pairs: Pairs) -> tuple[str | None, np.ndarray] | None:
    """Not all answers should change: "unrelated" is still right for a mismatched pair. But one class's should.

    Rare classes are taken together, and have no name. If nearly all answers are one class, nothing can be said.
    """
    answers = pairs.before.argmax(axis=1)
    rows = pd.Series(pairs.groups).groupby(answers).nunique().sort_values(ascending=False, kind="stable")
    common, rare = rows[rows >= _FEWEST_ROWS_OF_A_CLASS], rows[rows < _FEWEST_ROWS_OF_A_CLASS]
    if pairs.has_one_right_answer:
        return pairs.classes[rows.index[0]], answers == rows.index[0]
    candidates: list[tuple[str | None, np.ndarray]] = [(pairs.classes[k], answers == k) for k in common.index]
    if rare.sum() >= _FEWEST_ROWS_OF_A_CLASS:
        candidates.append((None, np.isin(answers, rare.index)))
    elif len(common) < 2:
        return None
    return max(candidates, key=lambda each: pairs.flips[each[1]].mean())


def _accuracies(pairs: Pairs) -> dict:
    if pairs.right is None or not pairs.right.any():
        return {}
    labelled = pairs.right.sum(axis=1) > 0
    lines, both = np.arange(len(labelled)), {"accuracy_before": pairs.before, "accuracy_after": pairs.after}
    return {name: pairs.share(pairs.right[lines, each.argmax(axis=1)], labelled) for name, each in both.items()}
