"""Captioners that are trained not to hallucinate. These are the twins of `unshortcut captioner train` and `score`."""

from unshortcut.generation.captions.score import score
from unshortcut.generation.captions.train import train
from unshortcut.generation.results import CaptionResults

__all__ = ["CaptionResults", "score", "train"]
