"""`captioner train`: from captioned pictures to a captioner that invents fewer objects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from unshortcut.core import files, processes
from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.core.options import ScheduleOptions
from unshortcut.core.results.base import Estimate, from_plain, to_plain
from unshortcut.core.settings import GeneratorSettings, ModelChoice, Schedule
from unshortcut.data.captions import Captioned, Objects, load_captioned
from unshortcut.data.picture_files import white_for
from unshortcut.data.tables import Source
from unshortcut.generation import TEMPLATES, training
from unshortcut.generation.captions.critics import Detector, ImageCritic, Matcher
from unshortcut.generation.captions.model import TREATMENTS, Captioner
from unshortcut.generation.captions.rows import CaptionRows, Swapper, caption
from unshortcut.generation.captions.score import compare, manifest_for
from unshortcut.generation.decoding import Decoding
from unshortcut.generation.options import CaptionerOptions
from unshortcut.generation.results import CaptionResults
from unshortcut.generation.verdict import of_captions
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.models.features import Backbone
from unshortcut.report.publishing import publish
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder, saved_result
from unshortcut.tasks.splits import hold_out
from unshortcut.tasks.targets import OneOf
from unshortcut.training.fit import FitEnvironment, fit_or_recall
from unshortcut.training.objective import Objective
from unshortcut.training.validation import ByAccuracy

_SCHEDULE = Schedule(epochs=8, learning_rate=1e-3, batch_size=64, weight_decay=0.1, patience=8)
_SWAPS_FOR_THE_CRITIC = 4
_VALIDATION_SHARE, _MOST_VALIDATION_PICTURES = 0.05, 1000


@job(CaptionerOptions)
def train(options: CaptionerOptions) -> CaptionResults:
    folder = RunFolder.for_writing(options.out, "captioner")
    options = _with_objective(options, folder)
    negatives = options.negatives
    everything = _load(options.data, "train", options)
    white = white_for(everything.pictures, everything.name)
    everything = everything.on_one_scale(white)
    given, tested = (
        None if source is None else _load(source, split, options).on_one_scale(white)
        for source, split in ((options.valid, "validation"), (options.test, "test"))
    )
    pictures, held_out = _split(everything, given, options.max_rows)
    tested, vocabulary = tested or held_out, everything.vocabulary(options.objects)
    if negatives and not (vocabulary and any(map(vocabulary.named_in, pictures.captions))):
        raise InputError(
            f"No caption in {pictures.name} names a known object, so no hallucinated ones can be made. Add a column "
            f"`objects`, or pass {flag('--objects', 'FILE')} with one object a line, or {flag('--method', 'mle')} "
            f"{flag('--no-negatives')}."
        )
    if options.rerank and not vocabulary:
        raise InputError(
            f"{flag('--rerank')} needs objects to look for. Add a column `objects`, or pass "
            f"{flag('--objects', 'FILE')}."
        )

    schedule = _SCHEDULE.overridden(**options.given(ScheduleOptions))
    environment = FitEnvironment.of(options, schedule, "Captioner")
    backbone, real_rows = Backbone(options.model, options.image_size), sum(map(len, pictures.captions))
    settings = GeneratorSettings(
        objective=training.resolve_objective(options, schedule, real_rows, balanced=bool(negatives)),
        model=ModelChoice(name=str(options.model), image_size=backbone.side, freeze=True),
        schedule=schedule,
        seed=options.seed,
        max_rows=options.max_rows,
        input="image",
        target="caption",
        negatives=negatives,
        width=options.width,
        layers=options.layers,
    )

    known = vocabulary and vocabulary.digest
    data_hash = cache.digest(everything.digest, given and given.digest, negatives and known)
    recorded = {"settings": settings, "input_settings": {"white": white}}
    with folder.claimed(manifest_for("captioner", data_hash, TREATMENTS, **recorded)):
        reranks = bool(vocabulary) and _wants_reranking(options, folder)
        tests_hash = cache.digest(tested.digest, known, options.beams, *(["reranked"] if reranks else []))
        if finished := folder.finished(CaptionResults, lambda old: old.tests_hash == tests_hash):
            return finished
        if not processes.agree(folder.exported_model.exists()):
            real, real_held_out = [
                CaptionRows.real(each, backbone.features(each.pictures, environment.device))
                for each in (pictures, held_out)
            ]
            _Training(real, real_held_out, vocabulary, settings, folder, environment).run(backbone)
        if options.test is None:
            note(f"With no {flag('--test')}, the scores are for the validation pictures, which also chose the epoch.")
        detector = _detector(pictures, vocabulary if reranks else None, backbone, folder, environment.device)
        features, captioner = (
            backbone.features(tested.pictures, environment.device),
            Captioner.load(folder.exported_model),
        )
        captions = caption(captioner, features, Decoding(options.beams), environment.device, detector)
        with files.reading(folder.training_rows_file) as path:
            made = files.read_json(path)
            counts, critics = made["captions"], from_plain(dict[str, Estimate], made["critics"])
        results = CaptionResults(
            kind="captioner",
            data=everything.name,
            rows=len(everything),
            rows_skipped=everything.rows_skipped,
            **compare({options.method: captions}, tested, vocabulary),
            settings=to_plain(settings) | {"rerank": reranks},
            training={"captioner": saved_result(folder.exported_model)},
            captions=counts,
            critics=critics,
            tests_hash=tests_hash,
        )
        return publish(results, of_captions, folder, TEMPLATES / "captions.html")


@dataclass(frozen=True)
class _Training:
    real: CaptionRows
    valid: CaptionRows
    vocabulary: Objects | None
    settings: GeneratorSettings
    folder: RunFolder
    environment: FitEnvironment

    def run(self, backbone: Backbone) -> None:
        rows, critic, accuracies = self.real, None, {}
        captioner = self._untrained()
        if self.settings.negatives:
            rows = self._with_negatives(self.real)
            if not rows.treatments.any():
                raise InputError(
                    f"{flag('--negatives', self.settings.negatives)} made no hallucinated caption: no absent object "
                    f"was at hand. Give more pictures or more objects, and another {flag('--out')}."
                )
        if self.settings.objective.method == "explicit":
            held_out, is_swapped = self._with_negatives(self.valid), self.settings.negatives == "swap"
            for_critic = self.real.with_swaps(self._swapper, _SWAPS_FOR_THE_CRITIC) if is_swapped else rows
            matcher, accuracies["image_and_text"] = self._critic(captioner, for_critic, held_out, sees=True)
            _, accuracies["text_only"] = self._critic(captioner, for_critic, held_out, sees=False)
            critic = ImageCritic(matcher, rows.features, rows.pictures)

        if processes.is_writer():
            counts = dict(zip(TREATMENTS, np.bincount(rows.treatments, minlength=2).tolist(), strict=True))
            critics = {name: to_plain(each) for name, each in accuracies.items()}
            files.write_json(self.folder.training_rows_file, {"captions": counts, "critics": critics})
        if not processes.agree(self.folder.backbone.exists()):
            files.write_for_all(self.folder.backbone, backbone.save)
        train = rows.triples(captioner)
        recipe = training.recipe(train, self.valid.triples(captioner), self.settings, critic)
        training.train_and_export(captioner, train, recipe, self.folder, self.environment)

    def _untrained(self) -> Captioner:
        settings = self.settings
        assert settings.width
        assert settings.layers
        sizes = {"patch_width": self.real.features.shape[-1], "width": settings.width, "layers": settings.layers}
        return Captioner.new(self.real.texts, **sizes, seed=settings.seed)

    def _with_negatives(self, rows: CaptionRows) -> CaptionRows:
        assert self.vocabulary is not None
        if self.settings.negatives == "swap":
            return rows.with_swaps(self._swapper)
        return rows.with_mistakes(self._plain_captioner, self.vocabulary, self.environment.device)

    @cached_property
    def _swapper(self) -> Swapper:
        assert self.vocabulary is not None
        return Swapper(self.real.texts, self.vocabulary)

    @cached_property
    def _plain_captioner(self) -> Captioner:
        plain = self._untrained()
        settings = replace(self.settings, objective=replace(self.settings.objective, method="mle", balanced=False))
        train = self.real.triples(plain)
        fit_or_recall(
            ("plain captioner", self.real.digest, self.valid.digest, settings.width, settings.layers),
            plain,
            train,
            train.treatments,
            **training.recipe(train, self.valid.triples(plain), settings, None),
            environment=training.helper_environment(self.environment, "Plain captioner", self.folder),
        )
        return plain

    def _critic(
        self, captioner: Captioner, rows: CaptionRows, held_out: CaptionRows, *, sees: bool
    ) -> tuple[Matcher, Estimate]:
        """A trained matcher, and its balanced accuracy on the validation pictures."""
        matcher = Matcher(len(captioner.tokenizer), rows.features.shape[-1], sees=sees)
        validation = ByAccuracy(held_out.triples(captioner), OneOf.of(TREATMENTS, held_out.treatments), balanced=True)
        fit_or_recall(
            ("matcher", sees, rows.digest, held_out.digest),
            matcher,
            rows.triples(captioner),
            rows.treatments,
            objective=Objective(),
            validation=validation,
            schedule=Schedule(
                epochs=3, learning_rate=3e-3, batch_size=2 * self.settings.schedule.batch_size, weight_decay=0.1
            ),
            seed=0,
            balanced=True,
            environment=training.helper_environment(
                self.environment, "Critic" if sees else "Text-only critic", self.folder
            ),
        )
        right = validation.outputs(matcher, self.environment.device).argmax(axis=1) == held_out.treatments
        return matcher, estimate(Bootstrap(held_out.pictures).macro_mean(right, held_out.treatments), len(right))


def _detector(
    data: Captioned, vocabulary: Objects | None, backbone: Backbone, folder: RunFolder, device: torch.device
) -> Detector | None:
    """The run keeps it, or with no vocabulary loses it, so that `predict` writes as the report did."""
    if processes.is_writer():
        # A report that was made with another detector must not outlive it.
        for outdated in (folder.results_file, folder.detector_file):
            files.remove(outdated)
    if vocabulary is None:
        return None
    detector = Detector.fit(backbone.features(data.pictures, device), data.present(vocabulary), vocabulary)
    files.write_for_all(folder.detector_file, detector.save)
    return detector


def _with_objective(options: CaptionerOptions, folder: RunFolder) -> CaptionerOptions:
    """Unless it is told, a started run goes on as it was, and any other learns from real captions alone."""
    told = options.given(CaptionerOptions).keys() & {"method", "negatives", "alpha", "estimator", "warm_up"}
    started = folder.manifest().settings if folder.manifest_file.exists() else None
    if not told and isinstance(started, GeneratorSettings):
        return replace(options, method=started.objective.method, negatives=started.negatives)
    negatives = ("swap" if told else None) if options.negatives == "auto" else options.negatives
    usual = "explicit" if negatives else "mle"
    return replace(options, method=usual if options.method == "auto" else options.method, negatives=negatives)


def _wants_reranking(options: CaptionerOptions, folder: RunFolder) -> bool:
    """Unless it is told, a finished run goes on as it was, and any other reranks."""
    if options.rerank is not None:
        return options.rerank
    return not folder.results_file.exists() or folder.results(CaptionResults).settings.get("rerank", False)


def _load(source: Source, split: str, options: CaptionerOptions) -> Captioned:
    return load_captioned(source, images=options.images, rename=options.rename or {}, split=split, needs_pictures=True)


def _split(data: Captioned, valid: Captioned | None, max_rows: int | None) -> tuple[Captioned, Captioned]:
    rows = np.arange(len(data))
    if valid is None:
        most = min(max(round(_VALIDATION_SHARE * len(data)), 1), _MOST_VALIDATION_PICTURES)
        rows, held = hold_out(np.array([picture.digest for picture in data.pictures]), np.zeros_like(rows), most)
        if not len(held):
            raise InputError(
                f"{data.name} has too few different pictures to hold any out. Add some, or give {flag('--valid')}."
            )
        valid = replace(data.take(held), name="the validation pictures")
    return data.take(np.sort(np.random.default_rng(0).permutation(rows)[:max_rows])), valid
