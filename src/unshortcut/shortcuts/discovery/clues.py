"""The words and whole phrases of one input that go with a class, each once, with any sign that it is incidental."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from unshortcut.shortcuts.cues import MOSTLY_THE_SAME_ROWS, Link, links, share_among
from unshortcut.shortcuts.discovery.repeated import Occurrences, Repeated, repeated_phrases
from unshortcut.shortcuts.discovery.signs import Sign, Signs
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.kinds.style import is_mostly_english
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import Words, column_words

_FEWEST_OCCURRENCES, _ROWS_FOR_AN_OCCURRENCE = 8, 500
_MOST_LINKS = 300
_MOST_TEMPLATE_PARTS = 40
_MOSTLY_CLAIMED, _ONLY_WITHIN = 0.6, 0.95
# "Thank you!" is a sentence that many repeat, but it is "thank" that tells. A long phrase is less often such a setting.
_FAR_STRONGER, _FAR_STRONGER_THAN_A_LONG_ONE = 2, 4


@dataclass(frozen=True, eq=False)
class Clue:
    """`rows` are the positions of the rows that have it, in order."""

    text: str
    label: int
    rows: np.ndarray
    strength: float
    sign: Sign | None = None


@dataclass(frozen=True, eq=False)
class _Phrase:
    link: Link
    words: tuple[int, ...]
    where: Occurrences
    sign: Sign | None


def find_clues(data: Examples, column: str) -> list[Clue]:
    """Strongest first."""
    words = column_words(data, column)
    repeated = repeated_phrases(words, max(_FEWEST_OCCURRENCES, len(data) // _ROWS_FOR_AN_OCCURRENCE))
    signs = Signs(words, data.frame[column].tolist(), data.target.labels, is_english=is_mostly_english(data, column))
    phrases = [
        _Phrase(link, (where := repeated.of(link.feature)).numbers(words), where, signs.of(where, link.label))
        for link in _links(repeated, signs, data)
    ]
    ordinary = _ordinary(phrases, words)
    phrases = [replace(each, sign=None) if _sets_off(each, ordinary, signs) else each for each in phrases]
    clues = [
        Clue(signs.as_written(each.where), each.link.label, np.unique(each.where.rows), each.link.strength, each.sign)
        for each in _without_fragments(phrases, words, signs)
    ]
    return _with_templates(sorted(clues, key=lambda clue: -clue.strength))


def _links(repeated: Repeated, signs: Signs, data: Examples) -> list[Link]:
    """A few names or footers may share the work of one, so those kinds are also searched by themselves."""
    matrix = Indicators.at(repeated.rows, repeated.phrase, len(data), [""] * len(repeated.lengths)).matrix
    searches = (links(matrix, data, among)[:_MOST_LINKS] for among in (None, *signs.likely(repeated)))
    return sorted({link for found in searches for link in found}, key=lambda link: (-link.strength, link.feature))


def _ordinary(phrases: list[_Phrase], words: Words) -> list[_Phrase]:
    """Those without a sign, unless they occur only within those that have one."""
    is_signed = np.zeros(len(words.numbers), dtype=bool)
    for phrase in phrases:
        is_signed[phrase.where.all_places] |= phrase.sign is not None
    return [each for each in phrases if is_signed[each.where.all_places].mean() < _ONLY_WITHIN and not each.sign]


def _sets_off(phrase: _Phrase, ordinary: list[_Phrase], signs: Signs) -> bool:
    """Whether it is only the setting of an ordinary word that is a much stronger cue."""
    if not phrase.sign:
        return False
    times = _FAR_STRONGER_THAN_A_LONG_ONE if signs.is_long(phrase.where) else _FAR_STRONGER
    stronger = (each for each in ordinary if each.link.strength > times * phrase.link.strength)
    return any(each.link.label == phrase.link.label and set(each.words) <= set(phrase.words) for each in stronger)


def _without_fragments(phrases: list[_Phrase], words: Words, signs: Signs) -> list[_Phrase]:
    """Whole sentences of boilerplate claim their words first. A phrase that mostly touches claimed words goes."""
    claimed, kept = np.zeros(len(words.numbers), dtype=bool), []
    for phrase in sorted(phrases, key=lambda each: (not each.sign, not (each.sign and signs.is_sentence(each.where)))):
        places = phrase.where.all_places
        if claimed[places].any(axis=1).mean() < _MOSTLY_CLAIMED:
            claimed[places] = True
            kept.append(phrase)
    return kept


def _with_templates(clues: list[Clue]) -> list[Clue]:
    """Phrases that come in the same rows, with other words between them, are the fixed parts of one template."""
    parts = set()
    worded = [clue for clue in clues if any(map(str.isalpha, clue.text))][:_MOST_TEMPLATE_PARTS]
    for one, other in combinations(worded, 2):
        fewer, more = sorted((one.rows, other.rows), key=len)
        if len(fewer) > MOSTLY_THE_SAME_ROWS * len(more) and share_among(more, fewer) > MOSTLY_THE_SAME_ROWS:
            parts |= {one, other}
    # What else is only in those rows is the template again, with one of its blanks filled.
    strongest = max((each.strength for each in parts), default=0)
    weaker = (clue for clue in clues if clue.strength <= strongest)
    filled = {
        clue for clue in weaker if any(share_among(clue.rows, each.rows) > MOSTLY_THE_SAME_ROWS for each in parts)
    }
    return [
        replace(clue, sign=Sign.TEMPLATE) if clue in parts else clue for clue in clues if clue not in filled - parts
    ]
