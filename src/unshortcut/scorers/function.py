"""A model that is a Python function of a DataFrame."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from unshortcut.data.choices import CHOICES, Choices
from unshortcut.data.pictures import Picture
from unshortcut.errors import InputError, RunError, counted, listed
from unshortcut.files import first_line
from unshortcut.scorers import answers
from unshortcut.scorers.base import Task
from unshortcut.scorers.reader import Answering


class Function(Answering):
    def __init__(self, function: Callable[..., Any], name: str, task: Task, *, config: Any = None) -> None:
        super().__init__(name, task, config=config)
        self.function = function

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        given = f"a DataFrame of {counted(len(inputs), 'row')}, with the columns {listed(inputs.columns)}"
        opened = pd.DataFrame({name: pd.Series(list(map(_opened, inputs[name].tolist()))) for name in inputs})
        try:
            returned = self.function(opened)
        except (MemoryError, InputError):
            raise
        except Exception as error:
            raise RunError(f"{self.name} raised {type(error).__name__} ({first_line(error)}) on {given}.") from error

        frame = answers.as_frame(returned)
        if len(frame) != len(inputs) or frame.empty:
            shape = "" if frame.empty else f" of shape {frame.shape}"
            raise InputError(
                f"{self.name} was given {given}, and returned a {type(returned).__name__}{shape}. It must return a "
                "DataFrame with a column of probabilities for each class, or one label for each row."
            )
        # A function that sorts its rows, as for batching, says by the index which answer is for which.
        if set(frame.index) == set(opened.index):
            frame = frame.sort_index()
        choices = inputs[CHOICES].tolist() if self.task.schema.layout.choices else []
        found = answers.of_function(frame, self.name, self.task.expected, of_choices=bool(choices))
        return self.read(found, lambda position: f"the input {listed(inputs.iloc[position])}", choices)


def _opened(cell: Any) -> Any:
    if isinstance(cell, Choices):
        return cell.offered
    return cell.open() if isinstance(cell, Picture) else cell
