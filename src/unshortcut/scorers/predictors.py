"""What a run adds to a table. Generators and captioners have their own."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.errors import InputError
from unshortcut.labelled.columns import match_columns
from unshortcut.models import saved_classifier
from unshortcut.models.devices import choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.options import PredictOptions
from unshortcut.runs.folder import RunFolder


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
        self.classifier = saved_classifier(folder.exported_model, self.manifest.schema.modality)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        schema = self.manifest.schema
        found, target = match_columns(table, schema.inputs), schema.target.of(self.manifest.classes)
        inputs = [schema.modality.read(table, found[name]) for name in schema.inputs]
        encoded = self.classifier.encode(inputs, self.device, keep=False)
        self.truncated += encoded.truncated
        logits = predict_logits(self.classifier.trainable, encoded, self.device).astype(np.float64)
        by_class = zip(target.classes, target.probabilities(logits).T, strict=True)
        added = {f"probability_{name}": column for name, column in by_class}
        return with_columns(frame, {"prediction": target.spelled(target.decisions(logits)), **added})
