"""Several labels a row: the rows are read once, and each label gets a yes-or-no model of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unshortcut.core.results.audit import Cue
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.adapted import Adapted
from unshortcut.shortcuts.cues import MOST_CUES, g_statistic
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import NO_AND_YES
from unshortcut.tasks.targets import OneOf

_CUES_FOR_A_LABEL = 3


class ForEachLabel(Adapted):
    @property
    def is_task(self) -> bool:
        return self.reader.is_task

    def prepare(self, data: Examples) -> None:
        self.reader.prepare(data)

    def features(self, data: Examples, *, fitting: bool) -> Any:
        return self.reader.features(data, fitting=fitting)

    def fit_fold(self, features: Any, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> Arrays:
        learned: Arrays = {}
        for k, own in enumerate(self.reader.fit_labels(features, rows, targets, groups)):
            learned |= arrays.nest(f"label{k}", own)
        return learned

    def predict_fold(self, learned: Arrays, features: Any, rows: np.ndarray) -> np.ndarray:
        of_labels = (arrays.unnest(f"label{k}", learned) for k in range(len(self.config.classes)))
        return np.column_stack([self.reader.predict_fold(each, features, rows)[:, 1] for each in of_labels])

    def cues(self, features: Any, data: Examples) -> list[Cue]:
        """Every label's strongest comes before any label's second."""
        ranked = []
        for k, name in enumerate(data.classes):
            target = OneOf.of(NO_AND_YES, data.target.labels[:, k])
            found = [cue for cue in self.reader.cues(features, data.with_target(target)) if cue.label == NO_AND_YES[1]]
            for rank, cue in enumerate(found[:_CUES_FOR_A_LABEL]):
                strength = g_statistic(cue.share * cue.rows, cue.rows, target.counts[1], len(data))
                examples = [data.show(data.frame.index.get_loc(each.row)) for each in cue.examples]
                ranked.append(((rank, -strength), replace(cue, label=name, examples=examples)))
        return [cue for _, cue in sorted(ranked, key=lambda each: each[0])[:MOST_CUES]]

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        return self.reader.rows_with(cues, data)

    def judged_rows(self, data: Examples) -> np.ndarray:
        return self.reader.judged_rows(data)

    def too_rare(self, data: Examples) -> list[str]:
        return self.reader.too_rare(data)
