"""`train`: from a labelled file to a debiased model, its baseline and their report.

Torch is imported only once the data has been read, so that a wrong column is named at once.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import several
from unshortcut.core.job import job
from unshortcut.core.results import Results
from unshortcut.core.results.base import to_plain
from unshortcut.core.results.models import TrainingResult
from unshortcut.core.settings import Settings
from unshortcut.debiasing import find_method
from unshortcut.edits.training import TrainingEdit
from unshortcut.evaluation.compare import Corrections
from unshortcut.evaluation.groups import find_groups
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.evaluation.scoring import tests_hash, with_scores_of_run
from unshortcut.evaluation.stress.of_runs import stress_run
from unshortcut.jobs import defaults
from unshortcut.jobs.next_step import predict_command
from unshortcut.jobs.options import TrainOptions
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder, saved_result, saved_validation_logits
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.discovery import suspects
from unshortcut.shortcuts.edited_rows import audit_lesson, check_lesson
from unshortcut.shortcuts.fitting import combine, groups_for, probe, strongest_first, user_data
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks.loading import load_examples, load_tests, load_validation, sources_of_tests
from unshortcut.tasks.splits import Split, link_rows, split_rows

if TYPE_CHECKING:
    from unshortcut.debiasing.base import DebiasingProblem
    from unshortcut.training.fit import FitEnvironment


@job(TrainOptions)
def train(options: TrainOptions) -> Results:
    folder, sources = RunFolder.for_writing(options.out, "train"), sources_of_tests(options.tests, options.challenges)
    earlier = folder.manifest() if folder.manifest_file.exists() else None
    if earlier:
        options = defaults.continuing(options, folder.trained()[1])

    data = load_examples(options.data, options, others=[options.valid, *sources.values()])
    given_valid = load_validation(options.valid, data, options)
    tests = load_tests(sources, data.schema, data.classes, options)

    config = ShortcutConfig.of(data, options)
    lessons, named = [TrainingEdit.of(spec, data) for spec in several(options.edits)], several(options.shortcuts)
    started_with = folder.trained()[1].shortcuts if earlier else ()
    shortcuts = suspects.agreed(named, data, config, options.calibrator, started_with) if named or not lessons else []
    settings = defaults.settings_for(options, data, config, shortcuts, lessons, folder.started_schedule())
    environment = _environment(options, settings)
    if settings.augment:
        from unshortcut.jobs.augmenting import check_can_augment

        check_can_augment(settings, data, shortcuts)

    # Test sets may change between repeats of a command, but the rows that a run trains on may not.
    lacks_ordinary_test = all(test.is_challenge for test in tests.values())
    holds_out_test = earlier.holds_out_test if earlier else lacks_ordinary_test
    linked = groups_for(shortcuts[0], data) if shortcuts else link_rows(data, symmetric=config.symmetric)[0]
    split = split_rows(data, linked, test=holds_out_test, valid=given_valid, max_rows=settings.max_rows)
    if lacks_ordinary_test and (holds_out_test or not tests):
        tests = _held_out_tests(split, folder) | tests
    groups = find_groups(tests, several(options.groups)) if tests else {}

    for lesson in lessons:
        check_lesson(lesson, data.take(split.train))

    read = (user_data(each, data) for each in shortcuts)
    data_hash = cache.digest(data.digest, given_valid and given_valid.digest, *read)
    planned = Manifest.of(data, "train", options, data_hash, settings=settings, holds_out_test=holds_out_test)
    with folder.claimed(planned):
        if finished := folder.finished(Results, lambda old: not tests or old.tests_hash == tests_hash(tests, groups)):
            return finished

        known, baseline_rows = data.take(split.known), data.take(split.train)
        for each in shortcuts:
            each.check_against(known, settings.schedule.steps(len(baseline_rows)) * settings.schedule.batch_size)
        for lesson in lessons:
            audit_lesson(lesson, baseline_rows, config)
        probed = [probe(each, known, settings.calibrator, len(shortcuts)) for each in shortcuts]
        ensemble, joint, combined = combine(probed, known, settings.calibrator)
        on_pool, on_valid = split.of_pool_and_valid(probabilities := in_full(joint))
        valid_shortcut = ensemble.predict(given_valid) if given_valid else on_valid if shortcuts else None
        find_method(settings.method).check_validation(settings, split.validation.target, valid_shortcut)

        chosen, problem = _rows_to_debias(split, on_pool, settings)
        folder.save_once(folder.shortcuts_file, ensemble.save)
        folder.save_rows(lambda: split.frame(probabilities, chosen, symmetric=settings.symmetric))
        folder.save_sample(split.validation)

        models = _train_models(split, chosen, problem, valid_shortcut, config, settings, environment, folder)
        corrections = Corrections.of(baseline_rows.target, settings.prior)
        if settings.baseline and valid_shortcut is not None:
            logits = list(map(saved_validation_logits, models["baseline"]))
            corrections = corrections.tuned(logits, valid_shortcut, split.validation.target)
        folder.save_once(folder.corrections_file, corrections.save)

        results = Results(
            kind="train",
            **data.described(),
            shortcuts=[each.result for each in strongest_first(probed)],
            combined=combined,
            repeats=find_repeats(known, tests, symmetric=settings.symmetric),
            settings=to_plain(settings),
            training={name: _training_result(by_seed) for name, by_seed in models.items()},
            command=predict_command(folder, next(iter(sources.values()), options.data), options),
        )
        results = with_scores_of_run(results, folder, tests, groups, options.device, baseline_rows)
        edits = stress_run(folder, next(iter(tests.values())), options, options.device)
        return publish(replace(results, edits=edits), verdict_on, folder)


def _environment(options: TrainOptions, settings: Settings) -> "FitEnvironment":
    from unshortcut.training.fit import FitEnvironment

    find_method(settings.method).check_settings(settings)
    return FitEnvironment.of(options, settings.schedule)


def _held_out_tests(split: Split, folder: RunFolder) -> dict:
    if len(split.test):
        return {"held_out": replace(split.data.take(split.test), name="the held-out rows", rows_skipped=0)}
    if not folder.results_file.exists():
        raise InputError(f"{folder.path} was started with --test, so no rows were held out. Give --test again.")
    return {}


def _rows_to_debias(split: Split, on_pool: np.ndarray, settings: Settings) -> tuple[np.ndarray, "DebiasingProblem"]:
    from unshortcut.debiasing.base import Debiasing, DebiasingProblem

    data = split.data
    aims = settings.prior, data.schema.modality, settings.ease_in, settings.strength
    pool = DebiasingProblem(on_pool, data.target.take(split.pool), *aims)
    # With new rows, all four models start from the same real ones.
    method = Debiasing if settings.augment else find_method(settings.method)
    drawn, problem = method.choose_rows(pool, np.searchsorted(split.pool, split.train))
    if not np.array_equal(split.pool[drawn], split.train):
        note(
            f"The baseline trains on {len(drawn):,} random rows of {len(split.pool):,}, and the debiased model on as "
            "many, drawn to favour those that the shortcut does not explain. --method poe gives both the same rows."
        )
    return split.pool[drawn], problem


def _train_models(
    split: Split,
    chosen: np.ndarray,
    problem: "DebiasingProblem",
    valid_shortcut: np.ndarray | None,
    config: ShortcutConfig,
    settings: Settings,
    environment: "FitEnvironment",
    folder: RunFolder,
) -> dict[str, list[Path]]:
    """Each model's folder for each seed."""
    from unshortcut.debiasing.resuming import train_baseline, train_debiased
    from unshortcut.debiasing.setup import TrainingSetup

    models: dict[str, list[Path]] = {name: [] for name in settings.trained_models}
    # An edit may borrow from other rows, so these know only the training rows.
    lessons = tuple(TrainingEdit.of(spec, split.data.take(chosen)) for spec in settings.edits)
    setups = []
    for seed in settings.seeds:
        setup = TrainingSetup(
            train=split.data.take(split.train),
            valid=split.validation,
            settings=settings,
            seed=seed,
            environment=environment,
            baseline_folder=folder.model("baseline", seed, settings),
            valid_shortcut=valid_shortcut,
            lessons=lessons,
        )
        if settings.baseline:
            models["baseline"].append(train_baseline(setup, folder))
        on_chosen = replace(setup, train=split.data.take(chosen))
        models[settings.model_of_method].append(train_debiased(on_chosen, problem, folder))
        setups.append(setup)
    if settings.augment:
        from unshortcut.jobs.augmenting import train_on_new_rows

        models |= train_on_new_rows(setups, config, folder)
    return models


def _training_result(folders: list[Path]) -> TrainingResult:
    by_seed = list(map(saved_result, folders))
    return replace(by_seed[0], by_seed=by_seed)
