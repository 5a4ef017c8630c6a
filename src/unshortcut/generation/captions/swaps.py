"""Hallucinated captions, made from real ones by swapping an object for a plausible absent one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from unshortcut.data.names import words_of
from unshortcut.data.objects import Mention, Objects

_IMAGINED_MENTIONS = 20
# A caption's words are far from independent, so each counts for less than naive Bayes would have it.
_WEIGHT_OF_OTHER_WORDS = 0.5


class Swapper:
    """An object is plausible where a reader, who sees the rest of the caption and no picture, would guess it.

    It goes in as real captions write it, singular or plural, so that the wording does not give the swap away.
    """

    def __init__(self, captions: Sequence[str], vocabulary: Objects) -> None:
        self.vocabulary = vocabulary
        self._number = {name: k for k, name in enumerate(vocabulary.names)}
        self._wordings: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
        self._named_with: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self._number)))
        self._named = np.zeros((2, len(self._number)))
        for caption in captions:
            for mention in vocabulary.mentions(caption):
                self._wordings[mention.object, mention.plural][caption[mention.start : mention.end].lower()] += 1
                self._named[int(mention.plural), self._number[mention.object]] += 1
                for clue in _clues(caption, mention):
                    self._named_with[clue][self._number[mention.object]] += 1

    def swap(self, caption: str, present: set[str], rng: np.random.Generator) -> str | None:
        """None if the caption names no object, or no absent one could take its place."""
        mentions = self.vocabulary.mentions(caption)
        absent = np.array([name not in present for name in self.vocabulary.names])
        weights = np.array([self._guess(caption, mention) * absent for mention in mentions])
        if not weights.any():
            return None
        place, new = np.unravel_index(_draw(weights.ravel(), rng), weights.shape)
        mention = mentions[place]
        wordings = self._wordings[self.vocabulary.names[new], mention.plural]
        wording = list(wordings)[_draw(np.array(list(wordings.values())), rng)]
        article = "an " if wording[0] in "aeiou" else "a "
        return re.sub(r"(?i)\ban? $", article, caption[: mention.start]) + wording + caption[mention.end :]

    def _guess(self, caption: str, mention: Mention) -> np.ndarray:
        """By naive Bayes, each object's chance of being the one that is named here."""
        overall, in_this_number = self._named.sum(axis=0), self._named[int(mention.plural)]
        evidence = np.log(in_this_number.clip(min=1))
        for clue, weight in _clues(caption, mention).items():
            if (counts := self._named_with.get(clue)) is not None:
                usual = _IMAGINED_MENTIONS * counts.sum() / overall.sum()
                evidence += weight * np.log((counts + usual) / (overall + _IMAGINED_MENTIONS))
        return softmax(evidence) * (in_this_number > 1)


def _clues(caption: str, mention: Mention) -> dict[str, float]:
    before, after = words_of(caption[: mention.start]), words_of(caption[mention.end :])
    neighbours = {f"{''.join(before[-1:])} _": 1, f"_ {''.join(after[:1])}": 1}
    return dict.fromkeys([*before, *after], _WEIGHT_OF_OTHER_WORDS) | neighbours


def _draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))
