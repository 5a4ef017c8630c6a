"""`generator train`: from labelled pairs to a model that writes the one text for any label, given the other."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from unshortcut import files, processes
from unshortcut.console import note
from unshortcut.data.examples import Examples, load_pairs
from unshortcut.data.splits import link_rows
from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.generation.critic import TextCritic
from unshortcut.generation.decoding import Decoding
from unshortcut.generation.readers import load_reader, teach
from unshortcut.generation.text import TextGenerator
from unshortcut.jobs import common, generating
from unshortcut.jobs.common import Names
from unshortcut.jobs.generator.judging import Trial
from unshortcut.jobs.split import split_rows, without_generated
from unshortcut.methods.workbench import saved_result
from unshortcut.models.devices import choose_device
from unshortcut.models.text import TextClassifier
from unshortcut.results import to_plain
from unshortcut.results.generation import GeneratorResults
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import (
    DEFAULT_GENERATOR,
    DEFAULT_MODELS,
    ESTIMATORS,
    GeneratorSettings,
    ModelChoice,
    Reading,
    Schedule,
    check_at_least,
    several,
)
from unshortcut.training.defaults import overridden
from unshortcut.training.fit import Session, check_can_run


def train(
    data: Source,
    *,
    out: str | Path,
    input: str | None = None,
    treatment: str | None = None,
    target: str | None = None,
    method: str = "explicit",
    alpha: float | None = None,
    estimator: str = ESTIMATORS[0],
    warm_up: int | None = None,
    balanced: bool = False,
    critic: str | Path | None = None,
    judge: str | Path = DEFAULT_MODELS["text"],
    judged_inputs: int = 200,
    beams: int = 5,
    valid: Source | None = None,
    test: Source | None = None,
    rename: Mapping[str, str] | None = None,
    unlabelled: Names = None,
    model: str | Path = DEFAULT_GENERATOR,
    max_length: int | None = None,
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
    seed: int = 0,
    device: str = "auto",
    report_to: Names = None,
) -> GeneratorResults:
    """Train a generator and its critic into the folder `out`. The arguments are the flags of `generator train`.

    Calling it again resumes the run, or returns its results. With another `test` or `judge` it is judged again.
    """
    with common.job() as notes:
        folder = RunFolder(out)
        folder.check_usable("generator")
        check_at_least(judged_inputs=(judged_inputs, 1), seed=(seed, 0))
        decoding, critic = Decoding(beams), str(critic or model)
        if str(judge) == critic:
            raise InputError(f"The judge must be independent of the critic, and both are {critic!r}. Change --judge.")

        reading = Reading.of(label=treatment, rename=rename, unlabelled=unlabelled)
        examples, input, target = load_pairs(data, reading, input, target)
        given = None
        if valid is not None:
            given = without_generated(common.load_held_out(valid, examples, reading, "validation"))
        split = split_rows(examples, link_rows(examples, [input])[0], test=False, valid=given, max_rows=max_rows)
        rows = examples.take(split.train)
        held_out = given or replace(examples.take(split.valid), name="the validation rows")
        tested = held_out if test is None else common.load_held_out(test, examples, reading, "test")

        session = Session(device=choose_device(device), title="Generator", report_to=several(report_to))
        choice = ModelChoice(name=str(model), max_length=max_length, trust=trust_model)
        generator = TextGenerator.new(choice, examples.classes, rows.texts(target), seed)
        schedule = overridden(
            Schedule(epochs=3, learning_rate=generator.usual_learning_rate),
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
        settings = GeneratorSettings(
            objective=generating.resolve_objective(
                method, alpha, warm_up, schedule, len(rows), estimator=estimator, balanced=balanced
            ),
            model=replace(choice, max_length=generator.tokenizer.model_max_length),
            schedule=schedule,
            seed=seed,
            max_rows=max_rows,
            input=input,
            target=target,
            critic=critic,
        )
        critic_model, judge_model = (load_reader(name, examples.classes, trust=trust_model) for name in (critic, judge))
        if method == "explicit" and estimator != "reinforce":
            TextCritic(critic_model, generator, [], 1).check_reads_relaxed_samples(critic)
        trial = Trial.of(tested, settings, str(judge), judged_inputs, decoding)

        data_hash = cache.digest(examples.digest, given and given.digest)
        with folder.claimed(
            common.manifest_for(examples, "generator", reading, data_hash=data_hash, settings=settings)
        ):
            if finished := common.already_finished(folder, lambda found: found.judged.tests_hash == trial.digest):
                return finished
            if not processes.agree(folder.exported_model.exists()):
                _train_models(generator, critic_model, rows, held_out, settings, folder, session)
            del generator, critic_model
            teach(judge_model, rows, held_out, schedule, generating.helper_session(session, "Judge", folder))
            if test is None:
                note("With no --test, the figures are for the validation rows, which also chose the epoch.")
            judged, written = trial.run(folder, judge_model, examples.take(split.pool), session.device)
            files.write_for_all(folder.written_file, written.to_parquet)
            results = GeneratorResults(
                data=examples.name,
                rows=len(examples),
                rows_skipped=examples.rows_skipped,
                input=input,
                treatment=examples.schema.label,
                target=target,
                treatments=dict(zip(examples.classes, examples.class_counts.tolist(), strict=True)),
                settings=to_plain(settings),
                training={"generator": saved_result(folder.exported_model)},
                judged=judged,
            )
            return common.finish(results, notes, folder)


def _train_models(
    generator: TextGenerator,
    reader: TextClassifier,
    rows: Examples,
    valid: Examples,
    settings: GeneratorSettings,
    folder: RunFolder,
    session: Session,
) -> None:
    if not processes.agree(folder.critic.exists()):
        teach(reader, rows, valid, settings.schedule, generating.helper_session(session, "Critic", folder))
        files.write_for_all(folder.critic, reader.save)
    reader = load_reader(folder.critic, rows.classes, trust=settings.model.trust)
    reader.network.requires_grad_(False)
    critic = TextCritic(reader, generator, rows.texts(settings.input), rows.schema.inputs.index(settings.target))
    train, held_out = (
        generator.triples(each.texts(settings.input), each.labels, each.texts(settings.target))
        for each in (rows, valid)
    )
    generating.train_and_export(generator, train, generating.recipe(train, held_out, settings, critic), folder, session)
