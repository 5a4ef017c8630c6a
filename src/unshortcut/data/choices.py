"""A row's choices as one cell, however the file lays them out."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.data import chats, names
from unshortcut.data.lists import unpacked
from unshortcut.data.tables import Table
from unshortcut.errors import InputError

CHOICES, PROMPT = "choices", "prompt"
LETTERS = tuple(ascii_uppercase)


class Choices(tuple[str | None, ...]):
    """All rows of a file have one length, so that any of them give logits of one width. None fills the end.

    If they were shuffled, `places` has where each of the file's choices went.
    """

    places: tuple[int, ...] = ()

    @classmethod
    def of(cls, texts: Iterable[str | None], width: int = 0) -> "Choices":
        return cls((*(given := list(texts)), *[None] * (width - len(given))))

    @property
    def offered(self) -> list[str]:
        return [text for text in self if text is not None]


def cells_of_choices(table: Table, columns: Sequence[str]) -> list[list[Any]]:
    """For each row, its choices as the file has them. Of several columns, empty ones after the second are no choice."""
    if len(columns) == 1:
        return [_listed(cell, table, at, columns[0]) for at, cell in enumerate(table.frame[columns[0]].tolist())]
    rows = [list(cells) for cells in zip(*(table.frame[column].tolist() for column in columns), strict=True)]
    for cells in rows:
        while len(cells) > 2 and not names.as_text(cells[-1]).strip():
            cells.pop()
    return rows


def with_choices(table: Table, rows: list[list[Any]], prompt: str | None, *, is_implicit: bool) -> Table:
    """With the column `CHOICES`. What the choices of a row begin with goes into the `prompt` column."""
    asked = table.frame[prompt].tolist() if prompt in table.columns else [""] * len(rows)
    prompts, texts = [], []
    for at, (question, cells) in enumerate(zip(asked, rows, strict=True)):
        if len(cells) > len(LETTERS):
            raise InputError(f"{table.locate(at)} has {len(cells):,} choices; the limit is {len(LETTERS)}.")
        if odd := [cell for cell in cells if names.is_nested(cell) and not chats.messages_in(cell)]:
            raise InputError(f"{table.locate(at)}: a choice is neither text nor chat messages ({str(odd[0])[:40]}).")
        question, own = _divided(question, cells, is_implicit=is_implicit)
        prompts.append(question)
        texts.append(own)
    width = max(map(len, texts))
    columns = {CHOICES: [Choices.of(each, width) for each in texts]} | ({prompt: prompts} if prompt else {})
    series = {name: pd.Series(cells, index=table.frame.index, dtype=object) for name, cells in columns.items()}
    return replace(table, frame=table.frame.assign(**series))


def shuffled(best_first: Choices, prompt: str) -> tuple[Choices, str]:
    """The answers in an order that their texts decide, and the letter of the best: "tie" if another is the same."""
    given = best_first.offered
    left = sorted(range(len(given)), key=given.__getitem__)
    digest = hashlib.sha256(repr((str(prompt), sorted(given))).encode()).digest()
    # The digest's digits, in a base that falls by one each time, pick among those that are left.
    number, order = int.from_bytes(digest, "little"), []
    while left:
        number, pick = divmod(number, len(left))
        order.append(left.pop(pick))
    in_order = Choices.of((given[at] for at in order), len(best_first))
    in_order.places = (*np.argsort(order).tolist(), *range(len(given), len(best_first)))
    return in_order, "tie" if given.count(given[0]) > 1 else LETTERS[order.index(0)]


def _divided(question: Any, cells: list[Any], *, is_implicit: bool) -> tuple[Any, list[str]]:
    asked = chats.messages_in(question) or []
    if all(conversations := [chats.messages_in(cell) or [] for cell in cells]):
        opening, texts = chats.shared_turns(conversations)
        # Some files repeat the prompt in both answers, and others go on from it.
        asked = opening if opening[: len(asked)] == asked else [*asked, *opening]
    else:
        texts = list(map(names.as_text, cells))
        if is_implicit and not names.as_text(question):
            question, texts = chats.shared_opening(texts)
    return chats.Chat.of(asked) if asked else question, texts


def _listed(cell: Any, table: Table, at: int, column: str) -> list[Any]:
    """A list; ARC's {"text": [...], "label": [...]}; {"A": text, ...}; or a list of {"text": ...}."""
    found = unpacked(cell)
    if isinstance(found, dict):
        found = unpacked(found["text"]) if "text" in found else [each for each in found.values() if each is not None]
    if not isinstance(found, list) or len(found := [each for each in found if not names.is_missing(each)]) < 2:
        raise InputError(
            f"{table.locate(at)}: {column!r} must list at least two choices, not {names.as_text(cell)[:40]!r}. "
            "If each has a column of its own, repeat --choices."
        )
    return [each.get("text", each) if isinstance(each, dict) else each for each in found]
