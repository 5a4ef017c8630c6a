"""Counterfactual generators of text. These are the twins of `unshortcut generator train` and `augment`."""

from unshortcut.jobs.generator.augment import augment
from unshortcut.jobs.generator.train import train
from unshortcut.results.generation import Augmentation, GeneratorResults

__all__ = ["Augmentation", "GeneratorResults", "augment", "train"]
