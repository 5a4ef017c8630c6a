"""What text and image classifiers share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from transformers import AutoConfig

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.labels import ClassNames
from unshortcut.models import hub
from unshortcut.models.encoded import Encoded, find_head, name_of_head_weight, predict_logits
from unshortcut.runs import cache
from unshortcut.tasks.targets import OneOf

SMALL_MODEL_PARAMETERS = 40_000_000

Inputs = Sequence[Sequence[Any]]
"""One list of cells for each input column."""


class RefusedRowError(InputError):
    """The model cannot take the row at this `position` of the inputs."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


class Classifier(ABC):
    """A Hugging Face network together with its tokenizer or image processor.

    One that is `only_asked` is never changed or saved. It keeps its own precision, and is known by its files.
    """

    auto_class: ClassVar[Any]
    preprocessor: Any
    network: Any

    def __init__(self, choice: ModelChoice, *, seed: int = 0, only_asked: bool = False) -> None:
        self.choice, self.only_asked = choice, only_asked
        self._seed = seed
        self.config = hub.load(AutoConfig, choice.name)
        self._stamp = hub.stamp(choice.name) if only_asked else None
        self._take_outputs_of_adapter()
        self._load_network()

    @property
    def classes(self) -> list[str]:
        return [str(self.config.id2label[k]) for k in range(self.config.num_labels)]

    @property
    @abstractmethod
    def resolved_choice(self) -> ModelChoice:
        """The choice, with the size that was left to the model filled in."""

    @property
    def head(self) -> nn.Linear:
        return find_head(self.network, self.config.num_labels)

    @property
    def trainable(self) -> nn.Module:
        """The module that takes the batches of `encode`."""
        return self.network

    @property
    def usual_schedule(self) -> Schedule:
        if self.choice.from_scratch:
            return Schedule(epochs=10, learning_rate=5e-4)
        is_small = self.network.num_parameters() < SMALL_MODEL_PARAMETERS
        return Schedule(epochs=3, learning_rate=1e-4 if is_small else 3e-5)

    def count_truncated(self, inputs: Inputs, device: torch.device) -> int | None:
        """The rows that are too long for it, or None if no input can be."""
        return None

    def count_hidden(self, inputs: Inputs, device: torch.device) -> int:
        """The rows in which cutting makes two choices the same."""
        return 0

    @abstractmethod
    def encode(self, inputs: Inputs, device: torch.device, *, keep: bool = True, swap: bool = False) -> Encoded:
        """`keep` allows the cache. With `swap`, training shows each pair in either order."""

    @abstractmethod
    def batch_of(self, inputs: Inputs) -> dict[str, Tensor]:
        """The keyword arguments of the whole network, for a few rows."""

    @abstractmethod
    def example_batch(self) -> dict[str, Tensor]:
        """Made-up rows, on which to trace the network."""

    @abstractmethod
    def preprocessing(self) -> str:
        """Text that differs whenever the same input would be encoded differently."""

    def logits(self, inputs: Inputs, device: torch.device, title: str = "Predicting") -> np.ndarray:
        def compute() -> dict[str, np.ndarray]:
            return {"logits": predict_logits(self.trainable, self.encode(inputs, device), device, title)}

        return cache.cached(cache.entry("logits", self.digest(), digest_of_cells(inputs)), compute)["logits"]

    def digest(self, *, with_head: bool = True) -> str:
        skipped = set() if with_head else {parameter.data_ptr() for parameter in self.head.parameters()}
        weights = self._stamp or [
            value.cpu().numpy() for value in self.network.state_dict().values() if value.data_ptr() not in skipped
        ]
        config = {name: repr(value) for name, value in self.config.to_dict().items() if name not in _NOT_ARCHITECTURE}
        return cache.digest(self.preprocessing(), config, *weights)

    def fit_head_to(self, classes: Sequence[str], problem_type: str | None = OneOf.problem_type) -> None:
        """Give the network one output for each class. A trained output is kept only for a class of the same name."""
        # A reranker's single output is a score, and no class.
        old_head = None if self.untrained or self.config.num_labels == 1 else self.head
        old_names = ClassNames(self.classes)
        is_the_same_task = (self.config.problem_type or OneOf.problem_type) == problem_type
        self._name_outputs(classes, problem_type)
        self.has_new_head, self.is_trained = old_head is None, False
        if old_head is None:
            return

        kept = {k: old for k, name in enumerate(classes) if (old := old_names.find(name)) is not None}
        with torch.no_grad():
            for new, trained in zip(self.head.parameters(), old_head.parameters(), strict=True):
                rows = trained[list(kept.values())].clone()
                new.normal_(std=0.02 if new.ndim > 1 else 0, generator=torch.Generator().manual_seed(self._seed))
                new[list(kept)] = rows
        self.has_new_head, self.is_trained = not kept, is_the_same_task and len(kept) == len(classes)
        if kept:
            note(f"{self.choice.name} already has the classes {listed(classes[k] for k in kept)}, matched by name.")
        if kept and not is_the_same_task and problem_type == OneOf.problem_type:
            note(f"{self.choice.name} scores each class on its own, so it needs training to choose one among them.")

    def separate_pairs(self) -> None:  # noqa: B027 (only text needs it)
        """Mark where a pair's first text ends. Only before training: a trained model needs the tokens that it knows."""

    def scale_new_head(self, encoded: Encoded, device: torch.device) -> None:  # noqa: B027 (only text needs it)
        """Adapt an untrained head to the training rows, just before training."""

    def describe_inputs(self, columns: Sequence[str]) -> None:  # noqa: B027 (most models take them as they are)
        """Say in the saved config how these columns reach the model, if that is not plain."""

    def move_thresholds(self, logits: np.ndarray) -> dict[str, float]:
        """Make these logits the new 0, so that whoever serves the model calls a label from a probability of a half.

        Returns the old probability at each threshold. A head without a bias stays as it is.
        """
        if self.head.bias is None:
            note(f"The last layer of {self.choice.name} has no bias to hold thresholds, so each stays at 0.5.")
            return {}
        self.shift_logits(-logits)
        self.config.thresholds_in_bias = dict(zip(self.classes, expit(logits).round(4).tolist(), strict=True))
        return self.config.thresholds_in_bias

    def shift_logits(self, shift: np.ndarray) -> None:
        """Add a constant to each class's logit, if the head has a bias to hold it."""
        if self.head.bias is not None:
            with torch.no_grad():
                self.head.bias.add_(torch.tensor(shift).to(self.head.bias))

    def save(self, folder: Path) -> None:
        hub.save(folder, self.network, self.preprocessor)

    def _name_outputs(self, classes: Sequence[str], problem_type: str | None) -> None:
        resized = len(classes) != self.config.num_labels
        self.config.id2label = dict(enumerate(classes))
        self.config.label2id = {name: k for k, name in enumerate(classes)}
        self.config.problem_type = problem_type
        if resized:
            self._load_network()

    def _take_outputs_of_adapter(self) -> None:
        """An adapter is saved without a config, so only its head tells how many outputs it has."""
        if weights := hub.adapter_weights(self.choice.name):
            with torch.device("meta"):
                outline = hub.build(self.auto_class, self.choice.name, deepcopy(self.config))
            head = weights.get(name_of_head_weight(outline, self.config.num_labels))
            if head is not None and len(head) != self.config.num_labels:
                self.config.num_labels = len(head)

    def _load_network(self) -> None:
        name = self.choice.name
        if self.choice.from_scratch:
            self.network = hub.build(self.auto_class, name, self.config, seed=self._seed)
            self.untrained = True
        else:
            self.network, missing = hub.load_with_missing(
                self.auto_class,
                name,
                config=self.config,
                seed=self._seed,
                ignore_mismatched_sizes=True,
                dtype="auto" if self.only_asked else "float32",
            )
            self.untrained = name_of_head_weight(self.network, self.config.num_labels) in missing
        self.config = self.network.config


_NOT_ARCHITECTURE = {"_name_or_path", "architectures", "dtype", "id2label", "label2id", "problem_type", "use_cache"}
