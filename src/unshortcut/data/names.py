"""The usual names of columns, and how names and cells are compared."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

LABELS = ("label", "gold_label", "labels")
OTHER_LABELS = ("class", "target", "category", "sentiment", "intent", "verdict", "is_duplicate", "y", "cats")
ANY_LABEL = LABELS + OTHER_LABELS
TEXTS = ("text", "sentence", "review", "tweet", "comment", "comment_text", "content", "body", "message", "utterance")
IMAGES = ("image", "img", "image_path", "path", "file", "file_name", "filename", "filepath", "picture", "photo")
_FIRST = ("premise", "sentence1", "sentence_1", "text1", "text_a", "question1")
_SECOND = ("hypothesis", "sentence2", "sentence_2", "text2", "text_b", "question2")
_EVIDENCE = ("evidence", "evidence_sentence")
_PASSAGE = ("sentence", "passage", "context", "answer")

PAIRS = ((_FIRST, _SECOND), (("claim",), _EVIDENCE), (("question", "query"), _PASSAGE))
# Names in one family stand for each other when a second file is matched to the first.
FAMILIES = (_FIRST, _SECOND, _EVIDENCE, TEXTS, IMAGES, ANY_LABEL)
SPREADSHEET_ERRORS = ("#n/a", "#name?", "#ref!", "#value!", "#div/0!", "#num!", "#null!")
KNOWN = frozenset(name for family in (*FAMILIES, *(side for pair in PAIRS for side in pair)) for name in family)
NESTED = (list, tuple, dict, set, bytes, np.ndarray)


def fold(text: str) -> str:
    """Text without its letter case, accent encoding, odd spaces and invisible marks."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[\u200b\ufeff]", "", text))
    return " ".join(text.casefold().split())


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", fold(text))


def count_words(text: str) -> int:
    """In the scripts of East Asia, each character counts as a word."""
    return len(re.findall(r"[\u2e80-\uffff]|[^\s\u2e80-\uffff]+", text))


def in_pair_order(columns: Iterable[str]) -> list[str]:
    """As given, except that the usual second text of a pair, such as a hypothesis, comes after the other."""
    return sorted(columns, key=lambda column: any(column_key(column) in second for _, second in PAIRS))


def column_key(name: str) -> str:
    return re.sub(r"[ \-]", "_", fold(name))


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column with this name: exactly, or else whatever the letter case and spaces."""
    columns = list(columns)
    if name in columns:
        return name
    alike = [column for column in columns if column_key(column) == column_key(name)]
    return alike[0] if len(alike) == 1 else None


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or value is pd.NA or value is pd.NaT


def is_nested(value: object) -> bool:
    return isinstance(value, NESTED)


def as_text(value: object) -> str:
    """A cell as a person would read it: nothing for a missing value, and 1 for 1.0."""
    if isinstance(value, str):
        # Half of a surrogate pair, as left by cutting an emoji in two, cannot be encoded again.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, int):
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
