"""Choosing the epoch to keep, by the same rule for every model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import TrainerCallback

from unshortcut.core import files, processes
from unshortcut.core.errors import RunError
from unshortcut.models.encoded import Encoded, predict_logits
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.tasks.targets import Target


@dataclass(frozen=True)
class Validation(ABC):
    """Held-out rows. An epoch that ends by `after_step` is not kept, unless it is the last: its loss was easing in."""

    encoded: Encoded
    after_step: int = field(default=0, kw_only=True)

    @abstractmethod
    def outputs(self, network: nn.Module, device: torch.device) -> np.ndarray: ...

    @abstractmethod
    def score(self, outputs: np.ndarray) -> tuple[float, ...]:
        """Higher is better."""

    @abstractmethod
    def figures(self, outputs: np.ndarray) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ByAccuracy(Validation):
    """The log-likelihood breaks ties. With `balanced`, each class counts the same, as under a uniform prior."""

    target: Target
    balanced: bool = False

    def outputs(self, network: nn.Module, device: torch.device) -> np.ndarray:
        return predict_logits(network, self.encoded, device, "Validating")

    def score(self, outputs: np.ndarray) -> tuple[float, ...]:
        target, weights = self.target, self.target.balancing_weights if self.balanced else None
        accuracy = np.average(target.is_right(target.decisions(outputs)), weights=weights)
        return round(float(accuracy), 9), float(np.average(target.log_likelihood(outputs), weights=weights))

    def figures(self, outputs: np.ndarray) -> dict[str, Any]:
        accuracy, likelihood = self.score(outputs)
        return {"validation_accuracy": accuracy, "validation_loss": -likelihood}


class KeepBest(TrainerCallback):
    """Validates after each epoch, keeps the best weights, and stops after `patience` epochs without better ones.

    All that it knows is in `best`, which is also kept in `file`, so a resumed run makes the same choices.
    """

    def __init__(
        self, trainer: Any, validation: Validation, epoch_steps: int, patience: int, file: Path | None
    ) -> None:
        self.trainer, self.validation, self.file = trainer, validation, file
        self.epoch_steps, self.patience = epoch_steps, patience
        self.best: Arrays = _saved_best(file, trainer.model) if file and file.exists() else {}

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step = state.global_step
        if (step % self.epoch_steps or step <= self.validation.after_step) and step < state.max_steps:
            return
        logits = self.validation.outputs(self.trainer.model, args.device)
        if not np.isfinite(logits).all():
            raise RunError(f"The model's outputs stopped being numbers by step {step}. Lower the learning rate.")
        self.trainer.log(self.validation.figures(logits))
        if not self.best or self.validation.score(logits) > self.validation.score(self.best["logits"]):
            self.best = {
                "step": np.array(step),
                "logits": logits,
                **arrays.nest("weights", weights_of(self.trainer.model)),
            }
            if self.file and processes.is_writer() and step < state.max_steps:
                arrays.save(self.file, self.best)
        elif step - self.best["step"] >= self.patience * self.epoch_steps:
            control.should_training_stop = True


def _saved_best(file: Path, network: nn.Module) -> Arrays:
    """Looking up each name now finds a damaged one before the training, and not after it."""
    names = ["step", "logits", *(f"weights/{name}" for name in network.state_dict())]
    with files.reading(file):
        saved = arrays.load(file)
        return {name: saved[name] for name in names}


def weights_of(network: nn.Module) -> Arrays:
    return {name: value.detach().cpu().numpy().copy() for name, value in network.state_dict().items()}


def set_weights(network: nn.Module, weights: Arrays) -> None:
    """Entries that the network lacks, such as an objective's, are passed over."""
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})


def read_weights(network: nn.Module, file: Path) -> None:
    with files.reading(file):
        set_weights(network, arrays.load(file))
