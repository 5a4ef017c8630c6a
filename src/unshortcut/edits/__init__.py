"""Changes to inputs. Each kind is one class and one line here."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from unshortcut.core.errors import InputError
from unshortcut.core.flags import check_choice
from unshortcut.core.spec import Shortcut
from unshortcut.edits import choices, pairs, pictures, spelling, swaps, words
from unshortcut.edits.base import Edit
from unshortcut.edits.custom import Function, Generated
from unshortcut.tasks.inputs import Modality, WithChoices

KINDS: dict[str, type[Edit]] = {
    "swap": swaps.Swap,
    "mention": swaps.Mention,
    "delete": words.Delete,
    "strip": words.Strip,
    # So that a finding can be pasted as an edit.
    "pattern": words.Strip,
    "insert": words.Insert,
    "pad": words.Pad,
    "format": spelling.Format,
    "typos": spelling.Typos,
    "case": spelling.Case,
    "order": pairs.Order,
    "blank": pairs.Blank,
    "mismatch": pairs.Mismatch,
    "reorder": pairs.Reorder,
    "generated": Generated,
    "grey": pictures.Grey,
    "recolour": pictures.Recolour,
    "border": pictures.Border,
    "corner": pictures.Corner,
    "resample": pictures.Resample,
    "patches": pictures.Patches,
}


def parse(spec: str | Shortcut) -> Shortcut:
    parsed = Shortcut.parse(spec)
    check_choice("kind of edit", parsed.kind, list(KINDS))
    return parsed


def build(spec: str | Shortcut | Callable[[Any], Any], pool: pd.DataFrame, modality: Modality) -> Edit:
    """`pool` has the input columns of the rows that an edit may borrow from."""
    if callable(spec):
        return Function(spec, pool)
    parsed = parse(spec)
    kind = KINDS[parsed.kind]
    if not isinstance(modality, kind.modality):
        raise InputError(f"The edit `{parsed}` is for {kind.modality.name} input, and this is {modality.name}.")
    if isinstance(modality, WithChoices):
        if kind is Generated:
            raise InputError(f"The edit `{parsed}` is for pairs of texts with one label each, and these are choices.")
        if kind is pairs.Mismatch and choices.is_about_the_choices(parsed):
            return choices.Foreign(parsed, pool)
        return choices.Shuffle(parsed, pool) if kind is pairs.Order else choices.OfChoices(kind, parsed, pool)
    return kind(parsed, pool)
