"""Files in which a row's choices, or its labels, lie in several columns; and tables of numbers, which are refused."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.data import chats, contents, names
from unshortcut.data.choices import LETTERS
from unshortcut.data.formats import grid
from unshortcut.data.tables import Table

_CHOICE = r"choice|option|ending|answer|alternative|candidate|distractor|warrant|sol|solution|op|opt|ans|cand|hyp"
_WRONG_ANSWER = r"(distractor|(incorrect|wrong|false)_?(answer|choice|option)?)_?\d"
_ANSWER = r"response|completion|output|conversation|chat|summary|human_ref"
_QUESTION = (
    r"system|prompt|instruction|input|question(_stem)?|stem|query|context|ctx|passage|article|history|messages|"
    r"conversations|premise|claim|reason|goal|sentence|startphrase"
)
_ANSWER_KEY = (
    r"(correct_|gold_|right_)?(answer|choice|option)(_?(key|idx|index))?|correct|gold|winner|better_response_id"
)
_LONGEST_NAME = 5
_CHARACTERS_OF_A_PROMPT = 10


@dataclass(frozen=True)
class Layout:
    """The file's `choices`, or its 0/1 columns of `labels`, which become one column.

    If the choices are `ranked`, the first is the best. An `implicit` prompt is what the choices begin with.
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
        if self.ranked:
            return len(self.choices) == 2
        return any(re.match(_ANSWER, names.column_key(column)) for column in self.choices)

    def names_of_choices(self, width: int) -> Sequence[str]:
        return self.choices if len(self.choices) > 1 else LETTERS[:width]


def lone_answer(table: Table) -> str | None:
    """The column of a file that has one answer for each prompt."""
    return next(iter(_matching(table, rf"{_ANSWER}|answer|choice|chosen")), None)


def of_choices(table: Table) -> Layout | None:
    for find, is_ranked in _LAYOUTS:
        if columns := find(table):
            return Layout(tuple(columns), ranked=is_ranked)
    return None


def question_columns(table: Table, taken: Sequence[str]) -> list[str]:
    """What the choices answer: the columns with such names, or else those that hold prose."""
    used = {*taken, *table.related(taken)}
    others = [column for column in contents.whole_values(table) if column not in used]
    named = [column for column in others if column in _matching(table, _QUESTION)]
    # A field counts where its record is so named too, as in `question.stem`, and not as in `meta.context`.
    records = _matching(table, _QUESTION)
    named = [column for column in named if not table.is_field(column) or table.sources[column] in records] or named
    # UltraFeedback's `messages` are the chosen conversation again.
    named = [column for column in named if names.column_key(column) != "messages"] or named
    return named or contents.outermost(table, [column for column in others if contents.holds_prose(table, column)])


def answer_keys(table: Table, taken: Sequence[str]) -> list[str]:
    """The columns that seem to name the right choice. The first `winner_flags` stands for both."""
    used = {*taken, *table.related(taken)}
    named = contents.outermost(table, [column for column in _matching(table, _ANSWER_KEY) if column not in used])
    return named or winner_flags(table)[:1] or (table.columns[-1:] if _unnamed_choices(table) else [])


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
    own = [column for column in table.columns if not table.is_field(column)]
    if sum(contents.holds_flags(table, column) for column in own) < 2:
        return []
    return [column for column in own if contents.holds_flags(table, column, share=0.9)]


def refuse_numbers(table: Table) -> None:
    if columns := _measurements(table):
        raise InputError(
            f"{table.name} seems to hold a table of numbers, with no text or pictures ({listed(columns, 6)}), which "
            "unshortcut does not support. If the file has text or pictures, name those columns with "
            f"{flag('--input')}."
        )


def _chosen_and_rejected(table: Table) -> list[str]:
    worse = _answers_called(table, r"(\w+_)?(rejected|(dis|non_?|un)preferred)(_\w+)?")
    better = [column for column in _answers_called(table, r"(\w+_)?(chosen|preferred)(_\w+)?") if column not in worse]
    # The shortest, since `chosen_model` may stand beside `chosen`.
    return [min(better, key=len), min(worse, key=len)] if better and worse else []


