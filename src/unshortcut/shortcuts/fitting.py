"""Fitting shortcut models to a data set, judging how much each knows, and the calibrated whole that a run keeps."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from unshortcut import shortcuts
from unshortcut.calibration import TemperatureCalibrator
from unshortcut.calibration.base import FLOOR
from unshortcut.core import files
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.results.audit import Cue, ReliabilityCurve, ShortcutResult
from unshortcut.core.results.base import from_plain, to_plain
from unshortcut.core.spec import Shortcut
from unshortcut.data.cells import digest_of_cells
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.metrics.reliability import curve_of
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.base import OutOfFold, ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.calibration import (
    AnyCalibration,
    Calibration,
    Rescaling,
    Tempering,
    calibrate,
    enough,
    rescale,
    temper,
)
from unshortcut.shortcuts.cues import FALSE_ALARMS
from unshortcut.shortcuts.probabilities import Probabilities, Summary, are_many, in_full, summarise
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import link_rows
from unshortcut.tasks.targets import ManyOf, OneOf, Target

_TRAINING_BYTES_FOR_A_ROW_AND_CLASS = 32
_BITS_THAT_MATTER = 0.02
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Probed:
    """One shortcut model after cross-fitting, with every row's out-of-fold probabilities."""

    model: ShortcutModel
    groups: np.ndarray
    raw: Probabilities
    probabilities: Probabilities
    calibration: AnyCalibration
    result: ShortcutResult

    def with_result(self, **changes: Any) -> "Probed":
        return replace(self, result=replace(self.result, **changes))


@dataclass(frozen=True)
class Ensemble:
    """The shortcut models and their one calibration: the b of the methods."""

    models: list[ShortcutModel]
    calibration: AnyCalibration

    def predict(self, data: Examples) -> np.ndarray | None:
        if not self.models:
            return None
        by_model = []
        for model in self.models:
            probabilities = model.predict(data)
            if probabilities is None:
                note(
                    f"`{model.name}` cannot be computed for {data.name}, so the figures that need it are missing there."
                )
                return None
            by_model.append(probabilities)
        return self.calibration.apply(by_model)

    def save(self, path: Path) -> None:
        stored = {"specs": arrays.pack_json([model.name for model in self.models])}
        stored |= {name: value for name, value in vars(self.calibration).items() if isinstance(value, np.ndarray)}
        for number, model in enumerate(self.models):
            stored |= arrays.nest(str(number), model.arrays)
        arrays.save(path, stored)

    @classmethod
    def load(cls, path: Path, config: ShortcutConfig) -> "Ensemble":
        stored = arrays.load(path)
        with files.reading(path):
            models = [shortcuts.build(spec, config) for spec in arrays.unpack_json(stored["specs"])]
            for number, model in enumerate(models):
                model.arrays = arrays.unnest(str(number), stored)
            if "scales" in stored:
                return cls(models, Rescaling(config.schema.target, stored["scales"], stored["offsets"]))
            if "powers" in stored:
                return cls(models, Tempering(stored["powers"], stored["log_shares"]))
            return cls(models, Calibration(stored["coef"], stored["intercept"]))


@dataclass(frozen=True)
class Fitted:
    """The `probabilities` are the ensemble's, out of fold. `combined` says how several shortcuts do together."""

    probed: Sequence[Probed]
    ensemble: Ensemble
    probabilities: Probabilities
    combined: ShortcutResult | None = None


def prepare(specs: Sequence[str | Shortcut], data: Examples, config: ShortcutConfig) -> list[ShortcutModel]:
    """Models for the distinct specs, checked against the data but not yet fitted."""
    models = list({model.name: model for model in (shortcuts.build(spec, config) for spec in specs)}.values())
    for model in models:
        model.prepare(data)
        model.columns  # noqa: B018 (raises if the spec names a column that is not there)
    return models


def prepare_for_removal(specs: Sequence[str | Shortcut], data: Examples, config: ShortcutConfig) -> list[ShortcutModel]:
    """As `prepare`, but refusing what it would be senseless to train against."""
    _check_memory(data)
    models = prepare(specs, data, config)
    for model in models:
        if model.is_task:
            raise InputError(
                f"`{model.name}` is the whole input, so it is the task. Name its suspect words with words:WORD,WORD."
            )
        if not len(model.judged_rows(data)):
            raise InputError(f"`{model.name}` matches no row of {data.name}. Check the spelling.")
    return models


def _check_memory(data: Examples) -> None:
    """Unlike an audit, debiasing holds every row's probability of every class, in several forms."""
    if not (are_many(len(data.classes)) and hasattr(os, "sysconf")):
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for_a_row = _TRAINING_BYTES_FOR_A_ROW_AND_CLASS * len(data.classes)
    if len(data) * for_a_row > memory:
        raise InputError(
            f"Debiasing {len(data):,} rows of {len(data.classes):,} classes needs about "
            f"{len(data) * for_a_row / 1e9:,.1f} GB of memory, and this machine has {memory / 1e9:,.1f} GB. "
            f"Use a file of under {memory // for_a_row:,} rows, or merge classes. An audit has no such limit."
        )


def user_data(model: ShortcutModel, data: Examples) -> str:
    """A hash of what a prepared model reads from the user, apart from the inputs and labels."""
    metadata = [data.texts(column) for column in model.columns if column not in data.schema.inputs]
    return cache.digest(model.arrays if model.reads_a_file else None, digest_of_cells(metadata))


