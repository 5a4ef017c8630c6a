"""Single features that go with a class more often than chance allows."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from scipy.stats import chi2

from unshortcut.data.examples import Examples
from unshortcut.results import Cue
from unshortcut.shortcuts.indicators import Indicators

_FALSE_ALARMS = 0.05
_CUES_FOR_A_CLASS = 8
_MOST_CUES = 60
_CANDIDATES = 600
_MOSTLY_THE_SAME_ROWS = 0.8
_EXAMPLES = 2
# A word as common as "the" is significant for the slightest tilt. A cue has to move its class's share visibly.
_LEAST_LIFT, _LEAST_RISE = 2, 0.08


class Associations(NamedTuple):
    feature: np.ndarray
    label: np.ndarray
    rows: np.ndarray
    share: np.ndarray


def significant(matrix: sparse.csr_array, labels: np.ndarray) -> Associations:
    """The (feature, class) pairs that pass a G-test with Bonferroni's correction, strongest first."""
    total = len(labels)
    present = sparse.csr_array((np.ones(matrix.nnz, dtype=np.float32), matrix.indices, matrix.indptr), matrix.shape)
    together = (sparse.csr_array((np.ones(total, dtype=np.float32), (labels, np.arange(total)))) @ present).tocoo()
    label, feature, both = together.row, together.col, together.data.astype(float)
    rows, in_class = np.bincount(feature, both)[feature], np.bincount(labels)[label]

    observed = [both, rows - both, in_class - both, total - rows - in_class + both]
    expected = [a * b / total for a in (rows, total - rows) for b in (in_class, total - in_class)]
    g = 2 * rel_entr(observed, expected).sum(axis=0)
    passed = np.flatnonzero((both > expected[0]) & (g > chi2.isf(_FALSE_ALARMS / max(len(both), 1), df=1)))
    passed = passed[np.argsort(-g[passed], kind="stable")]
    return Associations(feature[passed], label[passed], rows[passed], (both / rows)[passed])


def strongest(features: Indicators, data: Examples) -> list[Cue]:
    """A few cues for each class, without any that mostly repeats a stronger one ("is sleeping" after "sleeping")."""
    found = Associations(*(column[:_CANDIDATES] for column in significant(features.matrix, data.labels)))
    columns = features.matrix[:, found.feature].tocsc()
    listed: dict[int, list[np.ndarray]] = defaultdict(list)
    cues: list[Cue] = []
    shares = data.class_shares
    for at, (feature, label, rows, share) in enumerate(zip(*found, strict=True)):
        having = columns.indices[columns.indptr[at] : columns.indptr[at + 1]]
        is_faint = share < min(_LEAST_LIFT * shares[label], (1 + shares[label]) / 2, shares[label] + _LEAST_RISE)
        if is_faint or len(cues) == _MOST_CUES or len(listed[label]) == _CUES_FOR_A_CLASS:
            continue
        if any(np.isin(having, other, kind="table").mean() > _MOSTLY_THE_SAME_ROWS for other in listed[label]):
            continue
        listed[label].append(having)
        examples = [data.show(row) for row in having[data.labels[having] == label][:_EXAMPLES]]
        name = features.names[feature]
        cues.append(Cue(cue=name, label=data.classes[label], rows=int(rows), share=float(share), examples=examples))
    return cues
