"""The objects that captions can name, and finding them in English text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from unshortcut.data.formats.text import TextFile
from unshortcut.data.names import fold
from unshortcut.errors import InputError

_IRREGULAR = {
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "ox": "oxen",
    "knife": "knives",
    "calf": "calves",
    "wolf": "wolves",
    "shelf": "shelves",
    "leaf": "leaves",
    "loaf": "loaves",
    "foot": "feet",
    "tooth": "teeth",
    "potato": "potatoes",
    "tomato": "tomatoes",
    "buffalo": "buffaloes",
    **{word: word for word in ("sheep", "deer", "fish", "bison", "aircraft", "cattle", "luggage", "scissors")},
}
# Before another object these only describe it: a baby elephant is no baby.
_MODIFIERS = {"baby", "adult", "passenger", "mother", "male", "female"}
# These name no object, though their first word can.
_OTHER_COMPOUNDS = ("train track", "hot dog", "teddy bear")
_PARTS = {"toilet seat": "toilet"}
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Mention:
    """The characters from `start` to `end` name this object."""

    object: str
    start: int
    end: int
    plural: bool


class Objects:
    def __init__(self, synonyms: Mapping[str, Iterable[str]]) -> None:
        """A word that is listed twice belongs to the object that it is the name of, or else to the first."""
        self.synonyms = synonyms = {name: list(words) for name, words in synonyms.items()}
        self.names = list(dict.fromkeys(map(fold, synonyms)))
        listed = [(name, name) for name in self.names]
        listed += [(fold(word), fold(name)) for name, words in synonyms.items() for word in words]
        listed += [(part, whole) for part, whole in _PARTS.items() if whole in self.names]
        self._meanings: dict[tuple[str, ...], tuple[str | None, bool]] = {}
        for phrase, name in reversed([*listed, *((phrase, None) for phrase in _OTHER_COMPOUNDS)]):
            self._meanings[_words(phrase)] = name, False
        for words, (name, _) in list(self._meanings.items()):
            if words and (many := plural(words[-1])) != words[-1]:
                known = self._meanings.get((*words[:-1], many), (name,))[0]
                self._meanings[(*words[:-1], many)] = known, True
        self._longest = max(map(len, self._meanings))

    @classmethod
    def read(cls, path: Path) -> "Objects":
        """One object a line: its name, then its other names, with commas between."""
        if not path.is_file():
            raise InputError(f"--objects {path} does not exist. Check the path.")
        lines = [[word for word in line.lstrip("\ufeff").split(",") if _words(word)] for line in TextFile(path).lines()]
        if not any(lines):
            raise InputError(f"--objects {path} is empty. Write one object a line: its name, then its synonyms.")
        synonyms: dict[str, list[str]] = {}
        for name, *others in filter(None, lines):
            synonyms.setdefault(fold(name), []).extend(others)
        return cls(synonyms)

    @property
    def digest(self) -> str:
        return repr(sorted(self._meanings.items()))

    def name_of(self, word: str) -> str | None:
        return self._meanings.get(_words(word), (None,))[0]

    def mentions(self, text: str) -> list[Mention]:
        """From left to right, each as long as it can be."""
        found: list[Mention] = []
        spans, at = list(_WORD.finditer(text)), 0
        while at < len(spans):
            phrases = (spans[at : at + size] for size in range(self._longest, 0, -1))
            phrase = next((each for each in phrases if _joined(text, each) in self._meanings), spans[at : at + 1])
            name, is_plural = self._meanings.get(_joined(text, phrase), (None, False))
            if name:
                start = phrase[0].start()
                if found and text[found[-1].start : start].lower().rstrip(" -") in _MODIFIERS:
                    start = found.pop().start
                found.append(Mention(name, start, phrase[-1].end(), is_plural))
            at += len(phrase)
        return found

    def named_in(self, texts: Iterable[str]) -> set[str]:
        return {mention.object for text in texts for mention in self.mentions(text)}


def plural(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("man") and word not in ("human", "doberman"):
        return word[:-3] + "men"
    if re.search("(s|x|z|ch|sh)$", word):
        return word + "es"
    return word[:-1] + "ies" if re.search("[^aeiou]y$", word) else word + "s"


def _words(phrase: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(phrase.casefold()))


def _joined(text: str, spans: list[re.Match[str]]) -> tuple[str, ...]:
    """The words, unless punctuation parts them: "it is hot. Dog" has no hot dog."""
    phrase = text[spans[0].start() : spans[-1].end()]
    return ("",) if re.search("[.,;:!?]", phrase) else _words(phrase)
