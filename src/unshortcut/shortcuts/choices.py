"""Choices: each is read as a row of its own, and a conditional logit learns which of a question's is right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import chi2

from unshortcut.calibration.base import log_loss_and_gradient
from unshortcut.core.errors import InputError
from unshortcut.core.results.audit import Cue
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import CHOICES
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts import cues
from unshortcut.shortcuts.adapted import Adapted
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.kinds.choices import ChoiceLength
from unshortcut.shortcuts.kinds.word_lists import OnMatches
from unshortcut.shortcuts.linear import OnIndicators, scale_of_cues
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import flattened, offered_in
from unshortcut.tasks.targets import Choice
from unshortcut.tasks.targets.choice import spread

_MOST_CUES = 16


class OfChoices(NamedTuple):
    """`features` has a row for each place that is `offered`, row by row."""

    features: Indicators
    offered: np.ndarray

    def of_rows(self, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        numbers = self.offered.cumsum().reshape(self.offered.shape) - 1
        return self.features.matrix[numbers[rows][self.offered[rows]]], self.offered[rows]


class OverChoices(Adapted):
    """Only `position` knows the order of the choices."""

    reader: OnIndicators

    def __init__(self, kind: type[ShortcutModel], spec: Shortcut, config: ShortcutConfig) -> None:
        # What is looked for in texts is looked for in the choices, and its name need not say so.
        within = {"column": CHOICES} if issubclass(kind, OnMatches) else {}
        super().__init__(kind, Shortcut(spec.kind, *spec.args, **within | dict(spec.options)), config)
        if within:
            self.spec = spec
        if spec.kind in ("column", "order") or CHOICES not in self.columns:
            raise InputError(
                f"`{spec}` is the same for all of a row's choices, so it cannot tell them apart. Try length, format, "
                "only:choices, overlap or words:A,B."
            )

    def prepare(self, data: Examples) -> None:
        self.reader.prepare(flattened(data))

    def features(self, data: Examples, *, fitting: bool) -> OfChoices:
        found = self.reader.features(flattened(data), fitting=fitting)
        assert found is not None
        return OfChoices(found, offered_in(data))

    def fit_fold(self, features: OfChoices, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        matrix, offered = features.of_rows(rows)
        is_telling = self.reader.tf_idf & _telling(matrix, offered, targets).is_significant
        scale = scale_of_cues(np.flatnonzero(is_telling), matrix.shape[1])
        weights = conditional_logit(matrix @ sparse.diags_array(scale), offered, targets, self.reader.inverse_penalty)
        return {"weights": (weights * scale).astype(np.float32)}

    def predict_fold(self, learned: Arrays, features: OfChoices, rows: np.ndarray) -> np.ndarray:
        matrix, offered = features.of_rows(rows)
        return Choice.probabilities(spread(matrix @ learned["weights"].astype(float), offered))

    def cues(self, features: OfChoices, data: Examples) -> list[Cue]:
        shown = self.reader.shown(flattened(data)) if isinstance(self.reader, ChoiceLength) else features.features
        found, listed = _telling(shown.matrix, features.offered, data.target.labels), list[np.ndarray]()
        differs, right, kept = found.differs.tocsc(), found.right.tocsc(), []
        for feature in np.argsort(-found.strength, kind="stable")[: found.is_significant.sum()]:
            rows, agreeing = (each.indices[slice(*each.indptr[feature : feature + 2])] for each in (differs, right))
            share, by_chance = len(agreeing) / len(rows), found.expected[feature] / len(rows)
            label = "right" if share > by_chance else "wrong"
            if label == "wrong":
                share, by_chance, agreeing = 1 - share, 1 - by_chance, np.setdiff1d(rows, agreeing)
            repeats = shown is features.features and any(cues.is_mostly_among(rows, other) for other in listed)
            if not (repeats or cues.is_faint(share, by_chance)):
                listed.append(rows)
                about = {"label": label, "rows": len(rows), "share": share, "by_chance": by_chance}
                kept.append(Cue(cue=shown.names[feature], **about, examples=list(map(data.show, agreeing[:2]))))
            if len(kept) == _MOST_CUES:
                break
        return kept

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        """For each choice of each row in turn."""
        return self.reader.rows_with(cues, flattened(data))

    def judged_rows(self, data: Examples) -> np.ndarray:
        """For something that is looked for, the rows in which a choice has it."""
        return np.unique(np.nonzero(offered_in(data))[0][self.reader.judged_rows(flattened(data))])

    def too_rare(self, data: Examples) -> list[str]:
        return self.reader.too_rare(flattened(data))


def conditional_logit(
    matrix: sparse.csr_array, offered: np.ndarray, labels: np.ndarray, inverse_penalty: float
) -> np.ndarray:
    """The w that minimises Σ −log softmax(x·w)_y + |w|² / 2C, over each row's choices (McFadden 1974)."""
    penalty, transposed = 1 / (inverse_penalty * len(labels)), matrix.T.tocsr()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = log_loss_and_gradient(spread(matrix @ weights, offered), labels)
        return loss + penalty * weights @ weights / 2, transposed @ slope[offered] + penalty * weights

    start = np.zeros(matrix.shape[1])
    if not len(start):
        return start
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x


class _Telling(NamedTuple):
    """(rows, features): where it `differs` between a row's choices, and where it is then in the `right` one."""

    differs: sparse.csr_array
    right: sparse.csr_array
    expected: np.ndarray
    strength: np.ndarray

    @property
    def is_significant(self) -> np.ndarray:
        return self.strength > chi2.isf(cues.FALSE_ALARMS / max(len(self.strength), 1), df=1)


def _telling(matrix: sparse.csr_array, offered: np.ndarray, labels: np.ndarray) -> _Telling:
    """A score test for each feature. If m of a row's n choices have it, the right one does with a chance of m / n."""
    rows, places = np.nonzero(offered)
    has, counts = (matrix != 0).astype(float), offered.sum(axis=1)
    chances = sparse.csr_array((1 / counts[rows], (rows, np.arange(len(rows))))) @ has
    chances.data[chances.data > 1 - 1e-9] = 0
    chances.eliminate_zeros()
    right = sparse.csr_array(has[places == labels[rows]].multiply(chances != 0))
    right.eliminate_zeros()
    expected, variance = chances.sum(axis=0), (chances - chances.power(2)).sum(axis=0)
    return _Telling(chances, right, expected, (right.sum(axis=0) - expected) ** 2 / variance.clip(min=1e-9))
