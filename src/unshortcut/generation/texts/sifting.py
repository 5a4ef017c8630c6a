"""Which of the texts that were written become rows, and what shortcuts the file then has."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unshortcut.core.console import hidden_progress, muted_notes, progress
from unshortcut.core.spec import Shortcut
from unshortcut.data.names import words_of
from unshortcut.generation.results import Augmentation
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import prepare, probe
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf

REASONS = ("empty", "copy", "rejected", "duplicate")
_FILTERED = "predictable"
_ROUNDS, _SHARE_IN_A_ROUND = 5, 0.1
_FEWEST_ROWS_TO_PROBE, _MOST_ROWS_TO_TELL_APART = 50, 2000


@dataclass(frozen=True)
class NewRows:
    """`rows` has the `source` position in `real`, the `label` and the two texts, `input` and `text`, of each new row.

    `written` has each text that was asked for, with its `outcome`. A mirrored row is one more, for the old label.
    """

    real: Examples
    input: str
    target: str
    written: pd.DataFrame
    rows: pd.DataFrame
    reasons: tuple[str, ...] = REASONS

    @classmethod
    def of(cls, real: Examples, input: str, target: str, written: pd.DataFrame) -> "NewRows":
        """`written` has `source`, `label`, `text`, whether a classifier `accepted` that, and any `mirrored_input`."""
        inputs, targets = (np.array(real.texts(column), dtype=object) for column in (input, target))
        sources = written["source"].to_numpy()
        outcome = outcomes(inputs, targets, sources, written["text"].to_numpy(), written["accepted"].to_numpy())
        written = written.assign(input=inputs[sources], outcome=outcome, is_mirrored=False)
        rows = kept = written[written["outcome"] == "kept"]
        if "mirrored_input" in kept:
            some = kept[kept["mirrored_input"] != ""]
            old = real.target.labels[some["source"]]
            mirrored = some.assign(input=some["mirrored_input"], label=old, is_mirrored=True)
            rows = pd.concat([kept, mirrored.drop_duplicates(["input", "text"])])
        return cls(real, input, target, written, rows)

    def examples(self) -> Examples:
        """The real rows and then the new ones, which have the rest of their source's cells."""
        real, rows = self.real, self.rows
        texts = {self.input: rows["input"].to_numpy(), self.target: rows["text"].to_numpy()}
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
                probes = _probe(data := trial.examples(), specs).values()
                if (lead := max(abs(each.accuracy - 1 / len(data.classes)) for each in probes)) < least:
                    best, least = trial, lead
                if not (telling := [each.evidence for each in probes if each.is_found]):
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
            mirrored=int(self.rows["is_mirrored"].sum()),
            **self._shortcuts() if min(len(self.rows), len(self.real)) >= _FEWEST_ROWS_TO_PROBE else {},
        )

    def _without(self, positions: np.ndarray) -> "NewRows":
        gone = self.rows.iloc[positions]
        is_gone = self.written.index.isin(gone.index[~gone["is_mirrored"]])
        written = self.written.assign(outcome=self.written["outcome"].mask(is_gone, _FILTERED))
        return replace(self, written=written, rows=self.rows.iloc[np.delete(np.arange(len(self.rows)), positions)])

    def _shortcuts(self) -> dict:
        real, everything = self.real, self.examples()
        specs = real.schema.modality.usual_shortcuts(real.schema.inputs)
        before, after = _probe(real, specs), _probe(everything, specs)
        # Real rows from one half and new rows from the other, so that no probe meets a new row's own source.
        order = np.random.default_rng(0).permutation(len(everything))
        is_new, source = order >= len(real), np.r_[np.arange(len(real)), self.rows["source"]][order]
        sides = [order[(is_new == side) & (source % 2 == side)][:_MOST_ROWS_TO_TELL_APART] for side in (False, True)]
        rows = np.concatenate([side[: min(map(len, sides))] for side in sides])
        mixed = replace(everything.take(rows), target=OneOf.of(["real", "new"], (rows >= len(real)).astype(int)))
        telling = _probe(mixed, specs) if len(mixed) >= _FEWEST_ROWS_TO_PROBE else {}
        return {
            "shortcuts": {name: {"before": before[name].accuracy, "after": after[name].accuracy} for name in before},
            "told_from_real": {name: each.accuracy for name, each in telling.items()},
        }


@dataclass(frozen=True)
class _Probe:
    """`evidence` is how many times likelier it finds each row's label than the class shares do."""

    accuracy: float
    is_found: bool
    evidence: np.ndarray


def _probe(data: Examples, specs: list[Shortcut]) -> dict[str, _Probe]:
    """Every class counts the same in the accuracy, so that it can be compared between files with other shares."""
    labels, found = data.target.labels, {}
    with muted_notes(), hidden_progress():
        for model in prepare(specs, data, ShortcutConfig.of(data)):
            probed = probe(model, data, "temperature", len(specs))
            ratios = in_full(probed.raw) / data.target.shares.clip(min=1e-9)
            accuracy = pd.Series(ratios.argmax(axis=1) == labels).groupby(labels).mean().mean()
            found[model.name] = _Probe(float(accuracy), probed.result.found, ratios[np.arange(len(data)), labels])
    return found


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
