"""`file:PATH`: the user's own shortcut probabilities."""

from typing import ClassVar

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.options import DataOptions
from unshortcut.data.tables import read_table
from unshortcut.models.scorers.base import Task
from unshortcut.models.scorers.table import ChoiceTable, logits_in
from unshortcut.runs import arrays
from unshortcut.shortcuts.base import OutOfFold, ShortcutModel
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks import predictions
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import Choice, OneOf


class Given(ShortcutModel):
    """Knows the rows of its file and no others. A file with the input columns may cover test rows too."""

    usage = "file:PATH"
    argument_counts = range(1, 2)
    reads_a_file = True
    tasks: ClassVar[tuple[str, ...]] = ("one_of", "many_of")

    def prepare(self, data: Examples) -> None:
        table = read_table(self.spec.args[0])
        probabilities = predictions.read_probabilities(table, data.classes, add_up_to_1=data.schema.target is OneOf)
        matched = probabilities[predictions.match_rows(table, data)]
        self._warn()
        own_keys = predictions.input_keys_of(table, data) if data.schema.modality.is_in_the_cell else None
        self.arrays = {
            "rows": data.frame.index.to_numpy(),
            "by_row": matched,
            "keys": _keys(data) if own_keys is None else own_keys.to_numpy(),
            "by_key": matched if own_keys is None else probabilities,
        }

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        return OutOfFold(self.arrays["by_row"][np.searchsorted(self.arrays["rows"], data.frame.index)])

    def predict(self, data: Examples) -> np.ndarray | None:
        keys, first = np.unique(self.arrays["keys"], return_index=True)
        found = pd.Index(keys).get_indexer(_keys(data))
        return self.arrays["by_key"][first[found]] if (found >= 0).all() else None

    def _warn(self) -> None:
        note(f"`{self.spec}` is taken on trust: no row's probabilities may come from a model that trained on it.")


class GivenForChoices(Given):
    """Its file has the rows with a score or a probability for each choice, as a table of predictions does."""

    tasks: ClassVar[tuple[str, ...]] = ("choice",)

    def prepare(self, data: Examples) -> None:
        table = ChoiceTable(read_table(self.spec.args[0]), Task(data.schema, data.classes, DataOptions()))
        table.check_covers(data)
        self._warn()
        self.arrays = {"logits": arrays.pack_json(table.by_row)}

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        return OutOfFold(Choice.probabilities(logits_in(arrays.unpack_json(self.arrays["logits"]), data, self.name)))

    def predict(self, data: Examples) -> np.ndarray | None:
        try:
            return in_full(self.cross_fit(data, np.empty(0)).probabilities)
        except InputError:
            return None


def _keys(data: Examples) -> np.ndarray:
    return (
        predictions.input_keys(data.inputs).to_numpy() if data.schema.modality.is_in_the_cell else data.row_identities()
    )
