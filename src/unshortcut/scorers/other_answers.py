"""A function's answers for rows with choices, or with several labels, as probabilities."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from unshortcut.data import names
from unshortcut.data.choices import LETTERS, Choices
from unshortcut.data.labels import ClassNames, label_key
from unshortcut.data.lists import as_lists, padded
from unshortcut.errors import InputError, listed
from unshortcut.labelled.predictions import SUM_TOLERANCE
from unshortcut.targets.choice import Choice, spread

Locate = Callable[[int], str]


def of_choices(answers: pd.DataFrame, cells: Sequence[Choices], name: str, locate: Locate) -> tuple[np.ndarray, bool]:
    """From a score or a probability for each choice, or else a pick. Also whether they rank the choices."""
    offered, answers = np.array([[text is not None for text in cell] for cell in cells]), _one_to_a_column(answers)
    if answers.shape[1] == 1:
        picks = list(map(_picked, answers.iloc[:, 0], cells))
        if None in picks:
            at = picks.index(None)
            raise InputError(
                f"{name} gave {listed(answers.iloc[at])} for {locate(at)}. Give a score for each choice, or else the "
                "best one's letter, text or number from 0."
            )
        return np.eye(offered.shape[1])[np.array(picks)], False
    values = answers.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    values = np.pad(values, [(0, 0), (0, max(offered.shape[1] - values.shape[1], 0))], constant_values=np.nan)
    is_odd = (np.isnan(values[:, : offered.shape[1]]) & offered).any(axis=1) | (values.shape[1] > offered.shape[1])
    if is_odd.any():
        raise InputError(f"{name} must give one number for each choice, and did not for {locate(is_odd.argmax())}.")
    own = np.where(offered, values, 0)
    if (own >= 0).all() and (abs(own.sum(axis=1) - 1) <= SUM_TOLERANCE).all():
        return own / own.sum(axis=1, keepdims=True), True
    # Scores may be of any size, and must stay above those of the absent places.
    best = np.max(values, axis=1, where=offered, initial=-np.inf, keepdims=True)
    return Choice.probabilities(spread((values - best)[offered], offered)), True


def of_labels(answers: pd.DataFrame, classes: Sequence[str], name: str, locate: Locate) -> tuple[np.ndarray, bool]:
    """From a column of probabilities for each label, or else each row's labels. Also whether they rank the rows."""
    known, columns = ClassNames(classes), list(answers.columns)
    if not all(pd.api.types.is_numeric_dtype(answers[column]) for column in columns):
        values = np.zeros((len(answers), len(classes)))
        for at, row in enumerate(_one_to_a_column(answers).to_numpy().tolist()):
            given = list(filter(None, map(names.as_text, row)))
            if unknown := [label for label in given if known.find(label) is None]:
                raise InputError(f"{name} gave {listed(unknown)} for {locate(at)}. The labels are {listed(classes)}.")
            values[at, np.array(list(map(known.find, given)), dtype=int)] = 1
        return values, False
    places = list(map(known.find, columns)) if columns != list(range(len(classes))) else columns
    if missing := [label for k, label in enumerate(classes) if k not in places]:
        raise InputError(f"{name} has no probability for {listed(missing)}. It needs a column for each label.")
    values = answers.to_numpy(dtype=float)[:, list(map(places.index, range(len(classes))))]
    if not (sound := ((values >= 0) & (values <= 1)).all(axis=1)).all():
        raise InputError(f"{name} gave no probabilities for {locate(sound.argmin())}. To logits, apply a sigmoid.")
    return values, True


def _one_to_a_column(answers: pd.DataFrame) -> pd.DataFrame:
    lists = as_lists(answers.iloc[:, 0].tolist()) if answers.shape[1] == 1 else None
    return pd.DataFrame(padded(lists)) if lists and any(lists) else answers


def _picked(answer: object, cell: Choices) -> int | None:
    key, texts = label_key(answer), cell.offered
    spellings = (list(map(label_key, each)) for each in (range(len(texts)), LETTERS[: len(texts)], texts))
    return next((each.index(key) for each in spellings if key in each), None)
