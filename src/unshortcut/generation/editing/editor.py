"""For each row and each other label, the small edit of one text that the critic finds likeliest to have that label."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from unshortcut.console import hidden_progress, progress
from unshortcut.data.digests import digest_of_cells
from unshortcut.generation.editing import wording
from unshortcut.generation.editing.filler import Filler
from unshortcut.generation.texts.readers import read_pairs
from unshortcut.models.text import TextClassifier
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays

_ROWS_KEPT_AT_ONCE = 512
_WORDS_TRIED, _FILLS = 4, 3
# Where the critic already gives the real row the new label, an edit that changes nothing would pass.
_LEAST_RISE = np.exp(0.5)


@dataclass(frozen=True)
class Editor:
    """`position` is the edited text's place in the critic's pairs. The other text is the `input`, and stays."""

    critic: TextClassifier
    filler: Filler
    position: int
    device: torch.device

    def edits(self, inputs: np.ndarray, texts: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        """A row for each `source` row and other `label`. The `text` is empty where no edit applies.

        `mirrored_input` is the input with the same word replaced, if the critic gives that pair the old label.
        """
        key, parts = (self.critic.digest(), self.filler.digest, self.position), []
        with progress("Editing rows", len(inputs)) as advance, hidden_progress():
            for start in range(0, len(inputs), _ROWS_KEPT_AT_ONCE):
                some = [each[start : start + _ROWS_KEPT_AT_ONCE] for each in (inputs, texts, labels)]
                entry = cache.entry("edited", *key, digest_of_cells(each.tolist() for each in some))
                part = pd.DataFrame(arrays.unpack_json(cache.cached(entry, partial(self._packed, *some))["edits"]))
                parts.append(part.assign(source=part["source"] + start))
                advance(len(some[0]))
        return pd.concat(parts, ignore_index=True)

    def _packed(self, inputs: np.ndarray, texts: np.ndarray, labels: np.ndarray) -> Arrays:
        before = self._read(inputs, texts)
        tried, after = self._candidates(inputs, texts, labels, before)
        asked = pd.MultiIndex.from_arrays(
            np.nonzero(labels[:, None] != np.arange(before.shape[1])), names=["source", "label"]
        )
        scored = pd.concat(
            tried.assign(
                label=k,
                probability=after[:, k],
                accepted=(after.argmax(axis=1) == k) & (after[:, k] > _LEAST_RISE * before[tried["source"], k]),
            )
            for k in range(before.shape[1])
        )
        best = scored.sort_values("probability", kind="stable").drop_duplicates(asked.names, keep="last")
        best = best[best["label"] != labels[best["source"]]]
        best = best.assign(mirrored_input=self._mirrored(best, inputs, labels)).set_index(asked.names)
        nothing = {"text": "", "probability": 0.0, "accepted": False, "mirrored_input": ""}
        filled = {name: best[name].reindex(asked, fill_value=value) for name, value in nothing.items()}
        return {"edits": arrays.pack_json(pd.DataFrame(filled).reset_index().to_dict("list"))}

    def _candidates(
        self, inputs: np.ndarray, texts: np.ndarray, labels: np.ndarray, before: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Texts in which the word `old` became `new`, or the input's phrases came in, and their probabilities."""
        pairs = list(enumerate(zip(inputs, texts, strict=True)))
        deleted = _frame(
            [
                (row, wording.replaced(text, old, ""), old, "")
                for row, (given, text) in pairs
                for old in wording.shared(given, text)[-_WORDS_TRIED:]
            ]
        )
        without, rows = self._read(inputs[deleted["source"]], deleted["text"]), deleted["source"].to_numpy()
        falls = before[rows, labels[rows]] - without[np.arange(len(rows)), labels[rows]]
        relied_on = deleted.assign(fall=falls)[falls > 0].sort_values("fall", kind="stable").groupby("source").tail(1)

        merged = [(row, new, "", "") for row, (given, text) in pairs if (new := wording.merged(given, text)) != text]
        written = _frame([*merged, *self._filled(relied_on, inputs, texts)])
        probabilities = self._read(inputs[written["source"]], written["text"])
        # A text that lacks a word leaves the matter open, and two classes have no label for that.
        if before.shape[1] == 2:
            return written, probabilities
        return pd.concat([written, deleted], ignore_index=True), np.concatenate([probabilities, without])

    def _filled(self, relied_on: pd.DataFrame, inputs: np.ndarray, texts: np.ndarray) -> list[tuple]:
        places, filled = list(zip(relied_on["source"], relied_on["old"], strict=True)), []
        masked = [wording.masked(texts[row], old, self.filler.mask) for row, old in places]
        for (row, old), guesses in zip(places, self.filler.guesses(masked, self.device), strict=True):
            used, fresh = set(wording.stems(f"{inputs[row]} {texts[row]}")), dict[str, str]()
            for word in filter(wording.has_content, guesses):
                fresh.setdefault(wording.stem(word), word)
            words = [word for stem, word in fresh.items() if stem not in used][:_FILLS]
            filled += [(row, wording.replaced(texts[row], old, new), old, new) for new in words]
        return filled

    def _mirrored(self, edits: pd.DataFrame, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """With these rows an edited text has both labels too, so the traces of editing say nothing about the label."""
        at = np.flatnonzero(edits["accepted"] & (edits["new"] != ""))
        some, mirrored = edits.iloc[at], np.full(len(edits), "", dtype=object)
        changed = np.array(list(map(wording.replaced, inputs[some["source"]], some["old"], some["new"])), dtype=object)
        mirrored[at] = np.where(self._read(changed, some["text"]).argmax(axis=1) == labels[some["source"]], changed, "")
        return mirrored

    def _read(self, inputs: np.ndarray, texts: np.ndarray | pd.Series) -> np.ndarray:
        return read_pairs(self.critic, list(inputs), list(texts), self.position, self.device)


def _frame(candidates: list[tuple]) -> pd.DataFrame:
    return pd.DataFrame(candidates, columns=["source", "text", "old", "new"]).astype({"source": int})
