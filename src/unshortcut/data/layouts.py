"""Files in which a row's choices, or its labels, lie in several columns; and tables of numbers, which are refused."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from unshortcut.data import chats, contents, names
from unshortcut.data.choices import LETTERS
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed

_CHOICE = r"choice|option|ending|answer|alternative|candidate|distractor|warrant|sol|solution|op"
_ANSWER = r"response|completion|output|conversation|chat|summary|human_ref"
_QUESTION = (
    r"system|prompt|instruction|input|question(_stem)?|query|context|ctx|passage|article|history|messages|"
    r"conversations|premise|claim|reason|goal|sentence|startphrase"
)
_ANSWER_KEY = (
    r"(correct_|gold_|right_)?(answer|choice|option)(_?(key|idx|index))?|correct|gold|winner|better_response_id"
)
_LONGEST_NAME = 5
_CHARACTERS_OF_A_PROMPT = 10
# In the scripts of East Asia, each character counts as a word.
_WORD = re.compile(r"[\u2e80-\uffff]|[^\s\u2e80-\uffff]+")


@dataclass(frozen=True)
class Layout:
    """The file's `choices`, or its 0/1 columns of `labels`, which become one column.

    If the choices are `ranked`, the first is the better. An `implicit` prompt is what the choices begin with.
    `answer_is` is how the training file's labels name a choice.
    """

    choices: tuple[str, ...] = ()
    ranked: bool = False
    implicit: bool = False
    answer_is: str | None = None
    labels: tuple[str, ...] = ()

    @property
    def is_preference(self) -> bool:
        """Rather than a question with one right answer."""
        return self.ranked or any(re.match(_ANSWER, names.column_key(column)) for column in self.choices)

    def names_of_choices(self, width: int) -> Sequence[str]:
        return self.choices if len(self.choices) > 1 else LETTERS[:width]


def lone_answer(table: Table) -> str | None:
    """The column of a file that has one answer for each prompt."""
    return next(iter(_matching(table, rf"{_ANSWER}|answer|choice|chosen")), None)


def of_choices(table: Table) -> Layout | None:
    sides = [_matching(table, rf"(\w+_)?{side}(_\w+)?") for side in ("(chosen|preferred)", "(rejected|dispreferred)")]
    chosen, rejected = ([column for column in side if _holds_answers(table, column)] for side in sides)
    if chosen and rejected:
        # The shortest, since `chosen_model` may stand beside `chosen`.
        return Layout((min(chosen, key=len), min(rejected, key=len)), ranked=True)
    return Layout(tuple(found)) if (found := _numbered(table, _ANSWER) or _choices(table)) else None


def question_columns(table: Table, taken: Sequence[str]) -> list[str]:
    """What the choices answer: the columns with such names, or else those that hold prose."""
    others = [column for column in table.columns if column not in taken and contents.sample(table, column)]
    named = [column for column in others if column in _matching(table, _QUESTION)]
    # UltraFeedback's `messages` are the chosen conversation again.
    named = [column for column in named if names.column_key(column) != "messages"] or named
    return named or [column for column in others if contents.holds_prose(table, column)]


def answer_keys(table: Table, taken: Sequence[str]) -> list[str]:
    """The columns whose names say that they name the right choice. The first `winner_flags` stands for both."""
    return [column for column in _matching(table, _ANSWER_KEY) if column not in taken] or winner_flags(table)[:1]


def winner_flags(table: Table) -> list[str]:
    """Chatbot Arena's 0/1 column for each of two answers. In a tie, both are 0."""
    found = sorted(_matching(table, r"winner_(model_)?[ab]"), key=names.column_key)
    return found if len(found) == 2 else []


def has_implicit_prompt(table: Table, choices: Sequence[str]) -> bool:
    rows = table.frame[list(choices)].head(100).to_numpy().tolist() if len(choices) > 1 else []
    if any(len(chats.messages_in(cells[0]) or ()) > 1 for cells in rows):
        return True
    openings = [chats.shared_opening(list(map(names.as_text, cells)))[0] for cells in rows if isinstance(cells[0], str)]
    return bool(openings) and median(map(len, openings)) >= _CHARACTERS_OF_A_PROMPT


def label_columns(table: Table) -> list[str]:
    """One with a few other cells is among them, so that those are reported and the label is not left out."""
    if sum(contents.holds_flags(table, column) for column in table.columns) < 2:
        return []
    return [column for column in table.columns if contents.holds_flags(table, column, share=0.9)]


def refuse_numbers(table: Table) -> None:
    if columns := _measurements(table):
        raise InputError(
            f"{table.name} seems to hold a table of numbers, with no text or pictures ({listed(columns, 6)}), which "
            "unshortcut does not support. If the file has text or pictures, name those columns with --input."
        )


def _choices(table: Table) -> list[str]:
    """A list that is the same in every row only names the classes."""
    lists = [
        column
        for column in _matching(table, rf"(\w+_)?({_CHOICE})s|(mc\d|multiple_choice)_targets")
        if len(set(cells := contents.sample_texts(table, column))) > len(cells) / 2
        and all(cell.startswith(("[", "{", "(")) for cell in cells)
    ]
    return lists[:1] or _numbered(table, _CHOICE) or _lettered(table)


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
    return next((sorted(columns, key=names.column_key) for columns in by_stem.values() if len(columns) > 1), [])


def _holds_answers(table: Table, column: str) -> bool:
    """Not scores or categories. Long answers may repeat, since each is compared with many others."""
    is_plain = contents.holds_numbers(table, column) or contents.holds_few_values(table, column)
    return not is_plain or contents.holds_phrases(table, column)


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
