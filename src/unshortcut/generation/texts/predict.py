"""`predict` with a generator."""

import numpy as np
import pandas as pd

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import PredictOptions
from unshortcut.data.tables import Table
from unshortcut.data.writing import with_columns
from unshortcut.generation.decoding import WritingPredictor, write
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.columns import match_columns
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import OneOf


class TextPredictor(WritingPredictor):
    def __init__(self, folder: RunFolder, options: PredictOptions) -> None:
        super().__init__(folder, options)
        self.generator = TextGenerator.load(folder.exported_model)

    def extended(self, frame: pd.DataFrame, table: Table) -> pd.DataFrame:
        (column,) = match_columns(table, [self.settings.input]).values()
        asked, sources = self._treatments(table), self.generator.encode(Text().read(table, column))
        self.truncated += sources.truncated
        texts = write(self.generator, sources, asked.labels, self.decoding, self.device)
        return with_columns(frame, {"asked_for": asked.spelled(asked.labels), "prediction": texts})

    def _treatments(self, table: Table) -> OneOf:
        classes, label = self.manifest.classes, self.manifest.label
        if self.treatment is not None:
            return OneOf.of(classes, np.full(len(table.frame), self.treatment))
        remedy = f"Say what to write with {flag('--as')}, one of {listed(classes)}."
        try:
            (column,) = match_columns(table, [label]).values()
        except InputError:
            raise InputError(f"{table.name} has no column {label!r}. {remedy}") from None
        own, rows = OneOf.read(table, column, self.manifest.reading, classes)
        if own.classes != classes or len(rows) < len(table.frame):
            raise InputError(f"Not every row of {table.name} has one treatment in {column!r}. {remedy}")
        return own
