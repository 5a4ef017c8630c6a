"""`train`: from a labelled file to a debiased model, its baseline and their report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unshortcut.console import note
from unshortcut.data.examples import Examples, load_examples
from unshortcut.data.splits import row_identities
from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.evaluation.repeats import find_repeats, rows_also_in
from unshortcut.jobs import common, defaults, scoring, stages, suspects
from unshortcut.jobs.common import LabelMap, Names, Specs, Tests
from unshortcut.jobs.plan import Plan
from unshortcut.jobs.split import without_generated
from unshortcut.methods import find_method
from unshortcut.methods.base import Guidance
from unshortcut.methods.workbench import Workbench
from unshortcut.results import Results, to_plain
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import CALIBRATORS, DEFAULT_TEXTURE_MODEL, Reading, Settings, check_choice, several
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import Context, ShortcutModel
from unshortcut.shortcuts.spec import Shortcut
from unshortcut.training.defaults import default_ease_in, resolve_defaults
from unshortcut.training.fit import Session, check_can_run


def train(
    data: Source,
    *,
    out: str | Path,
    shortcuts: Specs = None,
    method: str | None = None,
    calibrator: str = "dirichlet",
    prior: str = "train",
    valid: Source | None = None,
    tests: Tests = None,
    groups: Specs = None,
    baseline: bool = True,
    ease_in: int | None = None,
    strength: float | None = None,
    max_cost: float | None = None,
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
    dropout: bool | None = None,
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
        edition = defaults.edition_of(folder)
        method, strength = defaults.method_and_strength(edition, method, strength)
        _check_method(method, baseline, max_cost)
        check_choice("calibrator", calibrator, CALIBRATORS)

        reading = Reading.of(inputs, label, rename, label_map, unlabelled)
        examples = load_examples(data, reading)
        given_valid = None if valid is None else _load_validation(valid, examples, reading)
        test_sets = common.load_tests(tests, examples.schema, examples.classes, reading)
        context = Context.of(
            examples,
            defaults.main_model(edition, model, examples.schema.modality),
            texture_model=texture_model,
            symmetric=symmetric,
            device=device,
            trust=trust_model,
            max_length=max_length,
            image_size=image_size,
            freeze=freeze,
            from_scratch=from_scratch,
        )
        session = Session(device=context.device, report_to=several(report_to))
        probes = _chosen_shortcuts(several(shortcuts), examples, context, calibrator)
        choice, schedule = resolve_defaults(
            context.model,
            examples,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            accumulation=accumulation,
            patience=patience,
            dropout=dropout,
            precision=precision,
            max_steps=max_steps,
        )
        check_can_run(schedule, session)
        if ease_in is None:
            ease_in = default_ease_in(schedule, min(max_rows or len(examples), len(examples)), examples.schema.modality)
        settings = Settings(
            shortcuts=tuple(probe.name for probe in probes),
            method=method,
            calibrator=calibrator,
            prior=prior,
            seeds=tuple(map(int, several(seeds))),
            max_rows=max_rows,
            symmetric=symmetric,
            baseline=baseline,
            ease_in=ease_in,
            texture_model=context.texture_model if examples.schema.modality == "image" else None,
            model=choice,
            schedule=schedule,
            strength=strength,
            max_cost=max_cost,
        )
        plan = Plan.of(examples, given_valid, test_sets, several(groups), probes, settings, reading, folder)

        with folder.claimed(plan.manifest):
            if finished := common.already_finished(folder, plan.has_the_tests_of):
                return finished
            return common.finish(_carry_out(plan, folder, session), notes, folder)


def _carry_out(plan: Plan, folder: RunFolder, session: Session) -> Results:
    settings, split, known = plan.settings, plan.split, plan.data.take(plan.split.known)
    for each in plan.probes:
        each.check_against(known, settings.schedule.steps(len(plan.train)) * settings.schedule.batch_size)

    probed = [fitted.probe(each, known, settings.calibrator, len(plan.probes)) for each in plan.probes]
    ensemble, probabilities, combined = fitted.combine(probed, known, settings.calibrator)
    on_pool, on_held_out = split.of_pool_and_valid(probabilities)
    on_valid = on_held_out if len(on_held_out) else ensemble.predict(plan.valid)
    _check_validation(plan, on_valid)

    aims = settings.prior, known.schema.modality, settings.ease_in, settings.strength
    pool = Guidance(on_pool, plan.data.labels[split.pool], *aims)
    drawn, guidance = find_method(settings.method).choose_rows(pool, np.searchsorted(split.pool, split.train))
    chosen = split.pool[drawn]
    if not np.array_equal(chosen, split.train):
        note(
            f"The baseline trains on {len(chosen):,} random rows of {len(split.pool):,}, and the debiased model on as "
            "many, drawn to favour those that the shortcut does not explain. --method poe gives both the same rows."
        )
    stages.save_shortcuts(folder, ensemble, split.frame(plan.data, probabilities, chosen, symmetric=settings.symmetric))

    for seed in settings.seeds:
        bench = Workbench(
            train=plan.train,
            valid=plan.valid,
            settings=settings,
            seed=seed,
            session=session,
            baseline_folder=folder.model("baseline", seed, settings),
            valid_shortcut=on_valid,
        )
        if settings.baseline:
            stages.train_baseline(bench, folder)
        stages.train_debiased(replace(bench, train=plan.data.take(chosen)), folder, guidance)
    stages.choose_corrections(folder, plan.train, plan.valid, on_valid)

    results = common.results_about(
        plan.data,
        "train",
        shortcuts=[each.result for each in fitted.strongest_first(probed)],
        combined=combined,
        repeats=find_repeats(known, plan.tests, symmetric=settings.symmetric),
        settings=to_plain(settings),
        training=stages.training_results(folder),
    )
    device, trust = session.device.type, settings.model.trust
    return scoring.score_run(folder, results, plan.tests, plan.groups, device, trust=trust, train=plan.train)


def _check_method(method: str, baseline: bool, max_cost: float | None) -> None:
    recipe = find_method(method)
    if not baseline and (recipe.needs_baseline or max_cost is not None):
        needy = f"--method {method}" if recipe.needs_baseline else "--max-cost"
        raise InputError(f"{needy} starts from the baseline. Leave out --no-baseline.")
    if recipe.fits_on_validation and max_cost is not None:
        raise InputError(f"--method {method} learns from the validation rows, so they cannot measure --max-cost.")


def _check_validation(plan: Plan, shortcut: np.ndarray | None) -> None:
    fits = find_method(plan.settings.method).fits_on_validation
    needy = f"--method {plan.settings.method}" if fits else "--max-cost"
    if shortcut is None and (fits or plan.settings.max_cost is not None):
        raise InputError(f"{needy} needs the shortcut's probabilities for the validation rows. Leave out --valid.")
    if fits and not plan.valid.class_counts.all():
        raise InputError(f"{needy} needs every class among the validation rows. Give a larger --valid.")


def _load_validation(source: Source, data: Examples, reading: Reading) -> Examples:
    valid = common.load_held_out(source, data, reading, "validation")
    if shared := rows_also_in(row_identities(data), {"valid": valid}, symmetric=False)["valid"]:
        note(f"{shared:,} rows of {valid.name} are also in {data.name}, which flatters the validation scores.")
    return without_generated(valid)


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
