"""`transformers.Trainer` with a pluggable objective."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from unshortcut.errors import InputError, RunError
from unshortcut.training.objective import Objective

PART = "part/"
ROWS = "unshortcut_rows"
_SUBMODULE = "unshortcut_objective"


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
