"""The search for the words that control a model.

Many candidates are each inserted into a few rows, and the better ones into more (successive halving). That uses one
half of the rows. The winners are measured on the other half, so having been chosen gives them no advantage.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, cycle, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from unshortcut.console import note
from unshortcut.edits.base import Row, row_key
from unshortcut.edits.words import Insert, inserted
from unshortcut.labelled.examples import Examples
from unshortcut.results.edits import FEWEST_ROWS_TO_TEST
from unshortcut.shortcuts.words import split
from unshortcut.spec import Shortcut
from unshortcut.stressing.asking import Asker, Budget
from unshortcut.stressing.candidates import candidates
from unshortcut.stressing.sample import Sample
from unshortcut.stressing.trials import Trial

_WINNERS = 5
_FEWEST_CALLS = 1000
# Of the search's calls: for the answers on unedited rows; and for each round, with the rows that a candidate gets.
_SHARE_FOR_ANSWERS = 0.15
_ROUNDS = ((0.3, 6), (0.13, 16), (0.1, 40))
# A phrase is dropped for a part of it that moves the model nearly as far.
_NEARLY_AS_FAR = 0.8
_SHORT_WORD = 3


@dataclass(frozen=True)
class Candidate:
    column: str
    text: str

    @cached_property
    def words(self) -> str:
        return f" {' '.join(split(self.text))} "

    def is_part_of(self, other: "Candidate") -> bool:
        return self.column == other.column and self.words in other.words

    def is_like(self, other: "Candidate") -> bool:
        shared = set(self.words.split()) & set(other.words.split())
        return self.is_part_of(other) or (self.column == other.column and any(len(w) > _SHORT_WORD for w in shared))


class Searched(NamedTuple):
    trials: list[Trial]
    candidates: int


def search(sample: Sample, asker: Asker, budget: Budget, train: Examples | None, seed: int) -> Searched:
    """It spends what is left of the budget."""
    is_held_out = np.array([zlib.crc32(repr(row_key(row)).encode()) % 2 == 1 for row in sample.rows])
    screening, held_out, calls = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out), budget.left
    if min(len(set(sample.groups(half))) for half in (screening, held_out)) < FEWEST_ROWS_TO_TEST:
        note(f"No words were searched for: that needs {3 * FEWEST_ROWS_TO_TEST} different rows or so.")
        return Searched([], 0)
    if calls < _FEWEST_CALLS:
        note(f"No words were searched for: that needs --max-calls {2 * _FEWEST_CALLS} or more.")
        return Searched([], 0)

    affords = budget.share(int(_SHARE_FOR_ANSWERS * calls))
    rows = [sample.rows[at] for at in screening if affords([sample.rows[at]])]
    answers = [each.argmax(axis=1) for (each,) in asker.ask(rows).values()]
    labelled = [(pd.DataFrame(rows), each) for each in answers] + _labelled(sample, screening, train)
    ranked = _proposed(labelled, int(_ROUNDS[0][0] * calls) // _ROUNDS[0][1])
    tried, rows, start = len(ranked), _classes_in_turn(rows, answers[0]), 0
    for share, count in _ROUNDS:
        some = [rows[at % len(rows)] for at in range(start, start + count)]
        ranked, start = _by_effect(ranked[: int(share * calls) // count], some, asker, budget), start + count

    winners, others = _distinct(ranked)[:_WINNERS], [sample.rows[at] for at in held_out]
    trials = []
    for done, winner in enumerate(winners):
        column = {"column": winner.column} if len(sample.schema.inputs) > 1 else {}
        edit = Insert(Shortcut("insert", winner.text, **column), sample.pool)
        edited = edit.apply(others, seed, budget.share(budget.left // (len(winners) - done)))
        edited = replace(edited, sources=held_out[edited.sources])
        trials.append(Trial(edit.name, edit.expects, "search", checked=False, edited=edited))
    return Searched(trials, tried)


def _labelled(sample: Sample, screening: np.ndarray, train: Examples | None) -> list[tuple[pd.DataFrame, np.ndarray]]:
    """Labels cost no calls, so they can point to words that are too rare among the rows that were asked about."""
    found = [(train.frame[list(sample.schema.inputs)], train.target.labels)] if train else []
    if sample.task.classes:
        labels = sample.table.frame[sample.schema.label].iloc[screening].astype(str)
        found.append((sample.pool.iloc[screening], pd.factorize(labels, use_na_sentinel=False)[0]))
    return found


def _proposed(labelled: Sequence[tuple[pd.DataFrame, np.ndarray]], most: int) -> list[Candidate]:
    """The best of each source and input, in turn."""
    lists = [
        [Candidate(column, text) for text in candidates(frame[column].tolist(), classes, most)]
        for frame, classes in labelled
        for column in frame.columns
    ]
    distinct: dict[tuple[str, str], Candidate] = {}
    for each in filter(None, chain.from_iterable(zip_longest(*lists))):
        distinct.setdefault((each.column, each.words), each)
    return list(distinct.values())[:most]


def _classes_in_turn(rows: list[Row], answers: np.ndarray) -> list[Row]:
    """A word can only move a row towards an answer that the row does not have yet."""
    turn = pd.Series(answers).groupby(answers).cumcount().to_numpy()
    return [rows[at] for at in np.argsort(turn, kind="stable")]


def _by_effect(tried: list[Candidate], rows: list[Row], asker: Asker, budget: Budget) -> list[Candidate]:
    """Sorted by the largest mean rise in the probability of any class, in any model."""
    placed = list(zip(rows, cycle(["start", "start", "end", "end"])))
    edited = [[row | {each.column: inserted(row[each.column], each.text, at)} for row, at in placed] for each in tried]
    budget.spend(chain.from_iterable(edited))
    answers = asker.ask(rows, *edited).values()
    rises = [[(each - before).mean(axis=0).max() for each in after] for before, *after in answers]
    effect = dict(zip(tried, np.max(rises, axis=0), strict=True))

    def has_a_strong_part(whole: Candidate) -> bool:
        parts = (each for each in tried if each.is_part_of(whole) and each is not whole)
        return any(effect[part] >= _NEARLY_AS_FAR * effect[whole] for part in parts)

    return sorted((each for each in tried if not has_a_strong_part(each)), key=lambda each: -effect[each])


def _distinct(ranked: list[Candidate]) -> list[Candidate]:
    """Without those that mostly repeat a stronger one."""
    return [each for at, each in enumerate(ranked) if not any(each.is_like(other) for other in ranked[:at])]
