"""The search for the words that control a model.

Many candidates are each inserted into a few rows, and the better ones into more (successive halving). That uses one
half of the rows. The winners are measured on the other half, so having been chosen gives them no advantage.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, cycle, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from unshortcut import edits
from unshortcut.core.console import note
from unshortcut.core.flags import flag
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import CHOICES
from unshortcut.edits.base import Edit, row_key
from unshortcut.evaluation.stress.effects import has_answer
from unshortcut.evaluation.stress.examining import Examination
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import GrowingTrial, Pair, Trial
from unshortcut.shortcuts.cues import g_statistic
from unshortcut.shortcuts.discovery.repeated import repeated_phrases
from unshortcut.shortcuts.indicators import Indicators, rows_by_class
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import one_class_each, telling_inputs
from unshortcut.tasks.splits import in_turns
from unshortcut.tasks.tokens import split, split_columns

_WINNERS = 5
_FEWEST_CALLS = 1000
# Of the search's calls: for the answers on unedited rows; and for each round, with the rows that a candidate gets.
_SHARE_FOR_ANSWERS = 0.15
_ROUNDS = ((0.3, 6), (0.13, 16), (0.1, 40))
# A phrase is dropped for a part of it that moves the model nearly as far.
_NEARLY_AS_FAR = 0.8
_SHORT_WORD = 3
_FEWEST_OCCURRENCES = 2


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
    trials: Sequence[Trial] = ()
    candidates: int = 0


def search(test: Examination, train: Examples | None, seed: int, calls: int) -> Searched:
    sample, budget = test.sample, test.budget
    halves: tuple[list[int], list[int]] = [], []
    for at in sample.distinct:
        halves[zlib.crc32(repr(row_key(sample.rows[at])).encode()) % 2].append(at)
    screening, held_out = halves
    if min(map(len, halves)) < FEWEST_ROWS_TO_TEST:
        note(f"No words were searched for: that needs {3 * FEWEST_ROWS_TO_TEST} different rows or so.")
        return Searched()
    if calls < _FEWEST_CALLS:
        note(f"No words were searched for: that needs {flag('--max-calls', 3 * _FEWEST_CALLS)} or more.")
        return Searched()

    reserved, affords = budget.left - calls, budget.share(int(_SHARE_FOR_ANSWERS * calls))
    asked = [at for at in screening if affords([sample.rows[at]])]
    given = [each for (each,) in test.asker.ask([sample.rows[at] for at in asked]).values()]
    is_answered = np.all(list(map(has_answer, given)), axis=0)
    if not is_answered.any():
        return Searched()
    asked, answers = list(compress(asked, is_answered)), [each[is_answered].argmax(axis=1) for each in given]
    labelled = [_texts_and_classes(sample.pool.iloc[asked], each) for each in answers]
    ranked = _proposed(labelled + _labelled(sample, screening, train), int(_ROUNDS[0][0] * calls) // _ROUNDS[0][1])
    # A word can only move a row towards an answer that the row does not have yet.
    tried, positions = len(ranked), cycle(asked[at] for at in in_turns(answers[-1]))
    for share, rows in _ROUNDS:
        ranked = _by_effect(ranked[: int(share * calls) // rows], list(islice(positions, rows)), test, seed)

    trials = [
        GrowingTrial(_insertion(each, sample), "search", sample, held_out, seed)
        for each in _distinct(ranked)[:_WINNERS]
    ]
    for done, trial in enumerate(trials):
        trial.add_random(len(held_out), test.paying(budget.share((budget.left - reserved) // (len(trials) - done))))
    return Searched(trials, tried)


def _texts_and_classes(inputs: pd.DataFrame, answers: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Each choice is a text of its own, which was picked or not."""
    if CHOICES not in inputs:
        return inputs, answers
    choices = [
        (text, at == answer)
        for cell, answer in zip(inputs[CHOICES], answers, strict=True)
        for at, text in enumerate(cell.offered)
    ]
    return pd.DataFrame({CHOICES: [text for text, _ in choices]}), np.array([int(won) for _, won in choices])


