"""One model's answers before and after an edit, and the figures that describe them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from unshortcut.core.results.base import Estimate
from unshortcut.core.results.stress import EDITED_CHOICE, ValueEffect
from unshortcut.data.choices import CHOICES
from unshortcut.edits.base import Row
from unshortcut.evaluation.stress.trials import Pair
from unshortcut.metrics.bootstrap import Bootstrap, estimate, interval

# From 0.02 to 0.48 changes no answer at a threshold of a half, and many at another.
FAR = 0.2
_OUTCOMES = EDITED_CHOICE, "another choice"
_CLEARLY_FAVOURED = 0.1
_MOST_CLASSES = 20
_FEWEST_ROWS = 3
_MOST_VALUES = 20


class Unanswered(NamedTuple):
    """For each pair that was asked about, whether the model gave no answer. Such pairs are in no other figure."""

    before: np.ndarray
    after: np.ndarray
    control: np.ndarray | None


@dataclass(frozen=True)
class Pairs:
    """One model's probabilities, with a line for each of the `edited` rows.

    `called` marks the classes that probabilities stand for: one or, `by_label`, any number. With `only_gains`, an
    answer moves only towards the first class. With `has_one_right_answer`, all rows are of one class before the edit,
    so a model may rightly say so of all. `as_given` is `after` before choices were followed to their new places.
    """

    classes: tuple[str, ...]
    before: np.ndarray
    after: np.ndarray
    control: np.ndarray | None
    edited: Sequence[Pair]
    called: Callable[[np.ndarray], np.ndarray]
    by_label: bool = False
    only_gains: bool = False
    has_one_right_answer: bool = False
    as_given: np.ndarray | None = None

    @cached_property
    def sources(self) -> np.ndarray:
        return np.array([pair.source for pair in self.edited])

    @cached_property
    def is_random(self) -> np.ndarray:
        return np.array([pair.drawn == "random" for pair in self.edited])

    @cached_property
    def answers(self) -> np.ndarray:
        return self.called(self.before)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.sources)

    def flips(self, other: np.ndarray) -> np.ndarray:
        now = self.called(other)
        differs = (now != self.answers).any(axis=1)
        return differs & now[:, 0] if self.only_gains else differs

    def moves(self, other: np.ndarray) -> np.ndarray:
        """(rows, classes): where the class came or went, or its probability moved far."""
        if self.only_gains:
            gains = self.flips(other) | (other[:, 0] - self.before[:, 0] > FAR)
            return np.broadcast_to(gains[:, None], other.shape)
        return (self.called(other) != self.answers) | (abs(other - self.before) > FAR)

    def answer(self, probabilities: np.ndarray) -> str:
        return ", ".join(compress(self.classes, self.called(probabilities[None])[0])) or "(none)"

    def share(self, values: np.ndarray, among: np.ndarray | None = None) -> Estimate | None:
        """By default among the random rows."""
        among = self.is_random if among is None else among
        return estimate(self.bootstrap.mean(values.astype(float), among), int(among.sum())) if among.any() else None


def top_class(probabilities: np.ndarray) -> np.ndarray:
    is_top = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
    return is_top & has_answer(probabilities)[:, None]


def has_answer(probabilities: np.ndarray) -> np.ndarray:
    return ~np.isnan(probabilities).all(axis=1)


def among_choices(pairs: Pairs, rows: Sequence[Row], *, may_harm: bool) -> Pairs:
    """If an edit changes one choice, the question is whether that wins. If it moves them, each is followed.

    An edit that `may_harm` a choice is only judged by the wins that it brings.
    """
    old = np.array([row[CHOICES] for row in rows], dtype=object)
    new = np.array([pair.row[CHOICES] for pair in pairs.edited], dtype=object)
    is_edited = old != new
    if (is_edited.sum(axis=1) == 1).all():

        def outcomes(probabilities: np.ndarray) -> np.ndarray:
            # A tie is no win.
            both = np.column_stack([probabilities[is_edited], (probabilities * ~is_edited).max(axis=1) * (1 + 1e-6)])
            return both / both.sum(axis=1, keepdims=True)

        before, after = outcomes(pairs.before), outcomes(pairs.after)
        control = None if pairs.control is None else outcomes(pairs.control)
        return replace(pairs, classes=_OUTCOMES, before=before, after=after, control=control, only_gains=may_harm)
    if all(set(one) == set(other) for one, other in zip(old, new, strict=True)):
        moved = np.array([list(map(now.index, was)) for was, now in zip(old.tolist(), new.tolist(), strict=True)])
        followed = np.take_along_axis(pairs.after, moved, 1)
        # Choices that a model scores alike must not part by their places, or by rounding in another batch.
        is_same = (abs(followed - pairs.before) < 1e-4).all(axis=1, keepdims=True)
        return replace(pairs, after=np.where(is_same, pairs.before, followed), as_given=pairs.after)
    return pairs


def figures(pairs: Pairs, right: np.ndarray | None) -> dict[str, Any]:
    """The fields of an `Effect` that only describe. `right` marks the classes that are right for each source."""
    # The classes that move most. For a model of a few classes, all.
    shown = np.sort(np.argsort(-abs(pairs.after - pairs.before).mean(axis=0), kind="stable")[:_MOST_CLASSES])
    shifts = {pairs.classes[k]: pairs.after[:, k] - pairs.before[:, k] for k in shown}
    values, replaced = [pair.value for pair in pairs.edited], [pair.replaced for pair in pairs.edited]
    flips = pairs.flips(pairs.after)
    control = np.zeros(len(flips), dtype=bool) if pairs.control is None else pairs.flips(pairs.control)
    excess = pairs.bootstrap.mean(flips.astype(float) - control, pairs.is_random)
    least = 0 if pairs.control is None else -1
    found = {
        "flipped": pairs.share(flips),
        "control": None if pairs.control is None else pairs.share(control),
        "excess": Estimate(float(excess[0]), interval(excess, int(pairs.is_random.sum()), least=least)),
        "shift": {name: estimate(pairs.bootstrap.mean(shift, pairs.is_random)) for name, shift in shifts.items()},
        "values": by_value(values, replaced, shifts, pairs.sources),
        "favours": _favoured_place(pairs),
        "first_place": None
        if pairs.as_given is None
        else pairs.share((pairs.answers[:, 0] * 1.0 + pairs.called(pairs.as_given)[:, 0]) / 2),
    }
    if right is not None:
        labelled = right.any(axis=1) & pairs.is_random
        for name, each in (("accuracy_before", pairs.before), ("accuracy_after", pairs.after)):
            found[name] = pairs.share((right & pairs.called(each)).any(axis=1), labelled)
    return found


def _favoured_place(pairs: Pairs) -> dict[str, float]:
    if pairs.as_given is None:
        return {}
    picks = np.vstack([pairs.answers, pairs.called(pairs.as_given)]).mean(axis=0)
    by_chance = np.mean([1 / len(pair.row[CHOICES].offered) for pair in pairs.edited])
    return {pairs.classes[picks.argmax()]: float(picks.max())} if picks.max() > by_chance + _CLEARLY_FAVOURED else {}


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
    return np.r_[shift + pull[old] - typical[new], pull[new] - shift - typical[old]].round(9).clip(-1, 1)
