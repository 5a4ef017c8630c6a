"""A Hugging Face classifier: one of a run's models, or anyone's."""

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from unshortcut.console import note
from unshortcut.errors import InputError
from unshortcut.labelled.examples import Examples
from unshortcut.models import saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.models.devices import choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.runs.folder import RunFolder
from unshortcut.scorers.base import Model, Task
from unshortcut.scorers.sigmoids import Sigmoids, are_sigmoids


def hub_model(name: str, task: Task, device: str) -> Model:
    """Its outputs are read as transformers' own pipeline reads them."""
    on_device, classifier = choose_device(device), saved_classifier(name, task.schema.modality)
    if classifier.untrained:
        raise InputError(f"{name} is not a trained classifier, so it cannot be evaluated.")
    sigmoids = Sigmoids.of(name, tuple(classifier.classes), task) if are_sigmoids(name, classifier.config) else None
    return Network(classifier, on_device, sigmoids=sigmoids)


def models_of_run(folder: RunFolder, device: str) -> dict[str, Model]:
    """Those of its first seed."""
    (manifest, settings), on_device = folder.trained(), choose_device(device)
    folder.check_has_model()
    paths = {name: folder.model(name, settings.seeds[0], settings) for name in settings.trained_models}
    return {name: Network(saved_classifier(path, manifest.schema.modality), on_device) for name, path in paths.items()}


class Network(Model):
    def __init__(
        self, classifier: Classifier, device: torch.device, title: str = "Scoring", sigmoids: Sigmoids | None = None
    ) -> None:
        self.classifier, self.device, self.title, self.sigmoids = classifier, device, title, sigmoids
        self.classes = sigmoids.classes if sigmoids else tuple(classifier.classes)

    def logits(self, data: Examples) -> np.ndarray:
        return self._by_class(self.classifier.logits(data.inputs, self.device, self.title))

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        encoded = self.classifier.encode([inputs[column].tolist() for column in inputs], self.device, keep=False)
        if encoded.truncated:
            note(f"Some texts were cut to the model's {self.classifier.resolved_choice.max_length} tokens.")
        logits = predict_logits(self.classifier.trainable, encoded, self.device, self.title)
        if not np.isfinite(logits).all():
            raise InputError(f"{self.classifier.choice.name} returned NaN. Its weights may be damaged.")
        return pd.DataFrame(softmax(self._by_class(logits).astype(float), axis=1), columns=self.classes)

    def count_truncated(self, data: Examples, name: str) -> int | None:
        if rows := self.classifier.count_truncated(data.inputs, self.device):
            tokens = self.classifier.resolved_choice.max_length
            note(f"{name}: {rows:,} of {len(data):,} rows were cut to {tokens} tokens.")
        return rows

    def _by_class(self, logits: np.ndarray) -> np.ndarray:
        return self.sigmoids.logits(logits) if self.sigmoids else logits
