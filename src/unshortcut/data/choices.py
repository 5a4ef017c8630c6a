"""A row's choices as one cell, however the file lays them out, and which of them a label names."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import ANSWERS
from unshortcut.data import chats, names
from unshortcut.data.cells import unpacked
from unshortcut.data.labels import TRUTH_VALUES, label_key
from unshortcut.data.tables import Table

CHOICES, PROMPT = "choices", "prompt"
LETTERS = tuple(ascii_uppercase)
_NO_ANSWER = re.compile(r"(tie|tied|draw|both|neither|equal|same)\b.*|0[.,]5|-|-1|<na>|#?n/?a|nan|null|none|")
Spellings = Callable[[int, list[str]], Sequence[Any]]
"""From a row's position and its choices, to the label that would name each choice."""


class Choices(tuple[str | None, ...]):
    """All rows of a file have one length, so that any of them give logits of one width. None fills the end.

    If they were shuffled, `places` has where each of the file's choices went.
    """

    places: tuple[int, ...] = ()

    @classmethod
    def of(cls, texts: Iterable[str | None], width: int = 0) -> "Choices":
        given = list(texts)
        return cls((*given, *[None] * (width - len(given))))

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
    conversations = [chats.messages_in(cell) or [] for cell in cells]
    if all(conversations):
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
            f"{table.locate(at)}: {column!r} must list at least two choices, not {names.as_text(cell)[:40]!r}. If "
            f"each has a column of its own, repeat {flag('--choices')}."
        )
    return [each.get("text", each) if isinstance(each, dict) else each for each in found]


def as_letters(
    table: Table, label: str, readings: Mapping[str, Spellings], answer_is: str | None, usual: str | None
) -> tuple[list[str], str]:
    """The labels, and the reading that fits them. A tie, or no label, stays as it is.

    Where several readings fit, the `usual` one decides: that of the training file.
    """
    if answer_is and answer_is not in readings:
        raise InputError(
            f"{flag('--answer-is', answer_is)} is for two columns of answers, which {table.name} does not have."
        )
    if answer_is is None and usual == "signed":
        answer_is = usual
    given = table.frame[label].tolist()
    cells = list(map(_sign if answer_is == "signed" else _as_text, given))
    keys, offered = list(map(_key, cells)), [each.offered for each in table.frame[CHOICES]]
    # Only the user knows which sign favours which answer, so that reading is never guessed.
    tried = [answer_is] if answer_is else [name for name in readings if name != "signed"]
    found = {
        name: [_place(cells[at], keys[at], readings[name](at, texts)) for at, texts in enumerate(offered)]
        for name in tried
    }
    unread = {
        name: [at for at, place in enumerate(places) if place is None and not _NO_ANSWER.fullmatch(keys[at])]
        for name, places in found.items()
    }
    fitting = [name for name in found if not unread[name]]
    if not fitting:
        at = min(unread.values(), key=len)[0]
        raise InputError(
            f"{table.locate(at)}: {cells[at][:60]!r} names none of its {len(offered[at])} choices in the way of the "
            f"other rows. {label!r} must hold the right choice's number, letter or text. If it is below 0 where the "
            f"first of two answers wins, pass {flag('--answer-is', 'signed')}."
        )
    if usual not in fitting and fitting[0] in ANSWERS and len({tuple(found[name]) for name in fitting}) > 1:
        raise InputError(
            f"The answers in {label!r} of {table.name} can be read in several ways, which name different choices. Say "
            f"which with {flag('--answer-is')}: {listed(fitting)}."
        )
    reading = usual if usual in fitting else fitting[0]
    return [cell if at is None else LETTERS[at] for cell, at in zip(cells, found[reading], strict=True)], reading


def from_flags(table: Table, flags: Sequence[str]) -> list[str]:
    """The letter of each row's one flag that is set, or else "tie"."""
    is_set = table.frame[list(flags)].map(_key).eq("1").to_numpy()
    return [LETTERS[row.argmax()] if row.sum() == 1 else "tie" for row in is_set]


def readings_of(columns: Sequence[str], given: Table) -> dict[str, Spellings]:
    """The file's own names for its choices come first, since they leave no doubt."""
    if len(columns) == 1:
        own = [_own_names(cell) for cell in given.frame[columns[0]].tolist()]
        readings: dict[str, Spellings] = {"own name": lambda at, _: own[at]}
    else:
        endings = [re.sub(r".*?(\d+|[a-z])$", r"\1", column.strip(), flags=re.I) for column in columns]
        readings = {
            "column": lambda _, texts: columns[: len(texts)],
            "end of column": lambda _, texts: [
                int(each) if each.isdecimal() else each for each in endings[: len(texts)]
            ],
            "model": lambda _, texts: [f"model_{each}" for each in endings[: len(texts)]],
        }
        if not all(re.search(r"(\d|(^|[\W_])[a-z])$", names.column_key(column)) for column in columns):
            del readings["end of column"]
    readings |= {
        "from-0": lambda _, texts: range(len(texts)),
        "from-1": lambda _, texts: range(1, len(texts) + 1),
        "letter": lambda _, texts: LETTERS[: len(texts)],
        "text": lambda _, texts: texts,
        "flags": lambda _, texts: np.eye(len(texts), dtype=int).tolist(),
    }
    if len(columns) == 2:
        # Stanford's preferences have a 1 where the first answer wins, and other files a 0.
        readings |= {"first-wins": lambda *_: (1, 0), "signed": lambda *_: (-1, 1)}
    return readings


def _own_names(cell: Any) -> list[Any]:
    """The names that a row gives its choices, as ARC's {"text": [...], "label": [...]} does."""
    found = unpacked(cell)
    if isinstance(found, dict):
        return unpacked(found.get("label", [])) if "text" in found else [k for k in found if found[k] is not None]
    return [each.get("label", "") for each in found if isinstance(each, dict)]


def _as_text(cell: Any) -> str:
    """A list of one answer is that answer."""
    if not isinstance(cell, str) and isinstance(items := unpacked(cell), list):
        return names.as_text(items[0]) if len(items) == 1 else str(list(map(names.as_text, items)))
    return names.as_text(cell)


def _sign(cell: Any) -> str:
    key = label_key(cell)
    if not re.fullmatch(r"[-+]?\d+(\.\d+)?", key):
        return key
    return {-1: "-1", 0: "tie", 1: "1"}[int(np.sign(float(key)))]


def _place(text: str, key: str, spellings: Sequence[Any]) -> int | None:
    """The very text wins, since choices may differ only in their letter case."""
    if text and text in spellings:
        return spellings.index(text)
    alike = [at for at, each in enumerate(spellings) if key and key == _key(each)]
    return alike[0] if len({str(spellings[at]) for at in alike}) == 1 else None


def _key(label: Any) -> str:
    """Also for "(b)" and "B.", and for a list, however it is written."""
    items = unpacked(label)
    if isinstance(items, list) and items:
        return ", ".join(map(_key, items))
    key = label_key(label)
    return key.strip("().") if re.fullmatch(r"\(?\w[).]", key) else TRUTH_VALUES.get(key, key)
