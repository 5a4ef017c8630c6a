"""Training on edited copies of each batch's rows, beside any other objective."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from unshortcut.edits.base import Row
from unshortcut.edits.training import Copy, TrainingEdit
from unshortcut.losses.debiasing import unlikelihood
from unshortcut.tasks.examples import Examples
from unshortcut.training.objective import Objective

Encode = Callable[[list[list[Any]]], Mapping[str, Tensor]]
"""From one list of cells for each input, to the network's keyword arguments."""


class WithEdits(Objective):
    """A row's copy depends only on the seed, the update and the row, however the batch is divided or resumed."""

    def __init__(
        self, main: Objective, edits: Sequence[TrainingEdit], data: Examples, encode: Encode, seed: int
    ) -> None:
        super().__init__()
        self.main, self.edits, self.encode, self.seed = main, edits, encode, seed
        self.effective_rows = main.effective_rows
        self._columns, self._cells, self._target = data.schema.inputs, data.inputs, data.schema.target

    def prepare(self, model: nn.Module, rows: int) -> None:
        self.main.prepare(model, rows)
        # Without the wrapper of distributed training, which allows one call for each pass. As an attribute it would
        # become a submodule.
        self._network = [model]

    def check_batch(self, labels: Tensor, rows: Tensor) -> None:
        self.main.check_batch(labels, rows)

    def forward(self, model: nn.Module, inputs: dict[str, Any], labels: Tensor, rows: Tensor) -> Tensor:
        self.main.step = self.step
        own, logits = self.main.losses_and_logits(model, inputs, labels, rows)
        losses = own
        for number, taught in enumerate(self.edits):
            added = torch.zeros_like(own)
            if copies := self._copies(number, labels, rows):
                at = torch.tensor(list(copies), device=own.device)
                batch = self._batch([copy.row for copy in copies.values()], own.device)
                if taught.makes_new_rows:
                    made = self._network[0](**batch)["logits"].float()
                    added = added.index_add(0, at, cross_entropy(made, labels[at], reduction="none"))
                elif taught.edit.expects == "same":
                    theirs, edited = self.main.losses_and_logits(self._network[0], batch, labels[at], rows[at])
                    # The copies share their row's weight, so that rows which can be edited count no more than others.
                    losses = losses.index_add(0, at, (theirs - own[at]) / (len(self.edits) + 1))
                    added = added.index_add(0, at, self._target.disagreement(logits[at], edited))
                else:
                    added = added.index_add(0, at, self._changed_loss(taught, batch, labels[at]))
                if controls := [copy.control for copy in copies.values() if copy.control]:
                    kept = self._network[0](**self._batch(controls, own.device))["logits"].float()
                    added = added.index_add(0, at, cross_entropy(kept, labels[at], reduction="none"))
            losses = losses + taught.weight * self.record(taught.name, added)
        return losses

    def _copies(self, number: int, labels: Tensor, rows: Tensor) -> dict[int, Copy]:
        """By their sources' places in the batch."""
        taught, copies = self.edits[number], {}
        for place, (row, label) in enumerate(zip(rows.tolist(), labels.tolist(), strict=True)):
            rng = np.random.default_rng([self.seed, self.step, number, row])
            cells = {name: column[row] for name, column in zip(self._columns, self._cells, strict=True)}
            if rng.random() < taught.share and (copy := taught.edited(cells, label, rng)):
                copies[place] = copy
        return copies

    def _batch(self, rows: list[Row], device: torch.device) -> dict[str, Tensor]:
        batch = self.encode([[row[name] for row in rows] for name in self._columns])
        return {name: tensor.to(device) for name, tensor in batch.items()}

    def _changed_loss(self, taught: TrainingEdit, batch: dict, old_labels: Tensor) -> Tensor:
        logits = self._network[0](**batch)["logits"].float()
        if taught.label is None:
            return unlikelihood(logits, old_labels)
        return cross_entropy(logits, torch.full_like(old_labels, taught.label), reduction="none")
