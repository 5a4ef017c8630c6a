"""Rows whose texts are nearly the same: they share about 70 % of their rarer words and word pairs.

Numbers do not count. Nor does what is common in the file, so a template or a long footer makes no two rows alike.

This is MinHash with banding (Broder 1997), on the arrays of word numbers that the audit has anyway. The libraries for
it take one text at a time.
"""

from collections.abc import Sequence
from weakref import finalize

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unshortcut.core.threads import side_by_side
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.tokens import Words, column_words

_BANDS, _HASHES_IN_A_BAND = 12, 4
_MIXERS = np.random.default_rng(0).integers(2**32, size=_BANDS * _HASHES_IN_A_BAND, dtype=np.uint32) | 1
_SHARED = 0.72
# Texts with fewer rare words and pairs are alike by chance, and count only if they are the same.
_FEWEST_RARE = 6
_COMMON, _COMMON_IN_SMALL_DATA = 0.03, 25
_BUCKETS = 2**20 - 3
_ROWS_AT_ONCE = 4096
_of_frames: dict[int, np.ndarray] = {}


def near_copies(data: Examples) -> np.ndarray:
    """A number for each row, which it shares with those whose every input is nearly its own."""
    key = id(data.frame)
    if key not in _of_frames:
        (_of_frames[key],) = near_copies_across([data])
        finalize(data.frame, _of_frames.pop, key)
    return _of_frames[key]


def near_copies_across(files: Sequence[Examples]) -> list[np.ndarray]:
    """The same, with one numbering for several files. Pictures and choices count only if they are the same."""
    schema, by_column = files[0].schema, {}
    for column in schema.inputs:
        exact = np.concatenate([data.identities[column] for data in files])
        if type(schema.modality) is Text:
            texts = [column_words(data, column).without_punctuation() for data in files]
            is_common = _common_buckets(texts[0])
            signatures = np.vstack([_signatures(words, is_common) for words in texts])
            by_column[column] = _alike(signatures, exact)
        else:
            by_column[column] = exact
    numbers = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(by_column), index=False))[0]
    return np.split(numbers, np.cumsum([len(data) for data in files])[:-1])


def _hashes_of(words: Words) -> np.ndarray:
    """One for each word of the vocabulary."""
    spelled = np.array(["0" if word.isdecimal() else word for word in words.vocabulary], dtype=object)
    return pd.util.hash_array(spelled, categorize=False).astype(np.uint32)


def _blocks(words: Words) -> list[np.ndarray]:
    """The rows that have words, some at a time."""
    filled = np.flatnonzero(words.lengths)
    return [filled[start : start + _ROWS_AT_ONCE] for start in range(0, len(filled), _ROWS_AT_ONCE)]


def _hashed(words: Words, of_words: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of a block's rows starts, and a hash of each word and of the pair that it ends."""
    first, last = words.starts[rows[0]], words.starts[rows[-1]] + words.lengths[rows[-1]]
    single, starts = of_words[words.numbers[first:last]], words.starts[rows] - first
    before = np.roll(single, 1)
    before[starts] = 1
    return 2 * starts, np.column_stack([single, single + before * _MIXERS[0]]).ravel()


def _common_buckets(words: Words) -> np.ndarray:
    counts, of_words = np.zeros(_BUCKETS, dtype=np.int64), _hashes_of(words)
    for rows in _blocks(words):
        np.add.at(counts, _hashed(words, of_words, rows)[1] % _BUCKETS, 1)
    return counts > max(_COMMON * len(words.lengths), _COMMON_IN_SMALL_DATA)


def _signatures(words: Words, is_common: np.ndarray) -> np.ndarray:
    """For each row, the least value of each hash function. Zeros for a text that has too little of its own."""
    of_words = _hashes_of(words)

    def signed(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts, hashes = _hashed(words, of_words, rows)
        is_rare = ~is_common[hashes % _BUCKETS]
        counts = np.add.reduceat(is_rare, starts, dtype=int)
        is_enough = counts >= _FEWEST_RARE
        rare = hashes[is_rare & np.repeat(is_enough, 2 * words.lengths[rows])]
        rare_starts = counts[is_enough].cumsum() - counts[is_enough]
        return rows[is_enough], np.column_stack([np.minimum.reduceat(rare * mixer, rare_starts) for mixer in _MIXERS])

    signatures = np.zeros((len(words.lengths), len(_MIXERS)), dtype=np.uint32)
    for rows, least in side_by_side(signed, _blocks(words)):
        signatures[rows] = least
    return signatures


def _alike(signatures: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Each row is compared with the first that shares a band of hashes with it."""
    long = np.flatnonzero(signatures.any(axis=1))

    def linked(band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys = pd.util.hash_pandas_object(pd.DataFrame(band[long]), index=False).to_numpy()
        first = long[_first_of_each(keys)]
        rows, first = long[first != long], first[first != long]
        is_near = (signatures[rows] == signatures[first]).mean(axis=1) >= _SHARED
        return rows[is_near], first[is_near]

    links = [(np.arange(len(exact)), _first_of_each(exact)), *side_by_side(linked, np.hsplit(signatures, _BANDS))]
    ends = tuple(np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_array((np.ones(len(ends[0]), dtype=bool), ends), shape=(len(exact),) * 2)
    return connected_components(graph, directed=False)[1]


def _first_of_each(keys: np.ndarray) -> np.ndarray:
    """For each key, the position at which it first occurs."""
    numbers = pd.factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))[numbers]
