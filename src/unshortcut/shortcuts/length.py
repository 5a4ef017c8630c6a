"""`length`: the number of words in each input."""

import numpy as np

from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.words import column_words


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
