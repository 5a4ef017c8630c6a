"""What a run adds to a table. Generators and captioners have their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch

from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.errors import InputError
from unshortcut.labelled.columns import read_inputs
from unshortcut.models import onnx, saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.models.devices import check_precision, choose_device
from unshortcut.models.encoded import Encoded, predict_logits
from unshortcut.options import PredictOptions
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.scorers.threshold import Threshold


class Predictor(ABC):
    truncated = 0

    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        folder.check_has_model()
        self.options, self.manifest, self.device = options, folder.manifest(), choose_device(options.device)

    @abstractmethod
    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """The frame with the new columns. `table` is the same rows under the names that the run expects."""


class LabelPredictor(Predictor):
    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        folder.trained()
        super().__init__(folder, options)
        if options.treatment is not None or options.beams is not None:
            raise InputError(f"--as and --beams are for generators and captioners, and {folder.path} is a classifier.")
        classes = self.manifest.classes
        self.threshold = None if options.threshold is None else Threshold.parse(options.threshold, classes)
        self.classifier = saved_classifier(folder.exported_model, self.manifest.schema.modality)
        self._logits = _in_precision(self.classifier, options, self.device)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        schema = self.manifest.schema
        target = schema.target.of(self.manifest.classes)
        encoded = self.classifier.encode(read_inputs(table, schema), self.device, keep=False)
        self.truncated += encoded.truncated
        logits = self._logits(encoded).astype(np.float64)
        probabilities = target.probabilities(logits)
        decisions = target.decisions(self.threshold.applied(probabilities) if self.threshold else logits)
        added = {f"probability_{name}": column for name, column in zip(target.classes, probabilities.T, strict=True)}
        return with_columns(frame, {"prediction": target.spelled(decisions), **added})


def _in_precision(
    classifier: Classifier, options: PredictOptions, device: torch.device
) -> Callable[[Encoded], np.ndarray]:
    if options.precision != "int8":
        check_precision(options.precision, device)
        autocast = torch.autocast(device.type, torch.bfloat16, enabled=options.precision == "bf16")
        return autocast(partial(predict_logits, classifier.trainable, device=device))
    if options.device not in ("auto", "cpu"):
        raise InputError(f"--precision int8 runs on the CPU. With --device {options.device}, use --precision bf16.")
    onnx.check_installed()
    entry = cache.entry("onnx", classifier.digest())
    return onnx.Session(cache.cached_folder(entry, partial(onnx.write, classifier, int8=True))).logits
