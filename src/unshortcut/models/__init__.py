"""Text and image classifiers behind one interface."""

from collections.abc import Sequence
from pathlib import Path

from unshortcut.models.classifier import Classifier
from unshortcut.models.images import ImageClassifier
from unshortcut.models.text import TextClassifier
from unshortcut.settings import ModelChoice

_KINDS: dict[str, type[Classifier]] = {"text": TextClassifier, "image": ImageClassifier}


def new_classifier(
    choice: ModelChoice, modality: str, classes: Sequence[str], seed: int, *, separate_pairs: bool = True
) -> Classifier:
    """The chosen model with a head for these classes, ready to train."""
    classifier = _KINDS[modality](choice, seed=seed)
    classifier.fit_head_to(classes)
    if separate_pairs:
        classifier.separate_pairs()
    return classifier


def saved_classifier(folder: str | Path, modality: str, *, freeze: bool = False, trust: bool = False) -> Classifier:
    """A trained classifier, as it is."""
    return _KINDS[modality](ModelChoice(name=str(folder), freeze=freeze, trust=trust))
