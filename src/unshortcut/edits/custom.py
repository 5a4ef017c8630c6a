"""Edits that the user supplies: a function in Python, or the texts that `generator augment` wrote."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from numpy.random import Generator
from PIL import Image

from unshortcut.core.errors import InputError, RunError
from unshortcut.core.files import first_line
from unshortcut.core.flags import check_choice
from unshortcut.core.spec import Shortcut, files_in
from unshortcut.data.labels import label_key
from unshortcut.data.picture_files import PictureFinder
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import read_table
from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.tasks import augmented
from unshortcut.tasks.columns import match_columns
from unshortcut.tasks.inputs import Text


class Function(Edit):
    """It takes one text or picture, and returns the new one, or None where it does not apply.

    Its attributes `expects` and `column`, if it has them, are as for any edit.
    """

    does = "is your own function"

    def __init__(self, function: Callable[[Any], Any], pool: pd.DataFrame) -> None:
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        super().__init__(Shortcut(name, **{"column": function.column} if hasattr(function, "column") else {}), pool)
        self._function, self._pictures = function, PictureFinder(())
        self.expects = getattr(function, "expects", "same")
        check_choice(f"`expects` of the edit `{name}`", self.expects, ("same", "change"))

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        yield Variant({column: self._edited(row[column]) for column in self.columns})

    def _edited(self, cell: str | Picture) -> str | Picture:
        is_text = isinstance(cell, str)
        try:
            new = self._function(cell.open() if isinstance(cell, Picture) else cell)
        except Exception as error:
            raise RunError(
                f"The edit `{self.name}` raised {type(error).__name__} on {str(cell)[:60]!r}: {first_line(error)}"
            ) from error
        if not isinstance(new, (str if is_text else Image.Image) | None):
            wanted = "a str" if is_text else "a PIL image"
            raise InputError(
                f"The edit `{self.name}` returned a {type(new).__name__}. It must return {wanted} or None."
            )
        return cell if new is None else new if isinstance(new, str) else self._pictures.picture(new)


class Generated(Edit):
    """A row is known by its inputs, so the file may have other rows too, and in any order."""

    usage = "generated:@FILE"
    argument_counts = range(1, 2)
    options = ()
    does = "puts in a text that was generated for another label"
    expects = "change"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        paths = files_in(spec.args)
        if not paths:
            raise InputError(f"Write the edit `{spec}` as `{self.usage}`.")
        table = read_table(paths[0])
        if not {augmented.GENERATED, augmented.SOURCE_ROW} <= set(table.columns):
            raise InputError(f"`{spec}`: {table.name} has no generated rows. Give a file from `generator augment`.")
        columns = match_columns(table, self.columns)
        rows = list(zip(*(Text().read(table, columns[name]) for name in self.columns), strict=True))
        sources = map(label_key, table.frame[augmented.SOURCE_ROW])
        marked = list(zip(rows, sources, augmented.is_true(table.frame[augmented.GENERATED]), strict=True))
        real = {source: row for row, source, is_new in marked if not is_new}
        self._made_from: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row, source, _ in marked:
            old = real.get(source, row)
            changed = {name: new for name, new, was in zip(self.columns, row, old, strict=True) if new != was}
            # A row in which both texts changed may have kept its label.
            if len(changed) == 1:
                self._made_from[old].append(changed)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        made = self._made_from.get(tuple(row[name] for name in self.columns), [])
        return (Variant(made[at]) for at in rng.permutation(len(made)))
