"""Captioners that are trained not to hallucinate. These are the twins of `unshortcut captioner train` and `score`."""

from unshortcut.jobs.captioner.score import score
from unshortcut.jobs.captioner.train import train
from unshortcut.results.generation import CaptionResults

__all__ = ["CaptionResults", "score", "train"]
