"""A table of predictions that were made elsewhere."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unshortcut.calibration.base import FLOOR
from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed
from unshortcut.labelled import predictions
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.gathering import layout_in, read_inputs
from unshortcut.options import DataOptions
from unshortcut.scorers.base import Scorer
from unshortcut.scorers.other_answers import of_labels
from unshortcut.targets import Target
from unshortcut.targets.choice import spread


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


class LabelProbabilities(Scorer):
    """A probability_LABEL column for each of several labels."""

    def __init__(self, table: Table, data: Examples) -> None:
        self.table, self.classes = table, data.classes
        columns = {
            label: column
            for label, column in predictions.probability_columns(
                replace(table, frame=table.frame.drop(columns=list(data.schema.layout.labels), errors="ignore")),
                data.classes,
            ).items()
            if label in data.classes
        }
        numbers = pd.DataFrame({label: _numbers(table, column) for label, column in columns.items()})
        self._probabilities, _ = of_labels(numbers, self.classes, table.name, table.locate)

    def logits(self, data: Examples) -> np.ndarray:
        return data.target.logits_of(self._probabilities[predictions.match_rows(self.table, data)])


class ChoiceScores(Scorer):
    """The rows as the data has them, with a score_NAME column for each choice, as `predict` writes them."""

    def __init__(self, table: Table, data: Examples) -> None:
        self.table, self.classes = table, data.classes
        *asking, cells = read_inputs(table, data.schema)
        columns = [f"score_{name}" for name in layout_in(table, data.schema).names_of_choices(len(cells[0]))]
        table.check_has(columns, "It needs a score for each choice.")
        scores = np.column_stack([_numbers(table, table.column(name)) for name in columns])
        self._scores = {
            _key(*row, text): score
            for *row, cell, own in zip(*asking, cells, scores, strict=True)
            for text, score in zip(cell.offered, own, strict=False)
        }

    def check_covers(self, data: Examples) -> None:
        self.logits(data)

    def logits(self, data: Examples) -> np.ndarray:
        keys = [_key(*row, text) for *row, cell in zip(*data.inputs, strict=True) for text in cell.offered]
        if np.isnan(scores := np.array([self._scores.get(key, np.nan) for key in keys])).any():
            raise InputError(
                f"{self.table.name} has no score for {np.isnan(scores).sum():,} choices of {data.name}. The first is "
                f"{listed(keys[np.isnan(scores).argmax()][-1:])}."
            )
        return spread(scores, data.target.blind > 0)


def _key(*texts: str) -> tuple[str, ...]:
    return tuple(map(names.fold, texts))


def _numbers(table: Table, column: str) -> np.ndarray:
    texts = [names.as_text(cell).replace(",", ".") for cell in table.frame[column].tolist()]
    return pd.to_numeric(pd.Series(texts), errors="coerce").to_numpy(dtype=float)
