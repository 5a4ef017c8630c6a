"""`train`: from a labelled file to a debiased model, its baseline and their report.

Torch is imported only once the data has been read, so that a wrong column is named at once.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from unshortcut.core.console import note, say
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.core.results import Results
from unshortcut.core.results.base import to_plain
from unshortcut.core.results.models import TrainingResult
from unshortcut.debiasing import find_method
from unshortcut.edits.training import TrainingEdit
from unshortcut.evaluation.compare import Corrections
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.evaluation.scoring import with_scores_of_run
from unshortcut.evaluation.stress.of_runs import stress_run
from unshortcut.jobs.next_step import predict_command
from unshortcut.jobs.options import TrainOptions
from unshortcut.jobs.train_plan import Plan, plan_run
from unshortcut.models import new_classifier
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.runs.folder import RunFolder, saved_result, saved_validation_logits
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.edited_rows import audit_edit
from unshortcut.shortcuts.fitting import Fitted
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks.loading import sources_of_tests

if TYPE_CHECKING:
    from unshortcut.debiasing.base import DebiasingProblem


_ROWS_WORTH_AN_ESTIMATE, _ROWS_TIMED, _MINUTES_WORTH_SAYING = 1000, 64, 2


class _Guide(NamedTuple):
    """The fitted shortcuts, with their probabilities for the rows that may train and for those that validate."""

    fitted: Fitted
    on_pool: np.ndarray
    on_valid: np.ndarray | None


@job(TrainOptions)
def train(options: TrainOptions) -> Results:
    folder = RunFolder.for_writing(options.out, "train")
    plan = plan_run(options, folder)
    with folder.claimed(plan.manifest):
        if finished := folder.finished(Results, plan.is_tested_in):
            return finished
        _say_expected_time(plan)
        guide = _fit_shortcuts(plan)
        rows, problem = _rows_to_debias(plan, guide)
        _save_rows(plan, guide, rows, folder)
        models = _train_models(plan, guide, rows, problem, folder)
        _tune_corrections(plan, guide, models, folder)
        return publish(_results(plan, guide, models, folder), verdict_on, folder)


def _say_expected_time(plan: Plan) -> None:
    from unshortcut.models.encoded import seconds_for_a_row

    split, settings, schedule = plan.split, plan.settings, plan.settings.schedule
    trained = schedule.steps(len(split.train)) * schedule.batch_size * (1 + sum(each.share for each in plan.edits) / 2)
    if settings.model.freeze or trained < _ROWS_WORTH_AN_ESTIMATE:
        return
    data, device = split.data.take(split.train[:: len(split.train) // _ROWS_TIMED + 1]), plan.environment.device
    classifier = new_classifier(settings.model, data.schema.modality, data.classes, 0, target=data.schema.target)
    seconds = seconds_for_a_row(classifier.trainable, classifier.encode(data.inputs, device, keep=False), device)
    scored = schedule.epochs * len(split.validation) + sum(map(len, plan.tests.values()))
    # Training on a row takes about three times as long as scoring it.
    minutes = seconds * (3 * trained + scored) * len(settings.trained_models) * len(settings.seeds) / 60
    if minutes >= _MINUTES_WORTH_SAYING:
        small = settings.plain_model and flag("--model", settings.plain_model.name)
        haste = f"{small} takes about a third of that, and knows less" if small else f"{flag('--max-rows')} shortens it"
        say(
            f"This run should take {f'{minutes / 60:.1f} hours' if minutes > 90 else f'{minutes:.0f} minutes'} or so. "
            f"{haste}."
        )


def _fit_shortcuts(plan: Plan) -> _Guide:
    split, settings = plan.split, plan.settings
    known, training = split.data.take(split.known), split.data.take(split.train)
    for shortcut in plan.shortcuts:
        shortcut.check_against(known, settings.schedule.steps(len(training)) * settings.schedule.batch_size)
    for edit in plan.edits:
        audit_edit(edit, training)

    fitted = fitting.fit(plan.shortcuts, known, settings.calibrator)
    fitted = replace(fitted, probabilities=in_full(fitted.probabilities))
    on_pool, held_out = split.of_pool_and_valid(in_full(fitted.probabilities))
    on_valid = None
    if plan.shortcuts:
        on_valid = fitted.ensemble.predict(split.validation) if plan.has_own_validation else held_out
    find_method(settings.method).check_validation(settings, split.validation.target, on_valid)
    return _Guide(fitted, on_pool, on_valid)


def _rows_to_debias(plan: Plan, guide: _Guide) -> tuple[np.ndarray, "DebiasingProblem"]:
    from unshortcut.debiasing.base import DebiasingProblem

    split, settings = plan.split, plan.settings
    aims = settings.prior, split.data.schema.modality, settings.ease_in, settings.strength
    pool = DebiasingProblem(guide.on_pool, split.data.target.take(split.pool), *aims)
    drawn, problem = find_method(settings.method).choose_rows(pool, np.searchsorted(split.pool, split.train))
    if not np.array_equal(split.pool[drawn], split.train):
        note(
            f"The baseline trains on {len(drawn):,} random rows of {len(split.pool):,}, and the debiased model on as "
            f"many, drawn to favour those that the shortcut does not explain. {flag('--method', 'poe')} gives both the "
            "same rows."
        )
    return split.pool[drawn], problem


def _save_rows(plan: Plan, guide: _Guide, rows: np.ndarray, folder: RunFolder) -> None:
    probabilities = in_full(guide.fitted.probabilities)
    folder.save_once(folder.shortcuts_file, guide.fitted.ensemble.save)
    folder.save_rows(lambda: plan.split.frame(probabilities, rows, symmetric=plan.settings.symmetric))
    folder.save_sample(plan.split.validation)


def _train_models(
    plan: Plan, guide: _Guide, rows: np.ndarray, problem: "DebiasingProblem", folder: RunFolder
) -> dict[str, list[Path]]:
    """Each model's folder for each seed."""
    from unshortcut.debiasing.resuming import train_baseline, train_debiased
    from unshortcut.debiasing.setup import TrainingSetup

    split, settings = plan.split, plan.settings
    chosen = split.data.take(rows)
    # An edit may borrow from other rows, so these know only the training rows.
    edits = tuple(TrainingEdit.of(spec, chosen) for spec in settings.edits)
    models: dict[str, list[Path]] = {name: [] for name in settings.trained_models}
    for seed in settings.seeds:
        setup = TrainingSetup(
            train=split.data.take(split.train),
            valid=split.validation,
            settings=settings,
            seed=seed,
            environment=plan.environment,
            baseline_folder=folder.model("baseline", seed, settings),
            valid_shortcut=guide.on_valid,
            edits=edits,
        )
        if settings.baseline:
            models["baseline"].append(train_baseline(setup, folder))
        models["debiased"].append(train_debiased(replace(setup, train=chosen), problem, folder))
    return models


