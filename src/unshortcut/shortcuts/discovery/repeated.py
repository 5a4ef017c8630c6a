"""Every word and phrase that many rows repeat, whole and without regard to the labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unshortcut.data import names
from unshortcut.tasks.tokens import Words, split

_SENTENCE_ENDS = (".", "!", "?", "。", "…")
# A phrase with the same neighbour this often is a fragment of a longer one.
_NEARLY_ALWAYS = 0.9
_LONGEST = 300


class Occurrences(NamedTuple):
    """Where a phrase of `length` words starts, and in which rows."""

    places: np.ndarray
    rows: np.ndarray
    length: int

    @property
    def all_places(self) -> np.ndarray:
        """(occurrences, length)."""
        return self.places[:, None] + np.arange(self.length)

    def numbers(self, words: Words) -> tuple[int, ...]:
        return tuple(words.numbers[self.places[0] : self.places[0] + self.length].tolist())

    def as_written(self, words: Words, texts: Sequence[str]) -> str:
        """With the spaces and capitals of its first row."""
        own = [words.vocabulary[number] for number in self.numbers(words)]
        pattern, text = r"\s*".join(map(re.escape, own)).replace("'", "['’]"), texts[self.rows[0]]
        found = (match[0] for each in (text, names.fold(text)) for match in re.finditer(pattern, each, re.IGNORECASE))
        return " ".join(next((each for each in found if split(each) == own), " ".join(own)).split())

    def only(self, kept: np.ndarray) -> "Occurrences":
        return Occurrences(self.places[kept], self.rows[kept], self.length)


@dataclass(frozen=True)
class Repeated:
    """Phrase `phrase[i]` starts at `places[i]`, in row `rows[i]`. Phrase k has `lengths[k]` words."""

    phrase: np.ndarray
    places: np.ndarray
    rows: np.ndarray
    lengths: np.ndarray

    def of(self, phrase: int) -> Occurrences:
        start, end = self.phrase.searchsorted(np.array([phrase, phrase + 1], dtype=self.phrase.dtype))
        return Occurrences(self.places[start:end], self.rows[start:end], int(self.lengths[phrase]))


def repeated_phrases(words: Words, least: int) -> Repeated:
    """Those that occur `least` times or more."""
    phrases, places, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int32)], list[int]()
    for length, (numbers, starts) in enumerate(_by_length(words, least), start=1):
        numbers, distinct = pd.factorize(numbers)
        order = np.argsort(numbers, kind="stable")
        phrases.append((numbers[order] + len(lengths)).astype(np.int32))
        places.append(starts[order])
        lengths += [length] * len(distinct)
    starts = np.concatenate(places)
    return Repeated(np.concatenate(phrases), starts, words.rows[starts], np.array(lengths, dtype=int))


def sentence_ends(words: Words) -> np.ndarray:
    """For each word of the vocabulary, whether it ends a sentence."""
    return np.isin(np.arange(len(words.vocabulary)), words.numbers_of(_SENTENCE_ENDS))


def _by_length(words: Words, least: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each round adds a word to the phrases of the last. Fragments are not pursued, which keeps the work linear."""
    filled = words.lengths > 0
    before, after = np.roll(words.numbers, 1), np.roll(words.numbers, -1)
    before[words.starts[filled]] = after[(words.starts + words.lengths - 1)[filled]] = -1
    # The full stop before a footer belongs to the text, so what counts is the word before that.
    ends_a_sentence = np.append(sentence_ends(words), False)
    before = np.where(ends_a_sentence[before], np.roll(before, 1), before)
    before[ends_a_sentence[before]] = -1

    places, phrase = np.arange(len(words.numbers), dtype=np.int32), words.numbers
    for length in range(1, _LONGEST + 1):
        common = np.bincount(phrase)[phrase] >= least
        places, phrase = places[common], phrase[common]
        has_its_start = ~_joined(phrase, before[places])[1]
        places, phrase = places[has_its_start], phrase[has_its_start]
        if not len(places):
            return
        following = after[places + length - 1]
        longer, is_unfinished = _joined(phrase, following)
        is_whole = ~is_unfinished | (length == _LONGEST)
        yield phrase[is_whole], places[is_whole]
        goes_on = (following >= 0) & (~ends_a_sentence[words.numbers[places]] | ends_a_sentence[following])
        places, phrase = places[goes_on], longer[goes_on]


def _joined(phrase: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each occurrence, a number for its phrase and neighbour; and whether the phrase nearly always has one word
    there. A neighbour of −1 is no word.
    """
    joined, pairs = pd.factorize(phrase.astype(np.int64) << 32 | (neighbour + 1))
    of_pair, occurrences = pairs >> 32, np.bincount(phrase)
    is_usual = (np.bincount(joined) >= _NEARLY_ALWAYS * occurrences[of_pair]) & (pairs & 0xFFFFFFFF > 0)
    return joined, np.isin(phrase, of_pair[is_usual], kind="table")
