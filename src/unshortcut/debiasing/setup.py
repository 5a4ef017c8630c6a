"""The rows, budget and selection rule that the baseline and every method share."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unshortcut.core import processes
from unshortcut.core.results.models import TrainingResult
from unshortcut.core.settings import Settings
from unshortcut.debiasing.editing import WithEdits
from unshortcut.edits.training import TrainingEdit
from unshortcut.models import new_classifier, saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.runs import cache
from unshortcut.runs.folder import save_result, save_validation_logits, saved_result, saved_validation_logits
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import ManyOf
from unshortcut.training.fit import FitEnvironment, fit
from unshortcut.training.objective import Objective, Plain
from unshortcut.training.validation import ByAccuracy


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    result: TrainingResult
    validation_logits: np.ndarray

    def save(self, folder: Path) -> None:
        self.classifier.save(folder)
        save_result(folder, self.result)
        save_validation_logits(folder, self.validation_logits, self.classifier.classes)


@dataclass(frozen=True, kw_only=True)
class TrainingSetup:
    train: Examples
    valid: Examples
    settings: Settings
    seed: int
    environment: FitEnvironment
    baseline_folder: Path
    valid_shortcut: np.ndarray | None
    edits: tuple[TrainingEdit, ...] = ()

    def untrained(self) -> Classifier:
        data = self.train
        schema, separate = data.schema, len(data.schema.inputs) > 1
        classifier = new_classifier(
            self.settings.model, schema.modality, data.classes, self.seed, separate_pairs=separate, target=schema.target
        )
        classifier.describe_inputs(schema.inputs)
        return classifier

    def fit(self, objective: Objective) -> Trained:
        classifier, device = self.untrained(), self.environment.device
        encoded = classifier.encode(self.train.inputs, device, swap=self.settings.symmetric)
        classifier.scale_new_head(encoded, device)
        target = self.train.target
        if isinstance(target, ManyOf) and classifier.has_new_head:
            # Otherwise the first updates go to learning that each label is rare.
            classifier.shift_logits(target.logits_of(target.prior))
        if self.edits:
            objective = WithEdits(objective, self.edits, self.train, classifier.batch_of, self.seed)
        result, logits = fit(
            classifier.trainable,
            encoded,
            self.train.target.labels,
            objective=objective,
            validation=self.validation(classifier),
            schedule=self.settings.schedule,
            seed=self.seed,
            environment=self.environment,
        )
        thresholds = self.valid.target.thresholds(logits)
        if thresholds is not None and (moved := classifier.move_thresholds(thresholds)):
            result, logits = replace(result, thresholds=moved), logits - thresholds
        return Trained(classifier, replace(result, effective_rows=objective.effective_rows), logits)

    def fit_plainly(self) -> Trained:
        return replace(self, edits=()).fit(Plain(self.train.target))

    def briefly(self, steps: int) -> Trained:
        """Plain training for a few updates, as a first stage of a recipe."""
        settings = replace(self.settings, schedule=replace(self.settings.schedule, max_steps=steps), ease_in=steps)
        folder = self.environment.folder and self.environment.folder / "brief"
        environment = replace(self.environment, title=f"{self.environment.title}, first stage", folder=folder)
        return replace(self, settings=settings, environment=environment).fit_plainly()

    def baseline(self) -> Trained:
        folder, choice = self.baseline_folder, self.settings.model
        classifier = saved_classifier(folder, self.train.schema.modality, freeze=choice.freeze)
        return Trained(classifier, saved_result(folder), saved_validation_logits(folder))

    @property
    def shortcut_on_validation(self) -> np.ndarray:
        assert self.valid_shortcut is not None
        return self.valid_shortcut

    def validation(self, classifier: Classifier) -> ByAccuracy:
        encoded = classifier.encode(self.valid.inputs, self.environment.device)
        return ByAccuracy(
            encoded, self.valid.target, self.settings.prior == "uniform", after_step=self.settings.ease_in
        )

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
            self.environment.device.type,
            processes.count(),
        )
        return cache.entry("baselines", *start, *recipe, self.train.digest, self.valid.digest)