def _tune_corrections(plan: Plan, guide: _Guide, models: dict[str, list[Path]], folder: RunFolder) -> None:
    split = plan.split
    corrections = Corrections.of(split.data.target.take(split.train), plan.settings.prior)
    if plan.settings.baseline and guide.on_valid is not None:
        logits = [saved_validation_logits(model) for model in models["baseline"]]
        corrections = corrections.tuned(logits, guide.on_valid, split.validation.target)
    folder.save_once(folder.corrections_file, corrections.save)


def _results(plan: Plan, guide: _Guide, models: dict[str, list[Path]], folder: RunFolder) -> Results:
    options, split = plan.options, plan.split
    test_files = sources_of_tests(options.tests, options.challenges).values()
    results = Results(
        kind="train",
        **split.data.described(),
        shortcuts=[each.result for each in fitting.strongest_first(guide.fitted.probed)],
        combined=guide.fitted.combined,
        repeats=find_repeats(split.data.take(split.known), plan.tests, symmetric=plan.settings.symmetric),
        settings=to_plain(plan.settings),
        training={name: _training_result(by_seed) for name, by_seed in models.items()},
    )
    results = with_scores_of_run(
        results, folder, plan.tests, plan.groups, options.device, options.metric, split.data.take(split.train)
    )
    results = replace(results, command=predict_command(folder, next(iter(test_files), options.data), options, results))
    return replace(results, edits=stress_run(folder, next(iter(plan.tests.values())), options, options.device))


def _training_result(folders: list[Path]) -> TrainingResult:
    by_seed = list(map(saved_result, folders))
    return replace(by_seed[0], by_seed=by_seed)
