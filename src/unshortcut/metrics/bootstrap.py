"""A paired bootstrap in which every metric is a ratio of weighted sums, so that 1,000 resamples are one product.

A metric comes back as *draws*: an array whose first entry is its value on the real rows, and whose other entries are
its values on the resamples. One `Bootstrap` uses the same resamples for every call, so differences of draws are paired.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from unshortcut.core.results.base import Estimate, Score

_RESAMPLES = 1000
_MOST_UNITS = 4096
_FEW_CELLS = 16
_ROUNDING = 1e-12


class Bootstrap:
    def __init__(self, groups: np.ndarray) -> None:
        """Rows with one value in `groups` are drawn together. Many groups are pooled at random into fewer units."""
        distinct, group = np.unique(groups, return_inverse=True)
        units = min(len(distinct), _MOST_UNITS)
        self._unit = (np.random.default_rng(0).permutation(len(distinct)) % units)[group]
        self._counts = _resample_counts(units)

    def mean(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Draws of the weighted mean. NaN where a resample has no weight."""
        return self.cell_means(values, np.zeros(len(values), dtype=int), 1, weights)[:, 0]

    def cell_means(
        self, values: np.ndarray, cells: np.ndarray, n_cells: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Draws of the mean within each cell, (draws, cells). Rows in cell −1 are left out."""
        weights = np.ones(len(values)) if weights is None else weights.astype(float)
        with np.errstate(invalid="ignore"):
            return self.sums(values * weights, cells, n_cells) / self.sums(weights, cells, n_cells)

    @property
    def rows(self) -> np.ndarray:
        """Draws of the number of rows."""
        return self._counts @ np.bincount(self._unit)

    def column_sums(self, matrix: sparse.csr_array) -> np.ndarray:
        """Draws of the sum of each column of a matrix that has a row for each row, (draws, columns)."""
        cells, shape = matrix.tocoo(), (matrix.shape[1], self._counts.shape[1])
        return (sparse.csr_array((cells.data, (cells.col, self._unit[cells.row])), shape=shape) @ self._counts.T).T

    def macro_mean(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Draws of the mean over cells of each cell's mean: with classes as the cells, balanced accuracy."""
        means = np.ma.masked_invalid(self.cell_means(values, cells, max(cells.max() + 1, 1)))
        return means.mean(axis=1).filled(np.nan)

    def auc(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Draws of the one-against-rest AUC, averaged over the classes present.

        The first is exact. The others use DeLong's linear form, which needs no sort for each resample.
        """
        present = np.unique(labels)
        if len(present) < 2:
            return np.full(_RESAMPLES + 1, np.nan)
        total, influence = 0.0, np.zeros(len(labels))
        for k in present:
            auc, own = _auc_and_influence(np.ascontiguousarray(scores[:, k]), labels == k, labels != k)
            total, influence = total + auc, influence + own
        return self._linear_draws(total / len(present), influence / len(present))

    def auc_between(self, scores: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
        """Draws of the chance that one of the `positive` rows scores above one of the `negative` ones."""
        return self._linear_draws(*_auc_and_influence(scores, positive, negative))

    def _linear_draws(self, auc: float, influence: np.ndarray) -> np.ndarray:
        moves = self.sums(influence, np.zeros(len(influence), dtype=int), 1)[:, 0]
        return (auc + (moves - moves[0])).clip(0, 1)

    def sums(self, values: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
        """Draws of the sum within each cell, (draws, cells)."""
        kept = (cells >= 0) & (values != 0)
        shape = (n_cells, self._counts.shape[1])
        if n_cells <= _FEW_CELLS:
            places = np.ravel_multi_index((cells[kept], self._unit[kept]), shape)
            return self._counts @ np.bincount(places, values[kept], np.prod(shape)).reshape(shape).T
        by_unit = sparse.csr_array((values[kept], (cells[kept], self._unit[kept])), shape=shape)
        return (by_unit @ self._counts.T).T


def _auc_and_influence(scores: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> tuple[float, np.ndarray]:
    """The AUC, and how much one more copy of each row would move it."""
    wins, losses = _share_below(scores[positive], scores[negative]), _share_below(scores[negative], scores[positive])
    influence = np.zeros(len(scores))
    influence[positive], influence[negative] = (wins - wins.mean()) / len(wins), (losses.mean() - losses) / len(losses)
    return float(wins.mean()), influence


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that are below it. A tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (2 * len(others))


@lru_cache(maxsize=3)
def _resample_counts(units: int) -> np.ndarray:
    """How often each unit is drawn in each resample, after a first row of ones for the real data."""
    drawn = np.random.default_rng(1).integers(units, size=(_RESAMPLES, units))
    counts = [np.bincount(each, minlength=units) for each in drawn]
    return np.asfortranarray(np.vstack([np.ones(units), counts]))


def interval(draws: np.ndarray, rows: int | None = None, *, least: float = 0) -> tuple[float, float]:
    """The 95 % percentile interval. Give `rows` for a measure that lies between `least` and 1.

    Resampling sees no doubt where all rows agree, however few they are. Then the interval allows for the largest share
    of different rows that so many could have missed. For a share of 0 or 1 that is the exact binomial bound.
    """
    value, finite = float(draws[0]), np.sort(draws[np.isfinite(draws)])
    low, high = np.interp([0.025, 0.975], np.linspace(0, 1, len(finite)), finite).tolist()
    if rows and high - low < _ROUNDING:
        missed = 1 - 0.025 ** (1 / int(rows))
        return value - missed * (value - least), value + missed * (1 - value)
    return min(low, value), max(high, value)


def estimate(draws: np.ndarray, rows: int | None = None) -> Estimate:
    return Estimate(float(draws[0]), interval(draws, rows))


def score(
    by_seed: Sequence[np.ndarray], plain: Sequence[np.ndarray] | None = None, rows: int | None = None, least: float = 0
) -> Score | None:
    """The mean over seeds of these draws. None if some seed has no value, as for the precision of an unused class."""
    draws = np.array(by_seed)
    if np.isnan(draws[:, 0]).any():
        return None
    gain = score(list(draws - np.array(plain)), rows=rows, least=least - 1) if plain else None
    mean = draws.mean(axis=0)
    return Score(float(mean[0]), interval(mean, rows, least=least), draws[:, 0].tolist(), gain)
