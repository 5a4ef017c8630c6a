"""`overlap`: how many words the two inputs share."""

import numpy as np

from unshortcut.errors import InputError
from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.words import Words, column_words
from unshortcut.spec import Shortcut


class TwoInputs(ShortcutModel):
    usage = "overlap or overlap:COLUMN,COLUMN"
    argument_counts = range(0, 3, 2)

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        self.pair = tuple(map(self.input_named, spec.args)) or config.schema.inputs
        if len(self.pair) > 2:
            raise InputError(f"`{spec}` compares two inputs. Say which, as in `{Shortcut(spec.kind, *self.pair[:2])}`.")
        if len(set(self.pair)) != 2:
            raise InputError(f"`{spec}` compares two inputs. Name both with --input.")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.config.schema.inputs if column in self.pair)

    def words(self, data: Examples) -> list[Words]:
        return [column_words(data, column).without_punctuation() for column in self.pair]

    def overlaps(self, data: Examples) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Shares and flags by name. If the inputs can be swapped, swapping them changes neither."""
        words = self.words(data)
        first, second = (each.unigrams().matrix for each in words)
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
            [Indicators.flag(name, is_set) for name, is_set in flags.items()]
            + [Indicators.ranges(name, values, self.arrays) for name, values in shares.items()]
        )


def _is_span(part: Words, whole: Words, candidates: np.ndarray) -> np.ndarray:
    def spelled(words: Words, row: int) -> str:
        return f" {' '.join(map(str, words.of_row(row).tolist()))} "

    is_span = np.zeros(len(candidates), dtype=bool)
    for row in np.flatnonzero(candidates).tolist():
        is_span[row] = spelled(part, row) in spelled(whole, row)
    return is_span
