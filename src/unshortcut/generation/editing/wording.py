"""Finding, replacing and copying the words that two texts share or do not. A word's *stem* stands for its forms."""

import re
from difflib import SequenceMatcher

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_WORD = re.compile(r"\w+")
_ENDING = re.compile(r"(?<=...)(ing|ed|es|s|e)$")
# scikit-learn's list also has numbers and places, on which a label often hangs.
_TELLING = "one two three four five six eight nine ten first third front top bottom back empty full fire alone together"
_FUNCTION_WORDS = ENGLISH_STOP_WORDS - set(_TELLING.split())
_WORDS_AROUND_A_MASK = 6


def stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def stems(text: str) -> list[str]:
    return list(map(stem, _WORD.findall(text)))


def has_content(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and (len(word) > 1 or word.isdigit()) and word.lower() not in _FUNCTION_WORDS


def shared(kept: str, text: str) -> list[str]:
    """The stems of the content words that both have, in the order of `kept`."""
    theirs = set(stems(text))
    return list(dict.fromkeys(stem(word) for word in _WORD.findall(kept) if has_content(word) and stem(word) in theirs))


def replaced(text: str, old: str, new: str) -> str:
    """With `new`, which may be empty, for every word whose stem is `old`."""

    def word(match: re.Match[str]) -> str:
        return match[0] if stem(match[2]) != old else match[1] + new if new else ""

    return re.sub(r"( ?)(\w+)", word, text).strip()


def masked(text: str, old: str, mask: str) -> str:
    """The first word with this stem as a mask, between a few of its neighbours."""
    words, at = list(_WORD.finditer(text)), stems(text).index(old)
    first, last = max(at - _WORDS_AROUND_A_MASK, 0), at + _WORDS_AROUND_A_MASK
    end = words[last].start() if last < len(words) else len(text)
    return text[words[first].start() : words[at].start()] + mask + text[words[at].end() : end]


def merged(kept: str, text: str) -> str:
    """`text`, with each phrase of `kept` that it lacks written over as many words in the matching place."""
    ours, theirs, present = list(_WORD.finditer(kept)), list(_WORD.finditer(text)), set(stems(text))
    if not theirs:
        return text
    steps = SequenceMatcher(None, wanted := stems(kept), stems(text), autojunk=False).get_opcodes()
    for _, first, last, start, end in reversed(steps):
        if present.issuperset(wanted[first:last]):
            continue
        phrase, opens = kept[ours[first].start() : ours[last - 1].end()], first == 0 and last < len(ours)
        # A phrase stays beside the shared word that it follows or, if it opens its text, the one that it precedes.
        start, end = (max(start, end - last), end) if opens else (start, min(end, start + last - first))
        if start < end:
            text = text[: theirs[start].start()] + phrase + text[theirs[end - 1].end() :]
        elif opens:
            text = f"{text[: theirs[end].start()]}{phrase} {text[theirs[end].start() :]}"
        else:
            text = f"{text[: theirs[start - 1].end()]} {phrase}{text[theirs[start - 1].end() :]}"
    return text
