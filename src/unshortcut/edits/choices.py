"""Any edit of texts, for rows with choices. Most change one choice at a time, to see whether that makes it win."""

from collections.abc import Iterator, Sequence

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.core.errors import InputError
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.edits.base import Edit, Row, Variant, pick

_DRAWS = 20
_PLACE = r"(?:\(?[a-h1-8]\)?(?![\w'’-]|\.\d))"
_OPTION = r"(?:option|answer|choice|alternative|response)s?"
# "Both A and B", "(a), (c)", "B only", "Same as option 1", "The first two".
_NAMES_PLACES = regex.compile(
    rf"""\W*+(?:(?:both|either|neither|only|{_OPTION})\ )*+ {_PLACE} (?:,\ |\ ?[&+]\ ?|,?\ (?:and|n?or|but\ not)\ )
        (?:{_OPTION}\ )? {_PLACE}
    | \W*+(?:(?:only|same\ as|all\ but|all\ except|{_OPTION})\ )++ {_PLACE} \W*+$
    | \W*+ {_PLACE} \ only \W*+$
    | \W*+(?:(?:both|only|either|neither|of|the)\ )*+ (?:first|last)\ (?:two|three)(?:\ {_OPTION})? \W*+$""",
    regex.I | regex.X,
)
# "All of the above", "None of these", "Neither".
_SUMS_UP = regex.compile(
    rf"""\W*+(?:all|none|both|neither|either|any|(?:more\ than\ )?(?:one|two))(?:\ of)?(?:\ the)?
    (?: (?:\ {_OPTION})?\ (?:above|below|preceding|foregoing)\b
      | (?:\ (?:these|those|them|other|others|listed|given|{_OPTION}|is|are|correct|true|false|wrong))*+ \W*+$ )
    (?<!^\W*(?:one|two)\W*)""",
    regex.I | regex.X,
)


class OfChoices(Edit):
    """The edit sees each choice as an input of its own."""

    def __init__(self, kind: type[Edit], spec: Shortcut, pool: pd.DataFrame) -> None:
        self.spec, self.name, self.pool = spec, str(spec), pool
        self.does, self.expects, self.is_harmless = kind.does, kind.expects, kind.is_harmless
        apart = pd.DataFrame(list(map(_apart, pool.to_dict("records"))), dtype=object)
        named = spec.options.get("column") or (spec.args[0] if kind.expects == "change" and spec.args else None)
        is_about_choices = named is None or names.column_key(named) == CHOICES
        if kind.expects == "change" and is_about_choices:
            raise InputError(f"`{spec}` must name a part of the question, as in `{spec.kind}:{pool.columns[0]}`.")
        others = {name: value for name, value in spec.options.items() if name != "column"}
        if not is_about_choices or (kind.is_alike_in_all_inputs and not named):
            self._edits, self._is_of_one = [kind(spec, apart)], False
        else:
            specs = (
                Shortcut(spec.kind, *spec.args, **others, column=each)
                for each in apart.columns[len(pool.columns) - 1 :]
            )
            self._edits, self._is_of_one = [kind(each, apart) for each in specs], True
        self.terms = self._edits[0].terms

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        for at in rng.permutation(len(row[CHOICES].offered)) if self._is_of_one else [0]:
            if self._is_of_one and _refers_to_others(row[CHOICES][at]):
                continue
            for variant in self._edits[at].variants(_apart(row), rng):
                yield _of_the_row(variant, row)

    def with_term(self, row: Row, term: str, rng: Generator) -> Variant | None:
        at = rng.integers(len(row[CHOICES].offered)) if self._is_of_one else 0
        variant = self._edits[at].with_term(_apart(row), term, rng)
        return variant and _of_the_row(variant, row)


class Foreign(Edit):
    """`mismatch` for choices: an answer to another question takes a choice's place, and should not win there.

    Trained on, it teaches that an answer must fit its question, however long or polished another is (Liu et al. 2024).
    """

    options = ()
    argument_counts = range(2)
    does = "replaces a choice by an answer to another question"
    may_harm = True

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        self._asking = [name for name in pool.columns if name != CHOICES]
        if not self._asking:
            raise InputError(f"`{spec}` needs a question or a prompt, and these rows have only choices.")

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        texts = list(row[CHOICES].offered)
        if foreign := self._foreign(row, rng):
            texts[rng.integers(len(texts))] = foreign
            yield Variant({CHOICES: Choices.of(texts, len(row[CHOICES]))})

    def against_own(self, row: Row, place: int, rng: Generator) -> Row | None:
        """Any of the row's own choices at this place, and foreign ones at the others."""
        texts = [self._foreign(row, rng) for _ in row[CHOICES].offered]
        texts[place] = pick(row[CHOICES].offered, rng)
        return row | {CHOICES: Choices.of(texts, len(row[CHOICES]))} if all(texts) else None

    def _foreign(self, row: Row, rng: Generator) -> str:
        for _ in range(_DRAWS):
            other = self.pool.iloc[rng.integers(len(self.pool))]
            text = pick(other[CHOICES].offered, rng)
            is_the_same = all(other[name] == row[name] for name in self._asking) or text in row[CHOICES]
            if not (is_the_same or _refers_to_others(text)):
                return text
        return ""


def is_about_the_choices(spec: Shortcut) -> bool:
    return not spec.args or names.column_key(spec.args[0]) == CHOICES


class Shuffle(Edit):
    """A last choice such as "All of the above" stays last. A row that names places otherwise is left alone."""

    options = ()
    is_harmless = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        cell, orders = row[CHOICES], rotations(row[CHOICES].offered)
        if len(orders) > 1:
            yield Variant({CHOICES: Choices.of([cell[at] for at in orders[rng.integers(1, len(orders))]], len(cell))})


def rotations(texts: Sequence[str]) -> list[list[int]]:
    """The given order first. Together they put each choice that may move in each such place once."""
    places, moving = list(range(len(texts))), len(texts)
    while moving and _SUMS_UP.match(texts[moving - 1]):
        moving -= 1
    if moving < 2 or any(map(_refers_to_others, texts[:moving])):
        return [places]
    return [places[turn:moving] + places[:turn] + places[moving:] for turn in range(moving)]


def _refers_to_others(choice: str) -> bool:
    return bool(_NAMES_PLACES.match(choice) or _SUMS_UP.match(choice))


def _apart(row: Row) -> Row:
    asking = {name: cell for name, cell in row.items() if name != CHOICES}
    return asking | {f"{CHOICES} {at}": text or "" for at, text in enumerate(row[CHOICES])}


def _of_the_row(variant: Variant, row: Row) -> Variant:
    control = None if variant.control is None else _together(variant.control, row)
    return variant._replace(changed=_together(variant.changed, row), control=control)


def _together(changed: Row, row: Row) -> Row:
    texts = (changed.get(f"{CHOICES} {at}", text) for at, text in enumerate(row[CHOICES].offered))
    asking = {name: cell for name, cell in changed.items() if name in row and cell != row[name]}
    return asking | {CHOICES: Choices.of(texts, len(row[CHOICES]))}
