"""A second critic of captions, which never reads their wording: the chance that each object is in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch.nn.functional import binary_cross_entropy_with_logits

from unshortcut import files
from unshortcut.data.objects import Objects
from unshortcut.runs import arrays

# Both were chosen on COCO's dev pictures. The weight is in nats for each token of a caption.
_PENALTY, _WEIGHT = 300, 0.3
_ROUNDS = 50


@dataclass(frozen=True)
class Detector:
    """A logistic regression for each object of the vocabulary, on a picture's pooled patches."""

    vocabulary: Objects
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, present: Sequence[set[str]], vocabulary: Objects) -> "Detector":
        pooled = torch.from_numpy(_pooled(features))
        mean, spread = pooled.mean(dim=0), pooled.std(dim=0, correction=0).clamp(min=1e-3)
        inputs = (pooled - mean) / spread
        labels = torch.tensor([[name in there for name in vocabulary.names] for there in present]).float()
        weights = torch.zeros(inputs.shape[1], labels.shape[1], requires_grad=True)
        bias = labels.mean(dim=0).logit(eps=1e-4).requires_grad_()
        optimizer = torch.optim.LBFGS([weights, bias], max_iter=_ROUNDS, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            misfit = binary_cross_entropy_with_logits(inputs @ weights + bias, labels, reduction="sum")
            (total := (misfit + _PENALTY * weights.square().sum()) / len(inputs)).backward()
            return total.detach()

        optimizer.step(loss)
        unscaled = weights.detach() / spread[:, None]
        return cls(vocabulary, unscaled.numpy(), (bias.detach() - mean @ unscaled).numpy())

    def chances(self, features: np.ndarray) -> np.ndarray:
        return expit(_pooled(features) @ self.weights + self.bias)

    def best(self, features: np.ndarray, captions: Sequence[Sequence[str]], scores: np.ndarray) -> list[str]:
        """Of each picture's captions, the best by its score and its expected number of true less invented objects.

        A penalty for invented objects alone would favour the caption that names nothing.
        """
        chosen = []
        for chances, beams, own in zip(self.chances(features), captions, scores, strict=True):
            worth = dict(zip(self.vocabulary.names, 2 * chances - 1, strict=True))
            gains = np.array([sum(worth[name] for name in sorted(self.vocabulary.named_in([each]))) for each in beams])
            chosen.append(beams[int(np.argmax(own + _WEIGHT * gains))])
        return chosen

    def save(self, path: Path) -> None:
        objects = arrays.pack_json(list(self.vocabulary.synonyms.items()))
        arrays.save(path, {"objects": objects, "weights": self.weights, "bias": self.bias})

    @classmethod
    def load(cls, path: Path) -> "Detector":
        stored = arrays.load(path)
        with files.reading(path):
            return cls(Objects(dict(arrays.unpack_json(stored["objects"]))), stored["weights"], stored["bias"])


def _pooled(features: np.ndarray) -> np.ndarray:
    """The whole picture's vector, and the mean and the maximum of its cells'. A small object shows in only one."""
    whole, cells = features[:, 0], features[:, 1:]
    return np.hstack([whole, cells.mean(axis=1, dtype=np.float32), cells.max(axis=1)], dtype=np.float32)
