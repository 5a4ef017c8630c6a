"""A captioner's training rows: real captions, and hallucinated ones that are made for it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from unshortcut.data.captioned import Captioned
from unshortcut.data.objects import Objects
from unshortcut.generation.captions.detector import Detector
from unshortcut.generation.captions.model import FAITHFUL, HALLUCINATED, Captioner
from unshortcut.generation.captions.swaps import Swapper
from unshortcut.generation.decoding import Decoding, write, write_beams
from unshortcut.generation.rows import Triples
from unshortcut.models.encoded import Features, Subset
from unshortcut.runs import cache

_TRIES_FOR_A_MISTAKE = 3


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
            if len(left := np.setdiff1d(np.arange(len(self.data)), list(found))):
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
