"""The rows and the steps that training a generator and training a captioner share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.core import files
from unshortcut.core.console import note, say
from unshortcut.core.flags import flag
from unshortcut.core.settings import Counterfactual, GeneratorSettings, Schedule
from unshortcut.generation.generator import PADDING, Generator
from unshortcut.generation.objectives import Critic, objective_for
from unshortcut.generation.options import CounterfactualOptions
from unshortcut.models.encoded import Encoded, map_rows
from unshortcut.runs.folder import RunFolder, save_result
from unshortcut.training.fit import FitEnvironment, fit
from unshortcut.training.validation import Validation

_TARGET_LENGTH_BANDS = 8
_WARM_UP_SHARE = 0.25


class Triples(Encoded):
    """An input, a treatment and a target for each row."""

    def __init__(self, sources: Encoded, treatments: np.ndarray, targets: Encoded) -> None:
        self.sources, self.treatments, self.targets = sources, treatments, targets
        self.lengths = sources.lengths + targets.lengths
        self.truncated = sources.truncated + targets.truncated

    @property
    def sort_keys(self) -> np.ndarray:
        """Both sides are padded, so rows with the same total can still waste much."""
        edges = np.quantile(self.targets.lengths, np.linspace(0, 1, _TARGET_LENGTH_BANDS + 1)[1:-1])
        return np.searchsorted(edges, self.targets.lengths) * (self.lengths.max() + 1) + self.sources.lengths

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        targets = self.targets.batch(rows)
        return {
            **self.sources.batch(rows),
            "treatments": torch.from_numpy(self.treatments[rows]),
            "targets": targets["input_ids"].masked_fill(targets["attention_mask"] == 0, PADDING),
        }


def row_losses(generator: nn.Module, rows: Encoded, device: torch.device, title: str) -> np.ndarray:
    return map_rows(generator, rows, device, lambda batch: generator(**batch)["nll"], title)


@dataclass(frozen=True)
class LikelihoodValidation(Validation):
    """Every objective keeps the epoch under which the real held-out targets are likeliest."""

    def outputs(self, network: nn.Module, device: torch.device) -> np.ndarray:
        return row_losses(network, self.encoded, device, "Validating")

    def score(self, outputs: np.ndarray) -> tuple[float, ...]:
        return (-float(outputs.mean()),)

    def figures(self, outputs: np.ndarray) -> dict[str, float]:
        return {"validation_loss": float(outputs.mean())}


def resolve_objective(
    options: CounterfactualOptions, schedule: Schedule, rows: int, *, balanced: bool
) -> Counterfactual:
    steps, is_plain = schedule.steps(rows), options.method == "mle"
    warm_up = int(_WARM_UP_SHARE * steps) if options.warm_up is None else options.warm_up
    if not is_plain and warm_up >= steps:
        note(f"All {steps:,} updates are within {flag('--warm-up', warm_up)}, so this is plain MLE.")
    alpha = int(not is_plain) if options.alpha is None else options.alpha
    return Counterfactual(
        method=options.method,
        alpha=alpha,
        estimator=options.estimator,
        warm_up=warm_up,
        balanced=balanced,
        gumbel_temperature=options.gumbel_temperature,
    )


def recipe(train: Triples, valid: Triples, settings: GeneratorSettings, critic: Critic | None) -> dict[str, Any]:
    """The keyword arguments of `fit`, but for the environment."""
    return {
        "objective": objective_for(settings.objective, train.treatments, critic),
        "validation": LikelihoodValidation(valid, after_step=settings.objective.warm_up),
        "schedule": settings.schedule,
        "seed": settings.seed,
        "balanced": settings.objective.balanced,
    }


def train_and_export(
    generator: Generator, train: Triples, recipe: dict[str, Any], folder: RunFolder, environment: FitEnvironment
) -> None:
    if train.truncated:
        note(f"{train.truncated:,} training texts were cut to {generator.tokenizer.model_max_length} tokens.")
    say(f"{environment.title}: training on {len(train):,} rows ({environment.device.type}).")
    environment = replace(environment, folder=folder.checkpoints / "generator")
    result, _ = fit(generator, train, train.treatments, **recipe, environment=environment)

    def save(path: Path) -> None:
        generator.save(path)
        save_result(path, result)

    files.write_for_all(folder.exported_model, save)


def helper_environment(environment: FitEnvironment, title: str, folder: RunFolder) -> FitEnvironment:
    return FitEnvironment(
        device=environment.device, title=title, folder=folder.checkpoints / title.lower().replace(" ", "-")
    )
