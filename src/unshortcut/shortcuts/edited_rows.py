"""Whether edited or generated rows bring a shortcut of their own, by which a model could tell them from real ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from unshortcut.core.console import hidden_progress, muted_notes, note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import Row
from unshortcut.edits.training import TrainingEdit
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf

_MOST_ROWS_TRIED, _MOST_COPIES = 20_000, 1000
_MOST_ROWS_TO_TELL_APART = 2000
_TELLING_ACCURACY = 0.75


@dataclass(frozen=True)
class QuickProbe:
    """`evidence` is how many times likelier it finds each row's label than the class shares do."""

    accuracy: float
    is_found: bool
    evidence: np.ndarray


def quick_probes(data: Examples, specs: Sequence[Shortcut]) -> dict[str, QuickProbe]:
    """Every class counts the same in the accuracy, so that it can be compared between files with other shares."""
    with muted_notes(), hidden_progress():
        probed = fitting.probe_each(fitting.prepare(specs, data, ShortcutConfig.of(data)), data, "temperature")
    labels, found = data.target.labels, {}
    for each in probed:
        ratios = in_full(each.raw) / data.target.shares.clip(min=1e-9)
        accuracy = pd.Series(ratios.argmax(axis=1) == labels).groupby(labels).mean().mean()
        found[each.model.name] = QuickProbe(float(accuracy), each.result.found, ratios[np.arange(len(data)), labels])
    return found


def told_from_real(
    real: Examples, new: pd.DataFrame, sources: np.ndarray, specs: Sequence[Shortcut]
) -> dict[str, float]:
    """For each shortcut, how often it alone tells the `new` rows from the real ones, at whose `sources` they began."""
    # Real rows from one half and new rows from the other, so that no probe meets a new row's own source.
    rng = np.random.default_rng(0)
    halves = rng.permutation(np.arange(0, len(real), 2)), rng.permutation(np.flatnonzero(sources % 2))
    size = min(*map(len, halves), _MOST_ROWS_TO_TELL_APART)
    if 2 * size < FEWEST_ROWS_TO_TEST:
        return {}
    frame = pd.concat([real.frame.iloc[halves[0][:size]], new.iloc[halves[1][:size]]], ignore_index=True)
    mixed = replace(real, frame=frame).with_target(OneOf.of(["real", "new"], np.repeat([0, 1], size)))
    return {name: each.accuracy for name, each in quick_probes(mixed, specs).items()}


def check_applies(taught: TrainingEdit, data: Examples) -> None:
    if next(_rows_and_copies(taught, data), None) is None:
        raise InputError(f"`{taught.name}` changes none of {_tried(data)}. Check the spelling.")


def audit_edit(taught: TrainingEdit, data: Examples) -> None:
    pairs = list(islice(_rows_and_copies(taught, data), _MOST_COPIES))
    if len(pairs) < FEWEST_ROWS_TO_TEST:
        note(f"`{taught.name}` changes only {len(pairs)} of {_tried(data)}, so it will teach little.")
        return
    if taught.edit.expects == "same":
        return
    specs = data.schema.modality.usual_shortcuts(data.schema.inputs)
    if "copy-to" in taught.edit.spec.options:
        # That a control is a span of the other text, and a copy is not, is the very point.
        specs = [spec for spec in specs if spec.kind != "overlap"]
    rows, copies = (pd.DataFrame(list(side), dtype=object) for side in zip(*pairs, strict=True))
    accuracies = told_from_real(replace(data, frame=rows), copies, np.arange(len(copies)), specs)
    accuracy, best = max(((accuracy, name) for name, accuracy in accuracies.items()), default=(0, ""))
    if accuracy >= _TELLING_ACCURACY:
        note(
            f"`{best}` alone tells the rows of `{taught.name}` from real ones {accuracy:.0%} of the time. The model "
            f"may learn to spot the edit by that cue, so confirm any gain on real rows, with {flag('--test')}."
        )


def _rows_and_copies(taught: TrainingEdit, data: Examples) -> Iterator[tuple[Row, Row]]:
    rng = np.random.default_rng(0)
    sample = data.take(rng.permutation(len(data))[:_MOST_ROWS_TRIED])
    for row, label in zip(sample.frame[list(data.schema.inputs)].to_dict("records"), sample.target.labels, strict=True):
        if copy := taught.edited(row, label, rng):
            yield copy.control or row, copy.row


def _tried(data: Examples) -> str:
    return f"{min(len(data), _MOST_ROWS_TRIED):,} training rows"
