"""Signs that a word or phrase is no part of what a text says: it was added to the text, or only names something."""

from collections import Counter
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
import regex

from unshortcut.shortcuts.discovery.repeated import Occurrences, Repeated, sentence_ends
from unshortcut.shortcuts.phrases import UNSPACED
from unshortcut.tasks.tokens import Words

_NEARLY_ALL, _MOST = 0.9, 0.8
_SHORT_SENTENCE, _LONG_PHRASE, _PASSAGE = 3, 5, 9
_SEPARATORS = frozenset(":|])>-–—.!?。")
_WORDS_IN_AN_UNSPACED_CHARACTER = 0.4
# Every word of a text of two words is at its edge.
_WORDS_BESIDE = 3
# Ordinary words keep the same company several times as often as chance would have them do.
_SAME_COMPANY = 1.8
_NEARLY_AS_SMOOTH, _LIKE_AN_EDGE = 0.6, 0.3
_FEWEST_TO_JUDGE = 15
_FIT_OF_PROSE = 0.15
# German has a capital on every noun, and a headline on every word.
_MOST_CAPITALS = 0.2
_CAPITAL_WITHIN_A_SENTENCE = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{Ll}{2,}")
_SAMPLE = 20_000


class Sign(Enum):
    """What a list of such clues is called, and why it is a suspect."""

    FOOTER = "a footer", "It is added to the end of the text."
    OPENING = "a fixed opening", "It is put before the text."
    TEMPLATE = "the parts of a template", "They come together, whatever stands between them."
    BOILERPLATE = "a repeated passage", "Many rows have it word for word."
    STRAY = "stray words", "They do not fit the words around them."
    NAME = "names", "They may say what a text is about, or only where it came from."
    PHRASE = "set phrases", "They may be what the texts say, or only a habit of one source."

    @property
    def is_evidence(self) -> bool:
        """That the words are incidental. The others may be meaning."""
        return self not in (Sign.NAME, Sign.PHRASE)


