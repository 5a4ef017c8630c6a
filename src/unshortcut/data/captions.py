"""Pictures with their captions, from a table or from COCO's annotations, and the objects that captions name."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data import names, picture_files, pictures
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.formats.text import TextFile
from unshortcut.data.names import fold
from unshortcut.data.tables import Source, Table, read_table

_IRREGULAR = {
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "ox": "oxen",
    "knife": "knives",
    "calf": "calves",
    "wolf": "wolves",
    "shelf": "shelves",
    "leaf": "leaves",
    "loaf": "loaves",
    "foot": "feet",
    "tooth": "teeth",
    "potato": "potatoes",
    "tomato": "tomatoes",
    "buffalo": "buffaloes",
    **{word: word for word in ("sheep", "deer", "fish", "bison", "aircraft", "cattle", "luggage", "scissors")},
}
# Before another object these only describe it: a baby elephant is no baby.
_MODIFIERS = {"baby", "adult", "passenger", "mother", "male", "female"}
# These name no object, though their first word can.
_OTHER_COMPOUNDS = ("train track", "hot dog", "teddy bear")
_PARTS = {"toilet seat": "toilet"}
_WORD = re.compile(r"[^\W_]+")
IMAGE_ID = "image_id"
_CAPTIONS = ("captions", "references", "caption", "sentences", "text", "description")


@dataclass(frozen=True)
class Mention:
    """The characters from `start` to `end` name this object."""

    object: str
    start: int
    end: int
    plural: bool


class Objects:
    def __init__(self, synonyms: Mapping[str, Iterable[str]]) -> None:
        """A word that is listed twice belongs to the object that it is the name of, or else to the first."""
        self.synonyms = synonyms = {name: list(words) for name, words in synonyms.items()}
        self.names = list(dict.fromkeys(map(fold, synonyms)))
        listed = [(name, name) for name in self.names]
        listed += [(fold(word), fold(name)) for name, words in synonyms.items() for word in words]
        listed += [(part, whole) for part, whole in _PARTS.items() if whole in self.names]
        self._meanings: dict[tuple[str, ...], tuple[str | None, bool]] = {}
        for phrase, name in reversed([*listed, *((phrase, None) for phrase in _OTHER_COMPOUNDS)]):
            self._meanings[_words(phrase)] = name, False
        for words, (name, _) in list(self._meanings.items()):
            if words and (many := plural(words[-1])) != words[-1]:
                known = self._meanings.get((*words[:-1], many), (name,))[0]
                self._meanings[(*words[:-1], many)] = known, True
        self._longest = max(map(len, self._meanings))

    @classmethod
    def read(cls, path: Path) -> "Objects":
        """One object a line: its name, then its other names, with commas between."""
        if not path.is_file():
            raise InputError(f"{flag('--objects', path)} does not exist. Check the path.")
        lines = [[word for word in line.lstrip("\ufeff").split(",") if _words(word)] for line in TextFile(path).lines()]
        if not any(lines):
            raise InputError(
                f"{flag('--objects', path)} is empty. Write one object a line: its name, then its synonyms."
            )
        synonyms: dict[str, list[str]] = {}
        for name, *others in filter(None, lines):
            synonyms.setdefault(fold(name), []).extend(others)
        return cls(synonyms)

    @property
    def digest(self) -> str:
        return repr(sorted(self._meanings.items()))

    def name_of(self, word: str) -> str | None:
        return self._meanings.get(_words(word), (None,))[0]

    def mentions(self, text: str) -> list[Mention]:
        """From left to right, each as long as it can be."""
        found: list[Mention] = []
        spans, at = list(_WORD.finditer(text)), 0
        while at < len(spans):
            phrases = (spans[at : at + size] for size in range(self._longest, 0, -1))
            phrase = next((each for each in phrases if _joined(text, each) in self._meanings), spans[at : at + 1])
            name, is_plural = self._meanings.get(_joined(text, phrase), (None, False))
            if name:
                start = phrase[0].start()
                if found and text[found[-1].start : start].lower().rstrip(" -") in _MODIFIERS:
                    start = found.pop().start
                found.append(Mention(name, start, phrase[-1].end(), is_plural))
            at += len(phrase)
        return found

    def named_in(self, texts: Iterable[str]) -> set[str]:
        return {mention.object for text in texts for mention in self.mentions(text)}


def plural(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("man") and word not in ("human", "doberman"):
        return word[:-3] + "men"
    if re.search("(s|x|z|ch|sh)$", word):
        return word + "es"
    return word[:-1] + "ies" if re.search("[^aeiou]y$", word) else word + "s"


def _words(phrase: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(phrase.casefold()))


def _joined(text: str, spans: list[re.Match[str]]) -> tuple[str, ...]:
    """The words, unless punctuation parts them: "it is hot. Dog" has no hot dog."""
    phrase = text[spans[0].start() : spans[-1].end()]
    return ("",) if re.search("[.,;:!?]", phrase) else _words(phrase)


@dataclass(frozen=True, eq=False)
class Captioned:
    """One row for each picture, indexed by its id: `captions`, and `image` and `objects` where the data has them."""

    name: str
    frame: pd.DataFrame
    rows_skipped: int = 0

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def pictures(self) -> list[pictures.Picture]:
        return self.frame["image"].tolist()

    @property
    def captions(self) -> list[list[str]]:
        return self.frame["captions"].tolist()

    @property
    def digest(self) -> str:
        return digest_of_cells(self.frame[column] for column in self.frame.columns)

    def take(self, positions: np.ndarray) -> "Captioned":
        return replace(self, frame=self.frame.iloc[positions])

    def on_one_scale(self, white: float | None) -> "Captioned":
        return replace(self, frame=self.frame.assign(image=picture_files.on_one_scale(self.pictures, white, self.name)))

    def vocabulary(self, file: str | Path | None) -> Objects | None:
        """The user's file of synonyms or else the names in the data, if it has any."""
        if file is not None:
            return Objects.read(Path(file))
        found = sorted({name for row in self.frame.get("objects", []) for name in row})
        if found:
            note(
                f"Objects are recognised by their names in the data alone. {flag('--objects', 'FILE')} adds their "
                "synonyms."
            )
        return Objects(dict.fromkeys(found, ())) if found else None

    def present(self, vocabulary: Objects) -> list[set[str]]:
        """For each picture, the objects that are listed for it or that one of its captions names."""
        given = self.frame.get("objects", [[]] * len(self))
        if unknown := sorted({name for row in given for name in row if not vocabulary.name_of(name)}):
            note(f"{self.name}: the objects {listed(unknown, 5)} are not in the vocabulary, and are not counted.")
        return [
            set(filter(None, map(vocabulary.name_of, row))) | vocabulary.named_in(captions)
            for row, captions in zip(given, self.captions, strict=True)
        ]


