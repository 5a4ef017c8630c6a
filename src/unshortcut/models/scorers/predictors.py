"""What a run adds to a table. Generators and captioners have their own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.options import PredictOptions
from unshortcut.data import layouts
from unshortcut.data.choices import CHOICES, LETTERS, PROMPT, readings_of
from unshortcut.data.layouts import Layout
from unshortcut.data.names import find_column
from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.models import onnx, saved_classifier
from unshortcut.models.classifier import Classifier, Inputs
from unshortcut.models.devices import check_precision, choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.models.scorers.agreement import Agreement
from unshortcut.models.scorers.sigmoids import probabilities_of_run
from unshortcut.models.scorers.threshold import Threshold
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.gathering import layout_in, read_inputs, with_choices_as_given
from unshortcut.tasks.targets import Choice, OneOf
from unshortcut.tasks.targets.choice import ABSENT

_ROWS_TO_CHECK = 256
Correction = Callable[[np.ndarray, Inputs, Table], np.ndarray]


class Predictor(ABC):
    truncated = 0

    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        folder.check_has_model()
        self.options, self.manifest, self.device = options, folder.manifest(), choose_device(options.device)

    @abstractmethod
    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """The frame with the new columns. `table` is the same rows under the names that the run expects."""


class LabelPredictor(Predictor):
    """With a `correction`, it answers as the baseline does, with that applied to the logits."""

    def __init__(self, folder: RunFolder, options: PredictOptions, correction: Correction | None = None) -> None:
        _, settings = folder.trained()
        super().__init__(folder, options)
        if options.treatment is not None or options.beams is not None:
            raise InputError(
                f"{flag('--as')} and {flag('--beams')} are for generators and captioners, and {folder.path} is a "
                "classifier."
            )
        classes = self.manifest.classes
        if options.threshold is not None and self.manifest.task != OneOf.name:
            raise InputError(
                f"{flag('--threshold')} needs one class for each row. Here, compare the probabilities yourself."
            )
        self.threshold = None if options.threshold is None else Threshold.parse(options.threshold, classes)
        self._correction = correction
        path = folder.model("baseline", settings.seeds[0], settings) if correction else folder.exported_model
        self.classifier = saved_classifier(path, self.manifest.schema.modality)
        self.target = self.manifest.schema.target.of(classes)
        self._int8 = _int8_session(self.classifier, options) if options.precision == "int8" else None
        self._is_checked = False
        if self._int8 is None:
            check_precision(options.precision, self.device)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        schema, target = self.manifest.schema, self.target
        logits = self._logits_of(read_inputs(table, schema), table)
        probabilities = probabilities_of_run(logits, target, self.classifier.config)
        decisions = target.decisions(self.threshold.applied(probabilities) if self.threshold else logits)
        added = {f"probability_{name}": column for name, column in zip(target.classes, probabilities.T, strict=True)}
        return with_columns(frame, {"prediction": target.written(decisions), **added})

    def _logits_of(self, inputs: Inputs, table: Table) -> np.ndarray:
        logits = self._network_logits(inputs)
        return self._correction(logits, inputs, table) if self._correction else logits

    def _network_logits(self, inputs: Inputs) -> np.ndarray:
        encoded = self.classifier.encode(inputs, self.device, keep=False)
        self.truncated += encoded.truncated
        if self._int8 is None:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.options.precision == "bf16"):
                return predict_logits(self.classifier.trainable, encoded, self.device).astype(np.float64)
        if not self._is_checked:
            # Through all of these rows, since a file may be sorted.
            step = math.ceil(len(encoded) / _ROWS_TO_CHECK)
            agreement = Agreement.of(self.classifier, self._int8, [cells[::step] for cells in inputs], self.target)
            agreement.judge(int8=True, remedy=f"predict without {flag('--precision', 'int8')}")
            self._is_checked = True
        return self._int8.logits(encoded).astype(np.float64)


class ChoicePredictor(LabelPredictor):
    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """The `prediction` names a choice as the training file did. A row with only one answer gets its `score`."""
        schema = self.manifest.schema
        is_as_trained = all(find_column(name, table.columns) for name in schema.layout.choices)
        has_several = is_as_trained or layouts.of_choices(table) or CHOICES in table.columns
        if not has_several and (lone := layouts.lone_answer(table)):
            if self._correction:
                raise InputError(f"{flag('--subtract')} compares a row's choices, and these rows have only one.")
            layout = Layout((lone,), implicit=schema.layout.implicit and PROMPT not in table.columns)
            table = with_choices_as_given(table, schema, layout, [[cell] for cell in table.frame[lone].tolist()])
            inputs = [schema.modality.read(table, name) for name in schema.inputs]
            return with_columns(frame, {"score": self._logits_of(inputs, table)[:, 0]})

        inputs = read_inputs(table, schema)
        logits, layout = self._logits_of(inputs, table), layout_in(table, schema)
        readings = readings_of(layout.choices, table)
        spellings = readings.get(str(schema.layout.answer_is), readings["letter"])
        picked = enumerate(zip(inputs[-1], logits.argmax(axis=1), strict=True))
        added = {"prediction": [(spellings(at, cell.offered) or LETTERS)[best] for at, (cell, best) in picked]}
        for prefix, values in (("probability", Choice.probabilities(logits)), ("score", logits)):
            columns = zip(
                layout.names_of_choices(logits.shape[1]), np.where(logits > ABSENT, values, np.nan).T, strict=False
            )
            added |= {f"{prefix}_{name}": column for name, column in columns}
        return with_columns(frame, added)


def _int8_session(classifier: Classifier, options: PredictOptions) -> onnx.Session:
    if options.device not in ("auto", "cpu"):
        raise InputError(
            f"{flag('--precision', 'int8')} runs on the CPU. With {flag('--device', options.device)}, use "
            f"{flag('--precision', 'bf16')}."
        )
    onnx.check_installed()
    entry = cache.entry("onnx", classifier.digest())
    return onnx.Session(cache.cached_folder(entry, partial(onnx.write, classifier, int8=True)))
