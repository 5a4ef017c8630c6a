"""Texts as arrays of word numbers, split once and shared by every shortcut that reads words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from weakref import finalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy import sparse

from unshortcut.core.threads import side_by_side
from unshortcut.data import names
from unshortcut.tasks.examples import Examples

# Scripts without spaces count each character as a word. So does punctuation, which is often a cue.
_LETTERS = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
_WORD = regex.compile(rf"{_LETTERS}(?:'{_LETTERS})*|\S", regex.V1)
_ROWS_AT_ONCE = 50_000
# By the identity of the frame, which the same rows keep under another target.
_split_inputs: dict[int, dict[str, "Words"]] = {}


def split(text: str) -> list[str]:
    return _WORD.findall(names.fold(text).replace("’", "'"))


@dataclass(frozen=True)
class Words:
    """All rows' words end to end, as positions in `vocabulary`."""

    numbers: np.ndarray
    lengths: np.ndarray
    vocabulary: list[str]

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @property
    def rows(self) -> np.ndarray:
        """The row of each word."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    def of_row(self, row: int) -> np.ndarray:
        return self.numbers[self.starts[row] : self.starts[row] + self.lengths[row]]

    def without_punctuation(self) -> "Words":
        kept = np.array([any(map(str.isalnum, word)) for word in self.vocabulary], dtype=bool)[self.numbers]
        return Words(self.numbers[kept], self.count(kept), self.vocabulary)

    def count(self, is_marked: np.ndarray) -> np.ndarray:
        """For each row, how many of its words are marked."""
        counts, filled = np.zeros(len(self.lengths), dtype=np.int64), self.lengths > 0
        counts[filled] = np.add.reduceat(is_marked, self.starts[filled], dtype=np.int32)
        return counts

    def has_phrase(self, phrase: list[str]) -> np.ndarray:
        """For each row, whether it has these words one after the other."""
        has = np.zeros(len(self.lengths), dtype=bool)
        has[self.find(phrase)[1]] = True
        return has

    def find(self, phrase: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The places at which the phrase starts, and their rows."""
        numbers = [self._number_of.get(word, len(self.vocabulary)) for word in phrase]
        bounds, in_order = self._places_by_word
        places = in_order[bounds[numbers[0]] : bounds[numbers[0] + 1]].astype(np.int64)
        rows = np.searchsorted(self.starts, places, side="right") - 1
        for offset, number in enumerate(numbers[1:], start=1):
            matches = self.at(places + offset, rows) == number
            places, rows = places[matches], rows[matches]
        return places, rows

    def at(self, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The word at each place, or −1 if that is outside its row."""
        offsets = places - self.starts[rows]
        return np.where((offsets >= 0) & (offsets < self.lengths[rows]), self.numbers.take(places, mode="clip"), -1)

    def numbers_of(self, words: Iterable[str]) -> list[int]:
        """Of those that are in the vocabulary, once each."""
        return [self._number_of[word] for word in dict.fromkeys(words) if word in self._number_of]

    @cached_property
    def _places_by_word(self) -> tuple[np.ndarray, np.ndarray]:
        """An index, by counting sort. It ends with an empty entry, for a word that is not in the vocabulary."""
        size = len(self.numbers)
        marks = np.ones(size, dtype=bool), self.numbers, np.arange(size + 1, dtype=np.int32)
        index = sparse.csr_array(marks, shape=(size, len(self.vocabulary) + 1)).tocsc()
        return index.indptr, index.indices

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary)}


def split_columns(columns: Iterable[Iterable[str]]) -> list[Words]:
    """The columns share one vocabulary. Arrow cuts the texts at spaces, and each different piece is `split` once."""
    number_of: dict[str, int] = defaultdict(count().__next__)

    @cache
    def numbered(piece: str) -> tuple[int, ...]:
        return tuple(map(number_of.__getitem__, split(piece)))

    parts = []
    for texts in map(list, columns):
        blocks = [texts[start : start + _ROWS_AT_ONCE] for start in range(0, max(len(texts), 1), _ROWS_AT_ONCE)]
        numbers, lengths = [], []
        for bounds, pieces in side_by_side(_cut_at_spaces, blocks):
            distinct = pa.array(list(map(numbered, pieces.dictionary.to_pylist())), pa.large_list(pa.int32()))
            words = distinct.take(pieces.indices)
            numbers.append(words.flatten().to_numpy())
            lengths.append(np.diff(words.offsets.to_numpy()[bounds]))
        parts.append((np.concatenate(numbers), np.concatenate(lengths)))
    vocabulary = list(number_of)
    return [Words(numbers, lengths, vocabulary) for numbers, lengths in parts]


def _cut_at_spaces(texts: list[str]) -> tuple[np.ndarray, pa.DictionaryArray]:
    """Where each text's pieces start and end, and all the pieces."""
    pieces = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    return pieces.offsets.to_numpy(), pieces.flatten().dictionary_encode()


def column_words(data: Examples, column: str) -> Words:
    """The words of an input column."""
    key = id(data.frame)
    if key not in _split_inputs:
        _split_inputs[key] = dict(zip(data.schema.inputs, split_columns(data.inputs), strict=True))
        finalize(data.frame, _split_inputs.pop, key)
    return _split_inputs[key][column]
