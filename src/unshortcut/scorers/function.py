"""A model that is a Python function of a DataFrame."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from unshortcut.data.choices import Choices
from unshortcut.data.lists import padded
from unshortcut.data.pictures import Picture
from unshortcut.errors import InputError, RunError, counted, listed
from unshortcut.files import first_line
from unshortcut.scorers.answers import Answering
from unshortcut.scorers.base import Task


class Function(Answering):
    def __init__(self, function: Callable[..., Any], name: str, task: Task, *, gives_sigmoids: bool = False) -> None:
        super().__init__(name, task, gives_sigmoids=gives_sigmoids)
        self.function = function

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        given = f"a DataFrame of {counted(len(inputs), 'row')}, with the columns {listed(inputs.columns)}"
        opened = pd.DataFrame({name: pd.Series(list(map(_opened, inputs[name].tolist()))) for name in inputs})
        try:
            returned = self.function(opened)
        except MemoryError:
            raise
        except Exception as error:
            raise RunError(f"{self.name} raised {type(error).__name__} ({first_line(error)}) on {given}.") from error

        if len(answers := _as_frame(returned)) != len(inputs) or answers.empty:
            shape = f" of shape {answers.shape}" * (not answers.empty)
            raise InputError(
                f"{self.name} was given {given}, and returned a {type(returned).__name__}{shape}. It must return a "
                "DataFrame with a column of probabilities for each class, or one label for each row."
            )
        # A function that sorts its rows, as for batching, says by the index which answer is for which.
        answers = answers.sort_index() if set(answers.index) == set(opened.index) else answers
        return self.read(answers, inputs, lambda position: f"the input {listed(inputs.iloc[position])}")


def _opened(cell: Any) -> Any:
    if isinstance(cell, Choices):
        return cell.offered
    return cell.open() if isinstance(cell, Picture) else cell


def _as_frame(returned: Any) -> pd.DataFrame:
    if isinstance(returned, list) and all(isinstance(each, list) for each in returned):
        returned = padded(returned)
    try:
        frame = pd.DataFrame(returned.tolist() if hasattr(returned, "detach") else returned).infer_objects()
    except (ValueError, TypeError):
        return pd.DataFrame()
    # What a transformers pipeline returns: the top class, and the confidence in that one.
    return frame[["label"]] if list(frame.columns) == ["label", "score"] else frame
