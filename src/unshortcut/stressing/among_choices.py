"""What it means for the answer to stay the same, when it is one of a row's choices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unshortcut.data.choices import CHOICES
from unshortcut.edits.base import Row
from unshortcut.stressing.effects import Pairs

OUTCOMES = "the edited choice", "another choice"


def compared(pairs: Pairs, rows: Sequence[Row], edited: Sequence[Row], *, may_harm: bool) -> Pairs:
    """If an edit changes one choice, the question is whether that wins. If it moves them, each is followed.

    An edit that `may_harm` a choice is only judged by the wins that it brings.
    """
    old, new = (np.array([row[CHOICES] for row in each], dtype=object) for each in (rows, edited))
    if ((old != new).sum(axis=1) == 1).all():
        is_edited = old != new

        def outcomes(probabilities: np.ndarray) -> np.ndarray:
            # A tie is no win.
            both = np.column_stack([probabilities[is_edited], (probabilities * ~is_edited).max(axis=1) * (1 + 1e-6)])
            return both / both.sum(axis=1, keepdims=True)

        before, after = outcomes(pairs.before), outcomes(pairs.after)
        control = None if pairs.control is None else outcomes(pairs.control)
        return replace(pairs, classes=OUTCOMES, before=before, after=after, control=control, only_gains=may_harm)
    if all(set(one) == set(other) for one, other in zip(old, new, strict=True)):
        moved = np.array(
            [list(map(after.index, before)) for before, after in zip(old.tolist(), new.tolist(), strict=True)]
        )
        # Rounding keeps two choices that a model scores alike from parting by their places in a batch.
        return replace(pairs, before=pairs.before.round(5), after=np.take_along_axis(pairs.after, moved, 1).round(5))
    return pairs
