"""`order`, `blank`, `mismatch` and `reorder`: what the texts of a pair have to do with each other."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.core.errors import InputError
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import Edit, Row, Variant, pick

_DETERMINER = r"(?:the|an?|this|these|those|some|two|three|his|her|their|my|our|your)"
_VERB = r"(?:is|are|was|were|has|have|had|will|would|can|could|does|do|did|saw|met|took|made|gave|told|\w{2,}ed)"
# The subject ends before the first verb, and the object is the last noun phrase. With no verb that can be told by its
# form, the subject is taken to be two words.
_CLAUSE = regex.compile(
    rf"(?P<subject>{_DETERMINER}(?: \w+){{1,3}}?(?= {_VERB} )|{_DETERMINER} \w+)"
    rf"(?P<middle> \w.* )(?P<object>{_DETERMINER}(?: \w+){{1,3}})(?P<end>\W*)",
    regex.I,
)
_LONGEST_PHRASE = 3
# In characters. A longer text is no simple sentence, and the search would take quadratic time.
_LONGEST_CLAUSE = 1000


class Order(Edit):
    options = ()
    does = "exchanges the two texts, or moves the choices"
    is_harmless = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        if len(self.columns) != 2:
            others = "is only one" if len(self.columns) < 2 else "are more"
            raise InputError(f"The edit `order` exchanges the two texts of a pair, and here there {others}.")

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        first, second = self.columns
        yield Variant({first: row[second], second: row[first]})


class _OfOneInput(Edit):
    argument_counts = range(2)
    expects = "change"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        if not spec.args and len(self.columns) > 1:
            raise InputError(f"Say which input `{spec}` is for, as in `{Shortcut(spec.kind, self.columns[-1])}`.")
        self.column = self.input_named(spec.args[0]) if spec.args else self.columns[0]


class Blank(_OfOneInput):
    does = "empties this input"

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({self.column: ""})


class Mismatch(_OfOneInput):
    does = "takes this input, or one of the choices, from another row"
    may_harm = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({self.column: self.another(row, self.column, rng)})


class Reorder(_OfOneInput):
    """With `+copy-to`, the pair is a text beside its own reordering, and the control that text beside itself."""

    options = ("column", "copy-to")
    does = "exchanges subject and object, or else shuffles the words"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        self._other = self.input_named(spec.options["copy-to"]) if "copy-to" in spec.options else None
        if self._other == self.column:
            raise InputError(f"`{spec}`: +copy-to must name the other text of the pair.")

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        text = row[self.column].strip()
        # Beside its source a shuffle is easy to notice, so half are smaller changes.
        reorder = pick([_shuffled, _phrases_exchanged], rng) if self._other else _shuffled
        clause = _clause_exchanged(text)
        new = clause or _in_words(text, reorder, rng)
        if new != text:
            control = {self._other: text, self.column: text} if self._other else None
            how = "shuffled" if reorder is _shuffled and not clause else "exchanged"
            yield Variant((control or {}) | {self.column: new}, how, control)


def _clause_exchanged(text: str) -> str | None:
    clause = _CLAUSE.fullmatch(text) if len(text) <= _LONGEST_CLAUSE else None
    if not clause or clause["subject"].lower() == clause["object"].lower():
        return None
    subject, object_ = clause["object"], clause["subject"]
    if text[0].isupper():
        subject, object_ = subject[0].upper() + subject[1:], object_[0].lower() + object_[1:]
    return subject + clause["middle"] + object_ + clause["end"]


def _in_words(text: str, change: Callable[[list[str], Generator], list[str]], rng: Generator) -> str:
    """The closing punctuation stays at the end."""
    body = text.rstrip(".!? ")
    words = body.split()
    changed = change(words, rng)
    return text if changed == words else " ".join(changed) + text[len(body) :]


def _shuffled(words: list[str], rng: Generator) -> list[str]:
    return [words[at] for at in rng.permutation(len(words))]


def _phrases_exchanged(words: list[str], rng: Generator) -> list[str]:
    """Two runs of words change places across a third."""
    if len(words) < 3:
        return words
    lengths = rng.integers(1, min(_LONGEST_PHRASE, len(words) // 3) + 1, size=3)
    a, b, c, d = rng.integers(len(words) - lengths.sum() + 1) + np.cumsum([0, *lengths])
    return words[:a] + words[c:d] + words[b:c] + words[a:b] + words[d:]
