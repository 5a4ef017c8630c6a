"""Choosing the items on which the systems differ, and hiding who wrote what."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import DataOptions
from unshortcut.data import names
from unshortcut.data.captions import caption_column, id_key, image_ids, picture_column
from unshortcut.data.labels import label_key
from unshortcut.data.tables import Table
from unshortcut.studies.design import Design, Key, Secret, check_question, defined_labels
from unshortcut.tasks import augmented
from unshortcut.tasks.columns import choose_columns, match_columns
from unshortcut.tasks.inputs import Pictures, Text

Item = TypeVar("Item", bound=Hashable)

_PICTURE_SIDE = 384


class Roles(NamedTuple):
    input: str
    treatment: str
    target: str


def label_study(
    tables: Mapping[str, Table],
    columns: tuple[str | None, ...],
    definitions: Mapping[str, str],
    items: int,
    rng: np.random.Generator,
) -> Design:
    """One screen for each system's text for each input. Every system was asked for the same label there."""
    roles = _roles(tables, *columns)
    written = {system: _written(table, roles) for system, table in tables.items()}
    spelling = {label_key(label): label for texts in written.values() for _, label in texts.values()}
    definitions = defined_labels(spelling.values(), tables.values(), definitions)
    differing = _differing(
        {system: {k: text for k, (text, _) in each.items()} for system, each in written.items()}, rng
    )
    one_label_each = list({given: (given, label) for given, label in differing}.values())
    first, _ = names.in_pair_order([roles.input, roles.target])

    screens = []
    for item, (text, label) in enumerate(_first(one_label_each, items)):
        for system, texts in written.items():
            pair = [text, texts[text, label][0]][:: 1 if first == roles.input else -1]
            right, question = check_question(definitions, rng)
            secret = Secret(item=item, systems={"a": system}, asked_for=spelling[label], check=right)
            screens.append(({"texts": pair, "check": question}, secret))
    return _shuffled("labels", list(tables), definitions, screens, len(one_label_each), rng)


def caption_study(tables: Mapping[str, Table], images: Table | None, items: int, rng: np.random.Generator) -> Design:
    """One screen for each picture, with every system's caption."""
    captions = {
        system: dict(zip(_ids(table), Text().read(table, caption_column(table)), strict=True))
        for system, table in tables.items()
    }
    differing = _differing(captions, rng)
    chosen = _first(differing, items)

    screens = []
    for item, (key, picture) in enumerate(zip(chosen, _pictures(images, tables, chosen), strict=True)):
        systems = {chr(ord("a") + at): list(tables)[each] for at, each in enumerate(rng.permutation(len(tables)))}
        shown = {letter: captions[system][key] for letter, system in systems.items()}
        screens.append(({"picture": picture, "captions": shown}, Secret(item=item, systems=systems)))
    return _shuffled("captions", list(tables), {}, screens, len(differing), rng)


def _differing(texts: Mapping[str, Mapping[Item, str]], rng: np.random.Generator) -> list[Item]:
    """In a random order, the items for which every system has a text, and no two have the same words."""
    shared = [item for item in next(iter(texts.values())) if all(item in each for each in texts.values())]
    if not shared:
        raise InputError(f"The files of {listed(texts)} have no item in common. Run each system on the same rows.")
    wordings = ({tuple(names.words_of(each[item])) for each in texts.values()} - {()} for item in shared)
    found = [item for item, distinct in zip(shared, wordings, strict=True) if len(distinct) == len(texts)]
    if not found:
        raise InputError(f"Of the {len(shared):,} items that the systems share, they all differ on none.")
    return [found[at] for at in rng.permutation(len(found))]


def _first(eligible: list[Item], items: int) -> list[Item]:
    if len(eligible) < items:
        note(f"All systems differ on only {len(eligible):,} items, so the study has those and not {items:,}.")
    return eligible[:items]


