"""`train --augment`: two more models, on the real rows and on edits of them that the debiased model has chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unshortcut.core import files, processes
from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.results.base import Caveat
from unshortcut.core.settings import Settings
from unshortcut.data.names import find_column
from unshortcut.debiasing import find_method
from unshortcut.debiasing.base import DebiasingProblem
from unshortcut.debiasing.resuming import started
from unshortcut.debiasing.setup import TrainingSetup
from unshortcut.generation.editing import Editor, Filler
from unshortcut.generation.new_rows import NewRows
from unshortcut.generation.texts.augment import marked
from unshortcut.generation.texts.readers import load_reader
from unshortcut.generation.verdict import of_augmentation
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks import augmented
from unshortcut.tasks.examples import Examples


def check_can_augment(settings: Settings, data: Examples, shortcuts: Sequence[ShortcutModel]) -> None:
    inputs = data.schema.inputs
    if len(inputs) != 2:
        raise InputError(f"{flag('--augment')} is for pairs of texts, and the input is {listed(inputs)}.")
    column = find_column(str(settings.augment), inputs)
    if column is None:
        raise InputError(f"{flag('--augment', settings.augment)} is not an input. The inputs are {listed(inputs)}.")
    if taken := [name for name in augmented.COLUMNS if name in data.metadata_columns]:
        raise InputError(f"{data.name} already has the columns {listed(taken)}, which mark new rows. Give real rows.")
    if not shortcuts or not find_method(settings.method).is_one_loss or settings.max_cost is not None or settings.edits:
        raise InputError(
            f"{flag('--augment')} needs a {flag('--shortcut')} and a method that is one loss, without "
            f"{flag('--max-cost')} or {flag('--edit')}."
        )
    for each in shortcuts:
        if each.spec.kind in ("file", "order"):
            raise InputError(f"`{each.name}` cannot be computed for the new rows of {flag('--augment')}.")
        if each.spec.kind == "only" and each.columns == (column,):
            note(
                f"{flag('--augment')} edits {column!r}, which has the shortcut. Editing the other input is what "
                "removes it."
            )
        if each.spec.kind == "overlap":
            note(f"The rows of {flag('--augment')} teach that shared words matter, which `overlap` is meant to remove.")
    Filler(str(settings.filler))


def train_on_new_rows(
    setups: Sequence[TrainingSetup], config: ShortcutConfig, folder: RunFolder
) -> dict[str, list[Path]]:
    """Each model's folder for each seed. They get as many updates as those on the real rows alone."""
    real, settings = setups[0].train, setups[0].settings
    data = _with_new_rows(setups[0], folder)
    models = fitting.prepare(settings.shortcuts, data, config)
    joint = in_full(fitting.fit(models, data, settings.calibrator).probabilities)
    aims = settings.prior, data.schema.modality, settings.ease_in, settings.strength
    problem = _WithNewRows(joint, data.target, *aims, real_shares=real.target.counts.clip(min=0.5) / len(real))
    as_long = replace(settings, schedule=replace(settings.schedule, max_steps=settings.schedule.steps(len(real))))

    # At a strength of 0, `poe` is plain training that aims at the class shares of --prior.
    recipes = {"rows-only": ("poe", replace(problem, strength=0)), "debiased": (settings.method, problem)}
    paths = {name: [folder.model(name, each.seed, settings) for each in setups] for name in recipes}
    for name, (method, aimed) in recipes.items():
        for setup, destination in zip(setups, paths[name], strict=True):
            if not processes.agree(destination.exists()):
                on_all = started(replace(setup, train=data, settings=as_long), folder, name)
                files.write_for_all(destination, find_method(method).run(aimed, on_all).save)
                folder.drop_checkpoints()
    return paths


@dataclass(frozen=True, kw_only=True)
class _WithNewRows(DebiasingProblem):
    """New rows move the class shares, and `--prior train` means those of the real rows."""

    real_shares: np.ndarray

    @property
    def target_shares(self) -> np.ndarray:
        return self.real_shares if self.prior == "train" else super().target_shares


def _with_new_rows(setup: TrainingSetup, folder: RunFolder) -> Examples:
    real, settings, inputs = setup.train, setup.settings, setup.train.schema.inputs
    position = inputs.index(str(find_column(str(settings.augment), inputs)))
    target, input = inputs[position], inputs[1 - position]
    with muted_notes():
        critic = load_reader(folder.model("method-only", setup.seed, settings), real.classes)
    editor = Editor(critic, Filler(str(settings.filler)), position, setup.environment.device)
    kept, texts = (np.array(real.texts(column), dtype=object) for column in (input, target))
    new = NewRows.of(real, input, target, editor.edits(kept, texts, real.target.labels)).filtered()
    if new.rows.empty:
        note("The critic accepted no edit, so every model trains on the real rows alone.")

    labels = real.target.spelled(real.target.labels)
    frame = real.frame[list(inputs)].assign(**{real.schema.label: labels})
    written = marked(frame, new.rows, (input, target, real.schema.label), np.array(real.classes, dtype=object))
    folder.save_once(folder.augmented_file, pd.concat(written, ignore_index=True).to_parquet)
    for said in of_augmentation(new.summary(real.name, str(folder.augmented_file), len(real)), is_edited=True):
        note(said.text if isinstance(said, Caveat) else said)
    return new.examples()
