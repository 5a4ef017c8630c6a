"""Training a run's models into their folders. One that is already there, or in the cache, is not trained again."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from unshortcut.core import files, processes
from unshortcut.core.console import say
from unshortcut.debiasing import find_method
from unshortcut.debiasing.base import DebiasingProblem
from unshortcut.debiasing.blend import within_cost
from unshortcut.debiasing.setup import TrainingSetup
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder


def train_baseline(setup: TrainingSetup, folder: RunFolder) -> Path:
    destination = setup.baseline_folder
    if processes.agree(destination.exists()):
        return destination
    entry = setup.baseline_entry()
    if cache.holds(entry):
        say(f"Baseline, seed {setup.seed}: taken from the cache.")
        files.write_for_all(destination, partial(cache.copy_out, entry))
    else:
        files.write_for_all(destination, _started(setup, folder, "baseline").fit_plainly().save)
        cache.keep_folder(destination, entry)
        folder.drop_checkpoints()
    return destination


def train_debiased(setup: TrainingSetup, problem: DebiasingProblem, folder: RunFolder) -> Path:
    destination = folder.model("debiased", setup.seed, setup.settings)
    if not processes.agree(destination.exists()):
        trained = find_method(setup.settings.method).run(problem, _started(setup, folder, "debiased"))
        if setup.settings.max_cost is not None:
            trained = within_cost(trained, setup, problem, setup.settings.max_cost)
        files.write_for_all(destination, trained.save)
        folder.drop_checkpoints()
    return destination


def _started(setup: TrainingSetup, folder: RunFolder, name: str) -> TrainingSetup:
    title, checkpoints = f"{name.capitalize()}, seed {setup.seed}", folder.checkpoints / f"{name}-seed{setup.seed}"
    say(f"{title}: training on {len(setup.train):,} rows ({setup.environment.device.type}).")
    return replace(setup, environment=replace(setup.environment, title=title, folder=checkpoints))
