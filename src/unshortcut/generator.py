"""Counterfactual generators of text. These are the twins of `unshortcut generator train` and `augment`."""

from unshortcut.generation.results import Augmentation, GeneratorResults
from unshortcut.generation.texts.augment import augment
from unshortcut.generation.texts.train import train

__all__ = ["Augmentation", "GeneratorResults", "augment", "train"]
