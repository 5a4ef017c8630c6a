"""The maths of one right answer among several: a softmax, and a label that is the answer's number."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax

from unshortcut.calibration.base import FLOOR
from unshortcut.targets.base import Target

if TYPE_CHECKING:
    from torch import Tensor


class Exclusive(Target):
    def members(self, labels: np.ndarray) -> sparse.csr_array:
        places = np.arange(len(labels)), labels
        return sparse.csr_array((np.ones(len(labels)), places), shape=(len(labels), len(self.classes)))

    def spelled(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.classes, dtype=object)[labels]

    @staticmethod
    def probabilities(logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1)

    @staticmethod
    def logits_of(probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities.clip(min=FLOOR))

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        return self.from_model[logits.argmax(axis=1)]

    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        return self.decisions(probabilities)

    def is_right(self, decisions: np.ndarray) -> np.ndarray:
        return decisions == self.labels

    def likelihood(self, probabilities: np.ndarray) -> np.ndarray:
        return self.merged(probabilities)[np.arange(len(self)), self.labels]

    def log_likelihood(self, logits: np.ndarray) -> np.ndarray:
        return log_softmax(logits, axis=1)[np.arange(len(self)), self.labels]

    @staticmethod
    def loss(logits: "Tensor", labels: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(logits, labels, reduction="none")

    @staticmethod
    def disagreement(logits: "Tensor", others: "Tensor") -> "Tensor":
        from unshortcut.losses.edits import consistency

        return consistency(logits, others)
