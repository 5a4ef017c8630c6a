"""What a column holds, judged from a sample of its cells."""

import re
from typing import Any

from unshortcut.data import chats, names, pictures
from unshortcut.data.picture_files import PictureFinder
from unshortcut.data.tables import Table

_SAMPLE_ROWS = 500
# The months, the days of the week, and a few more such as "at", "th" and "GMT", in any one language.
_MOST_WORDS_OF_DATES = 32
_PICTURE_COLUMN = re.compile(r"(image|img|picture|photo)(_?(id|path|name|file|filename))?")


def sample(table: Table, column: str) -> list[Any]:
    """Filled cells from all over the column, since files are often sorted."""
    cells = table.frame[column].iloc[:: max(len(table.frame) // _SAMPLE_ROWS, 1)].tolist()
    return [cell for cell in cells if not names.is_missing(cell) and not (isinstance(cell, str) and not cell.strip())]


def sample_texts(table: Table, column: str) -> list[str]:
    return [names.as_text(cell).strip() for cell in sample(table, column)]


def whole_values(table: Table) -> list[str]:
    """The columns that are filled. A record stands for its fields, and a conversation for its messages."""
    records = {table.sources[column] for column in table.columns if table.is_field(column)}
    conversations = {column for column in records if holds_chats(table, column)}
    parts = {column for column, source in table.sources.items() if source in conversations}
    left_out = (records - conversations) | parts
    return [column for column in table.columns if column not in left_out and sample(table, column)]


def outermost(table: Table, columns: list[str]) -> list[str]:
    """Fields count only where none of the file's own columns does."""
    return [column for column in columns if not table.is_field(column)] or columns


def holds_few_values(table: Table, column: str) -> bool:
    cells = sample_texts(table, column)
    return 1 < len(set(cells)) <= len(cells) / 2


def holds_numbers(table: Table, column: str) -> bool:
    return _mostly([bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell)) for cell in sample_texts(table, column)])


def holds_flags(table: Table, column: str, share: float = 1) -> bool:
    """Both zeros and ones, of which one may be too rare for the sample, in this share of its cells."""
    is_flag = [cell.lower() in {"0", "1", "0.0", "1.0", "true", "false"} for cell in sample_texts(table, column)]
    are_flags = bool(is_flag) and sum(is_flag) >= share * len(is_flag)
    return are_flags and len(set(map(names.as_text, table.frame[column].tolist()))) > 1


def holds_phrases(table: Table, column: str) -> bool:
    """Several words, or a script without spaces."""
    cells = sample_texts(table, column)
    wordy = [(len(cell.split()) >= 3 or not cell.isascii()) and any(map(str.isalpha, cell)) for cell in cells]
    return _mostly(wordy) and not _are_dates(cells)


def holds_prose(table: Table, column: str) -> bool:
    """Phrases that are varied enough not to be a category."""
    cells = sample_texts(table, column)
    return len(set(cells)) > min(len(cells) / 5, 50) and holds_phrases(table, column)


def holds_chats(table: Table, column: str) -> bool:
    return _mostly([chats.messages_in(cell) is not None for cell in sample(table, column)])


def is_sparse(table: Table, column: str) -> bool:
    """Empty in nearly every row, as where a few rows have spilled into a further column."""
    return len(sample(table, column)) < min(len(table.frame), _SAMPLE_ROWS) / 5


def holds_pictures(table: Table, column: str) -> bool:
    return _mostly(list(map(pictures.is_picture, sample(table, column))))


def names_pictures(table: Table, column: str) -> bool:
    """Whether the cells are ids or paths without an extension: by the column's name, or by the files nearby."""
    cells = sample_texts(table, column)
    if not _mostly([len(cell.split()) < 3 for cell in cells]) or holds_few_values(table, column):
        return False
    is_so_named = _PICTURE_COLUMN.fullmatch(names.column_key(column))
    return bool(is_so_named) or PictureFinder(table.folders).look_deeper_for(cells, table.name)


def _are_dates(cells: list[str]) -> bool:
    words = [re.findall(r"[^\W\d_]+", cell.lower()) for cell in cells]
    numbers = [len(re.findall(r"\d+", cell)) + cell.endswith(" ago") for cell in cells]
    terse = [count >= 2 and len(each) <= count + 2 for each, count in zip(words, numbers, strict=True)]
    return _mostly(terse) and len({word for each in words for word in each}) <= _MOST_WORDS_OF_DATES


def _mostly(conditions: list[bool]) -> bool:
    return sum(conditions) > len(conditions) / 2
