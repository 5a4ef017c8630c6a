"""`generator train`: from labelled pairs to a model that writes the one text for any label, given the other."""

from dataclasses import replace

from unshortcut.core import files, processes
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.core.options import DEFAULT_ENTAILMENT_MODEL, DataOptions, LabelOptions, ScheduleOptions
from unshortcut.core.results.base import to_plain
from unshortcut.core.settings import GeneratorSettings, ModelChoice, Schedule
from unshortcut.data.labels import label_key
from unshortcut.data.names import in_pair_order
from unshortcut.generation import TEMPLATES, training
from unshortcut.generation.decoding import Decoding
from unshortcut.generation.objectives import TextCritic
from unshortcut.generation.options import DEFAULT_GENERATOR, GeneratorOptions
from unshortcut.generation.results import GeneratorResults
from unshortcut.generation.texts.judging import Trial
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import PromptedReader, load_checker, load_reader, teach
from unshortcut.generation.verdict import of_generator
from unshortcut.models.devices import choose_device
from unshortcut.models.text import TextClassifier
from unshortcut.report.publishing import publish
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder, saved_result
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.loading import load_held_out, load_pairs, load_validation
from unshortcut.tasks.splits import link_rows, split_rows
from unshortcut.training.fit import FitEnvironment
from unshortcut.training.optimisers import suited


@job(GeneratorOptions)
def train(options: GeneratorOptions) -> GeneratorResults:
    folder = RunFolder.for_writing(options.out, "generator")
    columns = DataOptions(label=options.treatment, **options.only(LabelOptions))
    data, input, target = load_pairs(options.data, columns, options.input, options.target)
    critic, judge = str(options.critic or _usual_critic(options, data, folder)), str(options.judge)
    if judge == critic:
        raise InputError(
            f"The judge must be independent of the critic, and both are {critic!r}. Change {flag('--judge')}."
        )
    given = load_validation(options.valid, data, columns)
    split = split_rows(data, link_rows(data, [input])[0], test=False, valid=given, max_rows=options.max_rows)
    rows, held_out = data.take(split.train), given or replace(split.validation, name="the validation rows")
    tested = held_out if options.test is None else load_held_out(options.test, data, columns, "test")

    choice = ModelChoice(name=str(options.model), max_length=options.max_length)
    generator = TextGenerator.new(choice, data.classes, rows.texts(target), options.seed)
    usual = Schedule(epochs=3, learning_rate=generator.usual_learning_rate)
    usual = suited(usual, generator, choose_device(options.device), folder.started_schedule())
    schedule = usual.overridden(**options.given(ScheduleOptions))
    environment = FitEnvironment.of(options, schedule, "Generator")
    settings = GeneratorSettings(
        objective=training.resolve_objective(options, schedule, len(rows), balanced=options.balanced),
        model=replace(choice, max_length=generator.tokenizer.model_max_length),
        schedule=schedule,
        seed=options.seed,
        max_rows=options.max_rows,
        input=input,
        target=target,
        critic=critic,
    )
    critic_model, judge_model = load_reader(critic, data.classes), load_checker(judge, data, options)
    if options.method == "explicit" and options.estimator != "reinforce":
        TextCritic(critic_model, generator, [], 1).check_reads_relaxed_samples(critic)
    trial = Trial.of(tested, settings, judge, options.judged_inputs, Decoding(options.beams))

    if isinstance(judge_model, PromptedReader):
        trial = replace(trial, prompt=judge_model.digest())
        judge_model.announce(tested, len(trial.asked) * (len(data.classes) + 1))
    data_hash = cache.digest(data.digest, given and given.digest)
    with folder.claimed(Manifest.of(data, "generator", columns, data_hash, settings=settings)):
        if finished := folder.finished(GeneratorResults, lambda old: old.judged.tests_hash == trial.digest):
            return finished
        if not processes.agree(folder.exported_model.exists()):
            _train_models(generator, critic_model, rows, held_out, settings, folder, environment)
        del generator, critic_model
        teach(judge_model, rows, held_out, schedule, training.helper_environment(environment, "Judge", folder))
        if options.test is None:
            note(f"With no {flag('--test')}, the figures are for the validation rows, which also chose the epoch.")
        judged, written = trial.run(folder, judge_model, data.take(split.pool), environment.device)
        files.write_for_all(folder.written_file, written.to_parquet)
        results = GeneratorResults(
            data=data.name,
            rows=len(data),
            rows_skipped=data.rows_skipped,
            input=input,
            treatment=data.schema.label,
            target=target,
            treatments=data.described()["classes"],
            settings=to_plain(settings),
            training={"generator": saved_result(folder.exported_model)},
            judged=judged,
        )
        return publish(results, of_generator, folder, TEMPLATES / "generator.html")


def _usual_critic(options: GeneratorOptions, data: Examples, folder: RunFolder) -> str:
    """A model that already knows the labels, or else the generator's own encoder, which must learn them.

    Another generator may be for another language, and soft tokens need the generator's vocabulary.
    """
    started = folder.manifest().settings if folder.manifest_file.exists() else None
    if isinstance(started, GeneratorSettings) and started.critic:
        return started.critic
    is_entailment = set(map(label_key, data.classes)) <= {"entailment", "neutral", "contradiction"}
    is_usual = options.model == DEFAULT_GENERATOR and options.estimator == "reinforce"
    is_in_order = list(in_pair_order(data.schema.inputs)) == list(data.schema.inputs)
    if is_entailment and is_usual and is_in_order and str(options.judge) != DEFAULT_ENTAILMENT_MODEL:
        return DEFAULT_ENTAILMENT_MODEL
    return str(options.model)


def _train_models(
    generator: TextGenerator,
    reader: TextClassifier,
    rows: Examples,
    valid: Examples,
    settings: GeneratorSettings,
    folder: RunFolder,
    environment: FitEnvironment,
) -> None:
    if not processes.agree(folder.critic.exists()):
        teach(reader, rows, valid, settings.schedule, training.helper_environment(environment, "Critic", folder))
        files.write_for_all(folder.critic, reader.save)
    reader = load_reader(folder.critic, rows.classes)
    reader.network.requires_grad_(False)
    critic = TextCritic(reader, generator, rows.texts(settings.input), rows.schema.inputs.index(settings.target))
    train, held_out = (
        generator.triples(each.texts(settings.input), each.target.labels, each.texts(settings.target))
        for each in (rows, valid)
    )
    training.train_and_export(generator, train, training.recipe(train, held_out, settings, critic), folder, environment)
