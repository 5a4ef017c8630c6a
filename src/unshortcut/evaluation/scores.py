"""One model's scores on one test set, each with its interval and its paired gain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from unshortcut.data.examples import Examples
from unshortcut.data.splits import link_rows
from unshortcut.evaluation.groups import Groups
from unshortcut.metrics.bootstrap import Bootstrap, interval
from unshortcut.metrics.robustness import cluster_cells, neutral_weights
from unshortcut.results import ClassResult, GroupResult, ModelResult, Score

_MOST_CLASSES_WITH_GROUP_RATES = 20

Draws = dict[Any, np.ndarray]
"""Bootstrap draws by metric: a name, or a tuple of a name and the class or group that it is for."""


@dataclass(frozen=True, eq=False)
class TestSet:
    """`shortcut` and all logits are over the model's classes, which the labels here may merge."""

    data: Examples
    groups: Groups = field(default_factory=dict)
    shortcut: np.ndarray | None = None
    clusterings: Sequence[np.ndarray] = ()

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(link_rows(self.data)[0])

    @cached_property
    def hard(self) -> np.ndarray | None:
        return None if self.shortcut is None else self.predictions(self.shortcut) != self.data.labels

    @cached_property
    def neutral_weights(self) -> np.ndarray | None:
        if self.shortcut is None:
            return None
        return neutral_weights(self.shortcut @ np.eye(len(self.data.classes))[self.data.from_model], self.data.labels)

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return self.data.from_model[logits.argmax(axis=1)]

    def draws(self, logits: np.ndarray, *, ranked: bool = True) -> Draws:
        """`ranked` is False when the logits only mark a predicted class, and so give no AUC."""
        labels, predictions, bootstrap = self.data.labels, self.predictions(logits), self.bootstrap
        correct, classes = predictions == labels, len(self.data.classes)
        draws: Draws = {"accuracy": bootstrap.mean(correct), "balanced_accuracy": bootstrap.macro_mean(correct, labels)}
        if ranked:
            draws["auc"] = bootstrap.auc(self._log_odds(logits), labels)
        if self.hard is not None:
            draws["hard_accuracy"] = bootstrap.mean(correct, self.hard)
            draws["easy_accuracy"] = bootstrap.mean(correct, ~self.hard)
            draws["neutral_accuracy"] = bootstrap.mean(correct, self.neutral_weights)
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
        if self.groups:
            draws["worst_group_accuracy"] = np.fmin.reduce([draws["accuracy", name] for name in self.groups])
        return draws

    @property
    def classes_with_rates(self) -> range:
        return range(len(self.data.classes) if len(self.data.classes) <= _MOST_CLASSES_WITH_GROUP_RATES else 0)

    def result(
        self, by_seed: Sequence[Draws], plain: Sequence[Draws] | None, strength: float | None = None
    ) -> ModelResult:
        def of(key: Any, rows: int | None = None) -> Any:
            if key not in by_seed[0]:
                return None
            return score([draws[key] for draws in by_seed], [draws[key] for draws in plain] if plain else None, rows)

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
        worst = min(groups, key=lambda name: groups[name].accuracy.value, default=None)
        return ModelResult(
            accuracy=of("accuracy", len(data)),
            balanced_accuracy=of("balanced_accuracy", len(data)),
            auc=of("auc"),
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
        )

    def _log_odds(self, logits: np.ndarray) -> np.ndarray:
        """Scores that rank as the probabilities of this set's classes do, but do not round to 1."""
        logits = logits.astype(float)
        if len(self.data.classes) < logits.shape[1]:
            logits = np.column_stack(
                [logsumexp(logits[:, self.data.from_model == k], axis=1) for k in range(len(self.data.classes))]
            )
        rest = np.sort(logits, axis=1)[:, :-1]
        log_odds = logits - logsumexp(logits, axis=1, keepdims=True)
        is_top = logits == logits.max(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.where(
                is_top, logits - logsumexp(rest, axis=1, keepdims=True), log_odds - np.log1p(-np.exp(log_odds))
            )


def against_first(draws: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, dict[str, Score | None]]:
    """Each system's scores from their draws, with the gains of the others over the first."""
    first = next(iter(draws.values()))
    return {
        name: {metric: score([each], None if own is first else [first[metric]]) for metric, each in own.items()}
        for name, own in draws.items()
    }


def score(
    by_seed: Sequence[np.ndarray], plain: Sequence[np.ndarray] | None = None, rows: int | None = None
) -> Score | None:
    """The mean over seeds of these draws. None if some seed has no value, as for the precision of an unused class."""
    draws = np.array(by_seed)
    if np.isnan(draws[:, 0]).any():
        return None
    gain = score(list(draws - np.array(plain))) if plain else None
    mean = draws.mean(axis=0)
    return Score(float(mean[0]), interval(mean, rows), draws[:, 0].tolist(), gain)
