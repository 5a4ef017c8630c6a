"""How much a shortcut model knows about the label, and whether that is enough to call the shortcut found."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from unshortcut.calibration import TemperatureCalibrator
from unshortcut.calibration.base import FLOOR
from unshortcut.labelled.examples import Examples
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.metrics.reliability import curve_of
from unshortcut.results.shortcuts import Cue, ReliabilityCurve, ShortcutResult
from unshortcut.shortcuts.calibrate import enough
from unshortcut.shortcuts.cues import FALSE_ALARMS
from unshortcut.shortcuts.on_demand import Probabilities, are_many, in_full
from unshortcut.shortcuts.rescaling import rescale
from unshortcut.shortcuts.summary import Summary, summarise
from unshortcut.shortcuts.tempering import temper
from unshortcut.targets import ManyOf, OneOf, Target

_BITS_THAT_MATTER = 0.02
_FEWEST_ROWS = 20


def assess(
    name: str,
    data: Examples,
    raw: Probabilities,
    calibrated: Probabilities,
    *,
    groups: np.ndarray,
    judged: np.ndarray,
    probes: int,
    is_task: bool = False,
    cues: list[Cue] | None = None,
    too_rare: list[str] | None = None,
) -> ShortcutResult:
    """Accuracy and bits are those of the `judged` rows. `probes` is the number of shortcuts that were tried."""
    target = data.target
    before = summarise(raw, target)
    after = before if calibrated is raw else summarise(calibrated, target)
    is_right = target.is_right(after.top)
    found, reason = False, f"only {len(judged)} rows match, too few to judge"
    accuracy = balanced_accuracy = bits = None
    if len(judged):
        bootstrap, correct = Bootstrap(groups[judged]), is_right[judged]
        accuracy = estimate(bootstrap.mean(correct), len(judged))
        if "balanced_accuracy" in target.metrics:
            balanced_accuracy = estimate(bootstrap.macro_mean(correct, target.strata[judged]), len(judged))
        draws = bootstrap.mean(_bits_by_row(raw, data)[judged])
        bits = estimate(draws)
        if len(judged) >= _FEWEST_ROWS:
            found, reason = _judge(draws, -np.log2(target.likelihood(target.blind)).mean(), probes)
    if is_task:
        found, reason = False, "it sees the whole input, so this is the task itself"

    recalls = pd.Series(is_right).groupby(target.strata).mean()
    surest_first = judged[np.argsort(-after.confidence[judged], kind="stable")]
    return ShortcutResult(
        name=name,
        found=found,
        is_task=is_task,
        reason=reason,
        rows=len(judged),
        accuracy=accuracy,
        balanced_accuracy=balanced_accuracy,
        majority=target.take(judged).guessing if len(judged) else 0,
        lead=lead_over_chance(float(recalls.mean()), target.chance),
        bits=bits,
        classwise_ece={"raw": before.classwise_ece, "calibrated": after.classwise_ece},
        confidence=_confidence(before, target),
        reliability={"raw": _curve(before, target), "calibrated": _curve(after, target)},
        cues=cues or [],
        too_rare=too_rare or [],
        surest=data.show_some(surest_first[is_right[surest_first]], {"shortcut": after.top}),
        defeating=data.show_some(surest_first[~is_right[surest_first]], {"shortcut": after.top}),
    )


def lead_over_chance(balanced_accuracy: float, chance: float) -> float:
    return (balanced_accuracy - chance) / (1 - chance) if chance < 1 else 0.0


def _bits_by_row(raw: Probabilities, data: Examples) -> np.ndarray:
    """log₂ of how much likelier the model finds the true label than the class shares do.

    Its mean is a lower bound on the information in the shortcut. The model first gets a temperature and an intercept,
    so that one which knows nothing scores 0. It cannot be turned upside down: out-of-fold predictions of pure noise
    lean slightly against their labels, and a freer calibrator would find that.
    """
    if not isinstance(data.target, OneOf):
        # A scale for each of many labels would fit the noise, so there each half of the rows gets the other's.
        halves = np.random.default_rng(0).integers(1 + isinstance(data.target, ManyOf), size=len(data))
        return np.log2(data.target.lift(rescale([raw], data.target, halves)[0]).clip(min=FLOOR)).round(9)
    labels, by_chance = data.target.labels, data.target.shares[data.target.labels]
    if are_many(len(data.classes)):
        of_label = summarise(temper([raw], labels, np.zeros(len(data)))[0], data.target).of_label
        # The rounding error of float32 is the same in every row that has no cue, and would pass for significant.
        return np.log2(of_label.clip(min=FLOOR) / by_chance).round(4)
    raw, rows = in_full(raw), enough(np.arange(len(data)), labels)
    with warnings.catch_warnings(action="ignore"):
        tempered = TemperatureCalibrator(intercept=True).fit(raw[rows], labels[rows]).predict_proba(raw)
    return np.log2(data.target.likelihood(tempered).clip(min=FLOOR) / by_chance)


def _judge(bits: np.ndarray, label_bits: float, probes: int) -> tuple[bool, str]:
    least = _BITS_THAT_MATTER * min(label_bits, 1)
    if bits[0] <= norm.isf(FALSE_ALARMS / probes) * np.nanstd(bits[1:]):
        return False, "no more than chance could give"
    if bits[0] < least:
        return False, f"real, but under the {least:.3f} bits that would matter"
    return True, f"{100 * bits[0] / label_bits:.0f} % of the information in the label"


def _confidence(summary: Summary, target: Target) -> Any:
    gaps = summary.confidence - target.is_right(summary.top)
    if abs(gaps.mean()) <= max(0.01, 2 * gaps.std() / np.sqrt(len(gaps))):
        return "well calibrated"
    return "over-confident" if gaps.mean() > 0 else "under-confident"


def _curve(summary: Summary, target: Target) -> ReliabilityCurve:
    confidence, accuracy, rows = curve_of(summary.confidence, target.is_right(summary.top))
    return ReliabilityCurve(
        confidence=confidence.round(4).tolist(), accuracy=accuracy.round(4).tolist(), rows=rows.tolist()
    )
