"""Files for tasks that are not supported. With guessed columns they would be audited as something that they are not."""

import re
from collections import defaultdict
from statistics import median

from unshortcut.data import contents, names
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed

_CHOICE = r"choice|option|ending|answer|alternative|candidate|distractor|warrant|sol|solution|op"
_ANSWER = r"response|completion|output|conversation|chat|summary|human_ref"
_LONGEST_NAME = 5
# In the scripts of East Asia, each character counts as a word.
_WORD = re.compile(r"[\u2e80-\uffff]|[^\s\u2e80-\uffff]+")


def refuse(table: Table, *, has_label: bool, has_inputs: bool) -> None:
    """`has_label` is whether the user or its name says which column is the label."""
    found = {
        "preferences between answers": _preferences(table),
        "multiple-choice questions": _choices(table),
        "a 0/1 column for each label": [] if has_label else _label_columns(table),
        "a table of numbers, with no text or pictures": [] if has_inputs else _measurements(table),
    }
    for task, columns in found.items():
        if columns:
            raise InputError(
                f"{table.name} seems to hold {task} ({listed(columns, 6)}), which unshortcut does not support: it "
                "needs one class for each text, pair of texts or picture. If the file has that, name the columns with "
                "--input and --label."
            )


def _preferences(table: Table) -> list[str]:
    sides = [_matching(table, rf"(\w+_)?{side}(_\w+)?") for side in ("(chosen|preferred)", "(rejected|dispreferred)")]
    texts = [[column for column in side if _holds_answers(table, column)] for side in sides]
    return [*texts[0], *texts[1]] if all(texts) else _numbered(table, _ANSWER)


def _choices(table: Table) -> list[str]:
    """A list that is the same in every row only names the classes."""
    lists = [
        column
        for column in _matching(table, rf"(\w+_)?({_CHOICE})s|(mc\d|multiple_choice)_targets")
        if len(set(cells := contents.sample_texts(table, column))) > len(cells) / 2
        and all(cell.startswith(("[", "{")) for cell in cells)
    ]
    return lists or _numbered(table, _CHOICE) or _lettered(table)


def _lettered(table: Table) -> list[str]:
    columns = _matching(table, "[a-e]")
    has_question = _matching(table, "question|prompt|answer")
    return columns if len(columns) > 2 and has_question else []


def _numbered(table: Table, stems: str) -> list[str]:
    """Columns of text whose names differ only in a last digit or letter."""
    by_stem = defaultdict(list)
    for column in table.columns:
        match = re.fullmatch(rf"({stems})_?(\d|[a-ejk])", names.column_key(column))
        if match and _holds_answers(table, column):
            by_stem[match[1]].append(column)
    return next((columns for columns in by_stem.values() if len(columns) > 1), [])


def _holds_answers(table: Table, column: str) -> bool:
    """Not scores or categories. Long answers may repeat, since each is compared with many others."""
    is_plain = contents.holds_numbers(table, column) or contents.holds_few_values(table, column)
    return not is_plain or contents.holds_phrases(table, column)


def _label_columns(table: Table) -> list[str]:
    flags = [column for column in table.columns if contents.holds_flags(table, column)]
    return flags if len(flags) > 1 else []


def _measurements(table: Table) -> list[str]:
    """Mostly numbers, and no text but short ones such as people's names, and no pictures."""
    numbers = [column for column in table.columns if contents.holds_numbers(table, column)]
    if len(numbers) < max(4, len(table.columns) / 2):
        return []
    return [] if any(_could_be_input(table, column) for column in table.columns) else numbers


def _could_be_input(table: Table, column: str) -> bool:
    words = [len(_WORD.findall(cell)) for cell in contents.sample_texts(table, column)]
    return (
        names.column_key(column) in names.KNOWN.difference(names.ANY_LABEL)
        or (contents.holds_prose(table, column) and median(words) > _LONGEST_NAME)
        or contents.holds_pictures(table, column)
        or contents.names_pictures(table, column)
    )


def _matching(table: Table, pattern: str) -> list[str]:
    return [column for column in table.columns if re.fullmatch(pattern, names.column_key(column))]
