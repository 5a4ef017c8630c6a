"""The cures that suit a model and its faults, cheapest first."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from unshortcut import edits as all_edits
from unshortcut.core import files
from unshortcut.core.console import note
from unshortcut.core.results.stress import EditResult
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import Choices
from unshortcut.edits.training import TrainingEdit
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.models import saved_classifier
from unshortcut.models.scorers.base import Model
from unshortcut.models.scorers.sigmoids import are_sigmoids
from unshortcut.repairing.hiding import REMOVALS, Hiding, all_of, hiding_for
from unshortcut.repairing.wrapper import Leaning, Wrapped, Wrapper
from unshortcut.tasks.examples import Examples, Schema
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import ManyOf, OneOf

if TYPE_CHECKING:
    from unshortcut.models.classifier import Classifier
    from unshortcut.training.fit import FitEnvironment

_SHARES_SUBTRACTED = (0.9, 1.0)
# A network learns only most of what it is asked to unlearn.
_SHARES_UNLEARNED = (1.0, 1.3)
_WEIGHT_OF_A_LABEL = 0.5
_ONE_IN_SO_MANY_TERMS = 5
_MOST_ROWS, _MOST_PICTURES_TO_ERASE_BY = 1600, 300


@dataclass(frozen=True)
class Cure:
    """It is saved in a `folder`, or is a `wrapper`. One that `learns` has seen the rows for learning."""

    name: str
    model: Model
    folder: Path | None = None
    wrapper: Wrapper | None = None
    hides: tuple[str, ...] = ()
    learns: bool = False
    unseen_terms: frozenset[str] = frozenset()


def can_be_wrapped_away(edit: Shortcut) -> bool:
    return edit.kind == "order" or bool(hiding_for(edit))


def wrappers(original: Model, sample: Sample, edits: Sequence[Shortcut], leaning: Leaning | None) -> Iterator[Cure]:
    plain = Wrapper(hiding=all_of(edits), every_order=any(edit.kind == "order" for edit in edits))
    steps = {"cleaning its input": plain.hiding, "asking in every order": plain.every_order}
    named = [name for name, is_used in steps.items() if is_used]
    if leaning is None:
        yield Cure(" and ".join(named), Wrapped(original, sample.task, plain), wrapper=plain, hides=plain.hiding.hides)
        return
    for share in _SHARES_SUBTRACTED:
        wrapper = replace(plain, strength=share * leaning.strength, mean_evidence=leaning.mean_evidence)
        name = " and ".join([*named, f"subtracting {share:.0%} of the shortcut's pull".replace("%", " %")])
        model = Wrapped(original, sample.task, wrapper, leaning.ensemble)
        yield Cure(name, model, wrapper=wrapper, hides=plain.hiding.hides, learns=True)


@dataclass(frozen=True, kw_only=True)
class Workshop:
    """For a Hugging Face model. Each cure gets a folder, and one that is there is not made again."""

    name: str
    original: Model
    learning: Sample
    texts: Sequence[str]
    edits: Sequence[Shortcut]
    leaning: Leaning | None
    folder: Path
    load: Callable[[Path], Model]
    environment: "FitEnvironment"
    seed: int
    schedule: dict[str, Any] = field(default_factory=dict)

    def cures(self) -> Iterator[Cure]:
        is_text = isinstance(self.learning.schema.modality, Text)
        hiding = self._hiding if is_text else Hiding()
        left = [edit for edit in self.edits if not (hiding and hiding_for(edit))]
        if hiding and not (left or self.leaning):
            # The tokenizer was seen to do what the wrapper does, and the wrapper reuses the original's answers.
            model = Wrapped(self.original, self.learning.task, Wrapper(hiding=hiding))
            yield Cure("rewriting in the tokenizer", model, self._made("hidden", hiding), hides=hiding.hides)
        if not is_text and self.edits:
            folder = self._made("erased", hiding, self._erase)
            yield Cure("erasing the cue from the features", self.load(folder), folder, learns=True)
        for share in _SHARES_UNLEARNED if self.leaning else (0,):
            yield self._tuned(hiding, left, share)
        # A model that sees the terms again may cost less. One that sees a removed cue again could only lean on it.
        if hiding and not self.leaning and not any(edit.kind in REMOVALS for edit in self.edits):
            yield self._tuned(Hiding(), self.edits, 0)

    @cached_property
    def _hiding(self) -> Hiding:
        from unshortcut.repairing.network import hide_in_tokenizer

        hiding = all_of(self.edits)
        if hiding and not hide_in_tokenizer(self._copy(), hiding, self.texts):
            note(f"The tokenizer of {self.name} cannot hide the cue exactly, so the model is trained instead.")
            return Hiding()
        return hiding

    def _copy(self) -> "Classifier":
        return saved_classifier(self.name, self.learning.schema.modality)

    def _made(self, name: str, hiding: Hiding, change: Callable[["Classifier"], None] | None = None) -> Path:
        from unshortcut.repairing.network import hide_in_tokenizer

        if not (self.folder / name).exists():
            classifier = self._copy()
            if hiding:
                hide_in_tokenizer(classifier, hiding, ())
            if change:
                change(classifier)
            files.write_for_all(self.folder / name, classifier.save)
        return self.folder / name

    def _erase(self, classifier: "Classifier") -> None:
        from unshortcut.repairing.network import erase_in_head

        built = [all_edits.build(spec, self.learning.pool, self.learning.schema.modality) for spec in self.edits]
        erase_in_head(classifier, built, self.learning.rows[:_MOST_PICTURES_TO_ERASE_BY], self.environment.device)

    def _tuned(self, hiding: Hiding, edits: Sequence[Shortcut], share: float) -> Cure:
        from unshortcut.repairing.network import tune

        name = f"tuned{'-hidden' if hiding else ''}-{share:g}"
        environment = replace(self.environment, title="Tuning", folder=self.folder / f"{name}-steps")
        data, wanted = self._lessons(share)
        taught = [self._taught(spec, data) for spec in edits]
        folder = self._made(
            name, hiding, lambda model: tune(model, data, wanted, taught, environment, self.seed, self.schedule)
        )
        how = f"tuning to unlearn {share:.0%} of the shortcut's pull".replace("%", " %") if share else "tuning briefly"
        unseen = frozenset(term for each in taught for term in each.avoided)
        said = f"rewriting in the tokenizer and {how}" if hiding else how
        return Cure(said, self.load(folder), folder, hides=hiding.hides, learns=True, unseen_terms=unseen)

    def _lessons(self, share: float) -> tuple[Examples, np.ndarray]:
        """The rows, with what the original says of each: less the shortcut's pull, and nearer to any label."""
        sample, teacher = self.learning.take(np.arange(len(self.learning.rows))[:_MOST_ROWS]), self._copy()
        data = Examples.unlabelled(
            sample.table.name, replace(sample.schema, target=self.original.target), sample.pool, self.original.classes
        )
        logits = teacher.logits(data.inputs, self.environment.device, "Asking the original").astype(float)
        if not sample.schema.layout.choices and are_sigmoids(self.name, teacher.config):
            return data.with_target(ManyOf.of(teacher.classes, logits > 0)), expit(logits)
        labels = sample.labels_for(self.original)
        wanted = softmax(logits, axis=1)
        if labels:
            target, labelled = labels
            # A label may stand for several of the model's classes, which then share it as they did.
            is_right = target.labels[:, None] == target.from_model
            right = softmax(np.where(is_right, logits[labelled], -np.inf), axis=1)
            wanted[labelled] += 0 if self.leaning else _WEIGHT_OF_A_LABEL * (right - wanted[labelled])
        if self.leaning:
            wanted = softmax(logits - share * self.leaning.shift(sample.pool), axis=1)
        return replace(data, target=replace(data.target, labels=wanted.argmax(axis=1))), wanted

    def _taught(self, spec: Shortcut, data: Examples) -> TrainingEdit:
        taught = TrainingEdit.of(spec, data)
        if (
            spec.kind == "reorder"
            and taught.source is None
            and len(data.inputs) == 2
            and isinstance(data.target, OneOf)
        ):
            # Only the answer that a text gets beside itself is sure to be wrong once its words are out of order.
            itself = pd.DataFrame(dict.fromkeys(data.schema.inputs, data.inputs[-1][:64]), dtype=object)
            taught = replace(taught, source=int(self.original.probabilities(itself).mean().argmax()))
        if taught.edit.expects == "change" and "share" not in spec.options:
            taught = replace(taught, share=0.5)
        terms = taught.edit.terms if len(taught.edit.terms) >= 2 * _ONE_IN_SO_MANY_TERMS else ()
        return replace(
            taught, avoided=frozenset(term for term in terms if zlib.crc32(term.encode()) % _ONE_IN_SO_MANY_TERMS == 0)
        )


def texts_in(sample: Sample) -> list[str]:
    cells = (cell for row in sample.rows for cell in row.values())
    return [str(text) for cell in cells for text in (cell.offered if isinstance(cell, Choices) else [cell])]


def faults_in(tested: Sequence[EditResult], schema: Schema, *, can_train: bool) -> tuple[list[Shortcut], list[str]]:
    """The edits and the shortcuts by which the failures can be mended."""
    failed = [Shortcut.parse(each.name) for each in tested if each.effect.found and each.checked and not each.allowed]
    failed = [spec for spec in failed if spec.kind in all_edits.KINDS]
    # Training a judge on `pad` would only teach it a dislike of repeats.
    by_length = [spec for spec in failed if spec.kind == "pad" and (schema.layout.choices or not can_train)]
    edits = [spec for spec in failed if spec not in by_length and (can_train or can_be_wrapped_away(spec))]
    return edits, ["length"] if by_length else []
