"""Corrections of the baseline's logits that need no training. A method has to beat these to be worth its time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from unshortcut import files
from unshortcut.errors import InputError
from unshortcut.options import PRIORS
from unshortcut.results.plain import from_plain, to_plain
from unshortcut.targets import TARGETS, Choice, OneOf, Target

STRENGTHS = tuple(step / 10 for step in range(11))


@dataclass(frozen=True, kw_only=True)
class Corrections:
    class_shares: tuple[float, ...]
    prior: str
    strength: float = 0.5
    task: str = "one_of"

    @classmethod
    def of(cls, train: Target, prior: str) -> "Corrections":
        if prior != "train" and not isinstance(train, OneOf):
            raise InputError(f"--prior {prior} evens out classes, so it needs one class for each row.")
        shares = train.shares if isinstance(train, OneOf) else train.prior
        return cls(class_shares=tuple(shares.tolist()), prior=prior, task=train.name)

    @property
    def plain_model(self) -> str:
        """The model without debiasing that expects the same class shares as the debiased one."""
        return "baseline" if self.prior == "train" else "rebalanced"

    def rebalanced(self, logits: np.ndarray) -> np.ndarray:
        return logits - self._log_shares

    def adjusted(self, logits: np.ndarray, shortcut: np.ndarray, strength: float) -> np.ndarray:
        """`strength` scales only what the shortcut adds to the class shares, so at 0 this is the plain model."""
        plain = logits if self.prior == "train" else self.rebalanced(logits)
        return plain - strength * (TARGETS[self.task].logits_of(shortcut) - self._log_shares)

    def tuned(self, by_seed: Sequence[np.ndarray], shortcut: np.ndarray, valid: Target) -> "Corrections":
        """With the strength that has the highest sum of ordinary and shortcut-neutral accuracy on validation rows."""
        ordinary = None if self.prior == "train" else valid.balancing_weights
        neutral = valid.neutral_weights(shortcut)

        def merit(strength: float) -> float:
            right = [valid.is_right(valid.decisions(self.adjusted(logits, shortcut, strength))) for logits in by_seed]
            return sum(np.average(each, weights=ordinary) + np.average(each, weights=neutral) for each in right)

        return replace(self, strength=max(STRENGTHS, key=merit))

    def save(self, path: Path) -> None:
        files.write_json(path, to_plain(self))

    @classmethod
    def load(cls, path: Path, classes: int) -> "Corrections":
        with files.reading(path):
            found = from_plain(cls, files.read_json(path))
            shares = 1 if TARGETS[found.task] is Choice else classes
            if len(found.class_shares) != shares or found.prior not in PRIORS:
                raise ValueError("its values do not fit the run")
            return found

    @cached_property
    def _log_shares(self) -> np.ndarray:
        return TARGETS[self.task].logits_of(np.clip(self.class_shares, 1e-6, 1))
