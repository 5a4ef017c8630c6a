"""A table of predictions that were made elsewhere."""

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.console import note
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed
from unshortcut.labelled import predictions
from unshortcut.labelled.examples import Examples
from unshortcut.options import DataOptions
from unshortcut.scorers.base import Scorer
from unshortcut.targets import Target


class PredictionTable(Scorer):
    """Probabilities by class if the table has them, or else a predicted class for each row."""

    def __init__(self, table: Table, data: Examples, options: DataOptions, *, knows_the_classes: bool) -> None:
        self.table, self.column = table, predictions.prediction_column(table)
        columns = predictions.probability_columns(table, data.classes)
        self.ranks = len(columns) > 1
        if not (self.ranks or self.column):
            raise InputError(
                f"{table.name} needs a `prediction` column, or a probability_CLASS column for each class. "
                f"Its columns are {listed(table.columns, 30)}."
            )
        note(
            f"{table.name}: the predictions are read from {listed(columns.values() if self.ranks else [self.column])}."
        )
        self.classes = data.classes
        if not knows_the_classes:
            self.classes = tuple(columns) if self.ranks else predictions.predicted_classes(table, data.classes)
        self._options = DataOptions(label_map=options.label_map)
        self._inputs_of_row: dict[int, int] = {}

    def check_covers(self, data: Examples) -> None:
        self.logits(data)

    def logits(self, data: Examples) -> np.ndarray:
        rows = predictions.match_rows(self.table, data)
        for row, inputs in zip(rows.tolist(), data.row_identities().tolist(), strict=True):
            if self._inputs_of_row.setdefault(row, inputs) != inputs:
                place = self.table.locate(row)
                raise InputError(f"{place} matches different rows in two test sets. Add the input columns.")
        if not self.ranks:
            predicted = self._predicted(data)
            return predicted.members(predicted.labels[rows]).toarray()
        probabilities = predictions.read_probabilities(self.table, self.classes)
        if self.column and (odd := self._predicted(data).likelihood(probabilities) < probabilities.max(axis=1)).any():
            raise InputError(
                f"{self.table.locate(odd.argmax())}: {self.column!r} is not the most probable class. "
                "Keep either that column or the probabilities."
            )
        return np.log(probabilities[rows].clip(min=FLOOR))

    def _predicted(self, data: Examples) -> Target:
        predicted, rows = data.schema.target.read(self.table, str(self.column), self._options, self.classes)
        if predicted.classes != self.classes or len(rows) < len(self.table.frame):
            raise InputError(f"Every {self.column!r} in {self.table.name} must be one of {listed(self.classes)}.")
        return predicted
