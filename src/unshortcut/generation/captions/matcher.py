"""The critic of captions: a caption is hallucinated if some word of it finds no support in the picture."""

import numpy as np
import torch
from torch import Tensor, nn

from unshortcut.generation.critic import Critic
from unshortcut.generation.sampling import Written

_WIDTH = 128
_ABSENT = -1e4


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
