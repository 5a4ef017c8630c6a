"""A log of a judge's verdicts on pairs in both orders: a test of `order` that needs no calls."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import DataOptions
from unshortcut.data import names
from unshortcut.data.choices import CHOICES, LETTERS, Choices
from unshortcut.data.tables import Table
from unshortcut.edits.base import Row, row_key
from unshortcut.evaluation.stress.sample import Sample, load_sample
from unshortcut.evaluation.stress.trials import Pair, Trial
from unshortcut.models.llm.replies import ReplyReader
from unshortcut.models.llm.server import Reply
from unshortcut.models.scorers.reader import Answering
from unshortcut.tasks.targets import Choice

_VERDICTS = ("reply", "verdict", "judgement", "judgment", "prediction")


def verdict_column(table: Table) -> str | None:
    """None if the table is no log."""
    found = (names.find_column(name, table.columns) for name in _VERDICTS)
    return None if any(name.lower().startswith("edit_") for name in table.columns) else next(filter(None, found), None)


class Logged(Answering):
    """It has no answer for a row that is not in the log."""

    target, ranks, classes = Choice, False, LETTERS[:2]

    def __init__(self, sample: Sample, verdicts: list[str], pattern: str | None) -> None:
        self.name, self.task = sample.table.name, sample.task
        reader = ReplyReader(self.classes, pattern, are_letters=True)
        # A verdict may also name the column of the winner.
        letter_of = dict(zip(map(names.column_key, sample.schema.layout.choices), LETTERS, strict=False))
        self._answers: dict[tuple[str, ...], np.ndarray] = {}
        for at, (row, verdict) in enumerate(zip(sample.rows, verdicts, strict=True)):
            answer = reader.one(Reply(letter_of.get(names.column_key(verdict), verdict)))
            if not np.array_equal(self._answers.setdefault(row_key(row), answer), answer, equal_nan=True):
                raise InputError(
                    f"{sample.table.locate(at)} has another verdict than an earlier row with the same texts in the "
                    "same order. Give the log of one judge, with one prompt."
                )
        if np.isnan(list(self._answers.values())).all():
            raise InputError(
                f"No verdict in {self.name} names a choice. They are {listed(dict.fromkeys(verdicts), 3)}."
            )

    def has(self, row: Row) -> bool:
        return row_key(row) in self._answers

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        found = [self._answers.get(row_key(row), [np.nan] * 2) for row in inputs.to_dict("records")]
        return pd.DataFrame(found, columns=self.classes)


def read_log(table: Table, options: DataOptions, pattern: str | None) -> tuple[Sample, Trial, Logged]:
    column = verdict_column(table)
    assert column is not None
    rest = table.frame.drop(columns=column).reset_index(drop=True)
    sample = load_sample(rest, options, len(rest), seed=0)
    sample = replace(sample, table=replace(sample.table, name=table.name))
    if not sample.schema.layout.choices or len(sample.rows[0][CHOICES]) != 2:
        raise InputError(
            f"{table.name} was taken for a log of verdicts, as it has {column!r} and none of the columns that "
            f"`unshortcut edit` writes. Name its two answers, in the order shown, with {flag('--choices')}."
        )
    model = Logged(sample, [names.as_text(cell) for cell in table.frame[column].iloc[sample.positions]], pattern)
    pairs, seen = [], set()
    for at in sample.distinct:
        row = sample.rows[at]
        turned = row | {CHOICES: Choices(row[CHOICES][::-1])}
        if model.has(turned) and row_key(row) not in seen and turned != row:
            pairs.append(Pair(at, turned))
            seen.add(row_key(turned))
    if not pairs:
        raise InputError(f"No pair of {table.name} was judged in both orders.")
    if lone := len(sample.distinct) - 2 * len(pairs):
        note(f"{table.name}: {lone:,} pairs were judged in one order only, and do not count for `order`.")
    return sample, Trial("order", "same", "named", checked=True, pairs=pairs), model
