"""Checking a model in ONNX against the original, for `export` and for `predict --precision int8`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from unshortcut.core.console import note
from unshortcut.core.errors import RunError
from unshortcut.models.scorers.sigmoids import probabilities_of_run
from unshortcut.tasks.targets import Target

if TYPE_CHECKING:
    from unshortcut.models.classifier import Classifier, Inputs
    from unshortcut.models.onnx import Session

_LEAST_SAME_LABELS = 0.99
_MOST_DIFFERENCE_IN_FP32 = 0.01


@dataclass(frozen=True)
class Agreement:
    """Between the converted model and the original. The differences are a row's largest, in probability."""

    rows: int
    same_labels: float
    mean_difference: float
    largest_difference: float

    @classmethod
    def of(cls, classifier: "Classifier", session: "Session", rows: "Inputs", target: Target) -> "Agreement":
        from unshortcut.models.devices import choose_device
        from unshortcut.models.encoded import predict_logits

        cpu = choose_device("cpu")
        encoded = classifier.encode(rows, cpu, keep=False)
        original = predict_logits(classifier.trainable, encoded, cpu, "Running the original")
        converted = session.logits(encoded, "Running the converted model")
        before, after = (probabilities_of_run(each, target, classifier.config) for each in (original, converted))
        differences = np.abs(before - after).max(axis=1)
        same = replace(target, labels=target.decisions(original)).is_right(target.decisions(converted)).mean()
        return cls(len(encoded), float(same), float(differences.mean()), float(differences.max()))

    def judge(self, *, int8: bool, remedy: str) -> None:
        """The `remedy` says how to do without int8."""
        if not self.largest_difference <= (1 if int8 else _MOST_DIFFERENCE_IN_FP32):
            raise RunError(
                f"The converted model is wrong: a probability differs by {self.largest_difference:.2g}. "
                "Nothing was written. Serve the run's model/ folder with transformers."
            )
        if int8 and self.same_labels < _LEAST_SAME_LABELS:
            changed = round((1 - self.same_labels) * self.rows)
            note(f"int8 changes the label of {changed:,} of {self.rows:,} rows checked. If that is too many, {remedy}.")
