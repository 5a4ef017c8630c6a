"""`words` and `identity`: whether a text has any of a list's terms, and what each says beyond the rest of the text."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import regex
from scipy import sparse
from scipy.stats import norm

from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import expanded
from unshortcut.core.results.audit import Term
from unshortcut.core.results.base import Estimate
from unshortcut.core.results.models import SMALLEST_GROUP
from unshortcut.data.formats.text import TextFile
from unshortcut.data.lexicon import identity_terms
from unshortcut.edits.base import pattern_for
from unshortcut.runs import arrays
from unshortcut.shortcuts.cues import Candidate, g_statistic
from unshortcut.shortcuts.indicators import Indicators, unigrams
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.probabilities import are_many
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import assign_folds, link_rows
from unshortcut.tasks.tokens import column_words, split

_ENOUGH_ROWS = 20
_ANY = "any listed word"
_FOLDS = 5
_BANDS = 10


class OnMatches(OnIndicators):
    """Looks for something in the inputs, or in the one of `+column=`. It is judged on the rows that have it."""

    options: ClassVar[tuple[str, ...]] = (*OnIndicators.options, "column")
    inverse_penalty = 2.0

    @property
    def columns(self) -> tuple[str, ...]:
        column = self.spec.options.get("column")
        return (self.input_named(column),) if column else self.config.schema.inputs

    @abstractmethod
    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        """For each thing that it looks for, whether each row has it."""

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        return Indicators.flags(self.matches(data))

    def judged_rows(self, data: Examples) -> np.ndarray:
        return np.flatnonzero(reduce(np.logical_or, self.matches(data).values()))


class WordList(OnMatches):
    usage = "words:WORD,WORD or words:@FILE"
    argument_counts = range(1, 10**6)
    reads_a_file = True

    def prepare(self, data: Examples) -> None:
        self.arrays["words"] = arrays.pack_json(read_words(self.spec.args))

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        matches = self.matches(data)
        return Indicators.flags(matches | {_ANY: reduce(np.logical_or, matches.values())})

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        is_one_word = len(arrays.unpack_json(self.arrays["words"])) == 1
        return [each for each in found if not (is_one_word and each.name == _ANY)]

    def pattern(self, cue: str | None = None) -> regex.Pattern:
        words = arrays.unpack_json(self.arrays["words"])
        return pattern_for([cue] if cue and cue in words else words)

    def too_rare(self, data: Examples) -> list[str]:
        return [word for word, has in self.matches(data).items() if has.sum() < _ENOUGH_ROWS]

    def terms(self, data: Examples) -> list[Term]:
        return term_table(self.matches(data), data)

    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        return rows_with_words(data, arrays.unpack_json(self.arrays["words"]), self.columns)


class IdentityTerms(WordList):
    usage = "identity"
    argument_counts = range(1)

    def prepare(self, data: Examples) -> None:
        self.arrays["words"] = arrays.pack_json(identity_terms())

    def too_rare(self, data: Examples) -> list[str]:
        """Most files lack most of the list, and that is no mistake of the user's."""
        return []


def read_words(args: Sequence[str]) -> list[str]:
    r"""The words themselves; `@FILE` stands for those in a file, one a line or separated by commas. `\@` is an @."""
    words = []
    for arg in args:
        if not arg.startswith("@"):
            words.append(arg.removeprefix("\\") if arg.startswith("\\@") else arg)
        elif (path := expanded(arg[1:])).is_file():
            words += [word for line in TextFile(path).lines() for word in line.split(",")]
        else:
            raise InputError(f"The word list {path} does not exist. Check the path.")
    distinct = list(dict.fromkeys(word.strip().casefold() for word in words if split(word)))
    if not distinct:
        raise InputError(f"The word list {listed(args)} has no words.")
    return distinct


def rows_with_words(data: Examples, words: Sequence[str], columns: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        word: reduce(np.logical_or, [column_words(data, column).has_phrase(split(word)) for column in columns])
        for word in words
    }


def term_table(matches: Mapping[str, np.ndarray], data: Examples) -> list[Term]:
    """The terms that occur, most telling first. Those in too few rows to judge come last."""
    ranked = [_term(term, np.flatnonzero(has), data) for term, has in matches.items() if has.any()]
    return [term for _, term in sorted(ranked, key=lambda each: (each[1].rows < SMALLEST_GROUP, -each[0]))]


def _term(term: str, rows: np.ndarray, data: Examples) -> tuple[float, Term]:
    counts = np.bincount(data.target.labels[rows], minlength=len(data.classes))
    strengths = g_statistic(counts, np.full(len(counts), len(rows)), data.target.counts, len(data))
    label = int(np.lexsort((counts, strengths))[-1])
    effect = None
    if SMALLEST_GROUP <= len(rows) <= len(data) - SMALLEST_GROUP and not are_many(len(counts)):
        expected, variance = RestOfText.of(data).expected_share(split(term), rows, label)
        # Agresti and Coull's share, which leaves some doubt where all rows agree.
        share = (counts[label] + 2) / (len(rows) + 4)
        margin = float(norm.isf(0.025) * np.sqrt(variance + share * (1 - share) / (len(rows) + 4)))
        left = float(counts[label] / len(rows) - expected)
        effect = Estimate(left, (left - margin, left + margin))
    shares = {data.classes[k]: float(counts[k] / len(rows)) for k in np.flatnonzero(counts)}
    return strengths[label], Term(term=term, rows=len(rows), label=data.classes[label], shares=shares, effect=effect)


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
        first, *others = (unigrams(each).matrix for each in self._words)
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
