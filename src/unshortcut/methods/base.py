"""What every method starts from."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.calibration.base import FLOOR
from unshortcut.errors import InputError
from unshortcut.methods.workbench import Trained, Workbench
from unshortcut.training.objective import Objective


@dataclass(frozen=True)
class Guidance:
    """The shortcut model's out-of-fold probabilities for the training rows, and what to aim at."""

    probabilities: np.ndarray
    labels: np.ndarray
    prior: str
    modality: str
    ease_in: int = 0

    @property
    def class_shares(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.probabilities.shape[1]).clip(min=0.5) / len(self.labels)

    @property
    def target_shares(self) -> np.ndarray:
        """The class shares that the debiased model should expect."""
        classes = self.probabilities.shape[1]
        return self.class_shares if self.prior == "train" else np.full(classes, 1 / classes)

    @property
    def log_ratio(self) -> np.ndarray:
        """log b over the target shares. Dividing out b alone would also divide out the class shares."""
        return np.log(self.probabilities.clip(min=FLOOR) / self.target_shares)


class Debiasing(Objective):
    """A method that is one loss. A longer recipe overrides `run`."""

    labels: Tensor
    shortcut: Tensor

    def __init__(self, guidance: Guidance) -> None:
        super().__init__()
        self.guidance = guidance
        self.keep("labels", guidance.labels)
        self.keep("shortcut", guidance.log_ratio)

    @classmethod
    def run(cls, guidance: Guidance, bench: Workbench) -> Trained:
        return bench.fit(cls(guidance))

    @property
    def easing(self) -> float:
        """From 0, which is plain training, to 1 over the first `ease_in` updates.

        Until a network has found the real signal, the best that it can do under a debiasing loss is to say the same
        about every row, and an encoder that has learned that is slow to recover.
        """
        return min(self.step / self.guidance.ease_in, 1) if self.guidance.ease_in else 1

    def keep(self, name: str, values: np.ndarray | Tensor) -> None:
        """Hold a value for each row: on the model's device, but not in its checkpoints."""
        tensor = torch.as_tensor(values)
        self.register_buffer(name, tensor.float() if tensor.is_floating_point() else tensor, persistent=False)

    def prepare(self, model: nn.Module, rows: int) -> None:
        if rows != len(self.labels):
            raise InputError(
                f"The objective was made for {len(self.labels):,} rows, but the training set has {rows:,}."
            )

    def check_batch(self, labels: Tensor, rows: Tensor) -> None:
        if labels.shape != rows.shape or not torch.equal(labels, self.labels[rows]):
            raise InputError(
                "The training set's labels are not those that the objective was made from. Make it from the same rows "
                "in the same order and, if the model numbers its classes in another order, pass `classes`."
            )
