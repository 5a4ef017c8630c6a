"""The rows, budget and selection rule that the baseline and every method share."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshortcut import files, processes
from unshortcut.data.examples import Examples
from unshortcut.models import new_classifier, saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.results import TrainingResult, from_plain, to_plain
from unshortcut.runs import cache
from unshortcut.settings import Settings
from unshortcut.training.fit import Session, fit
from unshortcut.training.objective import Objective
from unshortcut.training.validation import Validation

RESULT_FILE, _VALIDATION = "training.json", "validation.parquet"


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    result: TrainingResult
    validation_logits: np.ndarray

    def save(self, folder: Path) -> None:
        self.classifier.save(folder)
        files.write_json(folder / RESULT_FILE, to_plain(self.result))
        logits = pd.DataFrame(self.validation_logits, columns=self.classifier.classes)
        logits.to_parquet(folder / _VALIDATION, write_page_checksum=True)


def saved_result(folder: Path) -> TrainingResult:
    with files.reading(folder / RESULT_FILE) as path:
        return from_plain(TrainingResult, files.read_json(path))


def saved_validation_logits(folder: Path) -> np.ndarray:
    with files.reading(folder / _VALIDATION) as path:
        return pd.read_parquet(path, page_checksum_verification=True).to_numpy()


@dataclass(frozen=True, kw_only=True)
class Workbench:
    train: Examples
    valid: Examples
    settings: Settings
    seed: int
    session: Session
    baseline_folder: Path
    valid_shortcut: np.ndarray | None
    separates_pairs: bool = True

    def untrained(self) -> Classifier:
        data = self.train
        separate = self.separates_pairs and len(data.schema.inputs) == 2
        return new_classifier(
            self.settings.model, data.schema.modality, data.classes, self.seed, separate_pairs=separate
        )

    def fit(self, objective: Objective) -> Trained:
        classifier, device = self.untrained(), self.session.device
        encoded = classifier.encode(self.train.inputs, device, swap=self.settings.symmetric)
        classifier.scale_new_head(encoded, device)
        result, logits = fit(
            classifier.trainable,
            encoded,
            self.train.labels,
            objective=objective,
            validation=self.validation(classifier),
            schedule=self.settings.schedule,
            seed=self.seed,
            session=self.session,
        )
        return Trained(classifier, replace(result, effective_rows=objective.effective_rows), logits)

    def briefly(self, steps: int) -> Trained:
        """Plain training for a few updates, as a first stage of a recipe."""
        settings = replace(self.settings, schedule=replace(self.settings.schedule, max_steps=steps), ease_in=steps)
        folder = self.session.folder and self.session.folder / "brief"
        session = replace(self.session, title=f"{self.session.title}, first stage", folder=folder)
        return replace(self, settings=settings, session=session).fit(Objective())

    def baseline(self) -> Trained:
        folder, choice = self.baseline_folder, self.settings.model
        classifier = saved_classifier(folder, self.train.schema.modality, freeze=choice.freeze, trust=choice.trust)
        return Trained(classifier, saved_result(folder), saved_validation_logits(folder))

    @property
    def shortcut_on_validation(self) -> np.ndarray:
        assert self.valid_shortcut is not None
        return self.valid_shortcut

    def validation(self, classifier: Classifier) -> Validation:
        encoded = classifier.encode(self.valid.inputs, self.session.device)
        return Validation(encoded, self.valid.labels, self.settings.prior == "uniform", self.settings.ease_in)

    def baseline_entry(self) -> Path:
        """The baseline's place in the cache. It does not depend on the shortcuts, the method or the calibrator."""
        settings = self.settings
        start = self.untrained().digest(), settings.model.freeze, settings.model.from_scratch
        recipe = (
            settings.schedule,
            settings.symmetric,
            settings.prior,
            settings.ease_in,
            self.seed,
            self.session.device.type,
            processes.count(),
        )
        return cache.entry("baselines", *start, *recipe, self.train.digest, self.valid.digest)
