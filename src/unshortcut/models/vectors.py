"""Word vectors, taken from a text model's input embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from transformers import AutoModel

from unshortcut.models import hub
from unshortcut.models.text import load_tokenizer
from unshortcut.runs import arrays
from unshortcut.runs.arrays import Arrays
from unshortcut.settings import ModelChoice


@dataclass(frozen=True)
class WordVectors:
    tokenizer: Any
    matrix: np.ndarray

    @staticmethod
    def pack(model: ModelChoice) -> Arrays:
        """The model's tokenizer and standardised embeddings, in the form that a run stores."""
        tokenizer = load_tokenizer(model.name)
        network = hub.load_weights(AutoModel, model.name)
        matrix = network.get_input_embeddings().weight.detach().numpy()
        matrix = (matrix - matrix.mean(axis=0)) / matrix.std()
        files = arrays.pack_folder(lambda folder: hub.save(folder, tokenizer))
        return {"matrix": matrix.astype(np.float16), **arrays.nest("tokenizer", files)}

    @classmethod
    def unpack(cls, packed: Arrays) -> "WordVectors":
        with arrays.unpacked_folder(arrays.unnest("tokenizer", packed)) as folder:
            tokenizer = load_tokenizer(str(folder))
        tokenizer.model_max_length = min(tokenizer.model_max_length, 512)
        return cls(tokenizer, packed["matrix"].astype(np.float32))

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """A unit vector for each word: the direction of the sum of its pieces."""
        pieces = self.tokenizer([f" {word}" for word in words], add_special_tokens=False, truncation=True)["input_ids"]
        vectors = np.stack([self.matrix[ids].sum(axis=0) for ids in pieces])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
