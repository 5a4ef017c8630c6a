"""What `train` chooses where it is not told. docs/results.md has the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from unshortcut.edits.lessons import Lesson
from unshortcut.errors import InputError
from unshortcut.flags import several
from unshortcut.jobs.options import TrainOptions
from unshortcut.labelled.examples import Examples
from unshortcut.methods import find_method
from unshortcut.modalities import Modality
from unshortcut.models import new_classifier
from unshortcut.options import METHODS, DebiasingOptions, ScheduleOptions
from unshortcut.settings import Schedule, Settings
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.targets import ManyOf, OneOf

# Goes up when a default changes. A run records it, so that the command that started the run still resumes it.
EDITION = 3


def with_main_model(options: TrainOptions, modality: Modality, edition: int) -> TrainOptions:
    """As shortcut models see it.

    The first edition gave pairs the model of single inputs. Before the third, `shallow` had the usual learning rate.
    """
    options = replace(options, learning_rate=None) if edition < 3 else options
    return replace(options, model=options.model or modality.default_model(1)) if edition == 1 else options


def method_and_strength(edition: int, method: str | None, strength: float | None) -> tuple[str, float]:
    method = method or ("poe" if edition == 1 else next(iter(METHODS)))
    if strength is None:
        strength = 1 if edition == 1 else find_method(method).usual_strength
    return method, strength


def settings_for(
    options: TrainOptions,
    data: Examples,
    config: ShortcutConfig,
    shortcuts: Sequence[ShortcutModel],
    lessons: Sequence[Lesson],
    edition: int,
    started: Schedule | None,
) -> Settings:
    """Loads the model once, to see that it can be, and fills in all that was left open."""
    from unshortcut.training.hardware import suited

    modality = data.schema.modality
    classifier = new_classifier(config.model, modality, data.classes, seed=0, target=data.schema.target)
    usual = suited(classifier.usual_schedule, classifier.trainable, config.device, started)
    schedule = usual.overridden(**options.given(ScheduleOptions))
    usual_method = None if data.schema.target is OneOf else "poe"
    if any(each.spec.kind == "unknown" for each in shortcuts):
        usual_method = "cautious"
    method, strength = method_and_strength(
        edition, options.method or usual_method if shortcuts else "poe", options.strength
    )
    find_method(method).check_target(data.target, method, options.prior)
    if options.max_cost is not None and data.schema.target is ManyOf:
        raise InputError("--max-cost needs one right answer for each row. Lower --strength instead.")
    if "dirichlet_penalty" in options.given(DebiasingOptions) and data.schema.target is not OneOf:
        raise InputError("--dirichlet-penalty needs one class for each row. Other tasks have a simpler calibrator.")
    a_third = schedule.steps(min(options.max_rows or len(data), len(data))) // 3
    # A scorer of choices, or of many labels, keeps the shortcut that it learns while the loss eases in.
    ease_in = min(modality.most_ease_in_steps, a_third) if data.schema.target is OneOf else 0
    filled: dict[str, Any] = {
        "method": method,
        "strength": strength,
        "filler": str(options.filler),
        "ease_in": ease_in if options.ease_in is None else options.ease_in,
        "seeds": tuple(map(int, several(options.seeds))),
    }
    return Settings(
        **options.only(DebiasingOptions) | filled,
        shortcuts=tuple(each.name for each in shortcuts),
        edits=tuple(each.name for each in lessons),
        texture_model=config.texture_model if suits("texture", modality) else None,
        model=classifier.resolved_choice,
        schedule=schedule,
    )
