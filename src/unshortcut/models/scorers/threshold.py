"""`--threshold`: calling one class from a probability of the user's choice."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data.labels import ClassNames, positive_class


class Threshold(NamedTuple):
    label: int
    probability: float

    @classmethod
    def parse(cls, given: object, classes: Sequence[str]) -> "Threshold":
        """From CLASS=P, or from P alone where it is plain which of two classes is meant."""
        written = ",".join(f"{k}={p}" for k, p in given.items()) if isinstance(given, Mapping) else str(given)
        name, _, number = written.rpartition("=")
        try:
            probability = float(number)
        except ValueError:
            probability = math.nan
        if not 0 <= probability <= 1:
            raise InputError(
                f"{flag('--threshold')} takes a probability from 0 to 1, as in '{classes[-1]}=0.3', not {written!r}."
            )
        label = ClassNames(classes).find(name) if name else positive_class(classes)
        if label is None:
            raise InputError(
                f"Name one of the classes {listed(classes)}, as in {flag('--threshold', f'{classes[-1]}={number}')}."
            )
        if not name:
            note(f"A row is called {classes[label]!r} if that has a probability of {probability:g} or more.")
        return cls(label, probability)

    def applied(self, probabilities: np.ndarray) -> np.ndarray:
        """Scores whose highest is the class where it reaches the threshold, and otherwise the likeliest of the rest."""
        scores = probabilities.copy()
        scores[:, self.label] = np.where(probabilities[:, self.label] >= self.probability, np.inf, -np.inf)
        return scores
