"""The steps that training a generator and training a captioner share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.console import note, say
from unshortcut.generation.critic import Critic
from unshortcut.generation.generator import Generator
from unshortcut.generation.objectives import objective_for
from unshortcut.generation.options import CounterfactualOptions
from unshortcut.generation.rows import LikelihoodValidation, Triples
from unshortcut.runs.folder import RunFolder
from unshortcut.runs.saved import save_result
from unshortcut.settings import Counterfactual, GeneratorSettings, Schedule
from unshortcut.training.fit import FitEnvironment, fit

_WARM_UP_SHARE = 0.25


def resolve_objective(
    options: CounterfactualOptions, schedule: Schedule, rows: int, *, balanced: bool
) -> Counterfactual:
    steps, is_plain = schedule.steps(rows), options.method == "mle"
    warm_up = int(_WARM_UP_SHARE * steps) if options.warm_up is None else options.warm_up
    if not is_plain and warm_up >= steps:
        note(f"All {steps:,} updates are within --warm-up {warm_up:,}, so this is plain MLE.")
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
