"""`evaluate`: score a run, any classifier or function, or a table of predictions on test sets."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from unshortcut import edits
from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import check_choice, flag, several
from unshortcut.core.job import job
from unshortcut.core.results import Results
from unshortcut.core.results.base import FORMAT
from unshortcut.core.spec import Shortcut
from unshortcut.data.tables import Source
from unshortcut.evaluation.compare import Corrections
from unshortcut.evaluation.groups import find_groups
from unshortcut.evaluation.repeats import find_repeats, rows_also_in
from unshortcut.evaluation.scores import TestSet
from unshortcut.evaluation.scoring import check_metric, with_scores, with_scores_of_run
from unshortcut.evaluation.stress.of_runs import small_test, stress_run
from unshortcut.jobs.next_step import predict_command, train_command
from unshortcut.jobs.options import EvaluateOptions
from unshortcut.jobs.repaired import repaired_model
from unshortcut.models.scorers import identity_of, outside_scorer
from unshortcut.models.scorers.base import Model, Task
from unshortcut.report.publishing import claim_summary, publish
from unshortcut.report.verdict import verdict_on
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.shortcuts import KINDS
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.discovery import search, suspects
from unshortcut.shortcuts.fitting import Ensemble, combine
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.loading import load_examples, load_matching, load_tests, sources_of_tests

_CALIBRATOR = "dirichlet"


@job(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Results:
    sources = sources_of_tests(options.tests, options.challenges)
    if not sources:
        raise InputError(f"There is nothing to evaluate on. Give at least one {flag('--test', 'NAME=FILE')}.")
    model = Path(options.model) if isinstance(options.model, os.PathLike) else options.model
    for spec in several(options.allow):
        check_choice("kind of shortcut or edit", Shortcut.parse(spec).kind, list(KINDS | edits.KINDS))
    folder = None if options.out is None else RunFolder.for_writing(options.out, "evaluate")
    summary = claim_summary(options.summary)
    model_hash = identity_of(model, options.prompt) if folder else ""
    if folder:
        folder.check_is_about(model_hash)

    if (run := RunFolder.at(model)) and not RunFolder.of_repair(model):
        results, tests = _of_run(run, sources, options)
    else:
        results, tests = _of_outside_model(model, sources, options)
    results = replace(results, allowed=list(several(options.allow)), min_accuracy=options.min_accuracy)
    manifest = Manifest.of(next(iter(tests.values())), "evaluate", options, model_hash)
    with folder.claimed(manifest) if folder else nullcontext():
        return publish(results, verdict_on, folder, summary=summary)


def _of_run(run: RunFolder, sources: Mapping[str, Source], options: EvaluateOptions) -> tuple[Results, dict]:
    if options.train is not None or options.shortcuts or options.prior or options.named_columns:
        raise InputError(
            f"A run has its own data, shortcuts and prior. For other column names, use {flag('--rename')}."
        )
    (manifest, settings), trained = run.trained(), run.results(Results)
    tests = load_tests(sources, manifest.schema, manifest.classes, options.continuing(manifest.reading))
    overlap = rows_also_in(run.identities_trained_on(), tests, symmetric=settings.symmetric)
    results = replace(
        trained,
        format=FORMAT,
        kind="evaluate",
        repeats=trained.repeats and replace(trained.repeats, test_overlap=overlap, test_near_overlap={}),
    )
    groups = find_groups(tests, several(options.groups))
    check_metric(options.metric, next(iter(tests.values())), groups)
    results = with_scores_of_run(results, run, tests, groups, options.device, options.metric)
    results = replace(results, command=predict_command(run, next(iter(sources.values())), options, results))
    return replace(results, edits=stress_run(run, next(iter(tests.values())), options, options.device)), tests


def _of_outside_model(model: Source, sources: Mapping[str, Source], options: EvaluateOptions) -> tuple[Results, dict]:
    """Does it lean on the shortcuts of its training data?"""
    has_train = options.train is not None
    if options.shortcuts and not has_train:
        raise InputError(f"A shortcut is learned from the model's training data. Give that with {flag('--train')}.")
    defining, split = (options.train, "train") if has_train else (next(iter(sources.values())), "test")
    data = load_examples(defining, options, split=split, others=sources.values())
    if run := RunFolder.of_repair(model):
        model = repaired_model(run, Task(data.schema, data.classes, options), options)
    scorer = outside_scorer(model, data, options)
    matching = scorer.for_tests(options)
    if scorer.classes != data.classes and not data.schema.layout.choices:
        data = load_matching(defining, data.schema, scorer.classes, matching, split)
    if has_train and len(data.classes) < len(data.target.model_classes):
        raise InputError(
            f"{data.name} has coarser classes than the model's, {listed(scorer.classes)}. Check {flag('--train')}."
        )
    tests = load_tests(sources, data.schema, scorer.classes, matching)
    check_metric(options.metric, data, find_groups(tests, several(options.groups)))
    calls_left, unanswered = None, dict[str, int]()
    if isinstance(scorer, Model):
        calls_left = _calls_left(scorer, tests, options)
        tests, unanswered = _answered(scorer, tests)
    groups = find_groups(tests, several(options.groups))
    for test in tests.values():
        scorer.check_covers(test)

    results, ensemble, corrections = (
        Results(kind="evaluate", **data.described(), shortcuts=[], unanswered=unanswered),
        None,
        None,
    )
    if has_train:
        results, ensemble = _with_shortcuts(results, data, options)
        results = replace(results, repeats=find_repeats(data, tests, symmetric=False))
        if scorer.ranks:
            corrections = Corrections.of(data.target, options.prior or "train")
    test_sets = {
        name: TestSet(test, groups[name], ensemble.predict(test) if ensemble else None) for name, test in tests.items()
    }
    results = with_scores(results, {"baseline": [scorer]}, test_sets, corrections, options.metric)

    if isinstance(scorer, Model):
        # Rows that go against a shortcut may just be harder. An edit tells.
        specs = list(dict.fromkeys(spec for each in results.shortcuts for spec in each.edits))
        tested = (
            small_test(specs, {"baseline": scorer}, next(iter(tests.values())), matching, calls_left) if specs else []
        )
        results = replace(results, edits=tested)
    if leaned_on := results.leaned_on():
        cure = {"edits": "swap:identity"} if leaned_on[0] == "identity" else {"shortcuts": leaned_on[0]}
        results = replace(results, command=train_command(options.train, data, replace(options, label_map=None), **cure))
    return results, tests


def _calls_left(model: Model, tests: Mapping[str, Examples], options: EvaluateOptions) -> int | None:
    """After the test rows, for the edits. None if there is no limit."""
    rows = [row for test in tests.values() for row in test.frame[list(test.schema.inputs)].to_dict("records")]
    calls = model.unpaid(rows)
    if options.max_calls and calls > options.max_calls:
        raise InputError(
            f"The test sets take {calls:,} calls, which is over {flag('--max-calls', options.max_calls)}. Give fewer "
            "rows."
        )
    model.announce(rows, calls)
    return options.max_calls and options.max_calls - calls


def _answered(model: Model, tests: Mapping[str, Examples]) -> tuple[dict[str, Examples], dict[str, int]]:
    """The rows that it answers, and the number of the others."""
    is_silent = {name: model.abstains(test) for name, test in tests.items()}
    if silent := [name for name, marks in is_silent.items() if marks.all()]:
        raise InputError(f"The model gave no answer to any row of {listed(silent)}.")
    unanswered = {name: int(marks.sum()) for name, marks in is_silent.items() if marks.any()}
    return {
        name: test.take(np.flatnonzero(~is_silent[name])) if name in unanswered else test
        for name, test in tests.items()
    }, unanswered


def _with_shortcuts(results: Results, train: Examples, options: EvaluateOptions) -> tuple[Results, Ensemble | None]:
    """Those that were named or else the suspects, of which "auto" takes the strongest."""
    specs = several(options.shortcuts)
    config = ShortcutConfig.of(train, replace(options, model=None))
    probed = search.probe_all([spec for spec in specs if spec != "auto"], train, config, _CALIBRATOR)
    if not specs or "auto" in specs:
        # Identity terms may be meaning, but there a harmless edit can tell whether the model leans on them.
        identity = [each for each in probed if each.result.role == "unsure" and each.model.spec.kind == "identity"]
        probed = suspects.among(probed)[:1] if specs else [*suspects.among(probed), *identity]
    allowed = suspects.Allowed([spec for spec in several(options.allow) if Shortcut.parse(spec).kind in KINDS])
    probed = [each for each in probed if not allowed.allows(each.model.name)]
    if not probed:
        note(f"The audit found no shortcut in {train.name}{' that is not allowed' if allowed.specs else ''}.")
        return results, None
    fitted = combine(probed, train, _CALIBRATOR)
    return replace(results, shortcuts=[each.result for each in probed], combined=fitted.combined), fitted.ensemble
