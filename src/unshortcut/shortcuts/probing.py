"""Fitting shortcut models to a data set, and the calibrated whole that a run keeps."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unshortcut import files, shortcuts
from unshortcut.console import note
from unshortcut.data.digests import digest_of_cells
from unshortcut.errors import InputError
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.splits import link_rows
from unshortcut.results.plain import from_plain, to_plain
from unshortcut.results.shortcuts import Cue, ShortcutResult
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.assess import assess
from unshortcut.shortcuts.base import OutOfFold, ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.calibrate import AnyCalibration, Calibration, calibrate
from unshortcut.shortcuts.on_demand import Probabilities, are_many, in_full
from unshortcut.shortcuts.rescaling import Rescaling
from unshortcut.shortcuts.tempering import Tempering
from unshortcut.spec import Shortcut

_TRAINING_BYTES_FOR_A_ROW_AND_CLASS = 32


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
            if (probabilities := model.predict(data)) is None:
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
        fit = model.cross_fit(data, groups)
        cues = arrays.pack_json([to_plain(cue) for cue in fit.cues])
        return {"probabilities": in_full(fit.probabilities), "cues": cues, **arrays.nest("model", model.arrays)}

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
    fit = _cross_fit(model, data, groups)
    raw = fit.probabilities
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
        cues=fit.cues,
        too_rare=model.too_rare(data),
    )
    return Probed(model, groups, raw, calibrated, calibration, replace(result, terms=model.terms(data)))


def combine(
    probed: Sequence[Probed], data: Examples, calibrator: str
) -> tuple[Ensemble, Probabilities, ShortcutResult | None]:
    """The ensemble, its out-of-fold probabilities and, for several shortcuts, how they do together.

    With no shortcut, all that is known of a row is the class shares.
    """
    if not probed:
        nothing = Calibration(np.empty(0), np.empty(0))
        return Ensemble([], nothing), data.target.blind.copy(), None
    models, first = [each.model for each in probed], probed[0]
    if len(probed) == 1:
        return Ensemble(models, first.calibration), first.probabilities, None
    raw, penalty = [each.raw for each in probed], first.model.config.dirichlet_penalty
    joint, calibration = calibrate(raw, data.target, first.groups, calibrator, penalty)
    together = assess("combined", data, joint, joint, groups=first.groups, judged=np.arange(len(data)), probes=1)
    return Ensemble(models, calibration), joint, together


def strongest_first(probed: Sequence[Probed]) -> list[Probed]:
    """By the information in the whole file, so that a word list's few rows do not outrank a shortcut in all of them."""

    def strength(each: Probed) -> tuple[bool, bool, float]:
        result = each.result
        return result.found, not result.is_task, result.bits.value * result.rows if result.bits else 0

    return sorted(probed, key=strength, reverse=True)
