"""Checking that an edit has rows to work on, and that its rows bring no shortcut of their own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import Row
from unshortcut.edits.training import TrainingEdit
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import prepare, probe
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf

_MOST_ROWS_TRIED, _MOST_COPIES = 20_000, 1000
_TELLING_ACCURACY = 0.75


def check_lesson(lesson: TrainingEdit, data: Examples) -> None:
    if next(_rows_and_copies(lesson, data), None) is None:
        raise InputError(f"`{lesson.name}` changes none of {_tried(data)}. Check the spelling.")


def audit_lesson(lesson: TrainingEdit, data: Examples, config: ShortcutConfig) -> None:
    copies = list(islice(_rows_and_copies(lesson, data), _MOST_COPIES))
    if len(copies) < FEWEST_ROWS_TO_TEST:
        note(f"`{lesson.name}` changes only {len(copies)} of {_tried(data)}, so it will teach little.")
    elif lesson.edit.expects == "change":
        # Real rows from one half and copies from the other, so that no probe meets a copy's own source.
        mixed = [pair[number % 2] for number, pair in enumerate(copies)]
        target = OneOf.of(["real", "edited"], np.arange(len(mixed)) % 2)
        _audit(lesson, replace(data, frame=pd.DataFrame(mixed, dtype=object), target=target), config)


def _rows_and_copies(lesson: TrainingEdit, data: Examples) -> Iterator[tuple[Row, Row]]:
    rng = np.random.default_rng(0)
    sample = data.take(rng.permutation(len(data))[:_MOST_ROWS_TRIED])
    for row, label in zip(sample.frame[list(data.schema.inputs)].to_dict("records"), sample.target.labels, strict=True):
        if copy := lesson.edited(row, label, rng):
            yield copy.control or row, copy.row


def _tried(data: Examples) -> str:
    return f"{min(len(data), _MOST_ROWS_TRIED):,} training rows"


def _audit(lesson: TrainingEdit, mixed: Examples, config: ShortcutConfig) -> None:
    config, specs = replace(config, classes=mixed.classes), mixed.schema.modality.usual_shortcuts(mixed.schema.inputs)
    if "copy-to" in lesson.edit.spec.options:
        # That a control is a span of the other text, and a copy is not, is the very lesson.
        specs = [spec for spec in specs if Shortcut.parse(spec).kind != "overlap"]
    with muted_notes():
        models = prepare(specs, mixed, config)
        results = [probe(model, mixed, "none", len(models)).result for model in models]
    accuracy, best = max((each.accuracy.value if each.accuracy else 0, each.name) for each in results)
    if accuracy >= _TELLING_ACCURACY:
        note(
            f"`{best}` alone tells the rows of `{lesson.name}` from real ones {accuracy:.0%} of the time. "
            "The model may learn to spot the edit by that cue, so confirm any gain on real rows, with --test."
        )
