"""A Hugging Face classifier: one of a run's models, or anyone's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os.path import commonprefix
from typing import Any

import numpy as np
import pandas as pd
import torch

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.data.choices import LETTERS
from unshortcut.models import outside_classifier, saved_classifier
from unshortcut.models.classifier import Classifier, RefusedRowError
from unshortcut.models.devices import choose_device
from unshortcut.models.encoded import predict_logits
from unshortcut.models.scorers.base import Model, Task
from unshortcut.models.scorers.sigmoids import Sigmoids, are_sigmoids, thresholds_in_bias, with_thresholds_undone
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import Choice, ManyOf, OneOf, Target


def hub_model(name: str, task: Task, device: str) -> Model:
    """Its outputs are read as transformers' own pipeline reads them."""
    on_device, classifier = choose_device(device), outside_classifier(name, task.schema.modality)
    if classifier.untrained:
        raise InputError(f"{name} is not a trained classifier, so it cannot be evaluated.")
    target = task.target_of(classifier.classes)
    if target is Choice and len(classifier.classes) > 1:
        raise InputError(f"{name} has {len(classifier.classes)} outputs. To score choices, a model must have one.")
    if target is ManyOf and not (are_sigmoids(name, classifier.config) or task.labels_are_a_guess):
        raise InputError(f"{name} chooses one class for each row, and these rows have several labels.")
    if target is Choice or (target is ManyOf and are_sigmoids(name, classifier.config)):
        return Network(classifier, on_device, target=target)
    sigmoids = Sigmoids.of(name, tuple(classifier.classes), task) if are_sigmoids(name, classifier.config) else None
    return Network(classifier, on_device, sigmoids=sigmoids)


def models_of_run(folder: RunFolder, device: str) -> dict[str, Model]:
    """Those of its first seed."""
    (manifest, settings), on_device = folder.trained(), choose_device(device)
    folder.check_has_model()
    paths = {name: folder.model(name, settings.seeds[0], settings) for name in settings.trained_models}
    modality, target = manifest.schema.modality, manifest.schema.target
    return {name: Network(saved_classifier(path, modality), on_device, target=target) for name, path in paths.items()}


class Network(Model):
    def __init__(
        self,
        classifier: Classifier,
        device: torch.device,
        title: str = "Scoring",
        sigmoids: Sigmoids | None = None,
        target: type[Target] = OneOf,
    ) -> None:
        self.target = target
        self.classifier, self.device, self.title, self.sigmoids = classifier, device, title, sigmoids
        self.classes = sigmoids.classes if sigmoids else tuple(classifier.classes)
        if target is ManyOf:
            self.thresholds = thresholds_in_bias(classifier.config, self.classes)

    def logits(self, data: Examples) -> np.ndarray:
        with _naming_the_row(data):
            return self._by_class(self.classifier.logits(data.inputs, self.device, self.title))

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        encoded = self.classifier.encode([inputs[column].tolist() for column in inputs], self.device, keep=False)
        if encoded.truncated:
            note(f"Some texts were cut to the model's {self.classifier.resolved_choice.max_length} tokens.")
        logits = predict_logits(self.classifier.trainable, encoded, self.device, self.title)
        if not np.isfinite(logits).all():
            raise InputError(f"{self.classifier.choice.name} returned NaN. Its weights may be damaged.")
        if self.target is ManyOf:
            return pd.DataFrame(with_thresholds_undone(logits, self.thresholds), columns=self.classes)
        if self.target is Choice:
            self.classes = LETTERS[: logits.shape[1]]
        return pd.DataFrame(self.target.probabilities(self._by_class(logits).astype(float)), columns=self.classes)

    def misses(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
        limit = self.classifier.resolved_choice.max_length
        # A token has at least one character, so an earlier change is read.
        if not limit or len(commonprefix([str(list(row.values())) for row in (before, after)])) < limit:
            return False
        encoded = self.classifier.encode([[before[name], after[name]] for name in before], self.device, keep=False)
        old, new = (encoded.batch(np.array([row])) for row in (0, 1))
        return encoded.truncated > 0 and all(torch.equal(old[name], new[name]) for name in old)

    def count_truncated(self, data: Examples, name: str) -> int | None:
        with _naming_the_row(data):
            rows = self.classifier.count_truncated(data.inputs, self.device)
        if rows:
            tokens = self.classifier.resolved_choice.max_length
            note(f"{name}: {rows:,} of {len(data):,} rows were cut to {tokens} tokens.")
        return rows

    def count_hidden(self, data: Examples) -> int:
        return self.classifier.count_hidden(data.inputs, self.device)

    def _by_class(self, logits: np.ndarray) -> np.ndarray:
        return self.sigmoids.logits(logits) if self.sigmoids else logits


@contextmanager
def _naming_the_row(data: Examples) -> Iterator[None]:
    try:
        yield
    except RefusedRowError as error:
        raise InputError(f"{data.name}, row {data.frame.index[error.position]} (counting from 0): {error}") from error
