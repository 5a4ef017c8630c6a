"""`pattern:REGEX`: whether the text has a match, and which words are in it."""

from typing import ClassVar

import numpy as np
import regex

from unshortcut.edits.words import compiled
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators, unigrams
from unshortcut.shortcuts.kinds.word_lists import OnMatches
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import split_columns

_ANY = "any match"


class Pattern(OnMatches):
    usage = "pattern:REGEX"
    argument_counts: ClassVar[range] = range(1, 2)
    inverse_penalty = 0.5
    _last: tuple[object, list[list[str]]] = None, []

    def prepare(self, data: Examples) -> None:
        self.pattern()

    def pattern(self, cue: str | None = None) -> regex.Pattern:
        return compiled(self.spec)

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        (words,) = split_columns([map(" ".join, self._found(data))])
        return Indicators.join([Indicators.flags(self.matches(data)), unigrams(words.without_punctuation())])

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        return sorted(found, key=lambda each: each.name != _ANY)

    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        return {_ANY: np.array([bool(each) for each in self._found(data)])}

    def _found(self, data: Examples) -> list[list[str]]:
        if self._last[0] is not data.frame:
            rows, pattern = zip(*(data.frame[column].tolist() for column in self.columns), strict=True), self.pattern()
            self._last = (
                data.frame,
                [[each[0] for text in row for each in pattern.finditer(text) if each[0]] for row in rows],
            )
        return self._last[1]
