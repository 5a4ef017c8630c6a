"""A study: the labels that raters choose among, the screens that they see, and the key that they do not."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.results.base import FORMAT
from unshortcut.data import names
from unshortcut.data.labels import label_key
from unshortcut.data.tables import Table
from unshortcut.tasks.targets.one_of import find_labels

INFERENCE = {
    "entailment": "If the first text is true, the second must be true.",
    "contradiction": "If the first text is true, the second cannot be true.",
    "neutral": "The first text leaves it open whether the second is true.",
}
_CHECK_OPTIONS = 3
NONE = "none"
COMPARISONS = {
    "correctness": "Which caption has the fewest mistakes about the picture?",
    "style": "Which caption is written best?",
    "information": "Which caption tells the most about the picture?",
    "overall": "Which caption is best overall?",
}


def defined_labels(asked_for: Iterable[str], tables: Iterable[Table], given: Mapping[str, str]) -> dict[str, str]:
    """All of the task's labels, each with its definition or "". The systems may have been asked for only some."""
    asked = {label_key(label): label for label in asked_for}
    in_files = {label_key(label): label for table in tables for label in _classes_beside(asked, table)} | asked
    added = {label_key(label): label.strip() for label in given if label_key(label) not in in_files}
    spelling = in_files | added
    if len(spelling) < 2:
        raise InputError(
            f"The files know only the label {listed(spelling.values())}, so raters would have no choice. Name each of "
            f"the task's other labels with {flag('--define', 'LABEL=TEXT')}."
        )
    if added:
        note(
            f"No file has the label {listed(added.values())}. Raters are offered it, since {flag('--define')} names it."
        )
    known = INFERENCE | {label_key(label): text.strip() for label, text in given.items()}
    definitions = {spelling[key]: known.get(key, "") for key in sorted(spelling, key=_numbers_first)}
    _check_definitions(definitions)
    return definitions


def check_question(definitions: Mapping[str, str], rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    """The right answer, and the question. Its label is drawn at random, so it hints at nothing on its screen."""
    labels = [list(definitions)[at] for at in rng.permutation(len(definitions))[:_CHECK_OPTIONS]]
    right = labels[rng.integers(len(labels))]
    if all(definitions.values()):
        prompt, options = "Check: choose the meaning of", [[label, definitions[label]] for label in labels]
    else:
        prompt, options = "Check: choose", [[label, label] for label in labels]
    return right, {"prompt": prompt, "quote": right, "options": options}


def _classes_beside(asked: Mapping[str, str], table: Table) -> list[str]:
    """`predict` and `augment` keep the data's own labels, which are the task's if they include one asked for."""
    found: list[str] = []
    for column in table.columns:
        if names.column_key(column) in names.LABELS + names.OTHER_LABELS:
            # A column that is refused as classes says nothing about the task's.
            with suppress(InputError), muted_notes():
                classes, _ = find_labels(table, column, is_test=True)
                if asked.keys() & set(map(label_key, classes)):
                    found += classes
    return found


def _check_definitions(definitions: Mapping[str, str]) -> None:
    texts = [names.fold(text) for text in definitions.values()]
    if alike := [label for label, text in zip(definitions, texts, strict=True) if text and texts.count(text) > 1]:
        raise InputError(f"Raters could not tell {listed(alike)} apart: {flag('--define')} gives them the same text.")
    if bare := [label for label, text in definitions.items() if not text]:
        note(
            f"Raters get no definition of {listed(bare)}, so the check question tests only that they read. Give one "
            f"with {flag('--define', 'LABEL=TEXT')}."
        )


def _numbers_first(key: str) -> tuple[float, str]:
    return float(key) if re.fullmatch(r"-?\d+", key) else np.inf, key


@dataclass(frozen=True, kw_only=True)
class Secret:
    """What is known about one screen. `systems` says who wrote each text on it, under the text's letter."""

    item: int
    systems: dict[str, str]
    asked_for: str | None = None
    check: str | None = None


@dataclass(frozen=True, kw_only=True)
class Key:
    format: int = FORMAT
    study: str = ""
    of: Literal["labels", "captions"]
    systems: list[str]
    labels: list[str]
    screens: dict[str, Secret]

    def choices(self, screen: str) -> dict[str, list[str] | None]:
        """A screen's questions, each with the answers that it allows, or None for any."""
        if self.of == "labels":
            return {"label": self.labels, "check": None}
        letters = list(self.screens[screen].systems)
        return {
            **{f"accurate_{letter}": ["yes", "no"] for letter in letters},
            **{name: [*letters, NONE] for name in COMPARISONS},
        }


@dataclass(frozen=True)
class Design:
    key: Key
    screens: list[dict[str, Any]]
    definitions: Mapping[str, str]
    eligible: int
