"""New rows by small edits of real ones: a masked language model proposes words, and a classifier chooses among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor
from transformers import AutoModelForMaskedLM

from unshortcut.core.console import hidden_progress, progress
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.data.cells import digest_of_cells
from unshortcut.generation.texts.readers import read_pairs
from unshortcut.models import hub
from unshortcut.models.encoded import map_rows
from unshortcut.models.text import TextClassifier, Tokens, load_tokenizer, tokenize
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import Arrays
from unshortcut.training.validation import weights_of

_WORD = re.compile(r"\w+")
_ENDING = re.compile(r"(?<=...)(ing|ed|es|s|e)$")
# scikit-learn's list also has numbers and places, on which a label often hangs.
_TELLING = "one two three four five six eight nine ten first third front top bottom back empty full fire alone together"
_FUNCTION_WORDS = ENGLISH_STOP_WORDS - set(_TELLING.split())
_WORDS_AROUND_A_MASK = 6
_GUESSES = 20
_ROWS_KEPT_AT_ONCE = 512
_WORDS_TRIED, _FILLS = 4, 3
# Where the critic already gives the real row the new label, an edit that changes nothing would pass.
_LEAST_RISE = np.exp(0.5)


def stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def stems(text: str) -> list[str]:
    return list(map(stem, _WORD.findall(text)))


def has_content(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and (len(word) > 1 or word.isdigit()) and word.lower() not in _FUNCTION_WORDS


def shared(kept: str, text: str) -> list[str]:
    """The stems of the content words that both have, in the order of `kept`."""
    theirs = set(stems(text))
    return list(dict.fromkeys(stem(word) for word in _WORD.findall(kept) if has_content(word) and stem(word) in theirs))


def replaced(text: str, old: str, new: str) -> str:
    """With `new`, which may be empty, for every word whose stem is `old`."""

    def word(match: re.Match[str]) -> str:
        return match[0] if stem(match[2]) != old else match[1] + new if new else ""

    return re.sub(r"( ?)(\w+)", word, text).strip()


def masked(text: str, old: str, mask: str) -> str:
    """The first word with this stem as a mask, between a few of its neighbours."""
    words, at = list(_WORD.finditer(text)), stems(text).index(old)
    first, last = max(at - _WORDS_AROUND_A_MASK, 0), at + _WORDS_AROUND_A_MASK
    end = words[last].start() if last < len(words) else len(text)
    return text[words[first].start() : words[at].start()] + mask + text[words[at].end() : end]


def merged(kept: str, text: str) -> str:
    """`text`, with each phrase of `kept` that it lacks written over as many words in the matching place."""
    ours, theirs, present = list(_WORD.finditer(kept)), list(_WORD.finditer(text)), set(stems(text))
    if not theirs:
        return text
    wanted = stems(kept)
    steps = SequenceMatcher(None, wanted, stems(text), autojunk=False).get_opcodes()
    for _, first, last, start, end in reversed(steps):
        if present.issuperset(wanted[first:last]):
            continue
        phrase, opens = kept[ours[first].start() : ours[last - 1].end()], first == 0 and last < len(ours)
        # A phrase stays beside the shared word that it follows or, if it opens its text, the one that it precedes.
        start, end = (max(start, end - last), end) if opens else (start, min(end, start + last - first))
        if start < end:
            text = text[: theirs[start].start()] + phrase + text[theirs[end - 1].end() :]
        elif opens:
            text = f"{text[: theirs[end].start()]}{phrase} {text[theirs[end].start() :]}"
        else:
            text = f"{text[: theirs[start - 1].end()]} {phrase}{text[theirs[start - 1].end() :]}"
    return text


class Filler:
    def __init__(self, name: str) -> None:
        self.network, missing = hub.load_with_missing(AutoModelForMaskedLM, name)
        self.tokenizer = load_tokenizer(name)
        if missing or self.tokenizer.mask_token is None:
            raise InputError(
                f"{flag('--filler', name)} was not trained to fill in masked words. Give one like distilroberta."
            )
        self.mask, self.digest = self.tokenizer.mask_token, cache.digest(weights_of(self.network))

    def guesses(self, texts: Sequence[str], device: torch.device) -> list[list[str]]:
        """The likeliest words for each text's first mask, best first."""
        if not texts:
            return []
        encoded = Tokens(tokenize(self.tokenizer, [texts]), self.tokenizer)
        tokens = map_rows(self.network, encoded, device, self._likeliest, "Filling in words").astype(int)
        return [[self.tokenizer.decode([token]).strip() for token in row] for row in tokens.tolist()]

    def _likeliest(self, batch: dict[str, Tensor]) -> Tensor:
        places = (batch["input_ids"] == self.tokenizer.mask_token_id).int().argmax(dim=1)
        # The last layer is the costliest, so only the mask goes through it.
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][range(len(places)), places, None]):
            logits = self.network(**batch).logits
        # A few models multiply by that layer's weights without calling it.
        logits = logits[range(len(places)), places.clamp(max=logits.shape[1] - 1)]
        return logits.topk(min(_GUESSES, logits.shape[1])).indices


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
                (row, replaced(text, old, ""), old, "")
                for row, (given, text) in pairs
                for old in shared(given, text)[-_WORDS_TRIED:]
            ]
        )
        without, rows = self._read(inputs[deleted["source"]], deleted["text"]), deleted["source"].to_numpy()
        falls = before[rows, labels[rows]] - without[np.arange(len(rows)), labels[rows]]
        relied_on = deleted.assign(fall=falls)[falls > 0].sort_values("fall", kind="stable").groupby("source").tail(1)

        joined = [(row, new, "", "") for row, (given, text) in pairs if (new := merged(given, text)) != text]
        written = _frame([*joined, *self._filled(relied_on, inputs, texts)])
        probabilities = self._read(inputs[written["source"]], written["text"])
        # A text that lacks a word leaves the matter open, and two classes have no label for that.
        if before.shape[1] == 2:
            return written, probabilities
        return pd.concat([written, deleted], ignore_index=True), np.concatenate([probabilities, without])

    def _filled(self, relied_on: pd.DataFrame, inputs: np.ndarray, texts: np.ndarray) -> list[tuple]:
        places, filled = list(zip(relied_on["source"], relied_on["old"], strict=True)), []
        gapped = [masked(texts[row], old, self.filler.mask) for row, old in places]
        for (row, old), guesses in zip(places, self.filler.guesses(gapped, self.device), strict=True):
            used, fresh = set(stems(f"{inputs[row]} {texts[row]}")), dict[str, str]()
            for word in filter(has_content, guesses):
                fresh.setdefault(stem(word), word)
            words = [word for root, word in fresh.items() if root not in used][:_FILLS]
            filled += [(row, replaced(texts[row], old, new), old, new) for new in words]
        return filled

    def _mirrored(self, edits: pd.DataFrame, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """With these rows an edited text has both labels too, so the traces of editing say nothing about the label."""
        at = np.flatnonzero(edits["accepted"] & (edits["new"] != ""))
        some, mirrored = edits.iloc[at], np.full(len(edits), "", dtype=object)
        changed = np.array(list(map(replaced, inputs[some["source"]], some["old"], some["new"])), dtype=object)
        mirrored[at] = np.where(self._read(changed, some["text"]).argmax(axis=1) == labels[some["source"]], changed, "")
        return mirrored

    def _read(self, inputs: np.ndarray, texts: np.ndarray | pd.Series) -> np.ndarray:
        return read_pairs(self.critic, list(inputs), list(texts), self.position, self.device)


def _frame(candidates: list[tuple]) -> pd.DataFrame:
    return pd.DataFrame(candidates, columns=["source", "text", "old", "new"]).astype({"source": int})
