"""What every method starts from."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.calibration.base import FLOOR
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import Settings
from unshortcut.debiasing.setup import Trained, TrainingSetup
from unshortcut.tasks.inputs import Modality
from unshortcut.tasks.targets import Choice, OneOf, Target
from unshortcut.training.objective import Objective


@dataclass(frozen=True)
class DebiasingProblem:
    """The shortcut model's out-of-fold probabilities for the training rows, and what to aim at.

    Rows that were not drawn at random have `drawn_with`: their chances of being drawn, had they had each label.
    """

    probabilities: np.ndarray
    target: Target
    prior: str
    modality: Modality
    ease_in: int = 0
    strength: float = 1
    drawn_with: np.ndarray | None = None
    shares_in_file: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray:
        return self.target.labels

    def take(self, rows: np.ndarray) -> "DebiasingProblem":
        return self.about(self.probabilities[rows], self.target.take(rows))

    def about(self, probabilities: np.ndarray, target: Target) -> "DebiasingProblem":
        """The same aims, for other rows of the same file."""
        return replace(self, probabilities=probabilities, target=target, shares_in_file=self.class_shares)

    @property
    def class_shares(self) -> np.ndarray:
        return self.target.prior if self.shares_in_file is None else self.shares_in_file

    @property
    def target_shares(self) -> np.ndarray:
        """The class shares that the debiased model should expect."""
        classes = self.probabilities.shape[1]
        return self.class_shares if self.prior == "train" else np.full(classes, 1 / classes)

    @property
    def log_ratio(self) -> np.ndarray:
        """log b over the target shares. Dividing out b alone would also divide out the class shares.

        `strength` scales only what the shortcut adds to the class shares, so the prior is met at any strength.
        """
        evidence = self.target.logits_of(self.probabilities) - self.target.logits_of(self.class_shares)
        ratio = self.strength * evidence + np.log(self.class_shares / self.target_shares)
        return ratio if self.drawn_with is None else ratio + np.log(self.drawn_with)

    @property
    def miss(self) -> np.ndarray:
        """1 − b_y."""
        return (1 - self.target.likelihood(self.probabilities)).clip(min=FLOOR)

    @property
    def groups(self) -> np.ndarray:
        """A number for each class, divided into the rows in which the shortcut points to it and the rest."""
        is_hard = ~self.target.is_right(self.target.likeliest(self.probabilities / self.class_shares))
        return np.unique(2 * self.target.strata + is_hard, return_inverse=True)[1]

    def with_target_shares(self, weights: np.ndarray) -> np.ndarray:
        """Row weights, scaled within each class so that the classes have the target shares, and the mean is 1."""
        strata = self.target.strata
        scaled = weights * self.target_shares[strata] / np.bincount(strata, weights)[strata]
        return scaled / scaled.mean()


class Debiasing(Objective):
    """A method that is one loss. A longer recipe overrides `run`."""

    is_one_loss: ClassVar[bool] = True
    needs_baseline: ClassVar[bool] = False
    fits_on_validation: ClassVar[bool] = False
    tracks_losses: ClassVar[bool] = False
    usual_strength: ClassVar[float] = 1
    targets_it_suits: ClassVar[tuple[type[Target], ...]] = (OneOf, Choice)
    labels: Tensor
    shortcut: Tensor

    def __init__(self, problem: DebiasingProblem) -> None:
        super().__init__()
        self.problem = problem
        self.keep("labels", problem.labels)
        self.keep("shortcut", problem.log_ratio)

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        if not settings.baseline and (cls.needs_baseline or settings.max_cost is not None):
            needy = flag("--method", settings.method) if cls.needs_baseline else flag("--max-cost")
            raise InputError(f"{needy} starts from the baseline. Leave out {flag('--no-baseline')}.")
        if settings.edits and (settings.model.freeze or cls.fits_on_validation):
            needy = flag("--freeze") if settings.model.freeze else flag("--method", settings.method)
            raise InputError(
                f"{flag('--edit')} trains the whole network on new rows, and {needy} only its last layer. Choose one."
            )
        if settings.edits and cls.tracks_losses:
            raise InputError(
                f"{flag('--method', settings.method)} weighs rows by their groups' losses, which {flag('--edit')} "
                "would blur. Choose one."
            )
        if cls.fits_on_validation and settings.max_cost is not None:
            raise InputError(
                f"{flag('--method', settings.method)} learns from the validation rows, so they cannot measure "
                f"{flag('--max-cost')}."
            )

    @classmethod
    def check_target(cls, target: Target, method: str) -> None:
        if not isinstance(target, cls.targets_it_suits):
            raise InputError(
                f"{flag('--method', method)} does not suit the task {target.name!r}. Use {flag('--method', 'poe')}."
            )

    @classmethod
    def check_validation(cls, settings: Settings, target: Target, shortcut: np.ndarray | None) -> None:
        needy = flag("--method", settings.method) if cls.fits_on_validation else flag("--max-cost")
        if shortcut is None and (cls.fits_on_validation or settings.max_cost is not None):
            raise InputError(
                f"{needy} needs the shortcut's probabilities for the validation rows. Leave out {flag('--valid')}."
            )
        if cls.fits_on_validation and not target.counts.all():
            raise InputError(f"{needy} needs every class among the validation rows. Give a larger {flag('--valid')}.")

    @classmethod
    def choose_rows(cls, pool: DebiasingProblem, random_rows: np.ndarray) -> tuple[np.ndarray, DebiasingProblem]:
        """The rows of the pool to train on: as many as the baseline's `random_rows`, and by default those."""
        return random_rows, pool.take(random_rows)

    @classmethod
    def run(cls, problem: DebiasingProblem, setup: TrainingSetup) -> Trained:
        return setup.fit(cls(problem))

    @property
    def easing(self) -> float:
        """From 0, which is plain training, to 1 over the first `ease_in` updates.

        Until a network has found the real signal, the best that it can do under a debiasing loss is to say the same
        about every row, and an encoder that has learned that is slow to recover.
        """
        return min(self.step / self.problem.ease_in, 1) if self.problem.ease_in else 1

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
        if not torch.equal(labels.to(self.labels.dtype), self.labels[rows]):
            raise InputError(
                "The training set's labels are not those that the objective was made from. Make it from the same rows "
                "in the same order and, if the model numbers its classes in another order, pass `classes`."
            )