def load_captioned(
    source: Source, *, images: str | Path | None, rename: Mapping[str, str], split: str | None, needs_pictures: bool
) -> Captioned:
    """Rows of one picture are merged. `images` is the folder in which relative paths start."""
    table = read_table(source, split=split).with_pictures_in(images).renamed(rename)
    column = _first_column(table, _CAPTIONS, "captions")
    cells = {"captions": [_listed(table, column, at) for at in range(len(table.frame))]}
    if objects := names.find_column("objects", table.columns):
        cells["objects"] = [_listed(table, objects, at, "[,;|]") for at in range(len(table.frame))]
    frame = pd.DataFrame(cells, dtype=object)
    if needs_pictures:
        frame["image"] = picture_files.checked(table, picture_column(table))
    elif found := _picture_columns(table):
        frame["image"] = picture_files.find(table, found[0])

    merges = {
        "captions": "sum",
        "objects": lambda rows: sorted({each for row in rows for each in row}),
        "image": "first",
    }
    frame = frame.groupby([id_key(each) for each in image_ids(table)], sort=False).agg({c: merges[c] for c in frame})
    has_caption = frame["captions"].map(bool)
    if not has_caption.any():
        raise InputError(f"{table.name} has no captions in its column {column!r}.")
    if skipped := int((~has_caption).sum()):
        note(f"{table.name}: skipped {skipped:,} pictures with no caption: {listed(frame.index[~has_caption], 3)}.")
    return Captioned(table.name, frame[has_caption], skipped)


def picture_column(table: Table) -> str:
    found = _picture_columns(table)
    found = [column for column in found if column == "image"] or found
    if len(found) != 1:
        raise InputError(
            f"Cannot tell which column of {table.name} holds the pictures. Its columns are "
            f"{listed(table.columns, 30)}. Say which with {flag('--rename', 'OLD=image')}."
        )
    return found[0]


def image_ids(table: Table) -> list[Any]:
    """The column `image_id` or `id`; or else each picture's path, or for one that has none, a hash of it."""
    if column := names.find_column(IMAGE_ID, table.columns) or names.find_column("id", table.columns):
        ids = table.frame[column].tolist()
        at = next((at for at, each in enumerate(ids) if not names.as_text(each).strip()), None)
        if at is not None:
            raise InputError(f"{table.locate(at)}: {column!r} is empty. Give every picture its id.")
        return ids
    if not _picture_columns(table):
        raise InputError(
            f"{table.name} has no column {IMAGE_ID!r}. Say which to use with {flag('--rename', f'OLD={IMAGE_ID}')}."
        )
    return [picture.name or picture.digest[:16] for picture in picture_files.find(table, picture_column(table))]


def id_key(image_id: object) -> str:
    return re.sub(r"^(\d+)\.0+$", r"\1", names.as_text(image_id).strip())


def caption_column(table: Table) -> str:
    """In a table of what a system wrote."""
    return _first_column(table, ("caption", "prediction", "hypothesis"), "caption")


def _first_column(table: Table, family: Sequence[str], wanted: str) -> str:
    for name in family:
        if column := names.find_column(name, table.columns):
            return column
    raise InputError(
        f"{table.name} has no column {wanted!r}. Its columns are {listed(table.columns, 30)}. Say which to use with "
        f"{flag('--rename', f'OLD={wanted}')}."
    )


def _picture_columns(table: Table) -> list[str]:
    return [column for column in table.columns if any(map(pictures.is_picture, table.frame[column].head(20)))]


def _listed(table: Table, column: str, position: int, separators: str | None = None) -> list[str]:
    """A cell's texts: it is a list, a list written as JSON, or one text."""
    cell = table.frame[column].iloc[position]
    if isinstance(cell, str) and re.fullmatch(r'\s*\[\s*(".*")?\s*\]\s*', cell, re.DOTALL):
        try:
            cell = json.loads(cell)
        except json.JSONDecodeError as error:
            raise InputError(f"{table.locate(position)}: {column!r} is not a valid JSON list.") from error
    elif isinstance(cell, str) and re.fullmatch(r"\s*\['.*'\]\s*", cell, re.DOTALL):
        raise InputError(f"{table.locate(position)}: {column!r} is a printed Python list. Write it as JSON.")
    if not isinstance(cell, list | tuple | np.ndarray):
        cell = re.split(separators, cell) if separators and isinstance(cell, str) else [cell]
    if any(map(names.is_nested, cell)):
        raise InputError(f"{table.locate(position)}: {column!r} holds nested values. Give a text, or a list of texts.")
    return [text for each in cell if (text := names.as_text(each).strip())]
