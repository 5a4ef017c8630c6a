"""`train`: from a labelled file to a debiased model, its baseline and their report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unshortcut import files, processes
from unshortcut.console import note, say
from unshortcut.data.examples import Examples, load_examples, load_matching
from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.evaluation.groups import find_groups
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.jobs import common, scoring, stages, suspects
from unshortcut.jobs.common import LabelMap, Names, Specs, Tests
from unshortcut.jobs.split import split_rows
from unshortcut.methods import find_method
from unshortcut.methods.base import Guidance
from unshortcut.methods.workbench import Workbench
from unshortcut.models import new_classifier
from unshortcut.results import Results, to_plain
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import CALIBRATORS, DEFAULT_TEXTURE_MODEL, Reading, Settings, check_choice, several
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import Context, ShortcutModel
from unshortcut.shortcuts.spec import Shortcut
from unshortcut.training.defaults import schedule_for
from unshortcut.training.fit import Session, check_can_run


def train(
    data: Source,
    *,
    out: str | Path,
    shortcuts: Specs = None,
    method: str = "poe",
    calibrator: str = "dirichlet",
    prior: str = "train",
    valid: Source | None = None,
    tests: Tests = None,
    groups: Specs = None,
    baseline: bool = True,
    inputs: Names = None,
    label: str | None = None,
    rename: Mapping[str, str] | None = None,
    label_map: LabelMap = None,
    unlabelled: Names = None,
    symmetric: bool = False,
    model: str | Path | None = None,
    max_length: int | None = None,
    image_size: int | None = None,
    freeze: bool = False,
    from_scratch: bool = False,
    texture_model: str | Path | None = DEFAULT_TEXTURE_MODEL,
    trust_model: bool = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    accumulation: int | None = None,
    patience: int | None = None,
    precision: str | None = None,
    max_steps: int | None = None,
    max_rows: int | None = None,
    seeds: int | Sequence[int] = 0,
    device: str = "auto",
    report_to: Names = None,
) -> Results:
    """Train a baseline and a debiased model into the folder `out`. The arguments are the flags of `unshortcut train`.

    Calling it again with the same data and settings resumes the run, or returns its results. Without `shortcuts` it
    audits the data and raises an `InputError` that lists the suspects; "auto" takes the strongest.
    """
    with common.job() as notes:
        folder = RunFolder(out)
        folder.check_usable("train")
        recipe = find_method(method)
        check_choice("calibrator", calibrator, CALIBRATORS)

        reading = Reading.of(inputs, label, rename, label_map, unlabelled)
        examples = load_examples(data, reading)
        given_valid = None if valid is None else _load_validation(valid, examples, reading)
        test_sets = common.load_tests(tests, examples.schema, examples.classes, reading)
        test_groups = find_groups(test_sets or {"data": examples}, several(groups))

        sizes = {"max_length": max_length, "image_size": image_size, "freeze": freeze, "from_scratch": from_scratch}
        context = Context.of(
            examples, model, texture_model=texture_model, symmetric=symmetric, device=device, trust=trust_model, **sizes
        )
        session = Session(title="", device=context.device, report_to=several(report_to))
        probes = _chosen_shortcuts(several(shortcuts), examples, context, calibrator)
        classifier = new_classifier(context.model, examples.schema.modality, examples.classes, seed=0)
        settings = Settings(
            shortcuts=tuple(probe.name for probe in probes),
            method=method,
            calibrator=calibrator,
            prior=prior,
            seeds=several(seeds),
            max_rows=max_rows,
            symmetric=symmetric,
            baseline=baseline,
            texture_model=context.texture_model if examples.schema.modality == "image" else None,
            model=classifier.resolved_choice,
            schedule=schedule_for(
                classifier,
                examples.schema.modality,
                epochs=epochs,
                batch_size=batch_size,
                learning_rate=learning_rate,
                accumulation=accumulation,
                patience=patience,
                precision=precision,
                max_steps=max_steps,
            ),
        )
        del classifier
        check_can_run(settings.schedule, session.device, session.report_to)

        holds_out_test = folder.manifest().holds_out_test if folder.manifest_file.exists() else not test_sets
        linked = fitted.groups_for(probes[0], examples)
        split = split_rows(examples, linked, test=holds_out_test, validation=given_valid is None, max_rows=max_rows)
        data_hash = cache.digest(
            examples.digest, given_valid and given_valid.digest, *(fitted.user_data(each, examples) for each in probes)
        )
        manifest = common.manifest_for(
            examples, "train", reading, data_hash=data_hash, settings=settings, holds_out_test=holds_out_test
        )

        with folder.claimed(manifest):
            if not test_sets:
                if not holds_out_test:
                    return _finished_without_tests(folder)
                test_sets = {"held_out": replace(examples.take(split.test), name="the held-out rows", rows_skipped=0)}
                test_groups = find_groups(test_sets, several(groups))
            tests_hash = scoring.tests_hash(test_sets, test_groups)
            if folder.results_file.exists() and (finished := folder.results()).tests_hash == tests_hash:
                say(f"{folder.path} is finished. These are its results.")
                return finished

            known = examples.take(split.known)
            probed = [fitted.probe(each, known, calibrator, len(probes)) for each in probes]
            ensemble, probabilities, combined = fitted.combine(probed, known, calibrator)
            if processes.is_writer() and not folder.rows_file.exists():
                ensemble.save(folder.shortcuts_file)
                with files.atomic(folder.rows_file) as scratch:
                    split.frame(examples, probabilities).to_parquet(scratch)

            train_rows, valid_rows = examples.take(split.train), given_valid or examples.take(split.valid)
            guidance = Guidance(
                probabilities[np.searchsorted(split.known, split.train)],
                train_rows.labels,
                prior,
                examples.schema.modality,
            )
            for seed in settings.seeds:
                bench = Workbench(train=train_rows, valid=valid_rows, settings=settings, seed=seed, session=session)
                if baseline:
                    stages.train_baseline(bench, folder)
                stages.train_debiased(bench, folder, recipe, guidance)
            valid_shortcut = (
                ensemble.predict(given_valid)
                if given_valid
                else probabilities[np.searchsorted(split.known, split.valid)]
            )
            stages.choose_corrections(folder, settings, guidance, valid_rows, valid_shortcut)

            results = common.results_about(
                examples,
                "train",
                shortcuts=[each.result for each in fitted.strongest_first(probed)],
                combined=combined,
                repeats=find_repeats(known, test_sets, symmetric=symmetric),
                settings=to_plain(settings),
                training=stages.training_results(folder, settings),
            )
            results = scoring.score_run(
                folder, results, test_sets, test_groups, device, trust=trust_model, also_count={"train": train_rows}
            )
            return common.finish(results, notes, folder)


def _load_validation(source: Source, data: Examples, reading: Reading) -> Examples:
    valid = load_matching(source, data.schema, data.classes, reading, "validation")
    if valid.classes != data.classes:
        raise InputError(f"{valid.name} has coarser classes than {data.name}. It can be a --test, but not --valid.")
    return valid


def _chosen_shortcuts(
    specs: Sequence[str | Shortcut], data: Examples, context: Context, calibrator: str
) -> list[ShortcutModel]:
    """Nothing is removed without the user's word: a cue that predicts the label may be the real signal."""
    if not specs or "auto" in specs:
        probed = suspects.probe_all([], data, context, calibrator)
        if not (specs and (found := suspects.removable(probed))):
            raise suspects.ask_for_shortcut(probed)
        note(f"--shortcut auto chose `{found[0].model.name}`, the strongest suspect.")
        specs = [found[0].model.spec if spec == "auto" else spec for spec in specs]
    return fitted.prepare_for_removal(specs, data, context)


def _finished_without_tests(folder: RunFolder) -> Results:
    if not folder.results_file.exists():
        raise InputError(f"{folder.path} was started with --test, so no rows were held out. Give --test again.")
    return folder.results()
