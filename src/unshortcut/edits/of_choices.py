"""Any edit of texts, for rows with choices. Most change one choice at a time, to see whether that makes it win."""

from collections.abc import Iterator

import pandas as pd
from numpy.random import Generator

from unshortcut.data import names
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.errors import InputError
from unshortcut.spec import Shortcut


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

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        for at in rng.permutation(len(row[CHOICES].offered)) if self._is_of_one else [0]:
            for variant in self._edits[at].variants(_apart(row), rng):
                control = None if variant.control is None else _together(variant.control, row)
                yield variant._replace(changed=_together(variant.changed, row), control=control)


class Shuffle(Edit):
    options = ()
    is_harmless = True

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        texts = row[CHOICES].offered
        turn = int(rng.integers(1, len(texts)))
        yield Variant({CHOICES: Choices.of(texts[turn:] + texts[:turn], len(row[CHOICES]))})


def _apart(row: Row) -> Row:
    asking = {name: cell for name, cell in row.items() if name != CHOICES}
    return asking | {f"{CHOICES} {at}": text or "" for at, text in enumerate(row[CHOICES])}


def _together(changed: Row, row: Row) -> Row:
    texts = (changed.get(f"{CHOICES} {at}", text) for at, text in enumerate(row[CHOICES].offered))
    asking = {name: cell for name, cell in changed.items() if name in row and cell != row[name]}
    return asking | {CHOICES: Choices.of(texts, len(row[CHOICES]))}
