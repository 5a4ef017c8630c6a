"""`file:PATH`: the user's own shortcut probabilities."""

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.data.tables import read_table
from unshortcut.shortcuts.base import OutOfFold, ShortcutModel
from unshortcut.tasks import predictions
from unshortcut.tasks.examples import Examples


class Given(ShortcutModel):
    """Knows the rows of its file and no others. A file with the input columns may cover test rows too."""

    usage = "file:PATH"
    argument_counts = range(1, 2)
    reads_a_file = True

    def prepare(self, data: Examples) -> None:
        table = read_table(self.spec.args[0])
        probabilities = predictions.read_probabilities(table, data.classes)
        matched = probabilities[predictions.match_rows(table, data)]
        note(f"`{self.spec}` is taken on trust: no row's probabilities may come from a model that trained on it.")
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


def _keys(data: Examples) -> np.ndarray:
    return (
        predictions.input_keys(data.inputs).to_numpy() if data.schema.modality.is_in_the_cell else data.row_identities()
    )
