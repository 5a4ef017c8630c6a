"""`generated:@FILE`: the texts that `generator augment` wrote or edited for a row, to give it another label."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from numpy.random import Generator

from unshortcut.data.labels import label_key
from unshortcut.data.tables import read_table
from unshortcut.edits.base import Edit, Row, Variant
from unshortcut.errors import InputError
from unshortcut.labelled import augmented
from unshortcut.labelled.columns import match_columns
from unshortcut.modalities import Text
from unshortcut.spec import Shortcut, files_in


class Generated(Edit):
    """A row is known by its inputs, so the file may have other rows too, and in any order."""

    usage = "generated:@FILE"
    argument_counts = range(1, 2)
    options = ()
    does = "puts in a text that was generated for another label"
    expects = "change"

    def __init__(self, spec: Shortcut, pool: pd.DataFrame) -> None:
        super().__init__(spec, pool)
        if not (paths := files_in(spec.args)):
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
            # A row in which both texts changed is a mirrored one, which keeps its label.
            if len(changed) == 1:
                self._made_from[old].append(changed)

    def variants(self, row: Row, rng: Generator) -> Iterator[Variant]:
        made = self._made_from.get(tuple(row[name] for name in self.columns), [])
        return (Variant(made[at]) for at in rng.permutation(len(made)))
