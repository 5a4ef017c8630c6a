"""Cues that say little alone, such as "the" or one character of 退款, shown as the phrase that they stand for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS, Candidate, g_statistic, share_among
from unshortcut.tasks.tokens import Words

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー]"
_SPACE_TO_DROP = regex.compile(rf"(?<={UNSPACED}) | (?={UNSPACED})")
# A Chinese character can be a word. A lone kana or Thai letter is not, and no word starts with a combining mark.
_FRAGMENT = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Thai}ー]$|[\p{M}ー]")
_LONGEST_PHRASE = 30
# The function words of most languages are short.
_SHORT_WORD = 3
_NEARLY_AS_STRONG = 0.9
# A character that is a word has many neighbours. One that has the same in this share of its rows is part of a word.
_PART_OF_A_WORD = 1 / 3
# The G statistic that chance reaches once in a thousand times.
BEYOND_CHANCE = 10.8


def as_phrases(found: list[Candidate], words: Words, labels: np.ndarray, prefix: str = "") -> list[Candidate]:
    """The candidates whose names are `prefix` and some of these words are reworded. Any others stay as they are."""
    grown = {
        at: _grown(each._replace(name=each.name.removeprefix(prefix)), words, labels)
        for at, each in enumerate(found)
        if each.name.startswith(prefix)
    }
    kept = {
        at: cue
        for at, cue in grown.items()
        if not (_FRAGMENT.match(cue.name) or _is_said_better(cue, grown.values(), labels))
    }
    for at in _echoes(kept, labels):
        del kept[at]
    return [
        kept[at]._replace(name=prefix + _written(kept[at].name)) if at in kept else each
        for at, each in enumerate(found)
        if at in kept or at not in grown
    ]


def _is_telling(name: str) -> bool:
    return any(len(word) > _SHORT_WORD and word not in ENGLISH_STOP_WORDS for word in name.split())


def _grown(cue: Candidate, words: Words, labels: np.ndarray) -> Candidate:
    """With neighbouring words added until it is telling, or until one more would make it a weaker cue."""
    if _is_telling(cue.name):
        return cue
    (places, rows), seed, strongest = words.find(cue.name.split()), cue, cue.strength
    while len(cue.name.split()) < _LONGEST_PHRASE and not _is_telling(cue.name):
        choices = _one_word_longer(cue, places, rows, words, labels)
        best = max(choices, key=lambda choice: (choice[0].strength, _is_telling(choice[0].name)), default=None)
        if best is None or best[0].strength < _NEARLY_AS_STRONG * strongest:
            break
        cue, places, rows = best
        strongest = max(strongest, cue.strength)
    # "The box" says no more than "box".
    return cue if _is_telling(cue.name) or regex.search(UNSPACED, cue.name) else seed


def _one_word_longer(
    cue: Candidate, places: np.ndarray, rows: np.ndarray, words: Words, labels: np.ndarray
) -> Iterator[tuple[Candidate, np.ndarray, np.ndarray]]:
    """The phrase with the word that most often follows it in its class, and precedes it; and where each occurs."""
    in_class = labels == cue.label
    for offset in (len(cue.name.split()), -1):
        neighbours = words.at(places + offset, rows)
        number = np.bincount(neighbours[in_class[rows]] + 1).argmax() - 1
        if number < 0 or not regex.match(r"\w", word := words.vocabulary[number]):
            continue
        matches = neighbours == number
        having = np.unique(rows[matches])
        strength = g_statistic(in_class[having].sum(), len(having), in_class.sum(), len(labels))
        name = f"{cue.name} {word}" if offset > 0 else f"{word} {cue.name}"
        yield Candidate(name, cue.label, having, strength), places[matches] + min(offset, 0), rows[matches]


def _is_said_better(cue: Candidate, found: Iterable[Candidate], labels: np.ndarray) -> bool:
    """Whether it is a function word in the rows of a telling cue, or a character that is part of a longer cue."""
    if _is_telling(cue.name):
        return False
    rivals = [each for each in found if each.label == cue.label]
    if regex.fullmatch(UNSPACED, cue.name):
        longer = (each for each in rivals if each.name != cue.name and cue.name in each.name)
        agreeing = cue.rows[labels[cue.rows] == cue.label]
        return any(share_among(agreeing, each.rows) >= _PART_OF_A_WORD for each in longer)
    if regex.search(UNSPACED, cue.name):
        return False
    has = np.zeros(len(labels), dtype=bool)
    has[cue.rows] = True
    return any(
        MOSTLY_THE_SAME_ROWS < len(each.rows) / len(cue.rows) < 1 / MOSTLY_THE_SAME_ROWS
        and _is_telling(each.name)
        and np.count_nonzero(has[each.rows]) > MOSTLY_THE_SAME_ROWS * len(cue.rows)
        for each in rivals
    )


def _echoes(cues: dict[int, Candidate], labels: np.ndarray) -> list[int]:
    """Runs of characters that say nothing outside the rows of stronger ones: they straddle the edge of a word."""
    unexplained: dict[int, np.ndarray] = defaultdict(lambda: np.ones(len(labels), dtype=bool))
    echoes = []
    for at, cue in sorted(cues.items(), key=lambda item: -item[1].strength):
        if regex.search(UNSPACED, cue.name):
            left, in_class = unexplained[cue.label], labels == cue.label
            rows = cue.rows[left[cue.rows]]
            if (
                len(rows)
                and g_statistic(in_class[rows].sum(), len(rows), in_class[left].sum(), left.sum()) > BEYOND_CHANCE
            ):
                left[rows] = False
            else:
                echoes.append(at)
    return echoes


def _written(name: str) -> str:
    # Normalising the text split the Thai vowel ำ in two.
    return _SPACE_TO_DROP.sub("", name).replace("\u0e4d\u0e32", "\u0e33")
