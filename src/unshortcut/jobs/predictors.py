"""What each kind of run adds to a table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from unshortcut.console import note
from unshortcut.data.captioned import IMAGE_ID, image_ids, picture_column
from unshortcut.data.columns import match_columns
from unshortcut.data.examples import checked_input
from unshortcut.data.labels import UNLABELLED, label_key, match_labels
from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.errors import InputError, listed
from unshortcut.generation.captioner import Captioner
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.text import TextGenerator
from unshortcut.models import saved_classifier
from unshortcut.models.encoded import Features, predict_logits
from unshortcut.models.patches import Backbone
from unshortcut.runs.folder import RunFolder


@dataclass(frozen=True)
class Request:
    treatment: str | None
    beams: int | None
    device: torch.device
    trust: bool

    @property
    def decoding(self) -> Decoding:
        return Decoding() if self.beams is None else Decoding(self.beams)


class Predictor(ABC):
    truncated = 0

    def __init__(self, folder: RunFolder, request: Request) -> None:
        folder.check_has_model()
        self.request, self.manifest = request, folder.manifest()
        self.settings: Any = self.manifest.settings
        self.classes = np.array(self.manifest.classes, dtype=object)

    @abstractmethod
    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """The frame with the new columns. `table` is the same rows under the names that the run expects."""

    def treatment_named(self, name: str) -> int:
        numbers = {label_key(each): k for k, each in enumerate(self.classes)}
        if label_key(name) not in numbers:
            raise InputError(f"--as {name!r} is not a treatment of this run. Choose from {listed(self.classes)}.")
        return numbers[label_key(name)]


def predictor_for(folder: RunFolder, request: Request) -> Predictor:
    return {"generator": _Texts, "captioner": _Captions}.get(folder.manifest().kind, _Labels)(folder, request)


class _Labels(Predictor):
    def __init__(self, folder: RunFolder, request: Request) -> None:
        folder.trained()
        super().__init__(folder, request)
        if request.treatment is not None or request.beams is not None:
            raise InputError(f"--as and --beams are for generators and captioners, and {folder.path} is a classifier.")
        self.classifier = saved_classifier(folder.exported_model, self.manifest.modality, trust=request.trust)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        found, device = match_columns(table, self.manifest.inputs), self.request.device
        inputs = [checked_input(table, found[name], self.manifest.modality) for name in self.manifest.inputs]
        encoded = self.classifier.encode(inputs, device, keep=False)
        self.truncated += encoded.truncated
        probabilities = softmax(predict_logits(self.classifier.trainable, encoded, device).astype(float), axis=1)
        added = {f"probability_{name}": column for name, column in zip(self.classes, probabilities.T, strict=True)}
        return with_columns(frame, {"prediction": self.classes[probabilities.argmax(axis=1)], **added})


class _Texts(Predictor):
    def __init__(self, folder: RunFolder, request: Request) -> None:
        super().__init__(folder, request)
        self.generator = TextGenerator.load(folder.exported_model, trust=request.trust)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        (column,) = match_columns(table, [self.settings.input]).values()
        treatments, sources = self._treatments(table), self.generator.encode(checked_input(table, column, "text"))
        self.truncated += sources.truncated
        texts = write(self.generator, sources, treatments, self.request.decoding, self.request.device)
        return with_columns(frame, {"asked_for": self.classes[treatments], "prediction": texts})

    def _treatments(self, table: Table) -> np.ndarray:
        if self.request.treatment is not None:
            return np.full(len(table.frame), self.treatment_named(self.request.treatment))
        remedy = f"Say what to write with --as, one of {listed(self.classes)}."
        try:
            (column,) = match_columns(table, [self.manifest.label]).values()
        except InputError:
            raise InputError(f"{table.name} has no column {self.manifest.label!r}. {remedy}") from None
        labels = match_labels(table, column, self.manifest.classes, {}, self.manifest.reading.unlabelled)
        if labels.classes != self.manifest.classes or UNLABELLED in labels.numbers:
            raise InputError(f"Not every row of {table.name} has one treatment in {column!r}. {remedy}")
        return labels.numbers


class _Captions(Predictor):
    def __init__(self, folder: RunFolder, request: Request) -> None:
        super().__init__(folder, request)
        self.treatment = self.treatment_named(request.treatment or self.classes[0])
        if self.treatment and not self.settings.negatives:
            raise InputError(f"{folder.path} was trained with --no-negatives, so it writes only faithful captions.")
        self.captioner = Captioner.load(folder.exported_model)
        self.backbone = Backbone(folder.backbone, self.settings.model.image_size, trust=request.trust)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        device, pictures = self.request.device, checked_input(table, picture_column(table), "image")
        features = Features(self.backbone.features(pictures, device, keep=False))
        captions = write(self.captioner, features, np.full(len(frame), self.treatment), self.request.decoding, device)
        if "caption" in frame.columns:
            # Left under this name, the references would later be scored as if the model had written them.
            note("The data's own column 'caption' is kept as 'original_caption'.")
            frame = with_columns(frame.drop(columns="caption"), {"original_caption": frame["caption"]})
        ids = {} if IMAGE_ID in frame.columns else {IMAGE_ID: image_ids(table)}
        return with_columns(frame, {**ids, "caption": captions})
