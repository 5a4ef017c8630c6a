"""Finding a model's answers in what a function returned, or in a table. `reader.py` says what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.data import names
from unshortcut.data.cells import as_lists, padded, unpacked
from unshortcut.data.choices import LETTERS
from unshortcut.data.tables import Table
from unshortcut.tasks import predictions

_LONE_SCORES = ("score", "probability", "proba", "prob")


@dataclass(frozen=True, eq=False)
class Answers:
    """For each row a pick, or a number for each of the model's outputs, or both. Cells are as they were given.

    A pick is one cell: a label, a list or a score. Hugging Face gives pairs of `label` and `score`. Then the picks are
    each row's top label, and `confidences` has its score. `columns` are those of a table that all this came from.
    """

    picks: pd.Series | None = None
    numbers: pd.DataFrame | None = None
    confidences: pd.Series | None = None
    columns: tuple[str, ...] = ()

    @classmethod
    def of_cells(cls, cells: pd.Series) -> "Answers":
        """A cell may hold numbers by name, a pair, or a list of pairs."""
        opened = list(map(unpacked, cells))
        lists = [each if isinstance(each, list) else [each] for each in opened]
        if any(lists) and all(_is_a_pair(each) for own in lists for each in own):
            tops: list[dict] = [max(own, key=lambda pair: pair["score"], default={}) for own in lists]
            top = pd.DataFrame(tops, columns=["label", "score"])
            numbers = pd.DataFrame([{pair["label"]: pair["score"] for pair in own} for own in lists])
            return cls(top["label"], numbers if isinstance(opened[0], list) else None, top["score"])
        if all(isinstance(each, dict) for each in opened):
            return cls(numbers=pd.DataFrame(opened))
        return cls(cells)

    @property
    def is_blank(self) -> np.ndarray:
        cells = pd.concat([each for each in (self.picks, self.numbers) if each is not None], axis="columns")
        return (
            cells.map(lambda cell: not names.is_nested(cell) and not names.as_text(cell).strip()).all(axis=1).to_numpy()
        )

    def take(self, rows: np.ndarray) -> "Answers":
        picks, numbers, confidences = (
            None if each is None else each.iloc[rows] for each in (self.picks, self.numbers, self.confidences)
        )
        return Answers(picks, numbers, confidences, self.columns)

    def with_lists_opened(self) -> "Answers":
        """A list of numbers has one for each output, and a list of one thing is that thing."""
        if self.picks is None or self.numbers is not None or not (lists := as_lists(self.picks.tolist())):
            return self
        frame = pd.DataFrame(padded(lists))
        return replace(self, picks=frame[0]) if frame.shape[1] == 1 else replace(self, picks=None, numbers=frame)


def as_frame(returned: Any) -> pd.DataFrame:
    """What a function returned, with a line for each row. It is empty if that is nothing like a table."""
    if hasattr(returned, "toarray"):
        returned = returned.toarray()
    if hasattr(returned, "detach"):
        returned = returned.tolist()
    try:
        if not isinstance(returned, list | tuple) or not returned:
            return pd.DataFrame(returned).infer_objects()
        # For several labels, scikit-learn gives an array for each, with the columns "no" and "yes".
        if all(isinstance(each, np.ndarray) and each.shape[1:] == (2,) for each in returned):
            return pd.DataFrame(np.column_stack([each[:, 1] for each in returned]))
        if all(isinstance(each, dict | pd.Series) for each in returned):
            return pd.DataFrame(list(returned))
        return pd.Series(returned).to_frame()
    except (ValueError, TypeError):
        return pd.DataFrame()


def of_function(frame: pd.DataFrame, name: str, classes: Sequence[str], *, of_choices: bool) -> Answers:
    """It may name its columns as a file does. Otherwise each of them is an output."""
    if frame.shape[1] == 1:
        return Answers.of_cells(frame.iloc[:, 0])
    if set(frame.columns) == {"label", "score"}:
        return Answers(frame["label"], confidences=frame["score"])
    if is_unnamed(frame):
        return Answers(numbers=frame)
    table = Table(name, frame.rename(columns=names.as_text))
    found = of_choices_in(table) if of_choices else in_table(table, classes)
    if found and (found.picks is not None or len(found.columns) == frame.shape[1]):
        return found
    return Answers(numbers=frame)


def in_table(table: Table, classes: Sequence[str], *, label_is_predicted: bool = False) -> Answers | None:
    """A `prediction`, a probability for each class, or both. Failing those, one score."""
    by_class, predicted = predictions.probability_columns(table, classes), predictions.prediction_column(table)
    if len(by_class) > 1:
        numbers = pd.DataFrame({name: table.frame[column] for name, column in by_class.items()})
        # Beside a whole set of classes, a column such as `p_value` is about something else.
        own = numbers.reindex(columns=list(classes))
        if predictions.add_up(predictions.as_numbers(own)).all():
            numbers = own
        columns = tuple(by_class[name] for name in numbers)
        if predicted:
            return Answers(_cells(table, predicted), numbers, columns=(predicted, *columns))
        return Answers(numbers=numbers, columns=columns)
    # Beside a `prediction`, a lone score could be for the predicted class or for a fixed one, so it is left out.
    if predicted:
        return replace(Answers.of_cells(_cells(table, predicted)), columns=(predicted,))
    if label_is_predicted:
        label, score = table.column("label"), table.column("score")
        return Answers(_cells(table, label), confidences=table.frame[score], columns=(label, score))
    scores = by_class or {column: column for column in table.columns if names.column_key(column) in _LONE_SCORES}
    if not scores:
        return None
    numbers = pd.DataFrame({name: table.frame[column] for name, column in scores.items()})
    return Answers(numbers=numbers, columns=tuple(scores.values()))


def of_choices_in(table: Table, choices: Sequence[str] = LETTERS) -> Answers | None:
    """A score or a probability for each of the named choices, or a list of `scores`, or a `prediction`."""
    for prefix in ("score", "probability"):
        columns = tuple(
            takewhile(bool, (names.find_column(f"{prefix}_{each}", table.columns) or "" for each in choices))
        )
        if columns:
            return Answers(numbers=table.frame[list(columns)], columns=columns)
    column = names.find_column("scores", table.columns) or predictions.prediction_column(table)
    return replace(Answers.of_cells(_cells(table, column)), columns=(column,)) if column else None


def has_label_and_score(table: Table) -> bool:
    """Then `label` may be the model's, as Hugging Face writes it, or the true one."""
    return all(names.find_column(name, table.columns) for name in ("label", "score"))


def is_unnamed(numbers: pd.DataFrame) -> bool:
    return list(numbers.columns) == list(range(numbers.shape[1]))


def _is_a_pair(cell: Any) -> bool:
    return isinstance(cell, dict) and "label" in cell and isinstance(cell.get("score"), int | float | np.number)


def _cells(table: Table, column: str) -> pd.Series:
    """A file may store the labels 0 and 1 as floats."""
    return table.frame[column].map(lambda cell: cell if names.is_nested(cell) else names.as_text(cell).strip())
