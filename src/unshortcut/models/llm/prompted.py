"""A prompt with places for a row's inputs, as a model that can be asked."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import regex

from unshortcut.core.console import note, say
from unshortcut.core.errors import InputError, listed
from unshortcut.core.files import expanded
from unshortcut.core.flags import flag, several
from unshortcut.core.options import LlmOptions
from unshortcut.data.choices import CHOICES, LETTERS
from unshortcut.data.formats.text import TextFile
from unshortcut.data.names import find_column
from unshortcut.edits.base import Row
from unshortcut.models.llm import PREFIX
from unshortcut.models.llm.replies import ReplyReader
from unshortcut.models.llm.server import Reply, Server
from unshortcut.models.scorers.base import Task
from unshortcut.models.scorers.reader import Answering
from unshortcut.tasks.examples import Schema
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import Choice, ManyOf

_PLACE = regex.compile(r"\{([^{}\n]+)\}")
_CHARACTERS_IN_A_TOKEN = 4
_UNREADABLE_TO_GIVE_UP = 20


class Prompt:
    """Braces around anything but an input's name stay as they are, and so does all that a row holds."""

    def __init__(self, path: str | Path | None, schema: Schema) -> None:
        if path is None:
            raise InputError(
                f"A prompted model needs {flag('--prompt', 'FILE')}, with a place such as {{{schema.inputs[0]}}}."
            )
        if not expanded(path).is_file():
            raise InputError(f"The prompt {path} is no file. Write the prompt into one, and give its name.")
        self.name, self.text = str(path), TextFile(expanded(path)).read()
        places = set(_PLACE.findall(self.text))
        columns = [name for name in schema.inputs if name != CHOICES or not schema.layout.choices]
        self._columns = {place: column for place in places if (column := find_column(place, columns))}
        self._letters = [each for each in LETTERS if each in places] if schema.layout.choices else []
        self._lists_choices = bool(schema.layout.choices) and CHOICES in places
        lacking = [name for name in columns if name not in self._columns.values()]
        if schema.layout.choices and not self._lists_choices:
            lacking += [each for each in LETTERS[: max(len(self._letters), 2)] if each not in places]
        if lacking:
            raise InputError(
                f"{path} has no place for {', '.join(f'{{{each}}}' for each in lacking)}. Add that, or name the inputs "
                f"that it reads with {flag('--input')}."
            )

    def filled(self, row: Row) -> str:
        values = {place: str(row[column]) for place, column in self._columns.items()}
        if self._letters or self._lists_choices:
            offered = dict(zip(LETTERS, row[CHOICES].offered, strict=False))
            if len(offered) > len(self._letters) and not self._lists_choices:
                raise InputError(
                    f"A row has {len(offered)} choices, and {self.name} has places for {len(self._letters)}."
                )
            values |= {letter: offered.get(letter, "") for letter in self._letters}
            values[CHOICES] = "\n".join(f"{letter}. {text}" for letter, text in offered.items())
        return _PLACE.sub(lambda match: values.get(match[1], match[0]), self.text)


class Prompted(Answering):
    def __init__(self, name: str, task: Task, options: LlmOptions) -> None:
        super().__init__(name, task)
        if not isinstance(task.schema.modality, Text):
            raise InputError(f"{name} can only be asked about texts. For pictures, wrap it in a function.")
        if not name.removeprefix(PREFIX):
            raise InputError("Write a prompted model as llm:NAME, with the name that its server knows it by.")
        self.prompt, self.server = Prompt(options.prompt, task.schema), Server(name.removeprefix(PREFIX), options)
        self.target, self.ranks, self._pattern = task.schema.target, False, options.reply_pattern
        self.classes = () if self.target is Choice else tuple(map(str, several(options.classes))) or task.expected
        if self.target is not Choice and len(self.classes) < 2:
            raise InputError(
                f"The labels of these rows do not tell what {name} may answer. Give {flag('--class')} for each answer."
            )
        self._reader = cache(self._new_reader)
        self._reader(2)
        self._has_answered, self._unreadable = False, 0

    def announce(self, rows: Sequence[Row], calls: int) -> None:
        characters = np.mean([len(self.prompt.filled(row)) for row in rows])
        tokens = float(f"{calls * characters / _CHARACTERS_IN_A_TOKEN:.2g}")
        say(
            f"{self.server.url} will get at most {calls:,} calls for {self.name}, with about {tokens:,.0f} tokens of "
            "prompts."
        )

    def unpaid(self, rows: Sequence[Row]) -> int:
        return len(self.server.unknown(list(map(self.prompt.filled, rows))))

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self._read(inputs, self.server.replies)

    def again(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self._read(inputs, self.server.fresh_replies)

    def _read(self, inputs: pd.DataFrame, ask: Callable[[list[str]], list[Reply]]) -> pd.DataFrame:
        rows = inputs.to_dict("records")
        prompts = list(map(self.prompt.filled, rows))
        if self.target is Choice:
            self.classes = LETTERS[: len(rows[0][CHOICES])]
        # A prompt whose replies cannot be read should cost few calls.
        first = 0 if self._has_answered else _UNREADABLE_TO_GIVE_UP
        values = self._values(rows[:first], ask(prompts[:first])) + self._values(rows[first:], ask(prompts[first:]))
        return pd.DataFrame(values, columns=self.classes)

    def _values(self, rows: Sequence[Row], replies: Sequence[Reply]) -> list[np.ndarray]:
        found = []
        for row, reply in zip(rows, replies, strict=True):
            reader = self._reader(len(row[CHOICES].offered) if self.target is Choice else 2)
            values = reader.several(reply) if self.target is ManyOf else reader.one(reply)
            if np.isnan(values).all():
                self._count_unreadable(reply)
                found.append(np.full(len(self.classes), np.nan))
            else:
                self._has_answered, self.ranks = True, self.ranks or bool((values % 1).any())
                found.append(np.pad(values, (0, len(self.classes) - len(values))))
        if not self._has_answered and self._unreadable >= _UNREADABLE_TO_GIVE_UP:
            raise InputError(
                f"None of the first {self._unreadable} replies of {self.name} names one of {listed(self.classes)}. "
                f"One is {replies[-1].text[:200]!r}. Ask for one of those in the prompt, or give {flag('--class')} or "
                f"{flag('--reply-pattern')}."
            )
        return found

    def _count_unreadable(self, reply: Reply) -> None:
        self._unreadable += 1
        if self._unreadable == 1:
            how = (
                "was cut off"
                if reply.is_cut_off
                else "names no single answer"
                if reply.text
                else "was refused or empty"
            )
            note(f"A reply of {self.name} {how}, and counts as none{f': {reply.text[:120]!r}' if reply.text else ''}.")

    def _new_reader(self, choices: int) -> ReplyReader:
        is_judge = self.target is Choice
        return ReplyReader(LETTERS[:choices] if is_judge else self.classes, self._pattern, are_letters=is_judge)
