"""`delete`, `insert` and `pad`: fewer words, or more."""

from collections.abc import Iterator

import pandas as pd
from numpy.random import Generator

from unshortcut.data import names
from unshortcut.edits.base import Edit, Row, Variant, pick
from unshortcut.edits.filler import filler_words, reworded
from unshortcut.edits.protected import joined
from unshortcut.edits.terms import key_of, pattern_for, read_lists
from unshortcut.flags import check_choice
from unshortcut.spec import Shortcut

_PLACES = ("start", "end")
# A padded text is at least twice as long, and within reason as long as this share of the texts.
_LONG, _MOST_TIMES_AS_LONG = 0.9, 8
_PADDING = (
    "That is what there is to say.",
    "So much for that.",
    "This is how it was put.",
    "Those are the words as they were written.",
    "That is the whole of it.",
    "The text goes on from here.",
    "It reads as it stands above.",
    "And so on, and so forth.",
    "This line comes after the others.",
    "Here the passage comes to an end.",
    "Such is the matter at hand.",
    "All of this has been set down in writing.",
)


class Delete(Edit):
    usage = "delete:A,B or delete:@FILE"
    argument_counts = range(1, 10**6)
    does = "removes these words"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        self._terms = {key_of(term) for terms in read_lists(spec.args) for term in terms}
        self._pattern = pattern_for(self._terms)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        found = {column: terms for column in self.columns if (terms := self._pattern.findall(row[column]))}
        if found:
            sizes = {column: len(" ".join(terms).split()) for column, terms in found.items()}
            yield Variant(
                {column: self._without_terms(row[column]) for column in found},
                ", ".join(sorted({key_of(term) for terms in found.values() for term in terms})),
                {column: reworded(row[column], size, rng, self._terms, delete=True) for column, size in sizes.items()},
            )

    def _without_terms(self, text: str) -> str:
        """A space goes with each term, so that no double space marks its place."""
        *before, last = self._pattern.split(text)
        rest = "".join(part.removesuffix(" ") for part in before) + last
        return rest if before[0] else rest.removeprefix(" ")


class Insert(Edit):
    usage = "insert:TEXT"
    argument_counts = range(1, 2)
    options = ("column", "at")
    does = "adds this text"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        self.text = spec.args[0]
        self._places = [spec.options["at"]] if "at" in spec.options else _PLACES
        check_choice(f"place for `{spec}`", self._places[0], _PLACES)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        place = pick(self._places, rng)
        filler = filler_words(len(self.text.split()), rng, names.words_of(self.text))
        edited, control = (
            {column: inserted(row[column], text, place) for column in self.columns} for text in (self.text, filler)
        )
        yield Variant(edited, self.text, control)


class Pad(Edit):
    """By default a text is its own filler. Any other brings words that move a model too, whatever the length.

    Of a pair, only the longer text is padded: filler in a claim or a hypothesis would be more to prove.
    """

    usage = "pad or pad:filler"
    argument_counts = range(2)
    does = "makes the text longer, and says no more"
    is_harmless = may_harm = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        for argument in spec.args:
            check_choice("padding", argument, ["filler"])
        self._long = {column: pool[column].map(len).quantile(_LONG) for column in self.columns}

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        column = max(self.columns, key=lambda name: len(row[name]))
        if not (text := row[column]).strip():
            return
        wanted = min(max(2 * len(text), self._long[column]), _MOST_TIMES_AS_LONG * len(text))
        parts, length = [text], len(text)
        while length < wanted:
            parts.append(pick(_PADDING, rng) if self.spec.args else text)
            length += 1 + len(parts[-1])
        yield Variant({column: joined(*parts)})


def inserted(text: str, addition: str, place: str) -> str:
    return joined(addition, text) if place == "start" else joined(text, addition)
