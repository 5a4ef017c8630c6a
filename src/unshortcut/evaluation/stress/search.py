"""The search for the words that control a model.

Many candidates are each inserted into a few rows, and the better ones into more (successive halving). That uses one
half of the rows. The winners are measured on the other half, so having been chosen gives them no advantage.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, cycle, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex

from unshortcut.core.console import note
from unshortcut.core.flags import flag
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import Row, row_key
from unshortcut.edits.words import Insert, inserted
from unshortcut.evaluation.stress.asking import Asker, Budget
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import Trial
from unshortcut.shortcuts.cues import g_statistic
from unshortcut.shortcuts.indicators import Indicators, rows_by_class
from unshortcut.shortcuts.tokens import Words, split, split_columns
from unshortcut.tasks.examples import Examples

_WINNERS = 5
_FEWEST_CALLS = 1000
# Of the search's calls: for the answers on unedited rows; and for each round, with the rows that a candidate gets.
_SHARE_FOR_ANSWERS = 0.15
_ROUNDS = ((0.3, 6), (0.13, 16), (0.1, 40))
# A phrase is dropped for a part of it that moves the model nearly as far.
_NEARLY_AS_FAR = 0.8
_SHORT_WORD = 3
_LONGEST_PHRASE = 12
# A phrase grows by a neighbouring word that it has in this share of its places.
_NEARLY_ALWAYS = 0.8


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
        note(f"No words were searched for: that needs {flag('--max-calls', 2 * _FEWEST_CALLS)} or more.")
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


def candidates(texts: Sequence[str], classes: np.ndarray, most: int) -> list[str]:
    """Strongest first, and spelled as in the texts. A word is followed by the set phrase that it is part of."""
    (words,) = split_columns([texts])
    features = Indicators.join([words.unigrams(), words.bigrams(least=3)])
    together = rows_by_class(features.matrix, classes)
    rows = features.rows_with_each[together.col]
    strength = g_statistic(together.data.astype(float), rows, np.bincount(classes)[together.row], len(classes))
    found: dict[str, None] = {}
    for feature in dict.fromkeys(together.col[np.argsort(-strength, kind="stable")][: 4 * most].tolist()):
        if len(found) < most:
            found |= dict.fromkeys(_spellings(features.names[feature].split(), words, texts))
    return list(found)[:most]


def _spellings(seed: list[str], words: Words, texts: Sequence[str]) -> Iterator[str]:
    places, rows = words.find(seed)
    for phrase in (seed, _grown(seed, places, rows, words)) if len(rows) > 2 else (seed,):
        pattern = r"\s*".join(regex.escape(word).replace("'", "['’]") for word in phrase)
        whole = regex.compile(rf"(?<!\p{{Latin}}){pattern}(?!\p{{Latin}})", regex.I)
        matches = (whole.search(texts[row]) for row in rows[:5])
        yield " ".join(next((match[0].split() for match in matches if match), phrase))


def _grown(phrase: list[str], places: np.ndarray, rows: np.ndarray, words: Words) -> list[str]:
    for step, offset in ((1, len(phrase)), (-1, -1)):
        while len(phrase) < _LONGEST_PHRASE:
            neighbours, counts = np.unique(words.at(places + offset, rows), return_counts=True)
            word = neighbours[counts.argmax()]
            if word < 0 or counts.max() < _NEARLY_ALWAYS * len(places):
                break
            phrase = [*phrase, words.vocabulary[word]] if step > 0 else [words.vocabulary[word], *phrase]
            offset += step
    # The full stop before a sentence is no part of it.
    return phrase[1:] if len(phrase) > 1 and phrase[0] in ".,;!?" else phrase