def _labelled(sample: Sample, screening: list[int], train: Examples | None) -> list[tuple[pd.DataFrame, np.ndarray]]:
    """Labels cost no calls, so they can point to words that are too rare among the rows that were asked about."""
    found = []
    if train:
        asked = one_class_each(train)
        found.append((asked.frame[list(telling_inputs(train))], asked.target.labels))
    if sample.task.classes and not sample.schema.layout.choices:
        labels = sample.table.frame[sample.schema.label].iloc[screening].astype(str)
        found.append((sample.pool.iloc[screening], pd.factorize(labels, use_na_sentinel=False)[0]))
    return found


def _insertion(candidate: Candidate, sample: Sample) -> Edit:
    is_ambiguous = len(sample.schema.inputs) > 1 and not sample.schema.layout.choices
    spec = Shortcut("insert", candidate.text, **{"column": candidate.column} if is_ambiguous else {})
    return edits.build(spec, sample.pool.head(1), sample.schema.modality)


def _by_effect(tried: list[Candidate], positions: list[int], test: Examination, seed: int) -> list[Candidate]:
    """Sorted by the largest mean rise in the probability of any class, in any model."""
    sample, effect = test.sample, {}
    # All are put in the same places, and need no control to be ranked.
    trials = {each: Trial(each.text, "same", "search", checked=False) for each in tried}
    for candidate, trial in trials.items():
        edit = _insertion(candidate, sample)
        for at in positions:
            for variant in islice(edit.differing(sample.rows[at], np.random.default_rng([seed, at])), 1):
                trial.pairs.append(Pair(at, sample.rows[at] | variant.changed))
    test.ask_ahead(list(trials.values()))
    for candidate, trial in trials.items():
        by_model = test.pairs(trial, with_controls=False).values()
        effect[candidate] = max(((each.after - each.before).mean(axis=0).max() for each in by_model), default=0)

    def has_a_strong_part(whole: Candidate) -> bool:
        parts = (each for each in tried if each.is_part_of(whole) and each is not whole)
        return any(effect[part] >= _NEARLY_AS_FAR * effect[whole] for part in parts)

    return sorted((each for each in tried if not has_a_strong_part(each)), key=lambda each: -effect[each])


def _candidates(texts: list[str], classes: np.ndarray, most: int) -> list[str]:
    """The words and whole phrases that go most with a class, spelled as in the texts."""
    (words,) = split_columns([texts])
    repeated = repeated_phrases(words, _FEWEST_OCCURRENCES)
    features = Indicators.at(repeated.rows, repeated.phrase, len(texts), [""] * len(repeated.lengths))
    together = rows_by_class(features.matrix, classes)
    rows = features.rows_with_each[together.col]
    strength = g_statistic(together.data.astype(float), rows, np.bincount(classes)[together.row], len(classes))
    strongest = list(dict.fromkeys(together.col[np.argsort(-strength, kind="stable")].tolist()))[:most]
    phrases = [repeated.of(phrase).as_written(words, texts) for phrase in strongest]
    # A word that is always in one phrase may be all that the model reads of it.
    return [text for phrase in phrases for text in dict.fromkeys([phrase, max(phrase.split(), key=len)])]


def _proposed(labelled: Sequence[tuple[pd.DataFrame, np.ndarray]], most: int) -> list[Candidate]:
    """The best of each source and input, in turn."""
    lists = [
        [Candidate(column, text) for text in _candidates(frame[column].tolist(), classes, most)]
        for frame, classes in labelled
        for column in frame.columns
    ]
    distinct: dict[tuple[str, str], Candidate] = {}
    for each in filter(None, chain.from_iterable(zip_longest(*lists))):
        distinct.setdefault((each.column, each.words), each)
    return list(distinct.values())[:most]


def _distinct(ranked: list[Candidate]) -> list[Candidate]:
    """Without those that mostly repeat a stronger one."""
    return [each for at, each in enumerate(ranked) if not any(each.is_like(other) for other in ranked[:at])]
