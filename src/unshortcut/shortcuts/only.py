"""`only:COLUMN`: one input without the other."""

from collections.abc import Sequence

import numpy as np

from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.cues import Candidate
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.shortcuts.phrases import as_phrases
from unshortcut.shortcuts.word_list import rows_with_words
from unshortcut.shortcuts.words import column_words
from unshortcut.spec import Shortcut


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
        return Indicators.join([words.unigrams(), words.bigrams(least=2 if fitting else 1)])

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        return rows_with_words(data, cues, self.columns)

    def readable(self, found: list[Candidate], data: Examples) -> list[Candidate]:
        return as_phrases(found, column_words(data, self.column), data.target.labels)
