"""Single features that go with a class more often than chance allows."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from scipy.stats import binom, chi2, false_discovery_control

from unshortcut.core.results.audit import Cue
from unshortcut.shortcuts.indicators import Indicators, rows_by_class
from unshortcut.shortcuts.probabilities import are_many
from unshortcut.tasks.examples import Examples

FALSE_ALARMS = 0.05
_CUES_FOR_A_CLASS = 8
MOST_CUES = 60
_CANDIDATES = 600
MOSTLY_THE_SAME_ROWS = 0.8
_EXAMPLES = 2
# A word as common as "the" is significant for the slightest tilt. A cue has to move its class's share visibly.
_LEAST_LIFT, _LEAST_RISE = 2, 0.08
# With random labels, this is also the chance that a search finds anything. An audit makes several searches.
_FALSE_DISCOVERIES = 0.01


class Associations(NamedTuple):
    feature: np.ndarray
    label: np.ndarray
    strength: np.ndarray


class Candidate(NamedTuple):
    """`rows` are the positions of the rows that have it, in order."""

    name: str
    label: int
    rows: np.ndarray
    strength: float


def significant(matrix: sparse.csr_array, labels: np.ndarray) -> Associations:
    """The (feature, class) pairs that pass a G-test with Bonferroni's correction, strongest first."""
    together = rows_by_class(matrix, labels)
    label, feature, both = together.row, together.col, together.data.astype(float)
    rows, in_class = np.bincount(feature, both)[feature], np.bincount(labels)[label]
    g = g_statistic(both, rows, in_class, len(labels))
    passed = np.flatnonzero(g > chi2.isf(FALSE_ALARMS / max(len(both), 1), df=1))
    if are_many(together.shape[0]):
        # Two or three rows pass a G-test too easily, and the few pairs that occur were picked by chance from them all.
        by_chance = binom.sf(both[passed] - 1, rows[passed], in_class[passed] / len(labels))
        passed = passed[by_chance < FALSE_ALARMS / together.shape[0] / max(together.shape[1], 1)]
    passed = passed[np.argsort(-g[passed], kind="stable")]
    return Associations(feature[passed], label[passed], g[passed])


def g_statistic(both: Any, with_feature: Any, in_class: Any, total: int) -> Any:
    """How strongly a feature goes with a class, from counts of rows. Zero if it goes against it."""
    observed = [both, with_feature - both, in_class - both, total - with_feature - in_class + both]
    expected = [a * b / total for a in (with_feature, total - with_feature) for b in (in_class, total - in_class)]
    return 2 * rel_entr(observed, expected).sum(axis=0) * (both > expected[0])


def candidates(features: Indicators, labels: np.ndarray) -> list[Candidate]:
    found = Associations(*(column[:_CANDIDATES] for column in significant(features.matrix, labels)))
    columns = features.matrix[:, found.feature].tocsc()
    return [
        Candidate(features.names[feature], label, columns.indices[start:end], strength)
        for feature, label, strength, (start, end) in zip(*found, pairwise(columns.indptr), strict=True)
    ]


def strongest(found: Iterable[Candidate], data: Examples) -> list[Cue]:
    """A few cues for each class, without any that mostly repeats a stronger one ("is sleeping" after "sleeping")."""
    listed: dict[int, list[np.ndarray]] = defaultdict(list)
    cues: list[Cue] = []
    shares = data.target.shares
    for name, label, rows, _ in sorted(found, key=lambda each: -each.strength):
        agreeing = rows[data.target.labels[rows] == label]
        share = len(agreeing) / len(rows)
        if is_faint(share, shares[label]) or len(cues) == MOST_CUES or len(listed[label]) == _CUES_FOR_A_CLASS:
            continue
        if any(is_mostly_among(rows, other) for other in listed[label]):
            continue
        listed[label].append(rows)
        examples = [data.show(row) for row in agreeing[:_EXAMPLES]]
        cues.append(Cue(cue=name, label=data.classes[label], rows=len(rows), share=share, examples=examples))
    return cues


def is_faint(share: Any, base: Any) -> Any:
    """Whether a class's `share` of a cue's rows is too near its share of all rows to be worth showing."""
    return share < np.minimum(np.minimum(_LEAST_LIFT * base, (1 + base) / 2), base + _LEAST_RISE)


def is_mostly_among(rows: np.ndarray, others: np.ndarray) -> bool:
    return share_among(rows, others) > MOSTLY_THE_SAME_ROWS


def share_among(rows: np.ndarray, others: np.ndarray) -> float:
    return float(np.isin(rows, others, kind="table").mean())


class Link(NamedTuple):
    feature: int
    label: int
    strength: float


def links(matrix: sparse.csr_array, data: Examples, among: np.ndarray | None = None) -> list[Link]:
    """By exact binomial tests and Benjamini and Hochberg's rule. Each feature once, with its class, strongest first.

    `among` are the features to try. Fewer need less evidence, so they must be chosen without the labels.
    """
    features = np.arange(matrix.shape[1]) if among is None else among
    together = rows_by_class(matrix if among is None else matrix[:, among], data.target.labels)
    label, feature, both = together.row, together.col, together.data.astype(float)
    rows, base = np.bincount(feature, both)[feature], data.target.shares[label]
    visible = np.flatnonzero(~is_faint(both / rows, base))
    by_chance = binom.sf(both[visible] - 1, rows[visible], base[visible])

    # Pairs that were not worth testing count as tried.
    tried = max(len(features) * len(data.classes), 1)
    passed = visible[false_discovery_control(by_chance) * tried <= _FALSE_DISCOVERIES * len(visible)]
    strength = g_statistic(both[passed], rows[passed], data.target.counts[label[passed]], len(data))
    order = np.lexsort((feature[passed], -strength))
    first = order[np.sort(np.unique(feature[passed][order], return_index=True)[1])]
    return [Link(int(features[feature[passed[at]]]), int(label[passed[at]]), float(strength[at])) for at in first]
