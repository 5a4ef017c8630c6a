"""All that `train` reads, checks and decides before any long work. docs/results.md has evidence for its defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag, flags_of, several
from unshortcut.core.options import DEFAULT_ENTAILMENT_MODEL, METHODS, DebiasingOptions, ModelOptions, ScheduleOptions
from unshortcut.core.results import Results
from unshortcut.core.settings import ModelChoice, Schedule, Settings
from unshortcut.debiasing import find_method
from unshortcut.edits.training import TrainingEdit
from unshortcut.evaluation.groups import Groups, find_groups
from unshortcut.evaluation.scoring import check_metric, tests_hash
from unshortcut.jobs.options import TrainOptions
from unshortcut.models import new_classifier
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.shortcuts import fitting, suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.discovery import suspects
from unshortcut.shortcuts.edited_rows import check_applies
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.features import FEATURES, require
from unshortcut.tasks.loading import load_examples, load_tests, load_validation, sources_of_tests
from unshortcut.tasks.splits import Split, link_rows, split_as_before, split_rows
from unshortcut.tasks.targets import OneOf

if TYPE_CHECKING:
    from unshortcut.training.fit import FitEnvironment


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The `shortcuts` and `edits` are checked against the data, but nothing is fitted yet."""

    options: TrainOptions
    settings: Settings
    manifest: Manifest
    config: ShortcutConfig
    environment: "FitEnvironment"
    split: Split
    has_own_validation: bool
    shortcuts: list[ShortcutModel]
    edits: list[TrainingEdit]
    tests: dict[str, Examples]
    groups: Mapping[str, Groups]

    def is_tested_in(self, results: Results) -> bool:
        return not self.tests or results.tests_hash == tests_hash(self.tests, self.groups, self.options.metric)


def plan_run(options: TrainOptions, folder: RunFolder) -> Plan:
    """A run that was started before keeps its choices."""
    earlier, started = folder.trained() if folder.manifest_file.exists() else (None, None)
    if started:
        options = _continuing(options, started)
    sources = sources_of_tests(options.tests, options.challenges)
    data = load_examples(options.data, options, others=[options.valid, *sources.values()])
    valid = load_validation(options.valid, data, options)
    tests = load_tests(sources, data.schema, data.classes, options)
    _check_suits(options, data)

    config = ShortcutConfig.of(data, options)
    if started and started.plain_model:
        config = replace(config, model=started.plain_model)
    edits = [TrainingEdit.of(spec, data) for spec in several(options.edits)]
    shortcuts = []
    if options.shortcuts or not edits:
        chosen_before = started.shortcuts if started else ()
        shortcuts = suspects.agreed(several(options.shortcuts), data, config, options.calibrator, chosen_before)

    # Test sets may change between repeats of a command, but the rows that a run trains on may not.
    lacks_ordinary_test = all(test.is_challenge for test in tests.values())
    holds_out_test = earlier.holds_out_test if earlier else lacks_ordinary_test
    parts = folder.parts_of_rows()
    if len(parts) == len(data):
        split = split_as_before(data, parts, valid)
    else:
        linked = fitting.groups_for(shortcuts[0], data) if shortcuts else link_rows(data, symmetric=config.symmetric)[0]
        split = split_rows(data, linked, test=holds_out_test, valid=valid, max_rows=options.max_rows)
    if lacks_ordinary_test and (holds_out_test or not tests):
        tests = _held_out_tests(split, folder) | tests
    groups = find_groups(tests, several(options.groups)) if tests else {}
    check_metric(options.metric, data, groups)
    for edit in edits:
        check_applies(edit, data.take(split.train))

    start = _start(options, config, data.take(split.train), started)
    settings = _settings_for(options, data, config, start, shortcuts, edits, folder.started_schedule())
    environment = _environment(options, settings)
    read = (fitting.user_data(each, data) for each in shortcuts)
    data_hash = cache.digest(data.digest, valid and valid.digest, *read)
    return Plan(
        options=options,
        settings=settings,
        manifest=Manifest.of(data, "train", options, data_hash, settings=settings, holds_out_test=holds_out_test),
        config=config,
        environment=environment,
        split=split,
        has_own_validation=valid is not None,
        shortcuts=shortcuts,
        edits=edits,
        tests=tests,
        groups=groups,
    )


