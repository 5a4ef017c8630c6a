"""`shallow`: the main model after very little training, for shortcuts that nobody has named."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from unshortcut.core import processes
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.models import new_classifier, saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.runs import arrays
from unshortcut.shortcuts.base import OutOfFold, ShortcutModel
from unshortcut.shortcuts.kinds.networks import train_plainly
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import hold_out
from unshortcut.tasks.targets import TARGETS
from unshortcut.training.optimisers import suited
from unshortcut.training.validation import ByAccuracy

_VALIDATION_ROWS = 200
_MOST_SHARE_OF_TRAINING = 0.25


class Shallow(ShortcutModel):
    """One model, trained on `rows` rows, predicts all others. A twin trained on other rows predicts its own."""

    options: ClassVar[tuple[str, ...]] = ("rows", "epochs", "batch-size")
    tasks: ClassVar[tuple[str, ...]] = tuple(TARGETS)

    def prepare(self, data: Examples) -> None:
        self.rows = self.whole_number("rows", 2000, least=10)
        choice, model = self.config.model, self._untrained()
        usual = suited(model.usual_schedule, model.trainable, self.config.device)
        rate = self.config.learning_rate or usual.learning_rate
        schedule = usual.overridden(epochs=self.whole_number("epochs", 3), learning_rate=rate)
        batch_size = self.whole_number("batch-size", schedule.batch_size, least=processes.count())
        self.schedule = replace(schedule, batch_size=batch_size - batch_size % processes.count())
        self.arrays["start"] = arrays.pack_json([model.digest(), choice.freeze, choice.from_scratch, rate])

    def check_against(self, data: Examples, rows_seen: int) -> None:
        share = self._rows_of(data) * self.schedule.epochs / rows_seen
        if share > _MOST_SHARE_OF_TRAINING:
            note(
                f"`{self.name}` gets {share:.0%} as much training as the main model, so it may learn the task itself, "
                "and debiasing would remove that. Lower its +rows= or +epochs=."
            )

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        others, own = hold_out(groups, data.target.strata, self._rows_of(data))
        spare, twins = (others[part] for part in hold_out(groups[others], data.target.strata[others], len(own)))
        if not (len(own) and len(twins)):
            raise InputError(f"{data.name} has too few different rows for `{self.spec}`.")
        valid = np.random.default_rng(0).permutation(spare)[:_VALIDATION_ROWS]

        probabilities = np.empty((len(data), len(data.classes)))
        twin = self._trained(data.take(twins), data.take(valid))
        probabilities[own] = self._probabilities(twin, data.take(own))
        model = self._trained(data.take(own), data.take(valid))
        probabilities[others] = self._probabilities(model, data.take(others))
        self.arrays |= arrays.nest("model", arrays.pack_folder(model.save))
        return OutOfFold(probabilities)

    def predict(self, data: Examples) -> np.ndarray:
        choice = self.config.model
        with arrays.unpacked_folder(arrays.unnest("model", self.arrays)) as folder:
            model = saved_classifier(folder, data.schema.modality, freeze=choice.freeze)
            return self._probabilities(model, data)

    def _rows_of(self, data: Examples) -> int:
        return min(self.rows, len(data) * 2 // 5)

    def _untrained(self) -> Classifier:
        schema = self.config.schema
        return new_classifier(self.config.model, schema.modality, self.config.classes, seed=0, target=schema.target)

    def _trained(self, train: Examples, valid: Examples) -> Classifier:
        model, device = self._untrained(), self.config.device
        validation = ByAccuracy(model.encode(valid.inputs, device), valid.target)
        encoded = model.encode(train.inputs, device)
        model.scale_new_head(encoded, device)
        key = self.arrays["start"], train.digest, valid.digest
        train_plainly(self, key, model.trainable, encoded, train.target, validation, self.schedule)
        return model

    def _probabilities(self, model: Classifier, data: Examples) -> np.ndarray:
        return data.target.probabilities(
            model.logits(data.inputs, self.config.device, f"Predicting with {self.name}").astype(float)
        )