class Signs:
    def __init__(self, words: Words, texts: list[str], labels: np.ndarray, *, is_english: bool) -> None:
        self._words, self._texts, self._labels, self._is_english = words, texts, labels, is_english
        # The last entry is for −1, which is beyond the text.
        self._is_a_break = np.append(sentence_ends(words), True)

    def of(self, where: Occurrences, label: int) -> Sign | None:
        """Only the occurrences beyond those that the other classes lead one to expect are judged."""
        in_class, rows_in_class = self._labels[where.rows] == label, int(np.sum(self._labels == label))
        excess = np.where(in_class, 1, -rows_in_class / max(len(self._labels) - rows_in_class, 1))

        def nearly_all(holds: np.ndarray, share: float = _NEARLY_ALL) -> bool:
            return 0 < share * excess.sum() <= excess[holds].sum()

        opens, closes = self._edges(where.places, where.rows, where.length)
        is_worded = self._count_words(where) > 0
        # Few words of a language belong at the very end, but many a smiley does.
        if nearly_all(closes, _MOST if is_worded else _NEARLY_ALL) and self._is_added(where.only(closes), at_end=True):
            return Sign.FOOTER
        if nearly_all(opens) and self._is_added(where.only(opens), at_end=False):
            # Many a question opens with the same few words, which run on into the rest.
            last = self._words.vocabulary[where.numbers(self._words)[-1]]
            return Sign.OPENING if last in _SEPARATORS or self._has_blanks(where.only(opens)) else Sign.PHRASE
        words, is_a_sentence = self._count_words(where), is_worded and nearly_all(self._stands_alone(where))
        is_stray = self._is_stray(where.only(in_class), label)
        if words >= _PASSAGE or (is_a_sentence and words > _SHORT_SENTENCE) or (words >= _LONG_PHRASE and is_stray):
            return Sign.BOILERPLATE
        if is_stray:
            return Sign.STRAY
        if self._names[list(where.numbers(self._words))].all():
            return Sign.NAME
        return Sign.PHRASE if is_a_sentence or self.is_long(where) else None

    def _has_blanks(self, where: Occurrences) -> bool:
        following = [self._words.vocabulary[number] for number in self._neighbours(where)[1]]
        return sum(word[0].isdigit() for word in following) > _MOST * len(following)

    def likely(self, repeated: Repeated) -> list[np.ndarray]:
        """Without the labels: the phrases that keep to an edge or are long, and the names."""
        lengths = repeated.lengths[repeated.phrase]
        at_an_edge = np.logical_or(*self._edges(repeated.places, repeated.rows, lengths))
        is_name = self._names[self._words.numbers[repeated.places]] & (lengths <= 2)
        occurrences = np.bincount(repeated.phrase)
        return [
            np.flatnonzero(np.bincount(repeated.phrase, holds) >= _NEARLY_ALL * occurrences)
            for holds in (at_an_edge | (lengths > _LONG_PHRASE), is_name)
        ]

    def is_long(self, where: Occurrences) -> bool:
        return self._count_words(where) >= _LONG_PHRASE

    def is_sentence(self, where: Occurrences) -> bool:
        return self._stands_alone(where).mean() >= 1 / 2

    def as_written(self, where: Occurrences) -> str:
        """With the spaces and capitals of its first row."""
        words = [self._words.vocabulary[number] for number in where.numbers(self._words)]
        written = where.as_written(self._words, self._texts)
        if len(words) > 1:
            return written
        return written[0].upper() + written[1:] if self._names[self._words.numbers[where.places[0]]] else words[0]

    def _count_words(self, where: Occurrences) -> float:
        words = {self._words.vocabulary[number] for number in where.numbers(self._words)}
        worded = (word for word in words if any(map(str.isalpha, word)))
        return sum(_WORDS_IN_AN_UNSPACED_CHARACTER if regex.match(UNSPACED, word) else 1 for word in worded)

    def _edges(self, places: np.ndarray, rows: np.ndarray, length: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which occurrences open a longer text, and which close one."""
        before = places - self._words.starts[rows]
        after = self._words.lengths[rows] - before - length
        return (before == 0) & (after >= _WORDS_BESIDE), (after == 0) & (before >= _WORDS_BESIDE)

    def _neighbours(self, where: Occurrences) -> tuple[np.ndarray, np.ndarray]:
        return self._words.at(where.places - 1, where.rows), self._words.at(where.places + where.length, where.rows)

    def _stands_alone(self, where: Occurrences) -> np.ndarray:
        before, after = self._neighbours(where)
        return self._is_a_break[before] & (self._is_a_break[after] | self._is_a_break[where.numbers(self._words)[-1]])

    def _is_added(self, where: Occurrences, *, at_end: bool) -> bool:
        """Whether the words beside it end a sentence, fill a template's blank, or are how other texts end or begin.

        "Wow" opens texts too, but then comes a comma. "Outside" closes them, but not after a finished text.
        """
        words, counts, beside = self._words, self._counts[0], self._neighbours(where)[not at_end]
        is_a_number = np.array([words.vocabulary[number][0].isdigit() for number in beside])
        is_only_here = np.bincount(beside)[beside] > counts[beside] / 2
        if self.is_long(where) or (is_a_number | is_only_here | self._is_a_break[beside] & at_end).mean() > _MOST:
            return True
        if at_end and self._count_words(where) >= _SHORT_SENTENCE and self._starts_anew(where):
            return True
        others = np.setdiff1d(np.flatnonzero(words.lengths), where.rows)
        at_edge = words.numbers[(words.starts + (words.lengths - 1) * at_end)[others]]
        found, expected = np.bincount(at_edge, minlength=len(counts)), counts * len(others) / len(words.numbers)
        own = _excess(found[beside], expected[beside])
        return len(others) > 0 and own > _LIKE_AN_EDGE * _excess(found[at_edge] - 1, expected[at_edge])

    def _starts_anew(self, where: Occurrences) -> bool:
        """With no full stop before it, a footer still shows by a capital on a word that is no name."""
        first, second, *_ = [*where.as_written(self._words, self._texts).split(), ""]
        return first.istitle() and len(first) > 1 and second.islower()

    def _is_stray(self, where: Occurrences, label: int) -> bool:
        """Any word may stand beside it, and its neighbours fit each other as well as neighbours usually do."""
        before, after = self._neighbours(where)
        # Where the texts are bags of words, no word fits its neighbours.
        within = (before >= 0) & (after >= 0)
        if within.sum() < _FEWEST_TO_JUDGE or self._usual_fit < _FIT_OF_PROSE:
            return False
        before, after = before[within], after[within]
        if self._fit(before, after, seen=0) < _NEARLY_AS_SMOOTH * self._usual_fit:
            return False
        usual = _chance_of_a_match(self._words.numbers[self._labels[self._words.rows] == label])
        return max(_chance_of_a_match(before), _chance_of_a_match(after)) <= _SAME_COMPANY * usual

    @cached_property
    def _usual_fit(self) -> float:
        numbers = self._words.numbers
        places = np.arange(0, len(numbers) - 1, max(len(numbers) // _SAMPLE, 1))
        return self._fit(numbers[places], numbers[places + 1], seen=1)

    def _fit(self, first: np.ndarray, second: np.ndarray, seen: int) -> float:
        """The mean log of how much more often than by chance these pairs are neighbours, apart from `seen` times."""
        counts, pairs = self._counts
        wanted = first.astype(np.int64) << 32 | second
        together = pairs.searchsorted(wanted, "right") - pairs.searchsorted(wanted) - seen
        return _excess(together, counts[first] * (counts[second] / len(pairs)))

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each word; and all pairs of neighbours, sorted."""
        numbers = self._words.numbers
        return np.bincount(numbers), np.sort(numbers[:-1].astype(np.int64) << 32 | numbers[1:])

    @cached_property
    def _names(self) -> np.ndarray:
        """For each word, whether it has a capital in the middle of a sentence, most of the times that it occurs."""
        found = Counter(word.casefold() for text in self._texts for word in _CAPITAL_WITHIN_A_SENTENCE.findall(text))
        capitals = pd.Series(found, dtype=int).reindex(self._words.vocabulary, fill_value=0).to_numpy()
        numbers = self._words.numbers
        if not self._is_english or capitals.sum() > _MOST_CAPITALS * len(numbers):
            return np.zeros(len(capitals), dtype=bool)
        is_within = ~np.roll(self._is_a_break[numbers], 1)
        is_within[self._words.starts[self._words.lengths > 0]] = False
        within, anywhere = (np.bincount(each, minlength=len(capitals)) for each in (numbers[is_within], numbers))
        return (capitals > within / 2) & (capitals > anywhere / 3)


def _chance_of_a_match(numbers: np.ndarray) -> float:
    """That two of them, drawn at random, are the same word."""
    counts = np.bincount(numbers).astype(float)
    return float(counts @ (counts - 1) / max(len(numbers) * (len(numbers) - 1), 1))


def _excess(found: np.ndarray, expected: np.ndarray) -> float:
    """The mean log ratio of counts to those of chance, smoothed."""
    return float(np.log((found + 0.5) / (expected + 0.5)).mean())
