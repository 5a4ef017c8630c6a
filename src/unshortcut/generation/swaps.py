"""Hallucinated captions, made from real ones by swapping an object for a plausible absent one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from unshortcut.data.objects import Mention, Objects

_SMOOTHING = 0.02


class Swapper:
    """An object is plausible if it is often seen with those in the picture, and often named between the same words.

    It goes in as real captions write it, singular or plural, so that the wording does not give the swap away.
    """

    def __init__(self, captions: Sequence[Sequence[str]], present: Sequence[set[str]], vocabulary: Objects) -> None:
        self.vocabulary = vocabulary
        self._number = {name: k for k, name in enumerate(vocabulary.names)}
        self._wordings: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
        self._beside: dict[str, np.ndarray] = defaultdict(self._counts)
        self._named = {False: self._counts(), True: self._counts()}
        self._together = np.ones((len(self._number), len(self._number)))
        for texts, objects in zip(captions, present, strict=True):
            self._together[np.ix_(*[self._numbers(objects)] * 2)] += 1
            for text in texts:
                for mention in vocabulary.mentions(text):
                    self._wordings[mention.object, mention.plural][text[mention.start : mention.end].lower()] += 1
                    for counts in (self._named[mention.plural], *map(self._beside.__getitem__, _around(text, mention))):
                        counts[self._number[mention.object]] += 1

    def swap(self, caption: str, present: set[str], rng: np.random.Generator) -> str | None:
        """None if the caption names no object, or no absent one could take its place."""
        if not (mentions := self.vocabulary.mentions(caption)):
            return None
        mention = mentions[rng.integers(len(mentions))]
        if not (weights := self._plausibility(caption, mention, present)).any():
            return None
        wordings = self._wordings[self.vocabulary.names[_draw(weights, rng)], mention.plural]
        wording = list(wordings)[_draw(np.array(list(wordings.values())), rng)]
        article = "an " if wording[0] in "aeiou" else "a "
        return re.sub(r"(?i)\ban? $", article, caption[: mention.start]) + wording + caption[mention.end :]

    def _plausibility(self, caption: str, mention: Mention, present: set[str]) -> np.ndarray:
        named, there = self._named[mention.plural], self._numbers(present)
        company = (self._together[there] / self._together.diagonal()[there, None]).mean(axis=0)
        overall = self._named[False] + self._named[True]
        fit = np.prod([self._beside[word] / overall.clip(min=1) + _SMOOTHING for word in _around(caption, mention)], 0)
        weights = np.sqrt(named * company) * fit * (named > 1)
        weights[there] = 0
        return weights

    def _counts(self) -> np.ndarray:
        return np.zeros(len(self._number))

    def _numbers(self, objects: set[str]) -> list[int]:
        return sorted(self._number[name] for name in objects)


def _around(text: str, mention: Mention) -> tuple[str, str]:
    before, after = text[: mention.start].lower().split()[-1:], re.findall(r"\w+", text[mention.end :].lower())[:1]
    return f"{''.join(before)} _", f"_ {''.join(after)}"


def _draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))
