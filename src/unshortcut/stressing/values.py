"""Which forms of an edit move a model most: which term of a swap, which word of a deletion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.results.edits import ValueEffect

_FEWEST_ROWS = 3
_MOST_VALUES = 20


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
    if not (kept := [at for at, name in enumerate(names) if name and rows[at] >= _FEWEST_ROWS]):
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
