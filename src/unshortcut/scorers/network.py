"""A Hugging Face classifier: one of a run's models, or anyone's."""

from dataclasses import replace

import numpy as np
import torch

from unshortcut.console import note
from unshortcut.data.labels import ClassNames, negated_class
from unshortcut.errors import InputError, listed
from unshortcut.flags import several
from unshortcut.labelled.examples import Examples
from unshortcut.models import saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.models.devices import choose_device
from unshortcut.options import DataOptions
from unshortcut.scorers.base import Scorer


def hub_scorer(name: str, data: Examples, options: DataOptions, device: str) -> Scorer:
    """Its outputs are read as transformers' own pipeline reads them."""
    on_device, classifier = choose_device(device), saved_classifier(name, data.schema.modality)
    if classifier.untrained:
        raise InputError(f"{name} is not a trained classifier, so it cannot be evaluated.")
    if classifier.config.problem_type == "regression":
        raise InputError(
            f"{name} predicts numbers, not classes. Turn those into a table of predictions, and give that."
        )
    if classifier.config.problem_type == "multi_label_classification" or len(classifier.classes) == 1:
        return Sigmoids(classifier, on_device, data, options)
    return Network(classifier, on_device)


class Network(Scorer):
    def __init__(self, classifier: Classifier, device: torch.device, title: str = "Scoring") -> None:
        self.classifier, self.device, self.title = classifier, device, title
        self.classes = tuple(classifier.classes)

    def logits(self, data: Examples) -> np.ndarray:
        return self.classifier.logits(data.inputs, self.device, self.title)

    def count_truncated(self, data: Examples, name: str) -> int | None:
        if rows := self.classifier.count_truncated(data.inputs, self.device):
            tokens = self.classifier.resolved_choice.max_length
            note(f"{name}: {rows:,} of {len(data):,} rows were cut to {tokens} tokens.")
        return rows


class Sigmoids(Network):
    """Each output is a yes or no of its own. A class takes the largest logit of its outputs.

    One class may have no output. Its logit is 0, so it wins exactly when no other's probability passes 0.5.
    """

    def __init__(self, classifier: Classifier, device: torch.device, data: Examples, options: DataOptions) -> None:
        super().__init__(classifier, device)
        name, outputs = classifier.choice.name, self.classes
        found = {label: _outputs_for(label, outputs, data.schema.label, options) for label in data.classes}
        if len(found) == 1:
            (label,) = found
            other = negated_class(label) or {"0": "1", "1": "0"}.get(label, f"not {label}")
            found[other] = _outputs_for(other, outputs, data.schema.label, options)
        if len(unmatched := [label for label, own in found.items() if not own]) > 1:
            raise InputError(
                f"{name} gives a separate probability for {listed(outputs)}, and the classes {listed(unmatched)} match "
                f"none. Only one may be left over: match the others as in --label-map '{unmatched[-1]}={outputs[0]}'."
            )
        self.classes, self._outputs = tuple(found), list(found.values())
        read = "; ".join(f"{label!r} from {listed(outputs[k] for k in own)}" for label, own in found.items() if own)
        rest = f" A row is {unmatched[0]!r} if none of those passes 0.5." if unmatched else ""
        note(f"{name} was read through a sigmoid: {read}.{rest}")

    def logits(self, data: Examples) -> np.ndarray:
        raw = super().logits(data)
        return np.column_stack([raw[:, own].max(axis=1) if own else np.zeros(len(raw)) for own in self._outputs])

    def for_tests(self, options: DataOptions) -> DataOptions:
        own = ClassNames(self.classes)
        return replace(options, label_map={k: v for k, v in (options.label_map or {}).items() if own.find(k) is None})


def _outputs_for(label: str, outputs: tuple[str, ...], label_column: str, options: DataOptions) -> list[int]:
    """As mapped, or else the output of the same name. For a 1 in a column called `toxic`, the output `toxic`."""
    known, label_map = ClassNames(outputs), options.label_map or {}
    if (at := ClassNames(list(label_map)).find(label)) is not None:
        names = several(list(label_map.values())[at])
        if unknown := [name for name in names if known.find(name) is None]:
            raise InputError(f"--label-map names {listed(unknown)}, but the model's outputs are {listed(outputs)}.")
    elif known.find(label) is None and not label_map and ClassNames(["0", "1"]).find(label) == 1:
        names = outputs if len(outputs) == 1 else (label_column,)
    else:
        names = (label,)
    return [k for k in map(known.find, names) if k is not None]
