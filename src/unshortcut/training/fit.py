"""Training one network on encoded rows, with validation, progress and resuming."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PrinterCallback, TrainerCallback, TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from unshortcut import files, processes
from unshortcut.console import progress, say
from unshortcut.errors import InputError, listed
from unshortcut.flags import several
from unshortcut.models import hub
from unshortcut.models.cores import giving_way
from unshortcut.models.devices import check_precision, choose_device
from unshortcut.models.encoded import Encoded
from unshortcut.options import TrainingOptions
from unshortcut.results.models import TrainingResult
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.settings import Schedule
from unshortcut.training.batching import Batches
from unshortcut.training.checkpoints import Checkpoints, step_of
from unshortcut.training.encoded_trainer import EncodedTrainer
from unshortcut.training.objective import Objective
from unshortcut.training.trainer import PART
from unshortcut.training.validation import KeepBest, Validation, set_weights, weights_of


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
    if schedule.batch_size % (parts := schedule.accumulation * processes.count()):
        raise InputError(
            f"--batch-size {schedule.batch_size} must be a multiple of {parts}: processes × --accumulation."
        )
    check_precision(schedule.precision, environment.device)
    if schedule.optimizer == "adamp" and not find_spec("pytorch_optimizer"):
        raise InputError("Training pictures from scratch uses AdamP: pip install pytorch-optimizer")
    if environment.report_to and (missing := set(environment.report_to) - set(get_available_reporting_integrations())):
        raise InputError(f"--report-to {listed(missing)}: transformers has no such logger, or it is not installed.")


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
