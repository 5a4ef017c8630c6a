"""The steps that training a generator and training a captioner share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.console import note, say
from unshortcut.generation.critic import Critic
from unshortcut.generation.generator import Generator
from unshortcut.generation.objectives import objective_for
from unshortcut.generation.rows import LikelihoodValidation, Triples
from unshortcut.methods.workbench import RESULT_FILE
from unshortcut.results import to_plain
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import DEFAULT_ALPHAS, Counterfactual, GeneratorSettings, Schedule
from unshortcut.training.fit import Session, fit

_WARM_UP_SHARE = 0.25


def resolve_objective(
    method: str, alpha: float | None, warm_up: int | None, schedule: Schedule, rows: int, **rest: Any
) -> Counterfactual:
    steps = schedule.steps(rows)
    objective = Counterfactual(
        method=method,
        alpha=DEFAULT_ALPHAS.get(method, 0) if alpha is None else alpha,
        warm_up=int(_WARM_UP_SHARE * steps) if warm_up is None else warm_up,
        **rest,
    )
    if method != "mle" and objective.warm_up >= steps:
        note(f"All {steps:,} updates are within --warm-up {objective.warm_up:,}, so this is plain MLE.")
    return objective


def recipe(train: Triples, valid: Triples, settings: GeneratorSettings, critic: Critic | None) -> dict[str, Any]:
    """The keyword arguments of `fit`, but for the session."""
    return {
        "objective": objective_for(settings.objective, train.treatments, critic),
        "validation": LikelihoodValidation(valid, valid.treatments, after_step=settings.objective.warm_up),
        "schedule": settings.schedule,
        "seed": settings.seed,
        "balanced": settings.objective.balanced,
    }


def train_and_export(
    generator: Generator, train: Triples, recipe: dict[str, Any], folder: RunFolder, session: Session
) -> None:
    if train.truncated:
        note(f"{train.truncated:,} training texts were cut to {generator.tokenizer.model_max_length} tokens.")
    say(f"{session.title}: training on {len(train):,} rows ({session.device.type}).")
    session = replace(session, folder=folder.checkpoints / "generator")
    result, _ = fit(generator, train, train.treatments, **recipe, session=session)

    def save(path: Path) -> None:
        generator.save(path)
        files.write_json(path / RESULT_FILE, to_plain(result))

    files.write_for_all(folder.exported_model, save)


def helper_session(session: Session, title: str, folder: RunFolder) -> Session:
    return Session(device=session.device, title=title, folder=folder.checkpoints / title.lower().replace(" ", "-"))
