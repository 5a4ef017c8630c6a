"""`words:A,B`, `words:@FILE` and `identity`: whether the text has any of a list's words or phrases."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from unshortcut.data.formats.text import TextFile
from unshortcut.errors import InputError, listed
from unshortcut.files import expanded
from unshortcut.labelled.examples import Examples
from unshortcut.lexicon import identity_terms
from unshortcut.results.shortcuts import Term
from unshortcut.runs import arrays
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.terms import term_table
from unshortcut.shortcuts.words import column_words, split

_ENOUGH_ROWS = 20
_ANY = "any listed word"


class OnMatches(OnIndicators):
    """Looks for something in the inputs, or in the one of `+column=`. It is judged on the rows that have it."""

    options: ClassVar[tuple[str, ...]] = (*OnIndicators.options, "column")
    inverse_penalty = 2.0

    @property
    def columns(self) -> tuple[str, ...]:
        column = self.spec.options.get("column")
        return (self.input_named(column),) if column else self.config.schema.inputs

    @abstractmethod
    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        """For each thing that it looks for, whether each row has it."""

    def judged_rows(self, data: Examples) -> np.ndarray:
        return np.flatnonzero(np.any(list(self.matches(data).values()), axis=0))


class WordList(OnMatches):
    usage = "words:WORD,WORD or words:@FILE"
    argument_counts = range(1, 10**6)
    reads_a_file = True

    def prepare(self, data: Examples) -> None:
        self.arrays["words"] = arrays.pack_json(read_words(self.spec.args))

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        matches = self.matches(data)
        flags = [Indicators.flag(word, has) for word, has in matches.items()]
        return Indicators.join([*flags, Indicators.flag(_ANY, np.any(list(matches.values()), axis=0))])

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        is_one_word = len(arrays.unpack_json(self.arrays["words"])) == 1
        return [each for each in found if not (is_one_word and each.name == _ANY)]

    def too_rare(self, data: Examples) -> list[str]:
        return [word for word, has in self.matches(data).items() if has.sum() < _ENOUGH_ROWS]

    def terms(self, data: Examples) -> list[Term]:
        return term_table(self.matches(data), data)

    def matches(self, data: Examples) -> dict[str, np.ndarray]:
        return rows_with_words(data, arrays.unpack_json(self.arrays["words"]), self.columns)


class IdentityTerms(WordList):
    usage = "identity"
    argument_counts = range(1)

    def prepare(self, data: Examples) -> None:
        self.arrays["words"] = arrays.pack_json(identity_terms())

    def too_rare(self, data: Examples) -> list[str]:
        """Most files lack most of the list, and that is no mistake of the user's."""
        return []


def read_words(args: Sequence[str]) -> list[str]:
    r"""The words themselves; `@FILE` stands for those in a file, one a line or separated by commas. `\@` is an @."""
    words = []
    for arg in args:
        if not arg.startswith("@"):
            words.append(arg.removeprefix("\\") if arg.startswith("\\@") else arg)
        elif (path := expanded(arg[1:])).is_file():
            words += [word for line in TextFile(path).lines() for word in line.split(",")]
        else:
            raise InputError(f"The word list {path} does not exist. Check the path.")
    if not (distinct := list(dict.fromkeys(word.strip().casefold() for word in words if split(word)))):
        raise InputError(f"The word list {listed(args)} has no words.")
    return distinct


def rows_with_words(data: Examples, words: Sequence[str], columns: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        word: np.any([column_words(data, column).has_phrase(split(word)) for column in columns], axis=0)
        for word in words
    }
