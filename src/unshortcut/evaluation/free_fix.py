"""What training gained beyond the free fix: the baseline, with the shortcut subtracted from its answers.

Subtracting more and more trades ordinary accuracy for robustness along a curve. A method earns its training only by
what it stands above that curve, at the same ordinary accuracy.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from unshortcut.core.results.base import Estimate
from unshortcut.core.results.models import FreeFix, TestResult
from unshortcut.evaluation.compare import STRENGTHS, Corrections, Logits
from unshortcut.evaluation.scores import TestSet
from unshortcut.metrics.bootstrap import interval
from unshortcut.shortcuts.probabilities import by_blocks


def against_free_fix(
    tests: Mapping[str, TestSet],
    logits: Mapping[str, Logits],
    scored: Mapping[str, TestResult],
    corrections: Corrections,
) -> list[FreeFix]:
    """For each challenge set or, if there is none, for each ordinary set weighted so that the shortcut is no help."""
    usable = [name for name, test in tests.items() if test.shortcut is not None]
    ordinary = [name for name in usable if not scored[name].challenge]
    if not ordinary:
        return []

    def draws(name: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Of the curve, (strengths, draws); and of the debiased model."""
        test, own = tests[name], logits[name]
        assert test.shortcut is not None
        curve = [
            _mean(
                test,
                metric,
                [
                    by_blocks(partial(corrections.adjusted, strength=strength), each, test.shortcut)
                    for each in own["baseline"]
                ],
            )
            for strength in STRENGTHS
        ]
        return np.array(curve), _mean(test, metric, own["debiased"])

    found = []
    for name in [name for name in usable if scored[name].challenge] or ordinary:
        beside = name if name in ordinary else ordinary[0]
        cost_metric, metric = scored[beside].measure_of_cost, scored[name].measure_of_gain
        (kept, kept_by_training), (gained, gained_by_training) = draws(beside, cost_metric), draws(name, metric)
        free, strength = best_at(kept_by_training, kept, gained)
        above = gained_by_training - free
        found.append(
            FreeFix(
                test=name,
                metric=metric,
                ordinary_test=beside,
                ordinary_metric=cost_metric,
                curve=list(zip(STRENGTHS, kept[:, 0].tolist(), gained[:, 0].tolist(), strict=True)),
                strength=round(float(strength[0]), 2),
                score=float(free[0]),
                above=Estimate(float(above[0]), interval(above)),
            )
        )
    return found


def _mean(test: TestSet, metric: str, by_seed: Sequence[np.ndarray]) -> np.ndarray:
    return np.mean([test.draws(logits, metric) for logits in by_seed], axis=0)


def best_at(least: np.ndarray, kept: np.ndarray, gained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, the most that the curve gains while it keeps `least`, and the strength there.

    Where no point keeps that much, those that keep the most count.
    """
    least = np.minimum(least, kept.max(axis=0))
    strengths = np.broadcast_to(np.array(STRENGTHS)[:, None], kept.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (least - kept[:-1]) / np.diff(kept, axis=0)
        crosses = (along > 0) & (along < 1)
        crossings = np.where(crosses, gained[:-1] + along * np.diff(gained, axis=0), -np.inf)
        at = np.vstack([strengths, strengths[:-1] + along * np.diff(strengths, axis=0)])
    candidates = np.vstack([np.where(kept >= least, gained, -np.inf), crossings])
    best, each_draw = candidates.argmax(axis=0), np.arange(len(least))
    return candidates[best, each_draw], at[best, each_draw]
