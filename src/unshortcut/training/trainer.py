"""`transformers.Trainer` with a pluggable objective, which divides a batch into parts to bound its memory.

One long text pads its whole batch. A GPU then raises an error that we can explain, but a CPU's process is killed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset
from transformers import PreTrainedModel

from unshortcut.core import processes
from unshortcut.core.errors import InputError, RunError
from unshortcut.training.objective import Objective

_MOST_BYTES = 1.5e9
# Padding of this size takes about as long as one more pass through the network.
_BYTES_WORTH_A_PART = 5e7
# What the backward pass keeps, measured on BERT with dropout.
_BYTES_FOR_A_UNIT, _BYTES_FOR_AN_ATTENTION_WEIGHT = 7, 14
PART = "part/"
ROWS = "unshortcut_rows"
_SUBMODULE = "unshortcut_objective"


@dataclass(frozen=True)
class Footprint:
    """A token passes `units` inputs or outputs of matrices, and `heads` attention heads, over all layers."""

    units: int
    heads: int

    @classmethod
    def of(cls, network: nn.Module) -> "Footprint | None":
        """None for a network that reads no tokens. Those for pictures often normalise over the whole batch."""
        modules = list(network.modules())
        model = next((each for each in modules if isinstance(each, PreTrainedModel)), None)
        if model is None or model.main_input_name != "input_ids":
            return None
        weights = (each.parameters(recurse=False) for each in modules if not isinstance(each, nn.Embedding))
        config = model.config.get_text_config()
        return cls(
            units=sum(max(weight.shape) for own in weights for weight in own if weight.ndim == 2),
            heads=getattr(config, "num_attention_heads", 0) * getattr(config, "num_hidden_layers", 0),
        )

    def of_rows(self, lengths: np.ndarray) -> np.ndarray:
        """In bytes."""
        lengths = lengths.astype(float).clip(min=1)
        return lengths * (_BYTES_FOR_A_UNIT * self.units + _BYTES_FOR_AN_ATTENTION_WEIGHT * self.heads * lengths)

    def divide(self, lengths: np.ndarray) -> list[np.ndarray]:
        """The positions in each part. Every process cuts at the same places, since they take each pass together."""
        order = np.argsort(-lengths, kind="stable")
        sizes = np.max(processes.gather(self.of_rows(lengths[order])), axis=0)
        cuts = [0]
        for row, size in enumerate(sizes[1:], 1):
            padded = sizes[cuts[-1]]
            is_full = padded * (row - cuts[-1] + 1) > _MOST_BYTES
            if is_full or (padded - size) * (len(sizes) - row) > _BYTES_WORTH_A_PART:
                cuts.append(row)
        return np.split(order, cuts[1:])


class Trainer(transformers.Trainer):
    """Takes everything that `transformers.Trainer` takes, and an `objective` for the training loss.

    Evaluation, prediction and the saved model are those of the plain model. The training set needs a length, since
    the objective knows its rows by their positions.
    """

    # `compute_loss` divides by the rows of the whole update itself, which is right for a short last batch too.
    loss_is_scaled_for_ga = True

    def __init__(self, *args: Any, objective: Objective | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._has_own_optimizer = self.optimizer is not None
        self.objective = Objective() if objective is None else objective

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.train_dataset, IterableDataset) or not hasattr(self.train_dataset, "__len__"):
            raise InputError("unshortcut.Trainer needs a training set with a length, not a stream.")
        if self.model_init is not None or self.args.train_sampling_strategy == "batch_rebalance":
            raise InputError("unshortcut.Trainer does not support `model_init` or the batch_rebalance sampler.")
        self.objective.prepare(self.model, len(self.train_dataset))
        self.objective.to(self.args.device)
        if not self.objective.state_dict():
            return super().train(*args, **kwargs)
        if self._has_own_optimizer:
            raise InputError(
                "This objective has weights that your optimiser lacks. Pass `optimizer_cls_and_kwargs` instead."
            )
        # Only what is inside the model is optimised, clipped, synchronised and checkpointed.
        self.model.add_module(_SUBMODULE, self.objective)
        try:
            return super().train(*args, **kwargs)
        finally:
            delattr(self.model, _SUBMODULE)

    def get_train_dataloader(self) -> DataLoader:
        loader: DataLoader = DataLoader(
            range(len(self.train_dataset)),  # type: ignore[arg-type]
            batch_size=self._train_batch_size,
            sampler=self._get_train_sampler(),
            collate_fn=_CollateWithRows(
                self.train_dataset, self._get_collator_with_removed_columns(self.data_collator)
            ),
            drop_last=self.args.dataloader_drop_last,
            num_workers=self.args.dataloader_num_workers,
            pin_memory=self.args.dataloader_pin_memory,
            persistent_workers=self.args.dataloader_persistent_workers,
            prefetch_factor=self.args.dataloader_prefetch_factor,
            worker_init_fn=partial(
                transformers.trainer_utils.seed_worker,
                num_workers=self.args.dataloader_num_workers,
                rank=self.args.process_index,
            ),
        )
        return self.accelerator.prepare(loader)

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, int]:
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        self.objective.step = self.state.global_step
        self.objective.begin_update(batches)
        return batches, sum(len(batch[ROWS]) for batch in batches)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        parts = {f"{PART}{name}": value for name, value in self.objective.take_recorded().items()}
        super().log(logs | parts, *args, **kwargs)

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if ROWS not in inputs:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        features = {name: value for name, value in inputs.items() if name not in (ROWS, "labels")}
        self.objective.check_batch(inputs["labels"], inputs[ROWS])
        losses: Tensor = self.objective(model, features, inputs["labels"], inputs[ROWS])
        if not losses.isfinite().all():
            raise RunError(
                f"The loss stopped being a number at step {self.state.global_step + 1}. "
                "Lower the learning rate, or train in fp32."
            )
        return losses.sum() / (num_items_in_batch or len(losses))


@dataclass
class _CollateWithRows:
    """Runs the user's collator as it is, then adds which rows it was given."""

    dataset: Any
    collate: Callable[[list[Any]], Any]

    def __call__(self, rows: list[int]) -> dict[str, Any]:
        return {**self.collate([self.dataset[row] for row in rows]), ROWS: torch.tensor(rows)}
