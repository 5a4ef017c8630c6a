"""One model's scores on one test set, each with its interval and its paired gain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from unshortcut.data.examples import Examples
from unshortcut.data.splits import link_rows
from unshortcut.evaluation.groups import Groups
from unshortcut.evaluation.leaning import Sides
from unshortcut.metrics.bootstrap import Bootstrap, interval
from unshortcut.metrics.robustness import cluster_cells, neutral_weights
from unshortcut.results import SMALLEST_GROUP, ClassResult, GroupResult, Leaning, ModelResult, Score

_MOST_CLASSES_WITH_GROUP_RATES = 20
_CELLS_IN_A_BLOCK = 2**20

Draws = dict[Any, np.ndarray]
"""Bootstrap draws by metric: a name, or a tuple of a name and the class or group that it is for."""


@dataclass(frozen=True, eq=False)
class TestSet:
    """`shortcut` and all logits are over the model's classes, which the labels here may merge."""

    data: Examples
    groups: Groups = field(default_factory=dict)
    shortcut: np.ndarray | None = None
    clusterings: Sequence[np.ndarray] = ()
    symmetric: bool = False

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(link_rows(self.data, symmetric=self.symmetric)[0])

    @cached_property
    def hard(self) -> np.ndarray | None:
        return None if self.shortcut is None else self.predictions(self.shortcut) != self.data.labels

    @cached_property
    def neutral_weights(self) -> np.ndarray | None:
        return None if self.shortcut is None else neutral_weights(self._merged(self.shortcut), self.data.labels)

    @cached_property
    def sides(self) -> Sides | None:
        """None unless the shortcut points both ways within some class."""
        sides = None if self.shortcut is None else Sides(self._merged(self.shortcut), self.data.labels)
        return sides if sides and sides.rows_away else None

    @cached_property
    def small_groups(self) -> list[str]:
        return [name for name, members in self.groups.items() if members.sum() < SMALLEST_GROUP]

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return self.data.from_model[logits.argmax(axis=1)]

    def draws(self, logits: np.ndarray, *, ranked: bool = True) -> Draws:
        """`ranked` is False when the logits only mark a predicted class, and so give no AUC."""
        labels, predictions, bootstrap = self.data.labels, self.predictions(logits), self.bootstrap
        correct, classes = predictions == labels, len(self.data.classes)
        draws: Draws = {"accuracy": bootstrap.mean(correct), "balanced_accuracy": bootstrap.macro_mean(correct, labels)}
        if ranked:
            draws["auc"] = bootstrap.auc(by_blocks(self._log_odds, logits), labels)
        if self.hard is not None:
            draws["hard_accuracy"] = bootstrap.mean(correct, self.hard)
            draws["easy_accuracy"] = bootstrap.mean(correct, ~self.hard)
            draws["neutral_accuracy"] = bootstrap.mean(correct, self.neutral_weights)
        if self.sides:
            draws["away"], draws["towards"] = self.sides.accuracies(correct, bootstrap)
            draws["gap"] = draws["towards"] - draws["away"]
            draws["beyond_chance"] = np.array(self.sides.is_beyond_chance(correct))
        if len(self.clusterings):
            by_clustering = [
                bootstrap.macro_mean(correct, cluster_cells(clusters, labels)) for clusters in self.clusterings
            ]
            draws["unbiased_accuracy"] = np.mean(by_clustering, axis=0)

        recall, precision = (bootstrap.cell_means(correct, cells, classes) for cells in (labels, predictions))
        shares = bootstrap.shares(predictions, classes)
        for k in range(classes):
            draws |= {
                ("recall", k): recall[:, k],
                ("precision", k): precision[:, k],
                ("predicted_share", k): shares[:, k],
            }
        for name, members in self.groups.items():
            draws["accuracy", name] = bootstrap.mean(correct, members)
            for k in self.classes_with_rates:
                draws["false_positive_rate", name, k] = bootstrap.mean(predictions == k, members & (labels != k))
        if large := [draws["accuracy", name] for name in self.groups if name not in self.small_groups]:
            draws["worst_group_accuracy"] = np.fmin.reduce(large)
        return draws

    @property
    def classes_with_rates(self) -> range:
        return range(len(self.data.classes) if len(self.data.classes) <= _MOST_CLASSES_WITH_GROUP_RATES else 0)

    def result(
        self, by_seed: Sequence[Draws], plain: Sequence[Draws] | None, strength: float | None = None
    ) -> ModelResult:
        def of(key: Any, rows: int | None, least: float = 0) -> Any:
            if key not in by_seed[0]:
                return None
            return score([draws[key] for draws in by_seed], [draws[key] for draws in plain or ()], rows, least)

        data, counts = self.data, self.data.class_counts.tolist()
        hard_rows = 0 if self.hard is None else int(self.hard.sum())
        groups = {
            name: GroupResult(
                rows=int(members.sum()),
                accuracy=of(("accuracy", name), members.sum()),
                false_positive_rate={
                    data.classes[k]: of(("false_positive_rate", name, k), (members & (data.labels != k)).sum())
                    for k in self.classes_with_rates
                },
            )
            for name, members in self.groups.items()
        }
        large = [name for name in groups if name not in self.small_groups]
        worst = min(large, key=lambda name: (groups[name].accuracy.value, groups[name].rows), default=None)
        leaning = None
        if sides := self.sides:
            gap = of("gap", min(sides.rows_towards, sides.rows_away), least=-1)
            leaning = Leaning(
                # The permutation test takes every row for independent, and the interval does not.
                found=all(draws["beyond_chance"] for draws in by_seed) and gap.interval[0] > 0,
                towards=of("towards", sides.rows_towards),
                away=of("away", sides.rows_away),
                gap=gap,
                rows_towards=sides.rows_towards,
                rows_away=sides.rows_away,
            )
        return ModelResult(
            accuracy=of("accuracy", len(data)),
            balanced_accuracy=of("balanced_accuracy", len(data)),
            auc=of("auc", min(filter(None, counts))),
            hard_accuracy=of("hard_accuracy", hard_rows),
            easy_accuracy=of("easy_accuracy", len(data) - hard_rows),
            neutral_accuracy=of("neutral_accuracy", len(data)),
            worst_group_accuracy=of("worst_group_accuracy", groups[worst].rows if worst else None),
            unbiased_accuracy=of("unbiased_accuracy", len(data)),
            worst_group=worst,
            strength=strength,
            classes={
                name: ClassResult(
                    rows=counts[k],
                    predicted_share=of(("predicted_share", k), len(data)),
                    precision=of(("precision", k), round(by_seed[0]["predicted_share", k][0] * len(data))),
                    recall=of(("recall", k), counts[k]),
                )
                for k, name in enumerate(data.classes)
            },
            groups=groups,
            leaning=leaning,
        )

    def _merged(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities of this set's classes."""
        into = self.data.from_model
        if len(into) == len(self.data.classes):
            return probabilities
        return probabilities @ sparse.csr_array((np.ones(len(into)), (np.arange(len(into)), into)))

    def _log_odds(self, logits: np.ndarray) -> np.ndarray:
        """Scores that rank as the probabilities of this set's classes do, but do not round to 1."""
        logits = logits.astype(float)
        if len(self.data.classes) < logits.shape[1]:
            logits = np.column_stack(
                [logsumexp(logits[:, self.data.from_model == k], axis=1) for k in range(len(self.data.classes))]
            )
        rest = np.partition(logits, -1, axis=1)[:, :-1]
        log_odds = logits - logsumexp(logits, axis=1, keepdims=True)
        is_top = logits == logits.max(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.where(
                is_top, logits - logsumexp(rest, axis=1, keepdims=True), log_odds - np.log1p(-np.exp(log_odds))
            )


def by_blocks(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """A function of rows, applied a few rows at a time, so that thousands of classes leave its temporaries small."""
    step = max(_CELLS_IN_A_BLOCK // arrays[0].shape[1], 1)
    starts = range(0, len(arrays[0]), step)
    return np.concatenate([function(*(array[start : start + step] for array in arrays)) for start in starts])


def against_first(
    draws: Mapping[str, Mapping[str, np.ndarray]], rows: Mapping[str, int] | None = None
) -> dict[str, dict[str, Score | None]]:
    """Each system's scores, with the others' gains over the first. `rows` is for the metrics that are shares."""
    first, rows = next(iter(draws.values())), rows or {}
    return {
        name: {
            metric: score([each], None if own is first else [first[metric]], rows.get(metric))
            for metric, each in own.items()
        }
        for name, own in draws.items()
    }


def score(
    by_seed: Sequence[np.ndarray], plain: Sequence[np.ndarray] | None = None, rows: int | None = None, least: float = 0
) -> Score | None:
    """The mean over seeds of these draws. None if some seed has no value, as for the precision of an unused class."""
    draws = np.array(by_seed)
    if np.isnan(draws[:, 0]).any():
        return None
    gain = score(list(draws - np.array(plain)), rows=rows, least=least - 1) if plain else None
    mean = draws.mean(axis=0)
    return Score(float(mean[0]), interval(mean, rows, least=least), draws[:, 0].tolist(), gain)
