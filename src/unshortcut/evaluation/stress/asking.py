"""Asking the models, about each distinct input once and within a budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from unshortcut.core.console import hidden_progress
from unshortcut.edits.base import Row, row_key
from unshortcut.models.scorers.base import Model

Key = tuple[object, ...]


class Again(dict):
    """A row that is really asked a second time, to see the model's own noise."""


def _key(row: Row) -> Key:
    return isinstance(row, Again), *row_key(row)


class Budget:
    """Counts the distinct inputs that are to be asked about."""

    def __init__(self, calls: int) -> None:
        self.calls = calls
        self._keys: set[Key] = set()

    @property
    def left(self) -> int:
        return self.calls - len(self._keys)

    def has_paid_for(self, row: Row) -> bool:
        return _key(row) in self._keys

    def share(self, calls: int) -> Callable[[Iterable[Row]], bool]:
        """A function that pays for rows, and says so, until that many more calls are spent."""
        least_left = max(self.left - calls, 0)

        def affords(rows: Iterable[Row]) -> bool:
            new = {key for key in map(_key, rows) if key not in self._keys}
            if new and self.left - len(new) < least_left:
                return False
            self._keys |= new
            return True

        return affords


class Asker:
    """The last of the `models` is the one that is judged."""

    def __init__(self, models: Mapping[str, Model], rows_in_a_call: int, advance: Callable[[int], None]) -> None:
        self.models, self._step, self._advance = models, rows_in_a_call, advance
        self.judged = list(models)[-1]
        self._places: dict[Key, int] = {}
        self._answers: dict[str, list[pd.DataFrame]] = {name: [] for name in models}

    @property
    def calls(self) -> int:
        return len(self._places)

    def ask(self, *lists: Sequence[Row]) -> dict[str, list[np.ndarray]]:
        """For each model and each list of rows, the probabilities of the classes that the model has by then."""
        rows = [row for each in lists for row in each]
        keys = list(map(_key, rows))
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self._places}
        # A repeat gets a call of its own, since a model may answer once for the rows of a call that are the same.
        for is_repeat in (False, True):
            self._ask_about({key: row for key, row in new.items() if key[0] == is_repeat})
        places, ends = [self._places[key] for key in keys], np.cumsum([0, *map(len, lists)])
        answers = {name: self._all_of(name)[places] for name in self.models}
        return {name: [each[start:end] for start, end in pairwise(ends)] for name, each in answers.items()}

    def _ask_about(self, new: Mapping[Key, Row]) -> None:
        # Texts of one length need no padding.
        waiting = sorted(new, key=lambda key: sum(map(len, row_key(new[key]))))
        for start in range(0, len(waiting), self._step):
            some = waiting[start : start + self._step]
            inputs = pd.DataFrame([new[key] for key in some], dtype=object)
            with hidden_progress():
                for name, model in self.models.items():
                    self._answers[name].append((model.again if some[0][0] else model.probabilities)(inputs))
            self._places |= {key: self.calls + at for at, key in enumerate(some)}
            self._advance(len(some))

    def _all_of(self, name: str) -> np.ndarray:
        """A model that gives labels may have gained classes since its first answers."""
        whole = pd.concat(self._answers[name], ignore_index=True).reindex(columns=self.models[name].classes)
        is_answered = whole.notna().any(axis=1).to_numpy()
        whole.loc[is_answered] = whole.loc[is_answered].fillna(0)
        self._answers[name] = [whole]
        return whole.to_numpy()
