"""`only:COLUMN+model=maxpool` and `+model=lstm`: MoCaD's claim-only and hypothesis-only models."""

from functools import cached_property

import torch
from torch import Tensor, nn

from unshortcut.labelled.examples import Examples
from unshortcut.models.text import Tokens, tokenize
from unshortcut.models.vectors import WordVectors
from unshortcut.runs import arrays
from unshortcut.shortcuts.base import ShortcutModel
from unshortcut.shortcuts.neural import Neural, two_layer_classifier
from unshortcut.shortcuts.only import OneInput

_WIDTH = 128


class WithWordVectors(ShortcutModel):
    """Takes the main model's embeddings, and keeps a copy."""

    def prepare(self, data: Examples) -> None:
        self.arrays |= arrays.nest("vectors", WordVectors.pack(self.config.model))

    @cached_property
    def vectors(self) -> WordVectors:
        return WordVectors.unpack(arrays.unnest("vectors", self.arrays))


class MaxPooled(OneInput, WithWordVectors, Neural):
    def features(self, data: Examples, *, fitting: bool) -> Tokens:
        return Tokens(tokenize(self.vectors.tokenizer, [data.texts(self.column)]), self.vectors.tokenizer)

    def network(self) -> nn.Module:
        return _SentenceClassifier(torch.from_numpy(self.vectors.matrix), self.n_targets, recurrent=False)


class Lstm(MaxPooled):
    def network(self) -> nn.Module:
        return _SentenceClassifier(torch.from_numpy(self.vectors.matrix), self.n_targets, recurrent=True)


class _SentenceClassifier(nn.Module):
    """Fixed word vectors, a projection or an LSTM, the maximum over the words, and a non-linear classifier."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, classes: int, *, recurrent: bool) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.project = nn.Sequential(nn.Linear(vectors.shape[1], _WIDTH), nn.Dropout(0.1))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True) if recurrent else None
        self.classify = two_layer_classifier(_WIDTH, classes)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **_: Tensor) -> dict[str, Tensor]:
        states = self.project(self.vectors[input_ids])
        if self.lstm is not None:
            states, _ = self.lstm(states)
        return {"logits": self.classify(states.masked_fill(attention_mask[..., None] == 0, -10).amax(dim=1))}
