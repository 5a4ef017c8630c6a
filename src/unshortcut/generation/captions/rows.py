"""A captioner's training rows: real captions, and hallucinated ones with an object swapped for a plausible one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from unshortcut.data.captions import Captioned, Mention, Objects
from unshortcut.data.names import words_of
from unshortcut.generation.captions.critics import Detector
from unshortcut.generation.captions.model import FAITHFUL, HALLUCINATED, Captioner
from unshortcut.generation.decoding import Decoding, write, write_beams
from unshortcut.generation.training import Triples
from unshortcut.models.encoded import Features, Subset
from unshortcut.runs import cache

_IMAGINED_MENTIONS = 20
# A caption's words are far from independent, so each counts for less than naive Bayes would have it.
_WEIGHT_OF_OTHER_WORDS = 0.5
_TRIES_FOR_A_MISTAKE = 3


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
            counts = self._named_with.get(clue)
            if counts is not None:
                usual = _IMAGINED_MENTIONS * counts.sum() / overall.sum()
                evidence += weight * np.log((counts + usual) / (overall + _IMAGINED_MENTIONS))
        return softmax(evidence) * (in_this_number > 1)


def _clues(caption: str, mention: Mention) -> dict[str, float]:
    before, after = words_of(caption[: mention.start]), words_of(caption[mention.end :])
    neighbours = {f"{''.join(before[-1:])} _": 1, f"_ {''.join(after[:1])}": 1}
    return dict.fromkeys([*before, *after], _WEIGHT_OF_OTHER_WORDS) | neighbours


def _draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=weights / weights.sum()))


@dataclass(frozen=True)
class CaptionRows:
    """`pictures` has the position in `data` and `features` of each row's picture."""

    data: Captioned
    features: np.ndarray
    pictures: np.ndarray
    texts: list[str]
    treatments: np.ndarray

    @classmethod
    def real(cls, data: Captioned, features: np.ndarray) -> "CaptionRows":
        pictures = np.repeat(np.arange(len(data)), list(map(len, data.captions)))
        texts = [text for captions in data.captions for text in captions]
        return cls(data, features, pictures, texts, np.full(len(texts), FAITHFUL))

    @property
    def digest(self) -> str:
        return cache.digest(self.features, self.pictures, self.texts, self.treatments)

    def triples(self, captioner: Captioner) -> Triples:
        return Triples(Subset(Features(self.features), self.pictures), self.treatments, captioner.targets(self.texts))

    def with_swaps(self, swapper: Swapper, each: int = 1) -> "CaptionRows":
        present, rng = self.data.present(swapper.vocabulary), np.random.default_rng(0)
        rows = list(zip(self.pictures.tolist(), self.texts, strict=True)) * each
        return self._with([(at, text) for at, real in rows if (text := swapper.swap(real, present[at], rng))])

    def with_mistakes(self, plain: Captioner, vocabulary: Objects, device: torch.device) -> "CaptionRows":
        """For each picture, the first of a few sampled captions that names an absent object, if any does."""
        present = self.data.present(vocabulary)
        found: dict[int, str] = {}
        for seed in range(_TRIES_FOR_A_MISTAKE):
            left = np.setdiff1d(np.arange(len(self.data)), list(found))
            if len(left):
                texts = caption(plain, self.features[left], Decoding(1, seed), device)
                tried = zip(left.tolist(), texts, strict=True)
                found |= {at: text for at, text in tried if vocabulary.named_in([text]) - present[at]}
        return self._with(sorted(found.items()))

    def _with(self, hallucinated: list[tuple[int, str]]) -> "CaptionRows":
        return replace(
            self,
            pictures=np.array([*self.pictures, *(at for at, _ in hallucinated)]),
            texts=[*self.texts, *(text for _, text in hallucinated)],
            treatments=np.array([*self.treatments, *[HALLUCINATED] * len(hallucinated)]),
        )


def caption(
    captioner: Captioner,
    features: np.ndarray,
    decoding: Decoding,
    device: torch.device,
    detector: Detector | None = None,
    treatment: int = FAITHFUL,
) -> list[str]:
    """A detector chooses among the beams of a faithful caption."""
    sources, asked = Features(features), np.full(len(features), treatment)
    if detector is None or decoding.beams == 1 or treatment != FAITHFUL:
        return write(captioner, sources, asked, decoding, device)
    return detector.best(features, *write_beams(captioner, sources, asked, decoding.beams, device))