def _shuffled(
    of: Any,
    systems: list[str],
    definitions: Mapping[str, str],
    screens: list[tuple[dict[str, Any], Secret]],
    eligible: int,
    rng: np.random.Generator,
) -> Design:
    """Numbered only after shuffling, so that neither a screen's place nor its id tells its system."""
    numbered = {f"s{number}": screens[at] for number, at in enumerate(rng.permutation(len(screens)))}
    secrets = {name: each[1] for name, each in numbered.items()}
    key = Key(of=of, systems=systems, labels=list(definitions), screens=secrets)
    return Design(key, [{"id": name, **each[0]} for name, each in numbered.items()], definitions, eligible)


def _roles(tables: Mapping[str, Table], input: str | None, treatment: str | None, target: str | None) -> Roles:
    """For the output of `predict --as` or of `augment`, the columns need no naming."""
    table = next(iter(tables.values()))
    if {"asked_for", "prediction"} <= set(table.columns):
        treatment, target = treatment or "asked_for", target or "prediction"
    if input and treatment and target:
        return Roles(input, treatment, target)
    remedy = (
        f"The columns of {table.name} are {listed(table.columns, 30)}. Name {flag('--input')}, {flag('--treatment')} "
        f"and {flag('--target')}."
    )
    try:
        with muted_notes():
            others = Table(table.name, table.frame.drop(columns=[target and table.column(target)], errors="ignore"))
            schema = choose_columns(others, DataOptions(inputs=input if target else None, label=treatment))
    except InputError as error:
        raise InputError(f"Cannot tell what was written for what. {remedy}") from error

    def values_shared(column: str) -> int:
        return len(set.intersection(*(set(_generated(each).get(column, [])) for each in tables.values())))

    if target is None and len(schema.inputs) != 2:
        raise InputError(f"A label study needs two columns of text. {remedy}")
    input = input or (schema.inputs[0] if target else max(schema.inputs, key=values_shared))
    roles = Roles(input, schema.label, target or next(each for each in schema.inputs if each != table.column(input)))
    note(f"Guessed the columns: input {roles.input!r}; treatment {roles.treatment!r}; target {roles.target!r}.")
    return roles


def _generated(table: Table) -> pd.DataFrame:
    marks = table.frame.get(augmented.GENERATED)
    return table.frame if marks is None else table.frame[augmented.is_true(marks.tolist())]


def _written(table: Table, roles: Roles) -> dict[tuple[str, str], tuple[str, str]]:
    """Each text, and its label as spelled, under its input and its label's key."""
    table = Table(table.name, _generated(table), table.unit)
    found = match_columns(table, roles)
    inputs, labels, texts = (Text().read(table, found[name]) for name in roles)
    return {
        (given, label_key(label)): (text, label.strip())
        for given, label, text in zip(inputs, labels, texts, strict=True)
        if label.strip() and names.words_of(given)
    }


def _ids(table: Table) -> list[str]:
    ids = pd.Index(map(id_key, image_ids(table)))
    if ids.has_duplicates:
        raise InputError(
            f"{table.locate(ids.duplicated().argmax())}: this picture has a second caption. Give one each."
        )
    return ids.tolist()


def _pictures(images: Table | None, tables: Mapping[str, Table], ids: list[str]) -> list[str]:
    """As data URIs, from the table of pictures or else from the first system's file."""
    table = images or next(iter(tables.values()))
    try:
        position = {key: at for at, key in enumerate(map(id_key, image_ids(table)))}
        if missing := [key for key in ids if key not in position]:
            raise InputError(f"{table.name} has no picture with the id {listed(missing, 3)}.")
        chosen = replace(table, frame=table.frame.iloc[[position[key] for key in ids]])
        return [picture.thumbnail(_PICTURE_SIDE) for picture in Pictures().learn(chosen, picture_column(chosen))[1]]
    except InputError as error:
        if images:
            raise
        raise InputError(
            f"{error}\nPass {flag('--images')} with the table or folder that the captions were made for."
        ) from error
