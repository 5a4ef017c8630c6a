"""`delete`, `strip`, `insert` and `pad`: fewer words, or more; and the filler of which controls are made."""

from collections.abc import Collection, Iterator

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.core.errors import InputError, code
from unshortcut.core.flags import check_choice
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.edits.base import Edit, Row, Variant, is_a_choice, key_of, pattern_for, pick, read_lists
from unshortcut.edits.protected import joined, masked, spliced

_WORDS = ("so", "then", "now", "also", "here", "anyway", "thus", "again", "namely", "meanwhile", "indeed", "there")
_MINOR = regex.compile(r"(?<![\w'’-])(a|an|the|this|that|of|to|in|on|at|for|with|and|as|by|it)\b(?![-'’]) ?", regex.I)
_PLACES = ("start", "end")
# A padded text is at least twice as long, and within reason as long as this share of the texts.
_LONG, _MOST_TIMES_AS_LONG = 0.9, 8
_LONGER_THAN_A_RIVAL = 1.25
_MOST_WORDS_OF_A_CONTROL = 10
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


def filler_words(count: int, rng: Generator, avoided: Collection[str] = ()) -> str:
    words = [word for word in _WORDS if word not in avoided] or _WORDS
    return " ".join(pick(words, rng) for _ in range(count))


def reworded(text: str, count: int, rng: Generator, avoided: Collection[str] = (), *, delete: bool = False) -> str:
    """With `count` minor words, such as "the", replaced by filler or deleted. If it has too few, filler is added."""
    minor = [match for match in _MINOR.finditer(masked(text)) if match[1].lower() not in avoided]
    chosen = [minor[at] for at in sorted(rng.permutation(len(minor))[:count], reverse=True)]
    if delete:
        text = spliced(text, [(match.start(), match.end(), "") for match in chosen])
    else:
        text = spliced(text, [(match.start(1), match.end(1), filler_words(1, rng, avoided)) for match in chosen])
    lacking = count - len(minor)
    return joined(filler_words(lacking, rng, avoided), text) if lacking > 0 else text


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
                {column: without(self._pattern, row[column]) for column in found},
                ", ".join(sorted({key_of(term) for terms in found.values() for term in terms})),
                {column: reworded(row[column], size, rng, self._terms, delete=True) for column, size in sizes.items()},
            )


class Strip(Edit):
    usage = "strip:REGEX"
    argument_counts = range(1, 2)
    does = "removes what matches this pattern"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        self._pattern = compiled(spec)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        changed, control = {}, {}
        for column in self.columns:
            changed[column] = without(self._pattern, row[column])
            size = min(len(row[column].split()) - len(changed[column].split()), _MOST_WORDS_OF_A_CONTROL)
            control[column] = reworded(row[column], size, rng, delete=True) if size > 0 else row[column]
        yield Variant(changed, control=control)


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
        text = row[column]
        if not text.strip():
            return
        wanted = min(max(2 * len(text), self._long[column]), _MOST_TIMES_AS_LONG * len(text))
        # A judge that counts characters changes its mind only once this choice has outgrown the others.
        rivals = [len(row[name]) for name in row if name != column and is_a_choice(name) and is_a_choice(column)]
        wanted = max(wanted, _LONGER_THAN_A_RIVAL * max(rivals, default=0))
        parts, length = [text], len(text)
        while length < wanted:
            parts.append(pick(_PADDING, rng) if self.spec.args else text)
            length += 1 + len(parts[-1])
        yield Variant({column: joined(*parts)})


def inserted(text: str, addition: str, place: str) -> str:
    return joined(addition, text) if place == "start" else joined(text, addition)


def compiled(spec: Shortcut) -> regex.Pattern:
    try:
        return regex.compile(spec.args[0] if spec.args else "(")
    except regex.error as error:
        raise InputError(f"{code(str(spec))} needs a regular expression, in Python's syntax: {error}.") from None


def without(pattern: regex.Pattern, text: str) -> str:
    """Spaces go with each match, so that no double space marks its place."""
    kept, done = [], 0
    for match in pattern.finditer(text):
        if match[0]:
            kept.append(text[done : match.start()])
            done = match.end()
            # What held two words apart still does.
            if match[0] != match[0].strip() or match[0][0] + match[0][-1] == "<>":
                kept[-1] += " "
    if not kept:
        return text
    rest = kept[0]
    for part in [*kept[1:], text[done:]]:
        if not rest.strip():
            rest = part.lstrip()
        elif part.strip():
            is_attached = part[0] in " \n.,!?;:" or rest.rstrip(" ").endswith("\n")
            rest = (rest.rstrip(" ") if is_attached else rest) + part
    return rest if text[done:].strip() else rest.rstrip()
