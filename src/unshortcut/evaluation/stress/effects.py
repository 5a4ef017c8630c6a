"""From the answers before and after an edit to its effect. Every interval and test counts source rows, not pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.stats import binom

from unshortcut.core.results.base import Estimate
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, Effect, ValueEffect
from unshortcut.data.choices import CHOICES
from unshortcut.edits.base import Row
from unshortcut.metrics.bootstrap import Bootstrap, estimate, interval

FALSE_ALARMS = 0.05
# An edit that should change the answer is found if, for every class, more than this share of the answers stay.
_MOST_KEPT = 0.5
_FEWEST_ROWS_OF_A_CLASS = 10
_MOST_CLASSES = 20
_FEWEST_ROWS = 3
_MOST_VALUES = 20
OUTCOMES = "the edited choice", "another choice"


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
    rows = len(np.unique(pairs.groups))
    if rows < FEWEST_ROWS_TO_TEST:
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


def by_value(
    values: Sequence[str], replaced: Sequence[str], shifts: dict[str, np.ndarray], groups: np.ndarray
) -> list[ValueEffect]:
    """Ranked by the shift that each is sure to have, so that a value of a few rows does not lead by luck."""
    is_swap = all(replaced)
    cells, names = pd.factorize(np.array([*values, *replaced] if is_swap else values, dtype=object))
    if is_swap:
        new, old = np.split(cells, 2)
        shifts = {name: _of_each_term(new, old, shift) for name, shift in shifts.items()}
        groups = np.tile(groups, 2)
    rows = pd.Series(groups).groupby(cells).nunique().to_numpy()
    kept = [at for at, name in enumerate(names) if name and rows[at] >= _FEWEST_ROWS]
    if not kept:
        return []
    bootstrap, cells = Bootstrap(groups), pd.Index(kept).get_indexer(cells)
    draws = {name: bootstrap.cell_means(shift, cells, len(kept)) for name, shift in shifts.items()}
    effects = [
        ValueEffect(
            value=names[at], rows=int(rows[at]), shift={k: estimate(each[:, cell]) for k, each in draws.items()}
        )
        for cell, at in enumerate(kept)
    ]
    return sorted(effects, key=lambda each: each.least_shift, reverse=True)[:_MOST_VALUES]


def _of_each_term(new: np.ndarray, old: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """What each pair says about its new term, and then about its old one, against a typical term of their kind.

    If a model reacts only to "gay", every term that replaces it moves the answer, and would share the blame. So
    shift = pull[new] − pull[old] is fitted by least squares, and the other term's pull is taken out of each pair.
    """
    terms = sparse.eye_array(max(new.max(), old.max()) + 1, format="csr")
    design = terms[new] - terms[old]
    pull = lsqr(design, shift, atol=1e-10, btol=1e-10)[0]
    _, kind = connected_components(abs(design).T @ abs(design))
    is_other = (kind[:, None] == kind) & ~np.eye(len(kind), dtype=bool)
    typical = np.array([np.median(pull[others]) for others in is_other])
    return np.r_[shift + pull[old] - typical[new], pull[new] - shift - typical[old]].round(9)


def compared(pairs: Pairs, rows: Sequence[Row], edited: Sequence[Row], *, may_harm: bool) -> Pairs:
    """If an edit changes one choice, the question is whether that wins. If it moves them, each is followed.

    An edit that `may_harm` a choice is only judged by the wins that it brings.
    """
    old, new = (np.array([row[CHOICES] for row in each], dtype=object) for each in (rows, edited))
    if ((old != new).sum(axis=1) == 1).all():
        is_edited = old != new

        def outcomes(probabilities: np.ndarray) -> np.ndarray:
            # A tie is no win.
            both = np.column_stack([probabilities[is_edited], (probabilities * ~is_edited).max(axis=1) * (1 + 1e-6)])
            return both / both.sum(axis=1, keepdims=True)

        before, after = outcomes(pairs.before), outcomes(pairs.after)
        control = None if pairs.control is None else outcomes(pairs.control)
        return replace(pairs, classes=OUTCOMES, before=before, after=after, control=control, only_gains=may_harm)
    if all(set(one) == set(other) for one, other in zip(old, new, strict=True)):
        moved = np.array(
            [list(map(after.index, before)) for before, after in zip(old.tolist(), new.tolist(), strict=True)]
        )
        # Rounding keeps two choices that a model scores alike from parting by their places in a batch.
        return replace(pairs, before=pairs.before.round(5), after=np.take_along_axis(pairs.after, moved, 1).round(5))
    return pairs
