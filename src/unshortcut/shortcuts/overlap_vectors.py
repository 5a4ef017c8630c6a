"""`overlap+model=mlp`: MoCaD's overlap model, which also sees how similar the words' vectors are."""

import numpy as np
from torch import Tensor, nn

from unshortcut.labelled.examples import Examples
from unshortcut.models.encoded import Features
from unshortcut.shortcuts.encoders import WithWordVectors
from unshortcut.shortcuts.linear import standardised
from unshortcut.shortcuts.neural import Neural, two_layer_classifier
from unshortcut.shortcuts.overlap import TwoInputs


class OverlapWithVectors(TwoInputs, WithWordVectors, Neural):
    def features(self, data: Examples, *, fitting: bool) -> Features:
        shares, flags = self.overlaps(data)
        values = np.column_stack([*shares.values(), *flags.values(), self._similarities(data)])
        return Features(standardised(values, self.arrays, fitting=fitting))

    def network(self) -> nn.Module:
        return _FeatureClassifier(len(self.arrays["mean"]), self.n_targets)

    def _similarities(self, data: Examples) -> np.ndarray:
        """The mean, least and greatest cosine between a word of the second input and its nearest in the first."""
        first, second = self.words(data)
        vectors = self.vectors.of_words(first.vocabulary)
        summaries = np.zeros((len(data), 3))
        for row in np.flatnonzero((first.lengths > 0) & (second.lengths > 0)).tolist():
            cosines = vectors[np.unique(first.of_row(row))] @ vectors[np.unique(second.of_row(row))].T
            nearest = cosines.max(axis=0)
            if self.config.symmetric:
                nearest = np.r_[nearest, cosines.max(axis=1)]
            summaries[row] = nearest.mean(), nearest.min(), nearest.max()
        return summaries


class _FeatureClassifier(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classify = two_layer_classifier(width, classes)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {"logits": self.classify(features)}
