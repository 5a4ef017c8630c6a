"""Reading classes from outputs that are each a yes or no of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data.labels import ClassNames, negated_class
from unshortcut.models.scorers.base import Task
from unshortcut.tasks.targets import ManyOf, Target


@dataclass(frozen=True)
class Sigmoids:
    """A class takes the largest logit of its `outputs`.

    One class may have no output. Its logit is 0, so it wins exactly when no other's probability passes 0.5.
    """

    outputs: dict[str, list[int]]

    @classmethod
    def of(cls, name: str, outputs: tuple[str, ...], task: Task) -> "Sigmoids":
        found = {label: _outputs_for(label, outputs, task) for label in task.classes or task.options.label_map or ()}
        if not found or (task.labels_are_a_guess and not any(found.values())):
            found = {outputs[0] if len(outputs) == 1 else "flagged": list(range(len(outputs)))}
        if len(found) == 1:
            (label,) = found
            other = negated_class(label) or {"0": "1", "1": "0"}.get(label, f"not {label}")
            found[other] = _outputs_for(other, outputs, task)
        unmatched = [label for label, own in found.items() if not own]
        if len(unmatched) > 1:
            raise InputError(
                f"{name} gives a separate probability for {listed(outputs)}, and the classes {listed(unmatched)} "
                "match none. Only one may be left over: match the others as in "
                f"{flag('--label-map', f'{unmatched[-1]}={outputs[0]}')}."
            )
        read = "; ".join(f"{label!r} from {listed(outputs[k] for k in own)}" for label, own in found.items() if own)
        rest = f" A row is {unmatched[0]!r} if none of those passes 0.5." if unmatched else ""
        note(f"{name} was read through a sigmoid: {read}.{rest}")
        return cls(found)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.outputs)

    def logits(self, raw: np.ndarray) -> np.ndarray:
        by_class = [raw[:, own].max(axis=1) if own else np.zeros(len(raw)) for own in self.outputs.values()]
        return np.column_stack(by_class)

    def for_tests(self, options: DataOptions) -> DataOptions:
        own = ClassNames(self.classes)
        return replace(options, label_map={k: v for k, v in (options.label_map or {}).items() if own.find(k) is None})


def are_sigmoids(name: str, config: Any) -> bool:
    """As transformers' own pipeline decides it."""
    if config.problem_type == "regression":
        raise InputError(
            f"{name} predicts numbers, not classes. Turn those into classes, in a function or a table of predictions, "
            "and give that."
        )
    return config.problem_type == "multi_label_classification" or config.num_labels == 1


def thresholds_in_bias(config: Any, labels: Sequence[str]) -> np.ndarray:
    """Training subtracts each label's threshold from its bias, so that any server calls it from a logit of 0."""
    stored = getattr(config, "thresholds_in_bias", {})
    return np.array([stored.get(label, 0.5) for label in labels])


def with_thresholds_undone(logits: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    """Each label's probability, from logits that are 0 at its threshold."""
    return expit(logits + logit(thresholds))


def probabilities_of_run(logits: np.ndarray, target: Target, config: Any) -> np.ndarray:
    if isinstance(target, ManyOf):
        return with_thresholds_undone(logits, thresholds_in_bias(config, target.classes))
    return target.probabilities(logits)


def _outputs_for(label: str, outputs: tuple[str, ...], task: Task) -> list[int]:
    """As mapped, or else the output of the same name. For a 1 in a column called `toxic`, the output `toxic`."""
    known, label_map = ClassNames(outputs), task.options.label_map or {}
    at = ClassNames(list(label_map)).find(label)
    if at is not None:
        names = several(list(label_map.values())[at])
        if unknown := [name for name in names if known.find(name) is None]:
            raise InputError(
                f"{flag('--label-map')} names {listed(unknown)}, but the model's outputs are {listed(outputs)}."
            )
    elif known.find(label) is None and not label_map and ClassNames(["0", "1"]).find(label) == 1:
        names = outputs if len(outputs) == 1 else (task.schema.label,)
    else:
        names = (label,)
    return [k for k in map(known.find, names) if k is not None]
