"""The two critics of captions: one matches each word to the picture, and one looks for the objects that are named."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from unshortcut.core import files
from unshortcut.data.captions import Objects
from unshortcut.generation.generator import Written
from unshortcut.generation.objectives import Critic
from unshortcut.runs import arrays

_WIDTH = 128
_ABSENT = -1e4
# Both were chosen on COCO's dev pictures. The weight is in nats for each token of a caption.
_PENALTY, _WEIGHT = 300, 0.3
_ROUNDS = 50


class Matcher(nn.Module):
    """With `sees` off, it gets a blank for each picture: what it then scores is what the text alone gives away."""

    def __init__(self, words: int, patch_width: int, *, sees: bool, seed: int = 0) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.sees = sees
        self.embedding = nn.Embedding(words, _WIDTH)
        nn.init.normal_(self.embedding.weight, std=0.05)
        self.context = nn.Sequential(nn.Conv1d(_WIDTH, _WIDTH, 3, padding=1), nn.GELU())
        self.patches = nn.Sequential(nn.Dropout(0.3), nn.Linear(patch_width, _WIDTH))
        self.doubt = nn.Linear(_WIDTH, 1)
        nn.init.constant_(self.doubt.bias, -2)

    def forward(self, features: Tensor, targets: Tensor, **_: Tensor) -> dict[str, Tensor]:
        return {"logits": self.logits(features, Written(targets))}

    def logits(self, features: Tensor, written: Written) -> Tensor:
        words = written.embedded(self.embedding) * written.real[..., None]
        words = words + self.context(words.mT).mT
        matches = words @ self.patches(features * self.sees).mT
        support = (matches.softmax(dim=-1) * matches).sum(dim=-1)
        doubt = (self.doubt(words)[..., 0] - support).float().masked_fill(~written.real, _ABSENT).logsumexp(dim=1)
        return torch.stack([torch.zeros_like(doubt), doubt], dim=1)


class ImageCritic(Critic):
    def __init__(self, matcher: Matcher, features: np.ndarray, pictures: np.ndarray) -> None:
        """`pictures` has the position in `features` of each training row's picture."""
        self.matcher, self.features, self.pictures = matcher.eval().requires_grad_(False), features, pictures

    def logits(self, rows: Tensor, written: Written) -> Tensor:
        features = torch.from_numpy(self.features[self.pictures[rows.cpu().numpy()]]).float()
        return self.matcher.to(rows.device).logits(features.to(rows.device), written)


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
            total = (misfit + _PENALTY * weights.square().sum()) / len(inputs)
            total.backward()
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