def _check_suits(options: TrainOptions, data: Examples) -> None:
    for keyword in options.given(DebiasingOptions):
        name = flags_of(TrainOptions)[keyword].name
        if name in FEATURES:
            require(name, data.schema)


def _environment(options: TrainOptions, settings: Settings) -> "FitEnvironment":
    from unshortcut.training.fit import FitEnvironment

    find_method(settings.method).check_settings(settings)
    return FitEnvironment.of(options, settings.schedule)


def _held_out_tests(split: Split, folder: RunFolder) -> dict[str, Examples]:
    if len(split.test):
        return {"held_out": replace(split.data.take(split.test), name="the held-out rows", rows_skipped=0)}
    if not folder.results_file.exists():
        test = flag("--test")
        raise InputError(f"{folder.path} was started with {test}, so no rows were held out. Give {test} again.")
    return {}


def _continuing(options: TrainOptions, started: Settings) -> TrainOptions:
    """What is left open takes the value that the run was started with, so a new default never stops it resuming."""
    stored = started.schedule.only(ScheduleOptions)
    # Here None is no open choice, but the lack of a limit.
    del stored["max_steps"]
    stored |= {"model": started.model.name, "ease_in": started.ease_in}
    if options.shortcuts and started.shortcuts:
        stored |= {"method": started.method, "strength": started.strength}
    return replace(options, **{name: value for name, value in stored.items() if getattr(options, name) is None})


def _start(options: TrainOptions, config: ShortcutConfig, train: Examples, started: Settings | None) -> ModelChoice:
    """The model that was named. Otherwise one that knows entailment, if that helps with the task, or a small one."""
    from unshortcut.models import entailment

    choice = replace(config.model, name=str(options.model or DEFAULT_ENTAILMENT_MODEL), **options.only(ModelOptions))
    if started:
        return replace(choice, framing=started.model.framing if choice.name == started.model.name else None)
    if options.from_scratch or not entailment.can_be_framed(train):
        return config.model
    if options.model and (
        not entailment.knows_entailment(choice.name) or entailment.has_these_classes(choice.name, train)
    ):
        return config.model
    framing = entailment.best_framing(choice, train, config.device)
    return replace(choice, framing=framing) if framing else config.model


def _settings_for(
    options: TrainOptions,
    data: Examples,
    config: ShortcutConfig,
    start: ModelChoice,
    shortcuts: Sequence[ShortcutModel],
    edits: Sequence[TrainingEdit],
    started: Schedule | None,
) -> Settings:
    """Loads the model once, to see that it can be, and fills in all that was left open."""
    from unshortcut.training.optimisers import suited

    modality = data.schema.modality
    classifier = new_classifier(start, modality, data.classes, seed=0, target=data.schema.target)
    usual = suited(classifier.usual_schedule, classifier.trainable, config.device, started)
    schedule = usual.overridden(**options.given(ScheduleOptions))
    method = (options.method or _usual_method(data, shortcuts)) if shortcuts else "poe"
    strength = find_method(method).usual_strength if options.strength is None else options.strength
    find_method(method).check_target(data.target, method)
    a_third = schedule.steps(min(options.max_rows or len(data), len(data))) // 3
    # A scorer of choices, or of many labels, keeps the shortcut that it learns while the loss eases in.
    ease_in = min(modality.most_ease_in_steps, a_third) if data.schema.target is OneOf else 0
    filled: dict[str, Any] = {
        "method": method,
        "strength": strength,
        "ease_in": ease_in if options.ease_in is None else options.ease_in,
        "seeds": tuple(map(int, several(options.seeds))),
    }
    return Settings(
        **options.only(DebiasingOptions) | filled,
        shortcuts=tuple(each.name for each in shortcuts),
        edits=tuple(each.name for each in edits),
        texture_model=config.texture_model if suits("texture", modality) else None,
        model=classifier.resolved_choice,
        plain_model=None if start.name == config.model.name else config.model,
        schedule=schedule,
    )


def _usual_method(data: Examples, shortcuts: Sequence[ShortcutModel]) -> str:
    if any(each.spec.kind == "unknown" for each in shortcuts):
        return "cautious"
    return next(iter(METHODS)) if data.schema.target is OneOf else "poe"
