"""What the trainer minimises."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor, nn

from unshortcut.tasks.targets import OneOf, Target


class Objective(nn.Module):
    """A loss for each row. This one is plain cross-entropy; subclasses override `loss`, or `forward` to see more.

    Parameters and buffers of an objective are optimised, synchronised and checkpointed with the model.
    """

    # For an objective that weighs its rows: how many equally weighted rows they are worth.
    effective_rows: float | None = None

    # The updates made so far. The trainer keeps it current.
    step = 0

    # The trainer's autocast, which it applies by itself only to the model's `forward`.
    mixed_precision: Callable[[], AbstractContextManager] = nullcontext

    def __init__(self) -> None:
        super().__init__()
        self._recorded: dict[str, list[Tensor]] = {}

    def record(self, name: str, values: Tensor) -> Tensor:
        """Log a part of the loss under its own name. Returns it."""
        self._recorded.setdefault(name, []).append(values.detach().mean())
        return values

    def take_recorded(self) -> dict[str, float]:
        """The mean of each part since this was last called."""
        recorded, self._recorded = self._recorded, {}
        return {name: float(sum(values) / len(values)) for name, values in recorded.items()}

    def prepare(self, model: nn.Module, rows: int) -> None:
        """Called before training, with the model and the size of the training set."""

    def begin_update(self, batches: list[dict[str, Tensor]]) -> None:
        """Called with all of this process's batches of an update, before `forward` is called for each."""

    def check_batch(self, labels: Tensor, rows: Tensor) -> None:
        """Raise if these are not the rows that the objective knows under these positions."""

    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        """`rows` are the positions of this batch's rows in the training set. Returns one loss for each."""
        return self.losses_and_logits(model, inputs, labels, rows)[0]

    def losses_and_logits(
        self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits = model(**inputs)["logits"].float()
        return self.loss(logits, labels, rows), logits

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return OneOf.loss(logits, labels)


class Plain(Objective):
    """A target's own loss, with no debiasing."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return self.target.loss(logits, labels)
