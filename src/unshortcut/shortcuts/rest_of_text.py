"""What the other words of a row say about its label, so that one word's own part can be told from its company's."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from unshortcut.labelled.examples import Examples
from unshortcut.labelled.splits import assign_folds, link_rows
from unshortcut.shortcuts.words import column_words

_FOLDS = 5
_BANDS = 10


class _Scores(NamedTuple):
    """For one class: each fold's weight of each word, each row's sum of them, and its band of like rows."""

    weights: np.ndarray
    totals: np.ndarray
    edges: np.ndarray
    bands: np.ndarray
    rows_in_band: np.ndarray
    class_in_band: np.ndarray


class RestOfText:
    """Rows are scored by naive Bayes, out of fold, and compared within bands of like scores (standardisation)."""

    _of_data: ClassVar[WeakKeyDictionary[Examples, "RestOfText"]] = WeakKeyDictionary()

    @classmethod
    def of(cls, data: Examples) -> "RestOfText":
        """One for all the word lists of a data set."""
        if data not in cls._of_data:
            cls._of_data[data] = cls(data)
        return cls._of_data[data]

    def __init__(self, data: Examples) -> None:
        self._labels = data.target.labels
        self._words = [column_words(data, column) for column in data.schema.inputs]
        self._fold = assign_folds(link_rows(data)[0], data.target.strata, _FOLDS)
        self._by_class: dict[int, _Scores] = {}

    def expected_share(self, term: Sequence[str], rows: np.ndarray, label: int) -> tuple[float, float]:
        """The share of the class among rows that lack the term and are otherwise like these, with its variance."""
        scores, own = self._scores(label), self._words[0].numbers_of(term)
        present = self._matrix[rows][:, own].toarray()
        rest = scores.totals[rows] - (present * scores.weights[:, own][self._fold[rows]]).sum(axis=1)
        alike = np.searchsorted(scores.edges, rest / np.sqrt((self._sizes[rows] - present.sum(axis=1)).clip(min=1)))

        size = len(scores.rows_in_band)
        others = scores.rows_in_band - np.bincount(scores.bands[rows], minlength=size)
        in_class = scores.class_in_band - np.bincount(scores.bands[rows], self._labels[rows] == label, size)
        shares, weights = (in_class + 0.5) / (others + 1), np.bincount(alike, minlength=size) / len(rows)
        return float(weights @ shares), float(weights**2 @ (shares * (1 - shares) / (others + 1)))

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        first, *others = (each.unigrams().matrix for each in self._words)
        return sum(others, first).sign() if others else first

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.diff(self._matrix.indptr)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._in_other_folds(np.arange(len(self._labels)))

    def _in_other_folds(self, rows: np.ndarray) -> np.ndarray:
        """(folds, words): how many of these rows have the word, outside each fold."""
        size = self._matrix.shape[1]
        own = np.array(
            [np.bincount(self._matrix[rows[self._fold[rows] == k]].indices, minlength=size) for k in range(_FOLDS)]
        )
        return own.sum(axis=0) - own

    def _scores(self, label: int) -> _Scores:
        if label not in self._by_class:
            in_class = self._labels == label
            inside = self._in_other_folds(np.flatnonzero(in_class))
            share = (inside.sum(axis=1, keepdims=True) + 1) / (self._counts.sum(axis=1, keepdims=True) + 2)
            # Smoothed towards the class's share of all words, so that a word that was never seen weighs nothing.
            weights = np.log((inside / share + 2) / ((self._counts - inside) / (1 - share) + 2)).astype(np.float32)
            totals = (self._matrix @ weights.T)[np.arange(len(in_class)), self._fold]
            scaled, cuts = totals / np.sqrt(self._sizes.clip(min=1)), np.arange(1, _BANDS) / _BANDS
            edges = np.union1d(np.quantile(scaled, cuts), np.quantile(scaled[in_class], cuts))
            bands, size = np.searchsorted(edges, scaled), len(edges) + 1
            counts = np.bincount(bands, minlength=size), np.bincount(bands, in_class, size)
            self._by_class[label] = _Scores(weights, totals, edges, bands, *counts)
        return self._by_class[label]
