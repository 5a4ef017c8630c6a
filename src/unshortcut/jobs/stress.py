"""`stress`: change a cue and nothing else, and see whether a model's answer changes. `edit` writes such rows."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from unshortcut.core import processes
from unshortcut.core.console import muted_notes, note, progress, say
from unshortcut.core.errors import InputError, counted, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.job import job
from unshortcut.core.options import DataOptions
from unshortcut.core.results import StressResults
from unshortcut.core.results.base import Estimate
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, EditResult
from unshortcut.core.spec import Shortcut
from unshortcut.data.tables import describe, read_table
from unshortcut.data.writing import check_destination
from unshortcut.edits import KINDS, parse
from unshortcut.edits.base import row_key
from unshortcut.edits.matching import shortcut_for
from unshortcut.evaluation.stress import log, sheet
from unshortcut.evaluation.stress.accuracy import check_accuracy
from unshortcut.evaluation.stress.asking import Asker, Budget
from unshortcut.evaluation.stress.examining import OLD, Examination, Rules, in_order
from unshortcut.evaluation.stress.of_runs import matching_edits
from unshortcut.evaluation.stress.sample import Sample, load_sample
from unshortcut.evaluation.stress.search import Searched, search
from unshortcut.evaluation.stress.trials import Trial, choose_trials
from unshortcut.jobs.next_step import repair_command, train_command
from unshortcut.jobs.options import EditOptions, StressOptions
from unshortcut.jobs.repaired import network_of, repaired_model
from unshortcut.models.llm import is_prompted
from unshortcut.models.scorers import identity_of, is_model, outside_model
from unshortcut.models.scorers.base import Model
from unshortcut.models.scorers.python import name_of
from unshortcut.repairing.cures import faults_in
from unshortcut.report.publishing import claim_summary, publish
from unshortcut.report.verdict import stress as wording
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import ManyOf

_SHARE_FOR_ACCURACY, _SHARE_FOR_THE_SEARCH = 0.3, 0.4


class _Plan(NamedTuple):
    """Rows that came from a file are `fixed`: no others can be asked about."""

    sample: Sample
    models: dict[str, Model]
    trials: Sequence[Trial]
    train: Examples | None
    fixed: bool = False


@job(StressOptions)
def stress(options: StressOptions) -> StressResults:
    if isinstance(options.model, os.PathLike):
        options = replace(options, model=Path(options.model))
    if options.against_prompt and options.against is None:
        options = replace(options, against=options.model)
    if options.against_prompt and not is_prompted(options.against):
        raise InputError(f"{flag('--against-prompt')} is for a model that is written as llm:NAME.")
    folder = None if options.out is None else RunFolder.for_writing(options.out, "stress")
    summary = claim_summary(options.summary)
    model_hash = identity_of(options.model, options.prompt) if folder else ""
    if folder:
        folder.check_is_about(model_hash)
    rules = _rules(options)
    plan = _from_file(options) if options.data is None else _for_model(options)

    schema = plan.sample.schema
    budget = _budget(plan, options)
    searches = options.search and not (options.edits or plan.fixed) and isinstance(schema.modality, Text)
    with progress("Asking the model", None if plan.fixed else budget.calls) as advance:
        test = Examination(plan.sample, Asker(plan.models, schema.modality.rows_in_a_call, advance), budget, rules)
        accuracy, shortfalls = _accuracy(test, plan, options)
        test.run(plan.trials, budget.left - (int(_SHARE_FOR_THE_SEARCH * budget.calls) if searches else 0))
        edits = test.results(plan.trials)
        searched = (
            search(test, plan.train, options.seed, min(budget.left, budget.calls // 2)) if searches else Searched()
        )
        edits = in_order([*edits, *test.results(searched.trials)])

    classes = plan.models[test.asker.judged].classes
    results = StressResults(
        task=schema.target.name,  # type: ignore[arg-type]
        model=_name(options.model),
        against=None if options.against is None else _name(options.against),
        data=plan.sample.table.name,
        rows=len(plan.sample.rows),
        inputs=list(schema.inputs),
        label=schema.label or None,
        classes=list(classes),
        calls=test.asker.calls,
        max_flips=options.max_flips,
        candidates=searched.candidates,
        edits=edits,
        accuracy=accuracy,
        shortfalls=shortfalls,
        command=_train_command(edits, plan.train, options),
        repair_command=_repair_command(edits, plan, options),
    )
    manifest = Manifest.of_columns(schema, classes, "stress", options, model_hash)
    with folder.claimed(manifest) if folder else nullcontext():
        # Pictures would fill a disk.
        if folder and schema.modality.is_in_the_cell and test.asker.calls and processes.is_writer():
            sheet.write_sheet(folder.answers_file, plan.trials, plan.sample, budget, test.asker)
        return publish(results, wording.verdict, folder, summary=summary)


@job(EditOptions)
def edit(options: EditOptions) -> int:
    """Returns the number of rows written."""
    out = check_destination(options.out)
    sample = load_sample(options.data, options, options.max_rows, options.seed)
    budget = Budget(options.max_calls or sample.schema.modality.usual_calls)
    trials = choose_trials(several(options.edits), sample, options.seed, symmetric=options.symmetric)
    sheet.fill(trials, sample, budget)
    if not any(trial.pairs for trial in trials):
        raise InputError(f"{listed(trial.name for trial in trials)} changes no row of {sample.table.name}.")
    for trial in trials:
        rows = len({pair.source for pair in trial.pairs})
        if rows < FEWEST_ROWS_TO_TEST:
            note(f"`{trial.name}` applies to {counted(rows, 'different row')}, and a test needs {FEWEST_ROWS_TO_TEST}.")
    return sheet.write_sheet(out, trials, sample, budget) if processes.is_writer() else 0


def _budget(plan: _Plan, options: StressOptions) -> Budget:
    """Prompted models share the calls, since each of those is paid for."""
    paid = max(sum(map(is_prompted, (options.model, options.against))), 1)
    calls = (options.max_calls or plan.sample.schema.modality.usual_calls) // paid
    if plan.fixed:
        pairs = [pair for trial in plan.trials for pair in trial.pairs]
        needed = len(
            {row_key(row) for pair in pairs for row in (plan.sample.rows[pair.source], pair.row, pair.control) if row}
        )
        if options.max_calls and needed > calls and options.data is not None:
            raise InputError(
                f"The earlier test's rows take {needed:,} calls, which is over "
                f"{flag('--max-calls', options.max_calls)}."
            )
        calls = calls if options.max_calls and options.data is not None else sys.maxsize
    else:
        needed = calls
        say(f"Asking {'each' if len(plan.models) > 1 else 'the'} model about at most {calls:,} inputs.")
    for model in plan.models.values():
        model.announce(plan.sample.rows, needed)
    return Budget(calls)


def _rules(options: StressOptions) -> Rules:
    functions = [getattr(each, "__name__", "") for each in several(options.edits) if callable(each)]
    for spec in (*several(options.allow), *(options.limits or {})):
        if spec not in functions:
            parse(spec)
    limits = {spec: float(share) for spec, share in (options.limits or {}).items()}
    return Rules(limit=options.max_flips, limits=limits, allow=several(options.allow), threshold=options.threshold)


def _name(model: Any) -> str:
    if run := RunFolder.at(model):
        return str(run.path)
    return name_of(model) if is_model(model) else describe(model)


def _for_model(options: StressOptions) -> _Plan:
    """The data and the edits are checked before a model is loaded."""
    if not is_model(options.model):
        raise InputError(
            f"{describe(options.model)} is a table, and cannot answer for edited rows. Give a model, or write the rows "
            "with `unshortcut edit`, add your answers, and give that file alone."
        )
    earlier = RunFolder.at(options.against)
    if earlier and earlier.manifest().kind == "stress":
        return _as_earlier(earlier, options)
    if (run := RunFolder.at(options.model)) and not RunFolder.of_repair(options.model):
        sample, also, symmetric = _sample_for_run(run, options), matching_edits(run), run.trained()[1].symmetric
    else:
        sample, also, symmetric = load_sample(options.data, options, options.max_rows, options.seed), [], False
    train = _training_data(options, sample)
    sample = _without_training_rows(sample, train, options)
    trials = choose_trials(
        several(options.edits), sample, options.seed, symmetric=symmetric or options.symmetric, also=also
    )

    models = _loaded(options.model, sample, options)
    if options.against is not None:
        if not is_model(options.against):
            raise InputError(f"{flag('--against')} takes a model, or the run of an earlier `stress`.")
        models = dict([(OLD, _old_model(sample, options)), models.popitem()])
    return _Plan(sample, models, trials, train)


def _loaded(model: Any, sample: Sample, options: StressOptions) -> dict[str, Model]:
    if run := RunFolder.of_repair(model):
        return {"baseline": repaired_model(run, sample.task, options)}
    if run := RunFolder.at(model):
        from unshortcut.models.scorers.network import models_of_run

        return models_of_run(run, options.device)
    return {"baseline": outside_model(model, sample.task, options)}


def _old_model(sample: Sample, options: StressOptions) -> Model:
    return _loaded(
        options.against, sample, replace(options, prompt=options.against_prompt or options.prompt)
    ).popitem()[1]


def _sample_for_run(run: RunFolder, options: StressOptions) -> Sample:
    if options.inputs:
        raise InputError(f"A run has its own inputs. For other column names, use {flag('--rename')}.")
    manifest, _ = run.trained()
    return load_sample(
        options.data, options.continuing(manifest.reading), options.max_rows, options.seed, manifest.schema
    )


def _without_training_rows(sample: Sample, train: Examples | None, options: StressOptions) -> Sample:
    """A model's folder within a run has that run's."""
    if train:
        sample = sample.without(train.row_identities())
    places = [options.model, *Path(options.model).parents[:2]] if isinstance(options.model, str | Path) else []
    run = next(filter(None, map(RunFolder.at, places)), None)
    if run and run.rows_file.exists() and run.manifest().kind == "train":
        symmetric = run.trained()[1].symmetric
        sample = sample.without(run.identities_trained_on(), symmetric=symmetric)
    return sample


def _as_earlier(earlier: RunFolder, options: StressOptions) -> _Plan:
    """The old model is gone, so the new one gets the very rows that it was asked about."""
    if not earlier.answers_file.exists():
        raise InputError(f"{earlier.path} keeps no answers. Give {flag('--against')} the old model itself.")
    with muted_notes():
        sample, trials, old = sheet.read_sheet(earlier.answers_file, DataOptions(label_map=options.label_map))
    note(f"The rows and edits are those of {earlier.path}.")
    origins = {edit.name: edit for edit in earlier.results(StressResults).edits}
    trials = [replace(each, origin=origins[each.name].origin, checked=origins[each.name].checked) for each in trials]
    if named := [getattr(spec, "__name__", None) or str(parse(spec)) for spec in several(options.edits)]:
        if lacking := set(named) - {trial.name for trial in trials}:
            raise InputError(f"{earlier.path} has no answers under {listed(lacking)}. Give the old model itself.")
        trials = [replace(trial, origin="named", checked=True) for trial in trials if trial.name in named]
    models = dict([(OLD, old), _loaded(options.model, sample, options).popitem()])
    return _Plan(sample, models, trials, _training_data(options, sample), fixed=True)


def _from_file(options: StressOptions) -> _Plan:
    if is_model(options.model):
        raise InputError(f"Give the rows to edit after the model, as in `stress {name_of(options.model)} data.csv`.")
    if options.edits:
        raise InputError(
            f"A scored file has its edits already. Give {flag('--edit')} to `unshortcut edit`, which writes the file."
        )
    with muted_notes():
        table = read_table(options.model)
    if log.verdict_column(table) and options.against is None:
        sample, trial, logged = log.read_log(table, options, options.reply_pattern)
        return _Plan(sample, {"baseline": logged}, [trial], None, fixed=True)
    sample, trials, model = sheet.read_sheet(options.model, options)
    models: dict[str, Model] = {"baseline": model}
    if options.against is not None:
        models = {OLD: _old_answers(sample, trials, options), **models}
    return _Plan(sample, models, trials, _training_data(options, sample), fixed=True)


def _old_answers(sample: Sample, trials: Sequence[Trial], options: StressOptions) -> Model:
    """For a scored file: a model, or the same file as an old service scored it."""
    earlier = RunFolder.at(options.against)
    is_of_stress = earlier is not None and earlier.manifest().kind == "stress"
    if is_model(options.against) and not is_of_stress:
        return _old_model(sample, options)
    old = sheet.read_sheet(earlier.answers_file if earlier else options.against, options)[2]
    if not old.covers(
        [*sample.rows, *(row for each in trials for pair in each.pairs for row in (pair.row, pair.control))]
    ):
        raise InputError(f"{old.name} has other rows. Have both models answer the same file from `unshortcut edit`.")
    return old


def _accuracy(test: Examination, plan: _Plan, options: StressOptions) -> tuple[dict[str, Estimate], list[str]]:
    positions = plan.sample.distinct
    if isinstance(plan.models.get("baseline"), log.Logged):
        return check_accuracy(test, positions, options.min_accuracy, test.budget.left, are_free=True)
    if options.min_accuracy is None and options.against is None:
        return {}, []
    if plan.fixed:
        positions = sorted({pair.source for trial in plan.trials for pair in trial.pairs if pair.drawn == "random"})
    return check_accuracy(test, positions, options.min_accuracy, int(_SHARE_FOR_ACCURACY * test.budget.calls))


def _training_data(options: StressOptions, sample: Sample) -> Examples | None:
    if options.train is None:
        return None
    inputs = sample.schema.inputs
    if sample.schema.layout.choices:
        return load_examples(options.train, options)
    train = load_examples(options.train, replace(options, inputs=inputs))
    # The two files may spell a column's name differently.
    frame = train.frame.rename(columns=dict(zip(train.schema.inputs, inputs, strict=True)))
    return replace(train, frame=frame, schema=replace(train.schema, inputs=inputs))


def _repair_command(edits: Sequence[EditResult], plan: _Plan, options: StressOptions) -> str | None:
    """None for a model that is not here to be mended, as that behind a scored file, or a wrapper."""
    judged, run = list(plan.models.values())[-1], RunFolder.at(options.model)
    if isinstance(judged, sheet.Scored) or (run and run.wrapper_file.exists()):
        return None
    can_train = options.data is not None and network_of(options.model) is not None
    mended, shortcuts = faults_in(edits, plan.sample.schema, can_train=can_train)
    if not judged.ranks or judged.target is ManyOf:
        shortcuts = []
    return repair_command(options, mended, shortcuts) if mended or shortcuts else None


def _train_command(edits: Sequence[EditResult], train: Examples | None, options: StressOptions) -> str | None:
    """Never for a word that the search found: removing the real signal costs accuracy."""
    failed = [
        (Shortcut.parse(each.name), each.expects)
        for each in edits
        if each.effect.found and each.checked and not each.allowed
    ]
    if train is None or not (failed := [(spec, expects) for spec, expects in failed if spec.kind in KINDS]):
        return None
    # Nothing says what the label of a changed row is, so there the matching shortcut is the safer cure.
    shortcuts = [shortcut_for(spec, train.schema.inputs) for spec, expects in failed if expects == "change"]
    taught = [spec for spec, expects in failed if expects == "same"]
    if train.schema.layout.choices:
        # Training on `pad` would only teach a dislike of repeats, and a model that is trained here sees no order.
        shortcuts += [Shortcut("length") for spec in taught if spec.kind == "pad"]
        taught = [spec for spec in taught if spec.kind not in ("pad", "order")]
    cure = {"shortcuts": list(dict.fromkeys(str(each) for each in shortcuts if each)), "edits": list(map(str, taught))}
    return train_command(options.train, train, replace(options, label_map=None), **cure) if any(cure.values()) else None