def _right_and_wrong(table: Table) -> list[str]:
    right = _matching(table, r"(correct|right|true|best|gold)_?(answer|choice|option)?|answer")
    wrong = sorted(_matching(table, _WRONG_ANSWER), key=names.column_key)
    return [right[0], *wrong] if right and wrong else []


def _listed_choices(table: Table) -> list[str]:
    """Unless it is ours, a list that is the same in every row only names the classes."""
    for column in table.columns:
        cells = contents.sample_texts(table, column)
        is_named = re.fullmatch(rf"(\w+_)?({_CHOICE})s|multiple_choice_targets", table.key(column))
        is_ours = column in table.sources and not table.is_field(column)
        is_varied = len(set(cells)) > len(cells) / 2
        if is_named and (is_ours or is_varied) and all(cell.startswith(("[", "{", "(")) for cell in cells):
            return [column]
    return []


def _numbered_answers(table: Table) -> list[str]:
    return _numbered(table, _ANSWER, lambda columns: [each for each in columns if _holds_answers(table, each)])


def _numbered_choices(table: Table) -> list[str]:
    def choices_among(columns: list[str]) -> list[str]:
        if _are_alternatives(table, columns):
            return columns
        return [each for each in columns if _holds_answers(table, each)]

    return _numbered(table, _CHOICE, choices_among)


def _lettered_choices(table: Table) -> list[str]:
    columns = _matching(table, "[a-e]")
    has_question = _matching(table, "question|prompt|answer")
    return columns if len(columns) > 2 and has_question else []


def _unnamed_choices(table: Table) -> list[str]:
    """With no header: the last column has a letter, and as many columns before it as there are letters are choices."""
    if table.columns != grid.numbered_names(len(table.columns)):
        return []
    letters = set(contents.sample_texts(table, table.columns[-1]))
    if len(letters) < 2 or not letters <= set(LETTERS):
        return []
    width = LETTERS.index(max(letters)) + 1
    return table.columns[-1 - width : -1] if len(table.columns) > width + 1 else []


# Each finds the columns of a layout, and says whether the first of them is the best choice. The first to fit counts.
_LAYOUTS: tuple[tuple[Callable[[Table], list[str]], bool], ...] = (
    (_chosen_and_rejected, True),
    (_right_and_wrong, True),
    (_numbered_answers, False),
    (_listed_choices, False),
    (_numbered_choices, False),
    (_lettered_choices, False),
    (_unnamed_choices, False),
)


def _numbered(table: Table, stems: str, choices_among: Callable[[list[str]], list[str]]) -> list[str]:
    """Columns whose names differ only in a last digit or letter."""
    by_stem = defaultdict(list)
    for column in sorted(table.columns, key=names.column_key):
        if match := re.fullmatch(rf"({stems})_?(\d|[a-ejk])", table.key(column)):
            by_stem[match[1]].append(column)
    return next((found for found in map(choices_among, by_stem.values()) if len(found) > 1), [])


def _are_alternatives(table: Table, columns: list[str]) -> bool:
    """Short choices, such as numbers, differ within a row. So do a size and a colour, but those never swap columns."""
    rows = table.frame[columns].head(500).map(names.as_text)
    differ = (rows.nunique(axis="columns") == len(columns)).mean() >= 0.9
    share_values = set(rows.iloc[:, 0]) & set(rows.iloc[:, -1])
    return bool(differ and (share_values or _matching(table, "question")))


def _answers_called(table: Table, pattern: str) -> list[str]:
    return [column for column in _matching(table, pattern) if _holds_answers(table, column)]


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
    words = [names.count_words(cell) for cell in contents.sample_texts(table, column)]
    return (
        table.key(column) in names.KNOWN.difference(names.ANY_LABEL)
        or (contents.holds_prose(table, column) and median(words) > _LONGEST_NAME)
        or contents.holds_pictures(table, column)
        or contents.names_pictures(table, column)
    )


def _matching(table: Table, pattern: str) -> list[str]:
    return [column for column in table.columns if re.fullmatch(pattern, table.key(column))]
