"""Which of many features go with a class, allowing for how many were tried."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import binom

from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.cues import g_statistic, is_faint
from unshortcut.shortcuts.indicators import rows_by_class

# With random labels, this is also the chance that a search finds anything. An audit makes several searches.
_FALSE_DISCOVERIES = 0.01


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

    limits = _FALSE_DISCOVERIES * np.arange(1, len(visible) + 1) / max(len(features) * len(data.classes), 1)
    passed = visible[by_chance <= limits[np.sort(by_chance) <= limits].max(initial=-1)]
    strength = g_statistic(both[passed], rows[passed], data.target.counts[label[passed]], len(data))
    order = np.lexsort((feature[passed], -strength))
    first = order[np.sort(np.unique(feature[passed][order], return_index=True)[1])]
    return [Link(int(features[feature[passed[at]]]), int(label[passed[at]]), float(strength[at])) for at in first]
