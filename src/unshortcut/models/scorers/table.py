"""A table of predictions that were made elsewhere."""

from dataclasses import replace

import numpy as np

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.data import names
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.choices import Choices
from unshortcut.data.tables import Table
from unshortcut.models.scorers import answers
from unshortcut.models.scorers.base import Task
from unshortcut.models.scorers.reader import Reader
from unshortcut.tasks import predictions
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.gathering import layout_in, read_inputs
from unshortcut.tasks.targets.choice import spread


class PredictionTable(Reader):
    """For one class or several labels a row. Its lines are matched to the rows by their inputs or ids."""

    def __init__(self, table: Table, task: Task) -> None:
        super().__init__(table.name, task)
        # Columns of true labels have the labels' names, as columns of probabilities may.
        others = replace(table, frame=table.frame.drop(columns=list(task.schema.layout.labels), errors="ignore"))
        found = answers.in_table(others, task.expected, label_is_predicted=answers.has_label_and_score(others))
        if found is None:
            raise InputError(
                f"{table.name} needs a `prediction` column, or a probability_CLASS column for each class. "
                f"Its columns are {listed(table.columns, 30)}."
            )
        note(f"{table.name}: the predictions are read from {listed(found.columns)}.")
        self.table = table
        self._probabilities = self.read_all(found, table).to_numpy()
        self._is_from_label = found.confidences is not None and len(found.columns) > 1
        self._inputs_of_row: dict[int, int] = {}

    def check_covers(self, data: Examples) -> None:
        decisions = data.target.decisions(self.logits(data))
        if self._is_from_label and data.target.is_right(decisions).all():
            raise InputError(
                f"The 'label' of {self.table.name} is right in every row of {data.name}, so it may be the true label. "
                "If it is the model's, call it `prediction`. If not, leave it out."
            )

    def logits(self, data: Examples) -> np.ndarray:
        rows = predictions.match_rows(self.table, data)
        for row, inputs in zip(rows.tolist(), data.row_identities().tolist(), strict=True):
            if self._inputs_of_row.setdefault(row, inputs) != inputs:
                place = self.table.locate(row)
                raise InputError(f"{place} matches different rows in two test sets. Add the input columns.")
        return self.logits_of(self._probabilities[rows], data)


class ChoiceTable(Reader):
    """The rows as the data has them, with their answers. Rows and choices are matched by their texts."""

    def __init__(self, table: Table, task: Task) -> None:
        super().__init__(table.name, task)
        self.table = table
        *asking, cells = read_inputs(table, task.schema)
        choices = layout_in(table, task.schema).names_of_choices(len(cells[0]))
        found = answers.of_choices_in(table, choices)
        if found is None:
            raise InputError(
                f"{table.name} needs a score for each choice, in {listed(f'score_{name}' for name in choices)}. "
                f"Its columns are {listed(table.columns, 30)}."
            )
        # Scores may be far apart, and how far counts in their correlation with length.
        logits = np.log(self.read_all(found, table, cells).to_numpy().clip(min=np.finfo(float).tiny))
        self.by_row: dict[str, dict[str, float]] = {}
        for *row, cell, own in zip(*asking, cells, logits.tolist(), strict=True):
            # Each under its exact text too, since two choices may differ only in letter case.
            by_text = dict(zip(cell.offered, own, strict=False))
            self.by_row[_key(row, cell)] = {names.fold(text): each for text, each in by_text.items()} | by_text

    def check_covers(self, data: Examples) -> None:
        self.logits(data)

    def logits(self, data: Examples) -> np.ndarray:
        return logits_in(self.by_row, data, self.table.name)


def logits_in(by_row: dict[str, dict[str, float]], data: Examples, source: str) -> np.ndarray:
    scores = []
    for position, (*row, cell) in enumerate(zip(*data.inputs, strict=True)):
        own = by_row.get(_key(row, cell))
        if own is None:
            raise InputError(
                f"{source} has no score for the choices of row {data.frame.index[position]} of {data.name}, "
                f"counting from 0: {listed(cell.offered)}."
            )
        scores += [own.get(text, own[names.fold(text)]) for text in cell.offered]
    return spread(np.array(scores), data.target.blind > 0)


def _key(asking: list[str], cell: Choices) -> str:
    return digest_of_cells([list(map(names.fold, asking)), sorted(map(names.fold, cell.offered))])
