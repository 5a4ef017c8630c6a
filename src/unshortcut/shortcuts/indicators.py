"""Named yes-or-no features: a word that occurs, a category, a number within a range."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from unshortcut.runs.arrays import Arrays
from unshortcut.tasks.tokens import Words

_FEW_CLASSES = 8


@dataclass(frozen=True)
class Indicators:
    matrix: sparse.csr_array
    names: list[str]

    @classmethod
    def at(cls, rows: np.ndarray, features: np.ndarray, n_rows: int, names: list[str]) -> "Indicators":
        """Row `rows[i]` has feature `features[i]`, perhaps more than once."""
        places = rows.astype(np.int32), features.astype(np.int32)
        matrix = sparse.csr_array((np.ones(len(rows), dtype=np.float32), places), shape=(n_rows, len(names)))
        matrix.data[:] = 1
        return cls(matrix, names)

    @classmethod
    def categories(cls, values: Sequence[str | None]) -> "Indicators":
        """A feature for each distinct value. None has no feature."""
        codes, names = pd.factorize(np.array(values, dtype=object))
        return cls.at(np.flatnonzero(codes >= 0), codes[codes >= 0], len(values), list(names))

    @classmethod
    def flags(cls, is_set: Mapping[str, np.ndarray]) -> "Indicators":
        """A feature for each name, in the rows for which it is set."""
        rows = [np.flatnonzero(each) for each in is_set.values()]
        features = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return cls.at(np.concatenate(rows), features, len(next(iter(is_set.values()))), list(is_set))

    @classmethod
    def ranges(
        cls, name: str, values: np.ndarray, learned: Arrays, show: Callable[[float], str] = "{:.10g}".format
    ) -> "Indicators":
        """Coarse and fine ranges of a number, so that a linear model can fit any shape. NaN is in none.

        The edges are quantiles of the first values given under this name, and are kept in `learned`.
        """
        known = np.flatnonzero(np.isfinite(values))
        parts = []
        for bins in (4, 16, 64):
            key = f"edges/{name}/{bins}"
            if key not in learned:
                learned[key] = _edges(values[known], bins)
            shown = [show(edge) for edge in learned[key]]
            names = [f"{name} ≥ {low} and < {high}" for low, high in pairwise(shown)]
            names = [f"{name} < {shown[0]}", *names, f"{name} ≥ {shown[-1]}"] if shown else [f"{name} is given"]
            parts.append(cls.at(known, np.searchsorted(learned[key], values[known], side="right"), len(values), names))
        return cls.join(parts)

    @classmethod
    def join(cls, parts: Sequence["Indicators"]) -> "Indicators":
        """Side by side. Of features with the same name, the first is kept."""
        names = [name for part in parts for name in part.names]
        whole = cls(sparse.hstack([part.matrix for part in parts], format="csr"), names)
        return whole._take(np.flatnonzero(~pd.Index(names, dtype=object).duplicated()))

    @property
    def rows_with_each(self) -> np.ndarray:
        return np.bincount(self.matrix.indices, minlength=len(self.names))

    def commonest(self, most: int) -> "Indicators":
        """A feature of a single row says nothing about any other, and is dropped too."""
        rows = self.rows_with_each
        return self._take(np.sort(np.argsort(-rows, kind="stable")[: min(most, np.count_nonzero(rows > 1))]))

    def aligned_to(self, names: list[str]) -> "Indicators":
        place = pd.Index(names, dtype=object).get_indexer(pd.Index(self.names, dtype=object))
        rows, features = self.matrix.nonzero()
        known = place[features] >= 0
        return self.at(rows[known], place[features[known]], self.matrix.shape[0], names)

    def _take(self, features: np.ndarray) -> "Indicators":
        if len(features) == len(self.names):
            return self
        return Indicators(self.matrix[:, features], [self.names[feature] for feature in features])


def rows_by_class(matrix: sparse.csr_array, labels: np.ndarray) -> sparse.coo_array:
    """How many rows of each class have each feature, (classes, features)."""
    present = sparse.csr_array((np.ones(matrix.nnz, dtype=np.float32), matrix.indices, matrix.indptr), matrix.shape)
    members = sparse.csr_array((np.ones(len(labels), dtype=np.float32), (labels, np.arange(len(labels)))))
    if members.shape[0] <= _FEW_CLASSES:
        return sparse.coo_array(members.toarray() @ present)
    return (members @ present).tocoo()


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    if not len(values):
        return np.empty(0)
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="higher"))
    above_least = values[values > values.min()]
    # When most rows have the least value, every quantile is that value, and the rest still need an edge.
    return np.unique(np.maximum(edges, above_least.min())) if len(above_least) else np.empty(0)


def unigrams(words: Words) -> Indicators:
    return Indicators.at(words.rows, words.numbers, len(words.lengths), words.vocabulary)


def bigrams(words: Words, least: int) -> Indicators:
    """Pairs of neighbouring words that occur at least `least` times."""
    rows, size = words.rows, len(words.vocabulary)
    within_a_row = rows[1:] == rows[:-1]
    codes, pairs = pd.factorize((words.numbers[:-1].astype(np.int64) * size + words.numbers[1:])[within_a_row])
    common = np.bincount(codes, minlength=len(pairs)) >= least
    names = [f"{words.vocabulary[pair // size]} {words.vocabulary[pair % size]}" for pair in pairs[common].tolist()]
    kept = common[codes]
    return Indicators.at(rows[1:][within_a_row][kept], (common.cumsum() - 1)[codes[kept]], len(words.lengths), names)
