"""A model that is known only by what it answers: labels, probabilities by class, or one score."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from unshortcut.calibration.base import FLOOR
from unshortcut.console import progress
from unshortcut.data import names
from unshortcut.data.choices import CHOICES, LETTERS
from unshortcut.data.labels import ClassNames
from unshortcut.errors import InputError, listed
from unshortcut.flags import several
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.predictions import SUM_TOLERANCE
from unshortcut.scorers import other_answers
from unshortcut.scorers.base import Model, Task
from unshortcut.scorers.sigmoids import Sigmoids
from unshortcut.targets import Choice, ManyOf


class Answering(Model):
    """It has no classes until its first answers. With `gives_sigmoids`, each column is a yes or no of its own."""

    def __init__(self, name: str, task: Task, *, gives_sigmoids: bool = False) -> None:
        self.name, self.task, self.gives_sigmoids = name, task, gives_sigmoids
        self.classes = ()

    def logits(self, data: Examples) -> np.ndarray:
        known, inputs, parts = self.classes, data.frame[list(data.schema.inputs)], []
        with progress("Scoring", len(data)) as advance:
            for start in range(0, len(data), step := data.schema.modality.rows_in_a_call):
                parts.append(self.probabilities(inputs.iloc[start : start + step]).to_numpy())
                advance(len(parts[-1]))
                if self.target is not Choice and (others := self.classes[len(known) :]):
                    raise InputError(
                        f"{self.name} answered {listed(others)}, and the classes are {listed(known)}. "
                        f"Say what that means with --label-map 'LABEL={others[0]}'."
                    )
        return data.target.logits_of(np.vstack(parts))

    def read(self, answers: pd.DataFrame, inputs: pd.DataFrame, locate: Callable[[int], str]) -> pd.DataFrame:
        """As probabilities by class. `locate` says, for a message, what the answer at a position is for."""
        if not self.classes:
            self.target = self.task.target_of([*answers.columns, *answers.select_dtypes(exclude="number").stack()])
        if self.target is Choice:
            values, self.ranks = other_answers.of_choices(answers, inputs[CHOICES].tolist(), self.name, locate)
            self.classes = LETTERS[: values.shape[1]]
        elif self.target is ManyOf:
            self.classes = self.task.classes
            values, self.ranks = other_answers.of_labels(answers, self.classes, self.name, locate)
        else:
            values = self._of_one_class(answers, locate)
        return pd.DataFrame(values, columns=self.classes)

    def _of_one_class(self, answers: pd.DataFrame, locate: Callable[[int], str]) -> np.ndarray:
        if (missing := answers.isna().any(axis="columns").to_numpy()).any():
            raise InputError(
                f"{self.name} gave NaN or nothing for {locate(missing.argmax())}. Every row needs an answer."
            )
        if answers.shape[1] == 1 and not (self.gives_sigmoids or self._is_a_score(answers.iloc[:, 0])):
            return self._of_labels(answers.iloc[:, 0].tolist())
        return self._of_probabilities(answers, locate)

    def _is_a_score(self, column: pd.Series) -> bool:
        """Floats are the probability of one class, unless they can only be labels, as 1.0 and 2.0."""
        if self.classes:
            return self.ranks
        return pd.api.types.is_float_dtype(column) and (column.between(0, 1).all() or bool((column % 1).any()))

    def _of_labels(self, cells: list[Any]) -> np.ndarray:
        labels, self.ranks = [names.as_text(cell).strip() for cell in cells], False
        if not self.classes:
            label_map = self.task.options.label_map or {}
            expected = list(dict.fromkeys(k for name in self.task.classes for k in several(label_map.get(name, name))))
            # A class may be rare among its answers. But if none of those is expected, it has its own names.
            known = ClassNames(expected)
            self.classes = tuple(expected) if any(known.find(each) is not None for each in set(labels)) else ()
        for label in sorted(set(labels)):
            self.classes += (label,) * (ClassNames(self.classes).find(label) is None)
        return np.eye(len(self.classes))[np.array(list(map(ClassNames(self.classes).find, labels)))]

    def _of_probabilities(self, answers: pd.DataFrame, locate: Callable[[int], str]) -> np.ndarray:
        are_sigmoids = self.gives_sigmoids or answers.shape[1] == 1
        values = answers.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
        is_whole = (values <= 1).all(axis=1) if are_sigmoids else abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE
        if not (sound := is_whole & (values >= 0).all(axis=1)).all():
            raise InputError(
                f"{self.name} gave {listed(answers.iloc[sound.argmin()], 6)} for {locate(sound.argmin())}. That is "
                "neither one label, nor one probability, nor probabilities that add up to 1. If they are logits, "
                "apply a softmax first."
            )
        outputs = ("score",) if list(answers.columns) == [0] else tuple(map(names.as_text, answers.columns))
        if not self.classes:
            self._outputs, self.sigmoids = outputs, Sigmoids.of(self.name, outputs, self.task) if are_sigmoids else None
            self.classes = self.sigmoids.classes if self.sigmoids else outputs
        if not self.ranks or sorted(outputs) != sorted(set(self._outputs)):
            raise InputError(f"{self.name} gave the columns {listed(outputs)}. Each class needs one, in every call.")
        values = values[:, list(map(outputs.index, self._outputs))]
        if self.sigmoids:
            return softmax(self.sigmoids.logits(logit(values.clip(FLOOR, 1 - FLOOR))), axis=1)
        return values / values.sum(axis=1, keepdims=True)
