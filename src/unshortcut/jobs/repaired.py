"""A run of `repair` as a model: its own folder, or its wrapper around the original."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.core import context, files
from unshortcut.core.console import muted_notes
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import DataOptions, DeviceOptions, LlmOptions, PredictOptions
from unshortcut.core.results.base import from_plain, to_plain
from unshortcut.core.settings import ModelChoice
from unshortcut.data.tables import Table, read_table
from unshortcut.data.writing import with_columns
from unshortcut.evaluation.stress import log
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.models.llm import is_prompted
from unshortcut.models.scorers import is_model, outside_model
from unshortcut.models.scorers.base import Model, Task
from unshortcut.models.scorers.python import is_in_python
from unshortcut.models.scorers.threshold import Threshold
from unshortcut.repairing.wrapper import Wrapped, Wrapper
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import Ensemble
from unshortcut.tasks.gathering import read_inputs
from unshortcut.tasks.targets import ManyOf

_OF_A_PROMPT = ("classes", "reply_pattern", "llm_options")


def network_of(model: Any) -> str | None:
    """The name or folder of a Hugging Face model, also of that in a run. None for what can only be asked."""
    if run := RunFolder.at(model):
        if run.wrapper_file.exists():
            raise InputError(f"{run.path} is a wrapper. Repair the original again, and name all its faults at once.")
        run.check_has_model()
        return str(run.exported_model)
    return None if is_prompted(model) or is_in_python(model) else os.fspath(model)


def read_verdicts(source: Any, options: Any) -> tuple[Sample, Model]:
    table = None if is_model(source) else read_table(source)
    if table is None or not log.verdict_column(table):
        raise InputError("Give the rows after the model. Only a log of verdicts in both orders stands alone.")
    sample, _, model = log.read_log(table, options, options.reply_pattern)
    return sample, model


def save_wrapper(folder: RunFolder, wrapper: Wrapper, shortcut: Ensemble | None, options: Any) -> None:
    """Neither the server nor the key is kept: whoever uses the run names those."""
    is_named = isinstance(options.model, str | Path) and options.data is not None
    asking = {name: getattr(options, name) for name in _OF_A_PROMPT}
    if options.prompt:
        files.write_for_all(folder.prompt_file, lambda path: shutil.copyfile(options.prompt, path))
    if shortcut:
        files.write_for_all(folder.shortcuts_file, shortcut.save)
    files.write_json(
        folder.wrapper_file, to_plain(replace(wrapper, model=str(options.model) if is_named else None, asking=asking))
    )


def repaired_model(run: RunFolder, task: Task, options: Any, original: Any = None) -> Model:
    """The `original` takes the place of the one that the run names."""
    if not run.results_file.exists():
        raise InputError(f"The run in {run.path} is not finished. Repeat the command that started it to resume.")
    if not run.wrapper_file.exists():
        if not run.exported_model.exists():
            raise InputError(f"{run.path} found nothing to repair, so it holds no model. Use the original.")
        return outside_model(str(run.exported_model), task, options)
    manifest = run.manifest()
    with files.reading(run.wrapper_file) as path:
        wrapper = from_plain(Wrapper, files.read_json(path))
    asking = _Asking(**wrapper.asking, prompt=run.prompt_file, llm_url=options.llm_url, device=options.device)
    if original is None:
        original = _named_by(run, wrapper)
    if is_model(original):
        inner = outside_model(original, task, asking)
    else:
        with muted_notes():
            inner = log.read_log(read_table(original), manifest.reading, asking.reply_pattern)[2]
    shortcut = None
    if run.shortcuts_file.exists():
        schema = manifest.schema
        small = ModelChoice(name=schema.modality.default_model(len(schema.inputs)))
        shortcut = Ensemble.load(
            run.shortcuts_file, ShortcutConfig(schema=schema, classes=manifest.classes, model=small)
        )
    return Wrapped(inner, task, wrapper, shortcut)


@dataclass(frozen=True, kw_only=True)
class _Asking(LlmOptions, DeviceOptions):
    pass


def _named_by(run: RunFolder, wrapper: Wrapper) -> str:
    if wrapper.model is None:
        raise InputError(
            f"{run.path} wraps a model that it could not keep. Give that again to `predict`, with {flag('--model')}."
        )
    if not (is_prompted(wrapper.model) or context.trusts_models.get()):
        raise InputError(
            f"{run.path} wraps {wrapper.model}, and would run its code. Pass {flag('--trust-model')} if you trust it."
        )
    return wrapper.model


class RepairedPredictor:
    truncated = 0

    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        if others := options.given(PredictOptions).keys() & {"treatment", "beams", "precision"}:
            raise InputError(f"A run of `repair` takes no {listed(sorted(others))}. For int8, `unshortcut export` it.")
        self.manifest, self._threshold = folder.manifest(), options.threshold
        task = Task(
            self.manifest.schema, self.manifest.classes, DataOptions(label_map=self.manifest.reading.label_map), True
        )
        self.model = repaired_model(folder, task, options, options.model)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        """Where two answers tie the `prediction` is "tie", and where the model gives none it is empty."""
        schema = self.manifest.schema
        inputs = pd.DataFrame(
            dict(
                zip(
                    schema.inputs, (pd.Series(cells, dtype=object) for cells in read_inputs(table, schema)), strict=True
                )
            )
        )
        step = schema.modality.rows_in_a_call
        found = pd.concat(
            [self.model.probabilities(inputs[start : start + step]) for start in range(0, len(inputs), step)]
        )
        classes, values = np.array(found.columns, dtype=object), found.to_numpy()
        if self.model.target is ManyOf:
            called: list[Any] = [classes[row].tolist() for row in values > self.model.thresholds]
        else:
            ranked = (
                values if self._threshold is None else Threshold.parse(self._threshold, list(classes)).applied(values)
            )
            tops = [classes[row] for row in ranked > np.nan_to_num(ranked).max(axis=1, keepdims=True) - 1e-9]
            called = [None if not len(top) else top[0] if len(top) == 1 else "tie" for top in tops]
        added = {f"probability_{name}": column for name, column in zip(classes, values.T, strict=True)}
        return with_columns(frame, {"prediction": called, **added})
