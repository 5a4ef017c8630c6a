"""`stress`: change a cue and nothing else, and see whether a model's answer changes. `edit` writes such rows."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from unshortcut.core import processes
from unshortcut.core.console import note, progress, say
from unshortcut.core.errors import InputError, counted, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.job import job
from unshortcut.core.results import StressResults
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, EditResult
from unshortcut.core.spec import Shortcut
from unshortcut.data.tables import describe
from unshortcut.data.writing import check_destination
from unshortcut.edits import KINDS
from unshortcut.edits.matching import shortcut_for
from unshortcut.evaluation.stress import sheet
from unshortcut.evaluation.stress.asking import Asker, Budget
from unshortcut.evaluation.stress.measuring import measure, right_answers
from unshortcut.evaluation.stress.of_runs import matching_edits
from unshortcut.evaluation.stress.sample import Sample, load_sample
from unshortcut.evaluation.stress.search import Searched, search
from unshortcut.evaluation.stress.trials import Chosen, Trial, choose_edits, plan
from unshortcut.jobs.next_step import train_command
from unshortcut.jobs.options import EditOptions, StressOptions
from unshortcut.models.scorers import identity_of, is_model, outside_model
from unshortcut.models.scorers.base import Model
from unshortcut.models.scorers.python import name_of
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import stress as wording
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import OneOf


class _Plan(NamedTuple):
    """What is left of the `budget` is for the search, if there is to be one."""

    sample: Sample
    models: dict[str, Model]
    trials: list[Trial]
    budget: Budget
    searches: bool = False


@job(StressOptions)
def stress(options: StressOptions) -> StressResults:
    source = Path(options.model) if isinstance(options.model, os.PathLike) else options.model
    folder = None if options.out is None else RunFolder.for_writing(options.out, "stress")
    model_hash = identity_of(source) if folder else ""
    if folder:
        folder.check_is_about(model_hash)

    options = replace(options, model=source)
    sample, models, trials, budget, searches = _from_file(options) if options.data is None else _for_model(options)
    train = _training_data(options, sample)
    schema, calls = sample.schema, budget.calls - budget.left * (not searches)
    with progress("Asking the model", calls) as advance:
        asker = Asker(models, schema.modality.rows_in_a_call, advance)
        right = right_answers(trials, sample, asker)
        searched = search(sample, asker, budget, train, options.seed) if searches else Searched([], 0)
        edits = measure([*trials, *searched.trials], sample, asker, right, options.max_flips)

    classes = next(iter(models.values())).classes
    results = StressResults(
        task=schema.target.name,  # type: ignore[arg-type]
        model=name_of(source) if is_model(source) else describe(source),
        data=sample.table.name,
        rows=len(sample.rows),
        inputs=list(schema.inputs),
        label=schema.label or None,
        classes=list(classes),
        calls=asker.calls,
        max_flips=options.max_flips,
        candidates=searched.candidates,
        edits=edits,
        command=_train_command(edits, train, options),
    )
    manifest = Manifest.of_columns(schema, classes, "stress", options, model_hash)
    with folder.claimed(manifest) if folder else nullcontext():
        return publish(results, wording.verdict, folder)


@job(EditOptions)
def edit(options: EditOptions) -> int:
    """Returns the number of rows written."""
    out = check_destination(options.out)
    sample = load_sample(options.data, options, options.max_rows, options.seed)
    budget = Budget(options.max_calls or sample.schema.modality.usual_calls)
    chosen = choose_edits(several(options.edits), sample, symmetric=options.symmetric)
    trials = plan(chosen, sample, budget, budget.calls, options.seed)
    if not any(trial.edited.rows for trial in trials):
        raise InputError(f"{listed(trial.name for trial in trials)} changes no row of {sample.table.name}.")
    for trial in trials:
        rows = len(set(sample.groups(trial.edited.sources)))
        if rows < FEWEST_ROWS_TO_TEST:
            note(f"`{trial.name}` applies to {counted(rows, 'different row')}, and a test needs {FEWEST_ROWS_TO_TEST}.")
    return sheet.write_sheet(out, trials, sample) if processes.is_writer() else 0


def _for_model(options: StressOptions) -> _Plan:
    """The data and the edits are checked before a model is loaded."""
    if not is_model(options.model):
        raise InputError(
            f"{describe(options.model)} is a table, and cannot answer for edited rows. Give a model, or write the rows "
            "with `unshortcut edit`, add your answers, and give that file alone."
        )
    if run := RunFolder.at(options.model):
        sample, chosen = _for_run(run, options)
    else:
        sample = load_sample(options.data, options, options.max_rows, options.seed)
        chosen = choose_edits(several(options.edits), sample, symmetric=options.symmetric)
    budget = Budget(options.max_calls or sample.schema.modality.usual_calls)
    searches = not options.edits and isinstance(sample.schema.modality, Text) and sample.schema.target is OneOf
    trials = plan(chosen, sample, budget, budget.calls // (1 + searches), options.seed)
    if run:
        from unshortcut.models.scorers.network import models_of_run

        models = models_of_run(run, options.device)
    else:
        models = {"baseline": outside_model(options.model, sample.task, options.device)}
    say(f"Asking {'each' if len(models) > 1 else 'the'} model about at most {budget.calls:,} inputs.")
    return _Plan(sample, models, trials, budget, searches)


def _for_run(run: RunFolder, options: StressOptions) -> tuple[Sample, list[Chosen]]:
    if options.inputs:
        raise InputError(f"A run has its own inputs. For other column names, use {flag('--rename')}.")
    manifest, settings = run.trained()
    reading, symmetric = options.continuing(manifest.reading), options.symmetric or settings.symmetric
    sample = load_sample(options.data, reading, options.max_rows, options.seed, manifest.schema)
    return sample, choose_edits(several(options.edits), sample, symmetric=symmetric, also=matching_edits(run))


def _from_file(options: StressOptions) -> _Plan:
    if is_model(options.model):
        raise InputError(f"Give the rows to edit after the model, as in `stress {name_of(options.model)} data.csv`.")
    if options.edits:
        raise InputError(
            f"A scored file has its edits already. Give {flag('--edit')} to `unshortcut edit`, which writes the file."
        )
    sample, trials, model = sheet.read_sheet(options.model, options)
    return _Plan(sample, {"baseline": model}, trials, Budget(0))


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


def _train_command(edits: Sequence[EditResult], train: Examples | None, options: StressOptions) -> str | None:
    """Never for a word that the search found: removing the real signal costs accuracy."""
    failed = [(Shortcut.parse(each.name), each.expects) for each in edits if each.effect.found and each.checked]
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
