"""The trainer of our own runs: its rows are encoded already, and it takes the fast paths of a CPU."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unshortcut import processes
from unshortcut.models.speed import faster
from unshortcut.runs import arrays
from unshortcut.training import sparse
from unshortcut.training.batching import Batches
from unshortcut.training.objective import Objective
from unshortcut.training.parts import Footprint
from unshortcut.training.trainer import ROWS, Trainer
from unshortcut.training.validation import weights_of

_PARTS = "unshortcut_parts"


class EncodedTrainer(Trainer):
    def __init__(self, network: nn.Module, args: Any, batches: Batches, objective: Objective, optimizer: str) -> None:
        self._batches, self._footprint = batches, Footprint.of(network) if args.use_cpu else None
        self._table = sparse.large_word_table(network) if optimizer == "sparse-adamw" else None
        custom: Any = None
        if self._table is not None:
            custom = sparse.SparseAdamW, {"lr": args.learning_rate, "table": self._table}
        elif optimizer == "adamp":
            from pytorch_optimizer import AdamP

            custom = AdamP, {"lr": args.learning_rate}
        rows = range(len(batches.encoded))
        super().__init__(network, args, batches.collate, rows, objective=objective, optimizer_cls_and_kwargs=custom)
        objective.mixed_precision = self.accelerator.autocast

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # Processes exchange dense gradients. The optimiser takes either kind, with the same result.
        table = self._table if processes.count() == 1 else None
        with nullcontext() if table is None else sparse.sparse_gradients(self.model, table):
            return super().train(*args, **kwargs)

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, int]:
        batches = list(islice(epoch_iterator, num_batches))
        parts = list(map(self._divided, batches))
        _, rows = super().get_batch_samples(chain.from_iterable(parts), sum(map(len, parts)), device)
        return [batch | {_PARTS: own} for batch, own in zip(batches, parts, strict=True)], rows

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        step = super().training_step
        return torch.stack([step(model, part, num_items_in_batch) for part in inputs[_PARTS]]).sum()

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with faster(self.args.device):
            return super().compute_loss(model, inputs, *args, **kwargs)

    def _divided(self, batch: dict[str, Tensor]) -> list[dict[str, Tensor]]:
        rows, lengths = batch[ROWS], self._batches.encoded.lengths
        if self._footprint is None or len(parts := self._footprint.divide(lengths[rows.numpy()])) == 1:
            return [batch]
        return [self._batches.collate(rows[part].tolist()) | {ROWS: rows[part]} for part in parts]

    def _clip_grad_norm(self, model: nn.Module) -> Tensor:
        if self._table is None:
            return super()._clip_grad_norm(model)
        return sparse.clip_gradients(model, self.args.max_grad_norm)

    def _get_train_sampler(self, train_dataset: Any = None) -> Batches:
        return self._batches

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        """The weights under their names in memory: `save_pretrained` renames some, which a resume would miss."""
        arrays.save(Path(output_dir, "model.safetensors"), weights_of(self.model))
