"""The schedule that suits a model when the user does not give one."""

from dataclasses import replace
from typing import Any

from unshortcut.data.examples import Examples
from unshortcut.models import new_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.settings import ModelChoice, Schedule

_EASE_IN_STEPS = 100
_SMALL_MODEL_PARAMETERS = 40_000_000


def resolve_defaults(choice: ModelChoice, data: Examples, **given: Any) -> tuple[ModelChoice, Schedule]:
    """Load the model once, to see that it can be, and fill in all that the user left open."""
    classifier = new_classifier(choice, data.schema.modality, data.classes, seed=0)
    return classifier.resolved_choice, schedule_for(classifier, data.schema.modality, **given)


def default_ease_in(schedule: Schedule, rows: int, modality: str) -> int:
    """For text, 100 updates or about a third of a shorter run."""
    return min(_EASE_IN_STEPS, schedule.steps(rows) // 3) if modality == "text" else 0


def schedule_for(classifier: Classifier, modality: str, **given: Any) -> Schedule:
    choice = classifier.choice
    if choice.freeze:
        schedule = Schedule(epochs=30, learning_rate=3e-3, batch_size=64, patience=30)
    elif choice.from_scratch and modality == "image":
        schedule = Schedule(
            epochs=120, learning_rate=1e-3, batch_size=128, optimizer="adamp", decay="cosine", warmup=0, patience=120
        )
    elif choice.from_scratch:
        schedule = Schedule(epochs=10, learning_rate=5e-4)
    else:
        is_small = classifier.network.num_parameters() < _SMALL_MODEL_PARAMETERS
        is_vision_transformer = modality == "image" and hasattr(classifier.config, "num_attention_heads")
        schedule = Schedule(epochs=3, learning_rate=1e-4 if is_small and not is_vision_transformer else 3e-5)
    return overridden(schedule, **given)


def overridden(schedule: Schedule, **given: Any) -> Schedule:
    """`given` values that are not None replace the defaults."""
    if given.get("epochs") == 1:
        # Rows that are seen once cannot be overfitted, so dropout would only slow the learning.
        schedule = replace(schedule, dropout=False)
    return replace(schedule, **{name: value for name, value in given.items() if value is not None})
