"""All that the rest of the code may ask of an edit, and the terms that edits look for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import pandas as pd
import regex
from numpy.random import Generator

from unshortcut.core.errors import InputError, listed
from unshortcut.core.spec import Shortcut, files_in
from unshortcut.data import names
from unshortcut.data.choices import CHOICES
from unshortcut.data.formats.text import TextFile
from unshortcut.data.pictures import Picture
from unshortcut.tasks.inputs import Modality, Text

Row: TypeAlias = dict[str, Any]
"""A cell for each input column."""
# In scripts without spaces, a word may start or end anywhere.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_EDGE = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"


class Variant(NamedTuple):
    """The cells that an edit changes in one row, and those that a harmless edit of the same size would.

    `value` says which of the edit's forms this is, such as the term that a swap put in place of `replaced`.
    """

    changed: Row
    value: str = ""
    control: Row | None = None
    replaced: str = ""


class Edit(ABC):
    modality: ClassVar[type[Modality]] = Text
    usage: ClassVar[str] = ""
    argument_counts: ClassVar[range] = range(1)
    options: ClassVar[tuple[str, ...]] = ("column",)

    # What it does to an input, for a report.
    does: str
    expects: Literal["same", "change"] = "same"
    # Whether it leaves the right answer as it is in nearly any task. Only then does it fail a check unasked.
    is_harmless = False
    # Whether a judge of quality may rightly think less of the edited text.
    may_harm: ClassVar[bool] = False
    # Whether it would break a row to change one choice and not the others.
    is_alike_in_all_inputs: ClassVar[bool] = False
    # Those that it can put into a row on request, so that a rare one is tested too.
    terms: Sequence[str] = ()
    # The edit that tests the same thing in rows that have nothing for this one to change.
    stand_in: str | None = None

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        self.spec, self.name, self.pool = spec, str(spec), pool
        if len(spec.args) not in self.argument_counts:
            raise InputError(f"Write the edit `{spec}` as `{self.usage or spec.kind}`.")
        if unknown := spec.options.keys() - set(self.options):
            raise InputError(f"`{spec}` has no option {listed(unknown)}. It takes {listed(self.options) or 'none'}.")
        column = spec.options.get("column")
        self.columns = [self.input_named(column)] if column else list(pool.columns)

    @abstractmethod
    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        """None if the edit does not apply to the row."""

    def differing(self, row: Row, rng: Generator) -> Iterator[Variant]:
        """The variants that differ from the row."""
        return (each for each in self.variants(row, rng) if row_key(row | each.changed) != row_key(row))

    def with_term(self, row: Row, term: str, rng: Generator) -> Variant | None:
        """The variant that puts in one of its `terms`, if the row can take it."""
        return None

    def input_named(self, name: str) -> str:
        found = names.find_column(name, self.pool.columns)
        if found is None:
            raise InputError(f"`{self.spec}`: {name!r} is not an input. The inputs are {listed(self.pool.columns)}.")
        return found

    def another(self, row: Row, column: str, rng: Generator) -> Any:
        """This column's cell in some other row, or the row's own if a few draws find no different one."""
        drawn = (self.pool[column].iat[rng.integers(len(self.pool))] for _ in range(20))
        return next((cell for cell in drawn if cell != row[column]), row[column])


def row_key(row: Row) -> tuple[str, ...]:
    """The same for two rows exactly if no model could tell them apart."""
    return tuple(cell.pixel_digest if isinstance(cell, Picture) else cell for cell in row.values())


def pick(choices: Sequence[Any], rng: Generator) -> Any:
    return choices[int(rng.integers(len(choices)))]


def read_lists(args: Sequence[str]) -> list[list[str]]:
    """The terms given are one list. `@FILE` is one with a term on each line, or has a list on each line."""
    lists = [[arg for arg in args if not arg.startswith("@")]]
    for path in files_in(args):
        if not path.is_file():
            raise InputError(f"The word list {path} does not exist. Check the path.")
        lines = [_terms_in(line) for line in TextFile(path).lines()]
        if not any(lines):
            raise InputError(f"The word list {path} has no words.")
        lists += lines if max(map(len, lines)) > 1 else [[term for line in lines for term in line]]
    return [list({key_of(term): term for term in terms}.values()) for terms in lists if terms]


def key_of(term: str) -> str:
    return names.fold(term).replace("’", "'")


def pattern_for(terms: Iterable[str]) -> regex.Pattern:
    """It matches whole words in any letter case, and the longest term first."""
    longest_first = sorted(set(map(key_of, terms)), key=lambda term: (-len(term), term))
    either = "|".join(r"\s+".join(map(regex.escape, term.split())).replace("'", "['’]") for term in longest_first)
    # Ignoring the case of whole scripts, as in the edges, would make it slow to compile.
    return regex.compile(rf"{_EDGE}(?<!{_LETTER}['’])(?i:{either}){_EDGE}(?!['’](?i:t|m|re|ve)\b)", regex.V1)


def _terms_in(line: str) -> list[str]:
    return [term for cell in regex.split(r"[,;\t]", line) if (term := " ".join(cell.split()).strip('" '))]


def is_a_choice(column: str) -> bool:
    """An edit of choices sees each as an input of its own, called "choices 0" and so on."""
    return column.startswith(f"{CHOICES} ")