def groups_for(model: ShortcutModel, data: Examples) -> np.ndarray:
    groups, column = link_rows(data, model.columns, symmetric=model.config.symmetric)
    if column and data.schema.layout.choices:
        note(f"Shared questions and answers link over 25 % of the rows, so rows are grouped by {column!r} alone.")
    elif column and len(data.schema.inputs) > 1:
        note(f"Shared inputs link over 5 % of the rows, so for `{model.name}` rows are grouped by {column!r} alone.")
    return groups


def _cross_fit(model: ShortcutModel, data: Examples, groups: np.ndarray) -> OutOfFold:
    if are_many(len(data.classes)):
        # Their probabilities would be gigabytes in the cache, and the usual models fit in a moment.
        return model.cross_fit(data, groups)

    def cross_fit() -> Arrays:
        found = model.cross_fit(data, groups)
        cues = arrays.pack_json([to_plain(cue) for cue in found.cues])
        return {"probabilities": in_full(found.probabilities), "cues": cues, **arrays.nest("model", model.arrays)}

    key = (
        model.name,
        model.config.symmetric,
        model.arrays,
        user_data(model, data),
        data.digest,
        data.schema,
        data.frame.index.to_numpy(),
    )
    fitted = cache.cached(cache.entry("shortcuts", *key), cross_fit)
    model.arrays = arrays.unnest("model", fitted)
    return OutOfFold(fitted["probabilities"], from_plain(list[Cue], arrays.unpack_json(fitted["cues"])))


def probe(model: ShortcutModel, data: Examples, calibrator: str, probes: int) -> Probed:
    groups = groups_for(model, data)
    out_of_fold = _cross_fit(model, data, groups)
    raw = out_of_fold.probabilities
    calibrated, calibration = calibrate([raw], data.target, groups, calibrator, model.config.dirichlet_penalty)
    result = assess(
        model.name,
        data,
        raw,
        calibrated,
        groups=groups,
        judged=model.judged_rows(data),
        probes=probes,
        is_task=model.is_task,
        cues=out_of_fold.cues,
        too_rare=model.too_rare(data),
    )
    return Probed(model, groups, raw, calibrated, calibration, replace(result, terms=model.terms(data)))


def probe_each(models: Sequence[ShortcutModel], data: Examples, calibrator: str) -> list[Probed]:
    return [probe(model, data, calibrator, len(models)) for model in models]


def fit(models: Sequence[ShortcutModel], data: Examples, calibrator: str) -> Fitted:
    """Cross-fit and calibrate each, and then all together."""
    return combine(probe_each(models, data, calibrator), data, calibrator)


def combine(probed: Sequence[Probed], data: Examples, calibrator: str) -> Fitted:
    """With no shortcut, all that is known of a row is the class shares."""
    if not probed:
        nothing = Calibration(np.empty(0), np.empty(0))
        return Fitted([], Ensemble([], nothing), data.target.blind.copy())
    models, first = [each.model for each in probed], probed[0]
    if len(probed) == 1:
        return Fitted(probed, Ensemble(models, first.calibration), first.probabilities)
    raw, penalty = [each.raw for each in probed], first.model.config.dirichlet_penalty
    joint, calibration = calibrate(raw, data.target, first.groups, calibrator, penalty)
    together = assess("combined", data, joint, joint, groups=first.groups, judged=np.arange(len(data)), probes=1)
    return Fitted(probed, Ensemble(models, calibration), joint, together)


def strongest_first(probed: Sequence[Probed]) -> list[Probed]:
    """By the information in the whole file, so that a word list's few rows do not outrank a shortcut in all of them."""

    def strength(each: Probed) -> tuple[bool, bool, float]:
        result = each.result
        return result.found, not result.is_task, result.bits.value * result.rows if result.bits else 0

    return sorted(probed, key=strength, reverse=True)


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
    accuracy = balanced_accuracy = bits = share = None
    if len(judged):
        bootstrap, correct = Bootstrap(groups[judged]), is_right[judged]
        accuracy = estimate(bootstrap.mean(correct), len(judged))
        if "balanced_accuracy" in target.metrics:
            balanced_accuracy = estimate(bootstrap.macro_mean(correct, target.strata[judged]), len(judged))
        by_row, label_bits = _bits_by_row(raw, data), -np.log2(target.likelihood(target.blind)).mean()
        draws, share = bootstrap.mean(by_row[judged]), float(np.clip(by_row.mean() / max(label_bits, FLOOR), 0, 1))
        bits = estimate(draws)
        if len(judged) >= _FEWEST_ROWS:
            found, reason = _judge(draws, label_bits, share, probes)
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
        share=share,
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


def _judge(bits: np.ndarray, label_bits: float, share: float, probes: int) -> tuple[bool, str]:
    least = _BITS_THAT_MATTER * min(label_bits, 1)
    if bits[0] <= norm.isf(FALSE_ALARMS / probes) * np.nanstd(bits[1:]):
        return False, "no more than chance could give"
    if bits[0] < least:
        return False, f"real, but under the {least:.3f} bits that would matter"
    return True, f"{'under 1' if share < 0.01 else round(100 * share)} % of the information in the label"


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
