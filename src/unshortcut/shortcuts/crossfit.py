"""Shortcut models that are a featuriser and a learner, fitted once for each fold."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from unshortcut.core.console import progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.results.audit import Cue
from unshortcut.core.spec import Shortcut
from unshortcut.core.threads import side_by_side
from unshortcut.data.labels import ClassNames
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.base import OutOfFold, ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.probabilities import OnDemand, Probabilities, are_many, on_demand
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import assign_folds

_MOST_ROWS_IN_THREADS = 2_500_000
# A model of the whole input is only shown for comparison, and nothing is trained against it.
_ROWS_FOR_THE_TASK = 50_000


class CrossFitted(ShortcutModel):
    """New rows get the mean of the fold models' probabilities.

    With `+against-rest=CLASS` it learns that class against the rest, whose probability is split equally.
    """

    options: ClassVar[tuple[str, ...]] = ("folds", "against-rest")
    folds_in_threads: ClassVar[bool] = False
    _singled_out: int | None = None

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        self.folds = self.whole_number("folds", 5, least=2)
        name = spec.options.get("against-rest")
        if name is not None:
            self._singled_out = ClassNames(config.classes).find(name)
            if self._singled_out is None:
                raise InputError(f"`{spec}`: {name!r} is not one of the classes, {listed(config.classes)}.")
        self.n_targets = len(config.classes) if self._singled_out is None else 2

    @abstractmethod
    def features(self, data: Examples, *, fitting: bool) -> Any:
        """What the learner sees, computed without the labels. When `fitting`, vocabularies and scales are learned."""

    @abstractmethod
    def fit_fold(self, features: Any, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        """Learn the `targets` of these `rows` of the features."""

    def fit_labels(self, features: Any, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Iterator[Arrays]:
        """A yes-or-no model for each column of `labels`."""
        return (self.fit_fold(features, rows, has, groups) for has in labels.T)

    @abstractmethod
    def predict_fold(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray: ...

    def cues(self, features: Any, data: Examples) -> list[Cue]:
        return []

    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        features = self.features(data, fitting=True)
        labels = data.target.labels
        targets = labels if self._singled_out is None else (labels == self._singled_out).astype(int)
        folds, fold_of = np.unique(assign_folds(groups, data.target.strata, self.folds), return_inverse=True)
        if len(folds) < 2:
            raise InputError(f"{data.name} has too few different rows to test `{self.spec}` on unseen ones.")

        def fit(fold: int) -> Arrays:
            rows = np.flatnonzero(fold_of != fold)
            if self.is_task and len(rows) > _ROWS_FOR_THE_TASK and not are_many(self.n_targets):
                rows = np.sort(np.random.default_rng(fold).choice(rows, _ROWS_FOR_THE_TASK, replace=False))
            return self.fit_fold(features, rows, targets[rows], groups[rows])

        # Sparse products use one core each, so their folds run side by side.
        at_once = _MOST_ROWS_IN_THREADS // len(data) if self.folds_in_threads else 1
        with progress(f"Fitting {self.name}", len(folds)) as advance:
            for fold, learned in enumerate(side_by_side(fit, range(len(folds)), at_once)):
                self.arrays |= arrays.nest(f"fold{fold}", learned)
                advance(1)
        return OutOfFold(self.out_of_fold(features, fold_of), self.cues(features, data))

    def predict(self, data: Examples) -> Probabilities | None:
        features = self.features(data, fitting=False)
        return None if features is None else self.mean_of_folds(features, len(data))

    @property
    def fold_models(self) -> list[Arrays]:
        return list(filter(None, (arrays.unnest(f"fold{fold}", self.arrays) for fold in range(self.folds))))

    def out_of_fold(self, features: Any, fold_of: np.ndarray) -> Probabilities:
        by_fold = [
            self.predict_fold(learned, features, np.flatnonzero(fold_of == fold))
            for fold, learned in enumerate(self.fold_models)
        ]
        return self._for_all_classes(np.vstack(by_fold, dtype=float)[np.argsort(fold_of, kind="stable").argsort()])

    def mean_of_folds(self, features: Any, n_rows: int) -> Probabilities:
        models = self.fold_models
        by_fold = (self.predict_fold(learned, features, np.arange(n_rows)).astype(float) for learned in models)
        return self._for_all_classes(reduce(np.add, by_fold) / len(models))

    def _for_all_classes(self, probabilities: np.ndarray) -> Probabilities:
        if self._singled_out is None:
            return probabilities
        classes = len(self.config.classes)
        each, side = probabilities / [classes - 1, 1], (np.arange(classes) == self._singled_out).astype(int)
        if are_many(classes):
            return OnDemand((len(each), classes), lambda rows: on_demand(each).logits(rows).take(side, axis=1))
        return each.take(side, axis=1)
