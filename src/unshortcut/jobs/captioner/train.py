"""`captioner train`: from captioned pictures to a captioner that has learned what a hallucination is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from unshortcut import files, processes
from unshortcut.console import note
from unshortcut.data.captioned import Captioned, load_captioned
from unshortcut.data.objects import Objects
from unshortcut.data.splits import hold_out
from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.evaluation.captions import compare
from unshortcut.generation.captioner import HEAD_WIDTH, TREATMENTS, Captioner
from unshortcut.generation.decoding import Decoding
from unshortcut.generation.matcher import ImageCritic, Matcher
from unshortcut.generation.swaps import Swapper
from unshortcut.jobs import common, generating
from unshortcut.jobs.captioner.rows import CaptionRows, caption
from unshortcut.jobs.captioner.score import manifest_for
from unshortcut.jobs.common import Names
from unshortcut.methods.workbench import saved_result
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.models.devices import choose_device
from unshortcut.models.patches import Backbone
from unshortcut.results import Estimate, from_plain, to_plain
from unshortcut.results.generation import CaptionResults
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import (
    DEFAULT_BACKBONE,
    ESTIMATORS,
    NEGATIVES,
    GeneratorSettings,
    ModelChoice,
    Schedule,
    check_at_least,
    check_choice,
    several,
)
from unshortcut.training.defaults import overridden
from unshortcut.training.fit import Session, check_can_run, fit_or_recall
from unshortcut.training.objective import Objective
from unshortcut.training.validation import Validation

_SCHEDULE = Schedule(epochs=8, learning_rate=1e-3, batch_size=64, weight_decay=0.1, patience=8)
_SWAPS_FOR_THE_CRITIC = 4
_VALIDATION_SHARE, _MOST_VALIDATION_PICTURES = 0.05, 1000
_NOTES = "training-rows.json"


def train(
    data: Source,
    *,
    out: str | Path,
    method: str = "explicit",
    negatives: str | None = NEGATIVES[0],
    objects: str | Path | None = None,
    alpha: float | None = None,
    estimator: str = ESTIMATORS[0],
    warm_up: int | None = None,
    beams: int = 5,
    valid: Source | None = None,
    test: Source | None = None,
    images: str | Path | None = None,
    rename: Mapping[str, str] | None = None,
    model: str | Path = DEFAULT_BACKBONE,
    image_size: int | None = None,
    width: int = 192,
    layers: int = 2,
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
) -> CaptionResults:
    """Train a captioner into the folder `out`. The arguments are the flags of `captioner train`.

    `negatives=None` is `--no-negatives`. Calling it again resumes the run, or returns its results.
    """
    with common.job() as notes:
        folder = RunFolder(out)
        folder.check_usable("captioner")
        _check_choices(method, negatives, width, max_rows)
        decoding = Decoding(beams)

        everything, given, tested = (
            None
            if each is None
            else load_captioned(each, images=images, rename=rename or {}, split=split, needs_pictures=True)
            for each, split in ((data, "train"), (valid, "validation"), (test, "test"))
        )
        assert everything is not None
        pictures, held_out = _split(everything, given, max_rows)
        tested, vocabulary = tested or held_out, everything.vocabulary(objects)
        if negatives and not (vocabulary and any(map(vocabulary.named_in, pictures.captions))):
            raise InputError(
                f"No caption in {pictures.name} names a known object, so no hallucinated ones can be made. "
                "Add a column `objects`, or pass --objects FILE with one object a line, or --method mle --no-negatives."
            )

        session = Session(device=choose_device(device), title="Captioner", report_to=several(report_to))
        choice = ModelChoice(name=str(model), image_size=image_size, freeze=True, trust=trust_model)
        backbone = Backbone(model, image_size, trust=trust_model)
        schedule = overridden(
            _SCHEDULE,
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
        real_rows = sum(map(len, pictures.captions))
        settings = GeneratorSettings(
            objective=generating.resolve_objective(
                method, alpha, warm_up, schedule, real_rows, estimator=estimator, balanced=bool(negatives)
            ),
            model=replace(choice, image_size=backbone.side),
            schedule=schedule,
            seed=seed,
            max_rows=max_rows,
            input="image",
            target="caption",
            negatives=negatives,
            width=width,
            layers=layers,
        )

        known = vocabulary and vocabulary.digest
        data_hash = cache.digest(everything.digest, given and given.digest, negatives and known)
        tests_hash = cache.digest(tested.digest, known, beams)
        with folder.claimed(manifest_for("captioner", data_hash, classes=TREATMENTS, settings=settings)):
            if finished := common.already_finished(folder, lambda found: found.tests_hash == tests_hash):
                return finished
            if not processes.agree(folder.exported_model.exists()):
                real, real_held_out = [
                    CaptionRows.real(each, backbone.features(each.pictures, session.device))
                    for each in (pictures, held_out)
                ]
                _Training(real, real_held_out, vocabulary, settings, folder, session).run(backbone)
            if test is None:
                note("With no --test, the scores are for the validation pictures, which also chose the epoch.")
            features = backbone.features(tested.pictures, session.device)
            captions = caption(Captioner.load(folder.exported_model), features, decoding, session.device)
            made = files.read_json(folder.path / _NOTES)
            results = CaptionResults(
                kind="captioner",
                data=everything.name,
                rows=len(everything),
                rows_skipped=everything.rows_skipped,
                **compare({method: captions}, tested, vocabulary),
                settings=to_plain(settings),
                training={"captioner": saved_result(folder.exported_model)},
                captions=made["captions"],
                critics=from_plain(dict[str, Estimate], made["critics"]),
                tests_hash=tests_hash,
            )
            return common.finish(results, notes, folder)


@dataclass(frozen=True)
class _Training:
    real: CaptionRows
    valid: CaptionRows
    vocabulary: Objects | None
    settings: GeneratorSettings
    folder: RunFolder
    session: Session

    def run(self, backbone: Backbone) -> None:
        rows, critic, accuracies = self.real, None, {}
        captioner = self._untrained()
        if self.settings.negatives:
            rows = self._with_negatives(self.real)
            if not rows.treatments.any():
                raise InputError(
                    f"--negatives {self.settings.negatives} made no hallucinated caption: no absent object was at "
                    "hand. Give more pictures or more objects, and another --out."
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
            files.write_json(self.folder.path / _NOTES, {"captions": counts, "critics": critics})
        if not processes.agree(self.folder.backbone.exists()):
            files.write_for_all(self.folder.backbone, backbone.save)
        train = rows.triples(captioner)
        recipe = generating.recipe(train, self.valid.triples(captioner), self.settings, critic)
        generating.train_and_export(captioner, train, recipe, self.folder, self.session)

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
        return rows.with_mistakes(self._plain_captioner, self.vocabulary, self.session.device)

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
            **generating.recipe(train, self.valid.triples(plain), settings, None),
            session=generating.helper_session(self.session, "Plain captioner", self.folder),
        )
        return plain

    def _critic(
        self, captioner: Captioner, rows: CaptionRows, held_out: CaptionRows, *, sees: bool
    ) -> tuple[Matcher, Estimate]:
        """A trained matcher, and its balanced accuracy on the validation pictures."""
        matcher = Matcher(len(captioner.tokenizer), rows.features.shape[-1], sees=sees)
        validation = Validation(held_out.triples(captioner), held_out.treatments, balanced=True)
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
            session=generating.helper_session(self.session, "Critic" if sees else "Text-only critic", self.folder),
        )
        right = validation.outputs(matcher, self.session.device).argmax(axis=1) == held_out.treatments
        return matcher, estimate(Bootstrap(held_out.pictures).macro_mean(right, held_out.treatments), len(right))


def _check_choices(method: str, negatives: str | None, width: int, max_rows: int | None) -> None:
    check_at_least(width=(width, HEAD_WIDTH), max_rows=(max_rows, 2))
    if width % HEAD_WIDTH:
        raise InputError(f"--width must be a multiple of {HEAD_WIDTH}, not {width}.")
    if negatives is not None:
        check_choice("kind of negatives", negatives, NEGATIVES)
    elif method in ("implicit", "explicit"):
        raise InputError(f"--method {method} needs hallucinated captions. Leave out --no-negatives.")


def _split(data: Captioned, valid: Captioned | None, max_rows: int | None) -> tuple[Captioned, Captioned]:
    rows = np.arange(len(data))
    if valid is None:
        most = min(max(round(_VALIDATION_SHARE * len(data)), 1), _MOST_VALIDATION_PICTURES)
        rows, held = hold_out(np.array([picture.digest for picture in data.pictures]), np.zeros_like(rows), most)
        if not len(held):
            raise InputError(f"{data.name} has too few different pictures to hold any out. Add some, or give --valid.")
        valid = replace(data.take(held), name="the validation pictures")
    return data.take(np.sort(np.random.default_rng(0).permutation(rows)[:max_rows])), valid
