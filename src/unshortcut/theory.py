"""What MoCaD's theory says about a miscalibrated shortcut model, where the real signal is known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["DebiasingErrors", "debiasing_errors", "simulate"]


@dataclass(frozen=True)
class DebiasingErrors:
    """Shares of all rows. The first two add up to the share on which the debiased model and the signal disagree."""

    false_reversal: float
    false_agreement: float
    flipped: float


def debiasing_errors(plain: ArrayLike, debiased: ArrayLike, signal: ArrayLike) -> DebiasingErrors:
    """Compare the classes predicted by the plain model, the debiased model and the real signal alone.

    A false reversal: the plain model agreed with the signal, and debiasing flips it. A false agreement: it did not,
    and debiasing fails to bring it there.

    >>> debiasing_errors(plain=[0, 0, 1, 1], debiased=[0, 1, 1, 0], signal=[0, 0, 0, 0])
    DebiasingErrors(false_reversal=0.25, false_agreement=0.25, flipped=0.5)
    """
    was_right, is_right = np.equal(plain, signal), np.equal(debiased, signal)
    return DebiasingErrors(
        false_reversal=float(np.mean(was_right & ~is_right)),
        false_agreement=float(np.mean(~was_right & ~is_right)),
        flipped=float(np.mean(np.not_equal(plain, debiased))),
    )


def simulate(
    *, truth: float, reported: float, certainty: float = 0.5, rows: int = 100_000, seed: int = 0
) -> DebiasingErrors:
    """Ideal debiasing of two equally common classes, with a shortcut model that says `reported` where `truth` holds.

    Both are probabilities of class 0. The signal's top-class probability is uniform between `certainty` and 1, and
    favours each class equally often.

    >>> simulate(truth=0.8, reported=0.8).false_reversal
    0.0
    """
    if not (0 < truth < 1 and 0 < reported < 1 and 0.5 <= certainty < 1):
        raise ValueError("`truth` and `reported` lie strictly between 0 and 1, and `certainty` from 0.5 to below 1.")
    rng = np.random.default_rng(seed)
    top = rng.uniform(certainty, 1, rows)
    signal = np.where(rng.random(rows) < 0.5, top, 1 - top)
    both = signal * truth / (signal * truth + (1 - signal) * (1 - truth))
    # Dividing `both` by the reported probability favours class 0 exactly where it is the larger.
    return debiasing_errors(plain=both > 0.5, debiased=both > reported, signal=signal > 0.5)
