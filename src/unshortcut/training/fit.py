"""Training one network on encoded rows, with validation, progress and resuming."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Sampler
from transformers import PrinterCallback, TrainerCallback, TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from unshortcut.core import files, processes
from unshortcut.core.console import progress, say
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import TrainingOptions
from unshortcut.core.results.models import TrainingResult
from unshortcut.core.settings import Schedule
from unshortcut.models import hub
from unshortcut.models.cores import giving_way
from unshortcut.models.devices import check_precision, choose_device
from unshortcut.models.encoded import Encoded
from unshortcut.models.speed import faster
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.training.checkpoints import Checkpoints, step_of
from unshortcut.training.objective import Objective
from unshortcut.training.optimisers import SparseAdamW, clip_gradients, large_word_table, sparse_gradients
from unshortcut.training.trainer import PART, ROWS, Footprint, Trainer
from unshortcut.training.validation import KeepBest, Validation, set_weights, weights_of

_BATCHES_SORTED_TOGETHER = 100
_PARTS = "unshortcut_parts"


class Batches(Sampler[int]):
    """Yields the rows so that each run of `batch_size` has similar lengths, and collates them.

    The last batch is filled up with random rows, so that every process and accumulation step gets an equal share.
    With `balanced`, the labels take turns: rows of a rare one repeat, and some of a common one wait for another epoch.
    """

    def __init__(
        self, encoded: Encoded, labels: np.ndarray, batch_size: int, seed: int, *, balanced: bool = False
    ) -> None:
        self.encoded, self.labels, self.batch_size, self.seed = encoded, labels, batch_size, seed
        self._strata = np.unique(labels, return_inverse=True)[1] if balanced else np.zeros(len(encoded), dtype=int)
        self.steps = math.ceil(len(encoded) / batch_size)
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        rng = np.random.default_rng([self.seed, epoch])
        by_length, keys, turns = np.empty(len(self), dtype=int), self.encoded.sort_keys, self._strata.max() + 1
        for stratum in range(turns):
            places = np.arange(stratum, len(self), turns)
            order = np.resize(rng.permutation(np.flatnonzero(self._strata == stratum)), len(places))
            pool = places // (_BATCHES_SORTED_TOGETHER * self.batch_size)
            by_length[places] = order[np.lexsort((keys[order], pool))]
        self._order = rng.permutation(by_length.reshape(self.steps, self.batch_size)).ravel()
        self._places = np.empty(len(self.encoded), dtype=int)
        self._places[self._order] = np.arange(len(self))
        self._draws = rng.integers(2**31, size=len(self.encoded))

    def __len__(self) -> int:
        return self.steps * self.batch_size

    def __iter__(self) -> Iterator[int]:
        return iter(self._order.tolist())

    def collate(self, rows: list[int]) -> dict[str, Tensor]:
        batch = self.encoded.batch(np.array(rows), self._draws[rows])
        self._expect_the_one_after(rows)
        return {**batch, "labels": torch.from_numpy(self.labels[rows])}

    def _expect_the_one_after(self, rows: list[int]) -> None:
        """The processes take turns. A wrong guess, as for a row that repeats, only wastes the preparation."""
        start = self._places[rows[0]] + len(rows) * processes.count()
        following = self._order[start : start + len(rows)]
        if len(following):
            self.encoded.expect(following, self._draws[following])


class EncodedTrainer(Trainer):
    def __init__(self, network: nn.Module, args: Any, batches: Batches, objective: Objective, optimizer: str) -> None:
        self._batches, self._footprint = batches, Footprint.of(network) if args.use_cpu else None
        self._table = large_word_table(network) if optimizer == "sparse-adamw" else None
        custom: Any = None
        if self._table is not None:
            custom = SparseAdamW, {"lr": args.learning_rate, "table": self._table}
        elif optimizer == "adamp":
            from pytorch_optimizer import AdamP

            custom = AdamP, {"lr": args.learning_rate}
        rows = range(len(batches.encoded))
        super().__init__(network, args, batches.collate, rows, objective=objective, optimizer_cls_and_kwargs=custom)
        objective.mixed_precision = self.accelerator.autocast

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # Processes exchange dense gradients. The optimiser takes either kind, with the same result.
        table = self._table if processes.count() == 1 else None
        with nullcontext() if table is None else sparse_gradients(self.model, table):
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
        return clip_gradients(model, self.args.max_grad_norm)

    def _get_train_sampler(self, train_dataset: Any = None) -> Batches:
        return self._batches

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        """The weights under their names in memory: `save_pretrained` renames some, which a resume would miss."""
        arrays.save(Path(output_dir, "model.safetensors"), weights_of(self.model))


@dataclass(frozen=True, kw_only=True)
class FitEnvironment:
    """Where and how a fit runs, as opposed to what it learns. Without a `folder` it cannot be resumed."""

    device: torch.device
    title: str = "Training"
    folder: Path | None = None
    report_to: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: TrainingOptions, schedule: Schedule, title: str = "Training") -> "FitEnvironment":
        """Raises now what `fit` would raise only when its turn came."""
        environment = cls(device=choose_device(options.device), title=title, report_to=several(options.report_to))
        _check_can_run(schedule, environment)
        return environment


def fit(
    network: nn.Module,
    encoded: Encoded,
    labels: np.ndarray,
    *,
    objective: Objective,
    validation: Validation,
    schedule: Schedule,
    seed: int,
    environment: FitEnvironment,
    balanced: bool = False,
) -> tuple[TrainingResult, np.ndarray]:
    """Leave the network with its best weights. Returns what was done, and its logits on the validation rows."""
    batches = Batches(encoded, labels, schedule.batch_size, seed, balanced=balanced)
    if not schedule.dropout:
        _switch_off_dropout(network)
    with ExitStack() as stack:
        folder = environment.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(hub.quiet())
        stack.enter_context(files.disk_errors())
        stack.enter_context(giving_way())
        trainer = EncodedTrainer(
            network, _arguments(schedule, batches, seed, environment, folder), batches, objective, schedule.optimizer
        )
        keep_best = KeepBest(
            trainer, validation, batches.steps, schedule.patience, environment.folder and folder / "best.safetensors"
        )
        checkpoints = Checkpoints(folder)
        first_step = step_of(checkpoints.latest) if checkpoints.latest else 0
        if first_step:
            say(f"{environment.title}: resuming from step {first_step:,}.")

        advance = stack.enter_context(progress(environment.title, trainer.args.max_steps, first_step))
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_Follow(batches, advance))
        trainer.add_callback(keep_best)
        if environment.folder:
            trainer.add_callback(checkpoints)
            stack.enter_context(checkpoints.saving_on_interrupt())
        trainer.train(resume_from_checkpoint=checkpoints.latest and str(checkpoints.latest))

    best = keep_best.best
    set_weights(network, arrays.unnest("weights", best))
    # Mixed precision wraps `forward`, and would otherwise stay on for predictions.
    trainer.accelerator.unwrap_model(network, keep_fp32_wrapper=False).eval()
    figures = validation.figures(best["logits"])
    result = TrainingResult(
        rows=len(encoded),
        steps=trainer.state.global_step,
        seconds=round(checkpoints.seconds, 2),
        resumed_from_step=first_step,
        best_step=int(best["step"]),
        validation_accuracy=figures.get("validation_accuracy"),
        validation_loss=figures["validation_loss"],
        losses=_loss_parts(trainer.state.log_history),
    )
    return result, best["logits"]


def fit_or_recall(
    key: tuple[object, ...], network: nn.Module, *rows: Any, environment: FitEnvironment, **recipe: Any
) -> None:
    """`fit`, for a model that runs share through the cache. `key` stands for its first weights and its rows."""
    varying = [value for value in recipe.values() if isinstance(value, Schedule | int)]
    entry = cache.entry("helpers", *key, *varying, environment.device.type, processes.count())

    def trained() -> Arrays:
        say(f"{environment.title}: training ({environment.device.type}).")
        with nullcontext(environment.folder) if environment.folder else cache.workspace(entry) as folder:
            fit(network, *rows, environment=replace(environment, folder=folder), **recipe)
        return weights_of(network)

    set_weights(network, cache.cached(entry, trained))
    network.eval()


def _check_can_run(schedule: Schedule, environment: FitEnvironment) -> None:
    parts = schedule.accumulation * processes.count()
    if schedule.batch_size % parts:
        raise InputError(
            f"{flag('--batch-size', schedule.batch_size)} must be a multiple of {parts}: processes × "
            f"{flag('--accumulation')}."
        )
    check_precision(schedule.precision, environment.device)
    if schedule.optimizer == "adamp" and not find_spec("pytorch_optimizer"):
        raise InputError("Training pictures from scratch uses AdamP: pip install pytorch-optimizer")
    if environment.report_to and (missing := set(environment.report_to) - set(get_available_reporting_integrations())):
        raise InputError(
            f"{flag('--report-to', listed(missing))}: transformers has no such logger, or it is not installed."
        )


def _loss_parts(history: list[dict[str, Any]]) -> list[dict[str, float]]:
    return [
        {"step": entry["step"], **parts}
        for entry in history
        if (parts := {name.removeprefix(PART): value for name, value in entry.items() if name.startswith(PART)})
    ]


def _switch_off_dropout(network: nn.Module) -> None:
    """Some models have dropout layers, and others keep a rate in an attribute. The saved config is not touched."""
    for module in network.modules():
        for name, value in list(vars(module).items()):
            if isinstance(value, float) and ("dropout" in name or (name == "p" and "Dropout" in type(module).__name__)):
                setattr(module, name, 0.0)


def _arguments(
    schedule: Schedule, batches: Batches, seed: int, environment: FitEnvironment, folder: Path
) -> TrainingArguments:
    arguments = TrainingArguments(
        output_dir=str(folder),
        run_name=environment.title,
        max_steps=schedule.steps(len(batches.encoded)),
        per_device_train_batch_size=schedule.batch_size // (schedule.accumulation * processes.count()),
        gradient_accumulation_steps=schedule.accumulation,
        learning_rate=schedule.learning_rate,
        lr_scheduler_type=schedule.decay,
        warmup_steps=schedule.warmup,
        weight_decay=schedule.weight_decay,
        bf16=schedule.precision == "bf16",
        fp16=schedule.precision == "fp16",
        seed=seed,
        use_cpu=environment.device.type == "cpu",
        dataloader_pin_memory=environment.device.type == "cuda",
        remove_unused_columns=False,
        save_strategy="no",
        logging_steps=20,
        report_to=list(environment.report_to),
        disable_tqdm=True,
    )
    # Several GPUs are for several processes. In one, Trainer would multiply the batch size by their number.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    # Without bf16 or fp16, it would take the precision from a launcher's ACCELERATE_MIXED_PRECISION.
    if schedule.precision == "fp32":
        arguments.mixed_precision = "no"
    return arguments


class _Follow(TrainerCallback):
    """Tells the batches the epoch, and the progress bar the step."""

    def __init__(self, batches: Batches, advance: Callable[[int], None]) -> None:
        self.batches, self.advance = batches, advance

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.batches.start_epoch(state.global_step // self.batches.steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.advance(1)
