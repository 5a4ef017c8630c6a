"""Text and image classifiers behind one interface."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from unshortcut.core.settings import ModelChoice
from unshortcut.tasks.inputs import Modality
from unshortcut.tasks.targets import OneOf, Target

if TYPE_CHECKING:
    from unshortcut.models.classifier import Classifier


def new_classifier(
    choice: ModelChoice,
    modality: Modality,
    classes: Sequence[str],
    seed: int,
    *,
    separate_pairs: bool = True,
    target: type[Target] = OneOf,
) -> "Classifier":
    """The chosen model with a head for these classes, ready to train."""
    classifier = resolve_name(modality.classifier)(choice, seed=seed)
    classifier.fit_head_to(classes, target.problem_type)
    if separate_pairs:
        classifier.separate_pairs()
    return classifier


def saved_classifier(folder: str | Path, modality: Modality, *, freeze: bool = False) -> "Classifier":
    """A trained classifier, as it is."""
    return resolve_name(modality.classifier)(ModelChoice(name=str(folder), freeze=freeze))


def outside_classifier(name: str, modality: Modality) -> "Classifier":
    """Anyone's trained classifier, which will only be asked."""
    return resolve_name(modality.classifier)(ModelChoice(name=name), only_asked=True)
