"""The long steps of `train`. Each leaves its result in the run, and is skipped if that is already there."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from unshortcut import files, processes
from unshortcut.console import say
from unshortcut.data.examples import Examples
from unshortcut.evaluation.corrections import Corrections
from unshortcut.methods import find_method
from unshortcut.methods.base import Guidance
from unshortcut.methods.blend import within_cost
from unshortcut.methods.workbench import Workbench, saved_result, saved_validation_logits
from unshortcut.results import TrainingResult, to_plain
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts.fitted import Ensemble
from unshortcut.training.objective import Objective


def save_shortcuts(folder: RunFolder, ensemble: Ensemble, rows: pd.DataFrame) -> None:
    if processes.is_writer() and not folder.rows_file.exists():
        ensemble.save(folder.shortcuts_file)
        with files.atomic(folder.rows_file) as scratch:
            rows.to_parquet(scratch, write_page_checksum=True)


def train_baseline(bench: Workbench, folder: RunFolder) -> None:
    destination = folder.model("baseline", bench.seed, bench.settings)
    if processes.agree(destination.exists()):
        return
    bench = _as_begun(bench, folder)
    entry = bench.baseline_entry()
    if cache.holds(entry):
        say(f"Baseline, seed {bench.seed}: taken from the cache.")
        files.write_for_all(destination, partial(cache.copy_out, entry))
        return
    files.write_for_all(destination, _started(bench, folder, "baseline").fit(Objective()).save)
    cache.keep_folder(destination, entry)
    _drop_checkpoints(folder)


def train_debiased(bench: Workbench, folder: RunFolder, guidance: Guidance) -> None:
    destination = folder.model("debiased", bench.seed, bench.settings)
    if processes.agree(destination.exists()):
        return
    bench = _as_begun(bench, folder)
    trained = find_method(bench.settings.method).run(guidance, _started(bench, folder, "debiased"))
    if bench.settings.max_cost is not None:
        trained = within_cost(trained, bench, guidance, bench.settings.max_cost)
    files.write_for_all(destination, trained.save)
    _drop_checkpoints(folder)


def choose_corrections(folder: RunFolder, train: Examples, valid: Examples, shortcut: np.ndarray | None) -> None:
    _, settings = folder.trained()
    if processes.is_writer() and not folder.corrections_file.exists():
        corrections = Corrections(class_shares=tuple(train.class_shares.tolist()), prior=settings.prior)
        if settings.baseline and shortcut is not None:
            logits = [saved_validation_logits(folder.model("baseline", seed, settings)) for seed in settings.seeds]
            corrections = replace(corrections, strength=corrections.best_strength(logits, shortcut, valid.labels))
        files.write_json(folder.corrections_file, to_plain(corrections))
    processes.wait()


def training_results(folder: RunFolder) -> dict[str, TrainingResult]:
    _, settings = folder.trained()
    by_model = {
        name: [saved_result(folder.model(name, seed, settings)) for seed in settings.seeds]
        for name in settings.trained_models
    }
    return {name: replace(by_seed[0], by_seed=by_seed) for name, by_seed in by_model.items()}


def _as_begun(bench: Workbench, folder: RunFolder) -> Workbench:
    return replace(bench, separates_pairs=folder.manifest().separates_pairs)


def _started(bench: Workbench, folder: RunFolder, name: str) -> Workbench:
    title = f"{name.capitalize()}, seed {bench.seed}"
    say(f"{title}: training on {len(bench.train):,} rows ({bench.session.device.type}).")
    return replace(
        bench, session=replace(bench.session, title=title, folder=folder.checkpoints / f"{name}-seed{bench.seed}")
    )


def _drop_checkpoints(folder: RunFolder) -> None:
    if processes.is_writer():
        files.remove(folder.checkpoints)
    processes.wait()
