"""How a model's errors fall on each group, for one class against the rest.

The AUCs are those of Borkan et al. (2019). They need no threshold. Nor can moving one change the *matched* rates, for
which every model's threshold is set to find as many rows of the class as the baseline does.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from unshortcut.metrics.bootstrap import Bootstrap
from unshortcut.results.models import SMALLEST_GROUP

RATES = ("false_positive_rate", "false_negative_rate", "false_positive_gap", "false_negative_gap")
MATCHED_RATES = ("matched_false_positive_rate", "matched_false_negative_rate")
AUCS = ("subgroup_auc", "bpsn_auc", "bnsp_auc")
MEAN_GAPS = ("false_positive", "false_negative", "matched_false_positive", "matched_false_negative")


class Measure(NamedTuple):
    """Bootstrap draws, the number of rows behind them, and the least value that they can have."""

    draws: np.ndarray
    rows: int
    least: float = 0


Found = Iterator[tuple[tuple[str, ...], Measure]]
"""Each by its name and, unless it is about all of them, its group."""


def error_rates(
    true: np.ndarray, called: np.ndarray, groups: Mapping[str, np.ndarray], bootstrap: Bootstrap, prefix: str = ""
) -> Found:
    """A gap is a group's rate less that of all rows. The mean gap is of their sizes, where there are rows to tell."""
    for error, wrong, among in (("false_positive", called, ~true), ("false_negative", ~called, true)):
        overall, sizes = bootstrap.mean(wrong, among), []
        for name, members in groups.items():
            rate, rows = bootstrap.mean(wrong, among & members), int((among & members).sum())
            yield (f"{prefix}{error}_rate", name), Measure(rate, rows)
            yield (f"{prefix}{error}_gap", name), Measure(rate - overall, rows, least=-1)
            if rows >= SMALLEST_GROUP / 2 and members.sum() >= SMALLEST_GROUP:
                sizes.append(abs(rate - overall))
        if sizes:
            mean = np.ma.masked_invalid(sizes).mean(axis=0).filled(np.nan)
            yield (f"{prefix}{error}",), Measure(mean, int(among.sum()))


def aucs(true: np.ndarray, scores: np.ndarray, groups: Mapping[str, np.ndarray], bootstrap: Bootstrap) -> Found:
    """Within the group; the others' positives against the group's negatives (BPSN); and the reverse (BNSP)."""
    for name, own in groups.items():
        for auc, (positive, negative) in zip(AUCS, ((own, own), (~own, own), (own, ~own)), strict=True):
            sides = true & positive, ~true & negative
            if rows := int(min(map(np.sum, sides))):
                yield (auc, name), Measure(bootstrap.auc_between(scores, *sides), rows)


def threshold_at(true: np.ndarray, scores: np.ndarray, recalled: np.ndarray) -> float:
    """The score from which a model finds as many rows of the class as those `recalled` hold."""
    found = int((true & recalled).sum())
    return float(np.sort(scores[true])[-found]) if found else np.inf
