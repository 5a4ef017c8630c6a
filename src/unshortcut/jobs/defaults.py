"""What `train` chooses where it is not told. docs/results.md has the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from unshortcut.core.errors import InputError
from unshortcut.core.flags import several
from unshortcut.core.options import METHODS, DebiasingOptions, ScheduleOptions
from unshortcut.core.settings import Schedule, Settings
from unshortcut.debiasing import find_method
from unshortcut.edits.training import TrainingEdit
from unshortcut.jobs.options import TrainOptions
from unshortcut.models import new_classifier
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import ManyOf, OneOf


def continuing(options: TrainOptions, started: Settings) -> TrainOptions:
    """What is left open takes the value that the run was started with, so a new default never stops it resuming."""
    stored = started.schedule.only(ScheduleOptions)
    # Here None is no open choice, but the lack of a limit.
    del stored["max_steps"]
    stored |= {"model": started.model.name, "ease_in": started.ease_in}
    if options.shortcuts and started.shortcuts:
        stored |= {"method": started.method, "strength": started.strength}
    return replace(options, **{name: value for name, value in stored.items() if getattr(options, name) is None})


def settings_for(
    options: TrainOptions,
    data: Examples,
    config: ShortcutConfig,
    shortcuts: Sequence[ShortcutModel],
    lessons: Sequence[TrainingEdit],
    started: Schedule | None,
) -> Settings:
    """Loads the model once, to see that it can be, and fills in all that was left open."""
    from unshortcut.training.optimisers import suited

    modality = data.schema.modality
    classifier = new_classifier(config.model, modality, data.classes, seed=0, target=data.schema.target)
    usual = suited(classifier.usual_schedule, classifier.trainable, config.device, started)
    schedule = usual.overridden(**options.given(ScheduleOptions))
    method = (options.method or _usual_method(data, shortcuts)) if shortcuts else "poe"
    strength = find_method(method).usual_strength if options.strength is None else options.strength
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


def _usual_method(data: Examples, shortcuts: Sequence[ShortcutModel]) -> str:
    if any(each.spec.kind == "unknown" for each in shortcuts):
        return "cautious"
    return next(iter(METHODS)) if data.schema.target is OneOf else "poe"
