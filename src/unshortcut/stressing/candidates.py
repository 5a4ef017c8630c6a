"""The words and phrases that a search tries: those that go most with one answer, or with one label."""

from collections.abc import Iterator, Sequence

import numpy as np
import regex

from unshortcut.shortcuts.cues import g_statistic
from unshortcut.shortcuts.indicators import Indicators, rows_by_class
from unshortcut.shortcuts.words import Words, split_columns

_LONGEST_PHRASE = 12
# A phrase grows by a neighbouring word that it has in this share of its places.
_NEARLY_ALWAYS = 0.8


def candidates(texts: Sequence[str], classes: np.ndarray, most: int) -> list[str]:
    """Strongest first, and spelled as in the texts. A word is followed by the set phrase that it is part of."""
    (words,) = split_columns([texts])
    features = Indicators.join([words.unigrams(), words.bigrams(least=3)])
    together = rows_by_class(features.matrix, classes)
    rows = features.rows_with_each[together.col]
    strength = g_statistic(together.data.astype(float), rows, np.bincount(classes)[together.row], len(classes))
    found: dict[str, None] = {}
    for feature in dict.fromkeys(together.col[np.argsort(-strength, kind="stable")][: 4 * most].tolist()):
        if len(found) < most:
            found |= dict.fromkeys(_spellings(features.names[feature].split(), words, texts))
    return list(found)[:most]


def _spellings(seed: list[str], words: Words, texts: Sequence[str]) -> Iterator[str]:
    places, rows = words.find(seed)
    for phrase in (seed, _grown(seed, places, rows, words)) if len(rows) > 2 else (seed,):
        pattern = r"\s*".join(regex.escape(word).replace("'", "['’]") for word in phrase)
        whole = regex.compile(rf"(?<!\p{{Latin}}){pattern}(?!\p{{Latin}})", regex.I)
        matches = (whole.search(texts[row]) for row in rows[:5])
        yield " ".join(next((match[0].split() for match in matches if match), phrase))


def _grown(phrase: list[str], places: np.ndarray, rows: np.ndarray, words: Words) -> list[str]:
    for step, offset in ((1, len(phrase)), (-1, -1)):
        while len(phrase) < _LONGEST_PHRASE:
            neighbours, counts = np.unique(words.at(places + offset, rows), return_counts=True)
            if (word := neighbours[counts.argmax()]) < 0 or counts.max() < _NEARLY_ALWAYS * len(places):
                break
            phrase = [*phrase, words.vocabulary[word]] if step > 0 else [words.vocabulary[word], *phrase]
            offset += step
    # The full stop before a sentence is no part of it.
    return phrase[1:] if len(phrase) > 1 and phrase[0] in ".,;!?" else phrase
