"""What the trainer minimises."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Objective(nn.Module):
    """A loss for each row. This one is plain cross-entropy; subclasses override `loss`, or `forward` to see more.

    Parameters and buffers of an objective are optimised, synchronised and checkpointed with the model.
    """

    # For an objective that weighs its rows: how many equally weighted rows they are worth.
    effective_rows: float | None = None

    # The updates made so far. The trainer keeps it current.
    step = 0

    def prepare(self, model: nn.Module, rows: int) -> None:
        """Called before training, with the model and the size of the training set."""

    def check_batch(self, labels: Tensor, rows: Tensor) -> None:
        """Raise if these are not the rows that the objective knows under these positions."""

    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        """`rows` are the positions of this batch's rows in the training set. Returns one loss for each."""
        return self.loss(model(**inputs)["logits"].float(), labels, rows)

    def loss(self, logits: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        return cross_entropy(logits, labels, reduction="none")
