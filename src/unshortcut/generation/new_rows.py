"""Which of the texts that were written become rows, and what shortcuts the file then has."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unshortcut.core.console import progress
from unshortcut.core.spec import Shortcut
from unshortcut.data.names import words_of
from unshortcut.generation.results import Augmentation
from unshortcut.shortcuts.edited_rows import quick_probes, told_from_real
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf

REASONS = ("empty", "copy", "rejected", "duplicate")
_FILTERED = "predictable"
_ROUNDS, _SHARE_IN_A_ROUND = 5, 0.1
_FEWEST_ROWS_TO_PROBE = 50


@dataclass(frozen=True)
class NewRows:
    """`written` has each text that was asked for: its `source` position in `real`, `label`, `text` and `outcome`."""

    real: Examples
    input: str
    target: str
    written: pd.DataFrame
    reasons: tuple[str, ...] = REASONS

    @classmethod
    def of(cls, real: Examples, input: str, target: str, written: pd.DataFrame) -> "NewRows":
        """`written` has `source`, `label`, `text`, and whether a classifier `accepted` that."""
        inputs, targets = (np.array(real.texts(column), dtype=object) for column in (input, target))
        sources = written["source"].to_numpy()
        outcome = outcomes(inputs, targets, sources, written["text"].to_numpy(), written["accepted"].to_numpy())
        return cls(real, input, target, written.assign(outcome=outcome))

    @property
    def rows(self) -> pd.DataFrame:
        return self.written[self.written["outcome"] == "kept"]

    def examples(self) -> Examples:
        """The real rows and then the new ones, which have the rest of their source's cells."""
        real, rows = self.real, self.rows
        texts = {self.target: rows["text"].to_numpy()}
        frame = pd.concat([real.frame, real.frame.iloc[rows["source"]].assign(**texts)], ignore_index=True)
        return replace(real, frame=frame, target=OneOf.of(real.classes, np.r_[real.target.labels, rows["label"]]))

    def filtered(self) -> "NewRows":
        """Drop the new rows whose label one text gives away most, until neither text does (Wu et al. 2022).

        A round can overshoot, or gain nothing before the next one does, so the round nearest to chance is kept.
        """
        best = trial = replace(self, reasons=(*REASONS, _FILTERED))
        least, specs = np.inf, [Shortcut("only", column) for column in (self.input, self.target)]
        with progress("Filtering", _ROUNDS + 1) as advance:
            for _ in range(_ROUNDS + 1 if len(self.rows) >= _FEWEST_ROWS_TO_PROBE else 0):
                data = trial.examples()
                probes = quick_probes(data, specs).values()
                lead = max(abs(each.accuracy - 1 / len(data.classes)) for each in probes)
                if lead < least:
                    best, least = trial, lead
                telling = [each.evidence for each in probes if each.is_found]
                if not telling:
                    break
                evidence = np.max(telling, axis=0)[len(data) - len(trial.rows) :]
                worst = np.argsort(-evidence, kind="stable")[: round(_SHARE_IN_A_ROUND * len(self.rows))]
                trial = trial._without(worst[evidence[worst] > 1])
                advance(1)
        return best

    def summary(self, data: str, out: str, rows: int) -> Augmentation:
        outcome, label = self.written["outcome"], self.written["label"]
        counts = {
            name: {each: int((outcome[label == k] == each).sum()) for each in ("kept", *self.reasons)}
            for k, name in enumerate(self.real.classes)
        }
        return Augmentation(
            data=data,
            out=out,
            rows=rows,
            asked=len(outcome),
            kept=int((outcome == "kept").sum()),
            dropped={reason: int((outcome == reason).sum()) for reason in self.reasons},
            by_label=counts,
            **self._shortcuts() if min(len(self.rows), len(self.real)) >= _FEWEST_ROWS_TO_PROBE else {},
        )

    def _without(self, positions: np.ndarray) -> "NewRows":
        is_gone = self.written.index.isin(self.rows.index[positions])
        return replace(self, written=self.written.assign(outcome=self.written["outcome"].mask(is_gone, _FILTERED)))

    def _shortcuts(self) -> dict:
        real, everything = self.real, self.examples()
        specs = real.schema.modality.usual_shortcuts(real.schema.inputs)
        before, after = quick_probes(real, specs), quick_probes(everything, specs)
        new = everything.frame.iloc[len(real) :]
        return {
            "shortcuts": {name: {"before": before[name].accuracy, "after": after[name].accuracy} for name in before},
            "told_from_real": told_from_real(real, new, self.rows["source"].to_numpy(), specs),
        }


def outcomes(
    inputs: np.ndarray, targets: np.ndarray, rows: np.ndarray, texts: np.ndarray, accepted: np.ndarray
) -> np.ndarray:
    """Kept, or the first reason that applies. Texts are compared by their words."""
    real = [(tuple(words_of(given)), tuple(words_of(target))) for given, target in zip(inputs, targets, strict=True)]
    seen, found = set(real), []
    for row, text, is_accepted in zip(rows, texts, accepted, strict=True):
        words = tuple(words_of(text))
        faults = not words, words in real[row], not is_accepted, (real[row][0], words) in seen
        found.append(REASONS[faults.index(True)] if any(faults) else "kept")
        if not any(faults):
            seen.add((real[row][0], words))
    return np.array(found, dtype=object)
