"""Which answer a reply gives. One that could mean two things, or none, gives no answer: nothing is guessed."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import regex

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.models.llm.server import Reply

_THOUGHTS = regex.compile(r"(?s)\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z")
_KEY = r"(?:final[ _])?(?:answer|verdict|label|class(?:ification)?|category|winner|choice|decision|result|prediction)s?"
_OF_A_CHOICE = r"(?:output|response|answer|option|assistant|choice|model|reply|candidate)"
_MARKS = r"""[\s*_`"'“”(\[]*"""
_CLOSING = r"""[*_`"'“”)\]]*"""
_DOUBT = regex.compile(r"(?i)\b(?:not|no|non|never|neither|nor|cannot|unable|whether|if|or|worse|sorry)\b|n['’]t\b|\?")
_SENTENCE = regex.compile(r"[^.!?\n]*[^.!?\s][.!?]*")
_LEAST_MASS = 0.5


class Found(NamedTuple):
    """The number of an answer, and where in the reply it is written."""

    answer: int
    start: int


class ReplyReader:
    """The `answers` are the names of classes or, with `are_letters`, those of a row's choices."""

    def __init__(self, answers: Sequence[str], pattern: str | None, *, are_letters: bool = False) -> None:
        self._answers, self._are_letters = [_key(each) for each in answers], are_letters
        try:
            self._pattern = regex.compile(pattern) if pattern else None
        except regex.error as error:
            raise InputError(
                f"{flag('--reply-pattern')} needs a regular expression, in Python's syntax: {error}."
            ) from None
        spellings = (
            r"[ _-]".join(map(regex.escape, each.split())) for each in sorted(self._answers, key=len, reverse=True)
        )
        name = rf"(?<![^\W_]|\w[-'’.])(?P<name>{'|'.join(spellings)})(?![^\W_]|[-'’.]\w)"
        named = rf"(?:{_OF_A_CHOICE}{_MARKS})?{name}" if are_letters else name
        self._alone = regex.compile(rf"(?i){_MARKS}{named}{_CLOSING}[.!]?{_CLOSING}\s*")
        # As in `"label": "spam"`, "Final answer: B" and "[[A]]". What follows must not run on, as "a" would.
        ending = rf"(?={_CLOSING}[ \t]*(?:$|[^\w\s/|]))"
        self._declared = regex.compile(
            rf"(?im)\b{_KEY}{_CLOSING}\s*(?::|=|\bis\b:?){_MARKS}{named}{ending}|\[\[{name}\]\]|\\boxed\{{{name}"
        )
        self._opening = regex.compile(rf"(?i){_MARKS}{named}{_CLOSING}(?:[.,:;!\n]| [-–—] )")
        self._mention = regex.compile(
            rf"(?i)(?:\((?=.\))|{_OF_A_CHOICE}\s*(?-i:(?=[A-Z]))){name}" if are_letters else f"(?i){name}"
        )

    def one(self, reply: Reply) -> np.ndarray:
        """A probability for each answer, or NaN."""
        found = self._found(reply)
        if found is None:
            return np.full(len(self._answers), np.nan)
        odds = self._odds_at(reply, found.start)
        is_telling = odds.sum() >= _LEAST_MASS and odds[found.answer] > 0
        return odds / odds.sum() if is_telling else np.eye(len(odds))[found.answer]

    def several(self, reply: Reply) -> np.ndarray:
        """A 0 or 1 for each answer, from a list of them. NaN if the list holds anything else."""
        text = self._without_thoughts(reply)
        if self._pattern:
            text = next((match[match.lastindex or 0] for match in reversed(list(self._pattern.finditer(text)))), "")
        listing = regex.sub(rf"(?is)\A.*\b{_KEY}{_CLOSING}\s*:", "", text)
        items = set(filter(None, map(_key, regex.split(r"[,;\n]", listing)))) - {"json"}
        if reply.is_cut_off or not text.strip() or not items <= {*self._answers, "none"}:
            return np.full(len(self._answers), np.nan)
        return np.array([float(each in items) for each in self._answers])

    def _found(self, reply: Reply) -> Found | None:
        text = self._without_thoughts(reply)
        if self._pattern:
            last = next(reversed(list(self._pattern.finditer(text))), None)
            return last and self._as_found(self._alone.fullmatch(text, *last.span(last.lastindex or 0)))
        if alone := self._alone.fullmatch(text):
            return self._as_found(alone)
        if declared := list(self._declared.finditer(text)):
            # In a reply that was cut off, a later verdict may be missing.
            return None if reply.is_cut_off else self._as_found(declared[-1])
        mentions = list(self._mention.finditer(text))
        opening = self._opening.match(text)
        if opening:
            return self._as_found(opening)
        if reply.is_cut_off or len({_key(each["name"]) for each in mentions}) != 1:
            return None
        # Prose counts only where it names one answer, and casts no doubt on it.
        sentences = [each[0] for each in _SENTENCE.finditer(text) if self._mention.search(each[0])]
        is_doubted = any(_DOUBT.search(self._mention.sub("", each)) for each in sentences)
        return None if is_doubted else self._as_found(mentions[-1])

    def _as_found(self, match: regex.Match | None) -> Found | None:
        return match and Found(self._answers.index(_key(match["name"])), match.start("name"))

    def _without_thoughts(self, reply: Reply) -> str:
        """Blanked, so that every other character keeps its place."""
        return _THOUGHTS.sub(lambda match: " " * len(match[0]), reply.text)

    def _odds_at(self, reply: Reply, start: int) -> np.ndarray:
        """The probability of each answer's first token, where the given one begins. All 0 if that cannot be told."""
        odds, texts = np.zeros(len(self._answers)), [text for text, _ in reply.tokens]
        offset = "".join(texts).rfind(reply.text)
        if offset < 0:
            return odds
        at = next(at for at, end in enumerate(accumulate(map(len, texts))) if end > offset + start)
        for token, log_probability in reply.tokens[at][1].items():
            begun = [k for k, name in enumerate(self._answers) if _key(token) and name.startswith(_key(token))]
            exact = [k for k in begun if self._answers[k] == _key(token)]
            if len(begun) == 1 or exact:
                odds[(exact or begun)[0]] += np.exp(log_probability)
            elif begun and token == texts[at]:
                return np.zeros(len(odds))
        return odds


def _key(text: str) -> str:
    """Without case, the marks around it, or a difference between spaces, hyphens and underscores."""
    return " ".join(regex.sub(r"[_-]", " ", regex.sub(r"^[\W_]+(?<!-(?=\d))|[\W_]+$", "", text.casefold())).split())
