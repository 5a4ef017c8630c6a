"""`only`, `length` and `overlap`: one text without the other, their lengths, and the words that they share."""

from collections.abc import Sequence

import numpy as np
import regex

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import pattern_for
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators, bigrams, unigrams
from unshortcut.shortcuts.kinds.word_lists import rows_with_words
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.phrases import as_phrases
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.tokens import Words, column_words


class OneInput(ShortcutModel):
    usage = "only:COLUMN"
    argument_counts = range(1, 2)

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        self.column = self.input_named(spec.args[0])
        self.spec = Shortcut(spec.kind, self.column, **spec.options)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def is_task(self) -> bool:
        return len(self.config.schema.inputs) == 1


class Ngrams(OneInput, OnIndicators):
    """TF-IDF of words and word pairs."""

    tf_idf = True

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        words = column_words(data, self.column)
        return Indicators.join([unigrams(words), bigrams(words, least=2 if fitting else 1)])

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        return rows_with_words(data, cues, self.columns)

    def pattern(self, cue: str | None = None) -> regex.Pattern | None:
        return pattern_for([cue]) if cue else None

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        return as_phrases(found, column_words(data, self.column), data.target.labels)


class Length(OnIndicators):
    usage = "length or length:COLUMN"
    argument_counts = range(10**6)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(map(self.input_named, self.spec.args)) or self.config.schema.inputs

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        lengths = {
            f"words in {column}": column_words(data, column).without_punctuation().lengths for column in self.columns
        }
        if len(lengths) == 2:
            first, second = lengths.values()
            if self.config.symmetric:
                lengths = {
                    "words in the shorter text": np.minimum(first, second),
                    "difference in words": abs(first - second),
                }
            else:
                lengths["words in {} minus {}".format(*self.columns)] = first - second
        return Indicators.join([Indicators.ranges(name, values, self.arrays) for name, values in lengths.items()])


class TwoInputs(ShortcutModel):
    usage = "overlap or overlap:COLUMN,COLUMN"
    argument_counts = range(0, 3, 2)

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        self.pair = tuple(map(self.input_named, spec.args)) or config.schema.inputs
        if len(self.pair) > 2:
            raise InputError(f"`{spec}` compares two inputs. Say which, as in `{Shortcut(spec.kind, *self.pair[:2])}`.")
        if len(set(self.pair)) != 2:
            raise InputError(f"`{spec}` compares two inputs. Name both with {flag('--input')}.")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.config.schema.inputs if column in self.pair)

    def words(self, data: Examples) -> list[Words]:
        return [column_words(data, column).without_punctuation() for column in self.pair]

    def overlaps(self, data: Examples) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Shares and flags by name. If the inputs can be swapped, swapping them changes neither."""
        words = self.words(data)
        first, second = (unigrams(each).matrix for each in words)
        shared = first.multiply(second).sum(axis=1).astype(float)
        shares = [np.round(shared / np.diff(each.indptr).clip(min=1), 3) for each in (first, second)]
        inside = [(shared == np.diff(each.indptr)) & (shared > 0) for each in (first, second)]
        spans = [_is_span(words[0], words[1], inside[0]), _is_span(words[1], words[0], inside[1])]
        if self.config.symmetric:
            return (
                {
                    "smaller share of shared words": np.minimum(*shares),
                    "larger share of shared words": np.maximum(*shares),
                },
                {
                    "one text has all words of the other": inside[0] | inside[1],
                    "one text is a span of the other": spans[0] | spans[1],
                },
            )
        directions = list(enumerate([self.pair, self.pair[::-1]]))
        return (
            {f"share of {part} words in {whole}": shares[at] for at, (part, whole) in directions},
            {f"all {part} words are in {whole}": inside[at] for at, (part, whole) in directions}
            | {f"{part} is a span of {whole}": spans[at] for at, (part, whole) in directions},
        )


class Overlap(TwoInputs, OnIndicators):
    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        shares, flags = self.overlaps(data)
        return Indicators.join(
            [Indicators.flags(flags)]
            + [Indicators.ranges(name, values, self.arrays) for name, values in shares.items()]
        )


def _is_span(part: Words, whole: Words, candidates: np.ndarray) -> np.ndarray:
    def spelled(words: Words, row: int) -> str:
        return f" {' '.join(map(str, words.of_row(row).tolist()))} "

    is_span = np.zeros(len(candidates), dtype=bool)
    for row in np.flatnonzero(candidates).tolist():
        is_span[row] = spelled(part, row) in spelled(whole, row)
    return is_span
