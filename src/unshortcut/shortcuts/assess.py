"""How much a shortcut model knows about the label, and whether that is enough to call the shortcut found."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy, norm

from unshortcut.calibration import TemperatureCalibrator
from unshortcut.calibration.base import FLOOR
from unshortcut.data.examples import Examples
from unshortcut.metrics import classwise_ece, reliability_curve
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.results import Cue, ExampleRow, ReliabilityCurve, ShortcutResult
from unshortcut.shortcuts.calibrate import enough

FALSE_ALARMS = 0.05
_BITS_THAT_MATTER = 0.02
_FEWEST_ROWS = 20
_EXAMPLES = 8


def assess(
    name: str,
    data: Examples,
    raw: np.ndarray,
    calibrated: np.ndarray,
    *,
    groups: np.ndarray,
    judged: np.ndarray,
    probes: int,
    is_task: bool = False,
    cues: list[Cue] | None = None,
    too_rare: list[str] | None = None,
) -> ShortcutResult:
    """Accuracy and bits are those of the `judged` rows. `probes` is the number of shortcuts that were tried."""
    labels, top = data.labels, calibrated.argmax(axis=1)
    found, reason = False, f"only {len(judged)} rows match, too few to judge"
    accuracy = balanced_accuracy = bits = None
    if len(judged):
        bootstrap, correct = Bootstrap(groups[judged]), (top == labels)[judged]
        accuracy = estimate(bootstrap.mean(correct), len(judged))
        balanced_accuracy = estimate(bootstrap.macro_mean(correct, labels[judged]), len(judged))
        draws = bootstrap.mean(_bits_by_row(raw, data)[judged])
        bits = estimate(draws)
        if len(judged) >= _FEWEST_ROWS:
            found, reason = _judge(draws, entropy(data.class_shares, base=2), probes)
    if is_task:
        found, reason = False, "it sees the whole input, so this is the task itself"

    recalls = pd.Series(top == labels).groupby(labels).mean()
    surest, defeating = _extremes(data, calibrated, judged)
    return ShortcutResult(
        name=name,
        found=found,
        is_task=is_task,
        reason=reason,
        rows=len(judged),
        accuracy=accuracy,
        balanced_accuracy=balanced_accuracy,
        majority=float(np.bincount(labels[judged], minlength=1).max() / max(len(judged), 1)),
        lead=lead_over_chance(float(recalls.mean()), 1 / len(recalls)),
        bits=bits,
        classwise_ece={"raw": classwise_ece(raw, labels), "calibrated": classwise_ece(calibrated, labels)},
        confidence=_confidence(raw, labels),
        reliability={"raw": _curve(raw, labels), "calibrated": _curve(calibrated, labels)},
        cues=cues or [],
        too_rare=too_rare or [],
        surest=surest,
        defeating=defeating,
    )


def lead_over_chance(balanced_accuracy: float, chance: float) -> float:
    return (balanced_accuracy - chance) / (1 - chance) if chance < 1 else 0.0


def _bits_by_row(raw: np.ndarray, data: Examples) -> np.ndarray:
    """log₂ of how much likelier the model finds the true label than the class shares do.

    Its mean is a lower bound on the information in the shortcut. The model first gets a temperature and an intercept,
    so that one which knows nothing scores 0. It cannot be turned upside down: out-of-fold predictions of pure noise
    lean slightly against their labels, and a freer calibrator would find that.
    """
    rows = enough(np.arange(len(data)), data.labels)
    with warnings.catch_warnings(action="ignore"):
        tempered = TemperatureCalibrator(intercept=True).fit(raw[rows], data.labels[rows]).predict_proba(raw)
    return np.log2(tempered[np.arange(len(data)), data.labels].clip(min=FLOOR) / data.class_shares[data.labels])


def _judge(bits: np.ndarray, label_bits: float, probes: int) -> tuple[bool, str]:
    least = _BITS_THAT_MATTER * min(label_bits, 1)
    if bits[0] <= norm.isf(FALSE_ALARMS / probes) * np.nanstd(bits[1:]):
        return False, "no more than chance could give"
    if bits[0] < least:
        return False, f"real, but under the {least:.3f} bits that would matter"
    return True, f"{100 * bits[0] / label_bits:.0f} % of the information in the label"


def _confidence(probabilities: np.ndarray, labels: np.ndarray) -> Any:
    gaps = probabilities.max(axis=1) - (probabilities.argmax(axis=1) == labels)
    if abs(gaps.mean()) <= max(0.01, 2 * gaps.std() / np.sqrt(len(gaps))):
        return "well calibrated"
    return "over-confident" if gaps.mean() > 0 else "under-confident"


def _curve(probabilities: np.ndarray, labels: np.ndarray) -> ReliabilityCurve:
    confidence, accuracy, rows = reliability_curve(probabilities, labels)
    return ReliabilityCurve(
        confidence=confidence.round(4).tolist(), accuracy=accuracy.round(4).tolist(), rows=rows.tolist()
    )


def _extremes(data: Examples, calibrated: np.ndarray, judged: np.ndarray) -> list[list[ExampleRow]]:
    """The rows on which it is surest and right, and surest and wrong, taking the classes in turn."""
    top = calibrated.argmax(axis=1)
    by_confidence = judged[np.argsort(-calibrated[judged].max(axis=1), kind="stable")]
    right = top[by_confidence] == data.labels[by_confidence]
    return [
        [data.show(row, {"shortcut": data.classes[top[row]]}) for row in data.across_classes(rows, _EXAMPLES)]
        for rows in (by_confidence[right], by_confidence[~right])
    ]
