"""The frozen critic p(t | x, y) of the Explicit objective, and its form for text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unshortcut.errors import InputError
from unshortcut.generation.generator import Generator
from unshortcut.generation.sampling import Written
from unshortcut.models.text import TextClassifier


class Critic(ABC):
    @abstractmethod
    def logits(self, rows: Tensor, written: Written) -> Tensor:
        """(rows, treatments), for what was written about the inputs at these positions in the training set."""


class TextCritic(Critic):
    """A classifier of pairs. `position` is the written text's place in a pair: 0 or 1."""

    def __init__(self, classifier: TextClassifier, generator: Generator, inputs: Sequence[str], position: int) -> None:
        self.network, self.tokenizer = classifier.network.eval(), classifier.preprocessor
        self.generator, self.inputs, self.position = generator, inputs, position

    def logits(self, rows: Tensor, written: Written) -> Tensor:
        self.network.to(rows.device)
        inputs = [self.inputs[row] for row in rows.tolist()]
        if written.weights is not None:
            return self._of_relaxed(inputs, written)
        pairs = self._tokenize(inputs, self.generator.texts(written.tokens), padding=True, return_tensors="pt")
        return self.network(**pairs.to(rows.device))["logits"].float()

    def check_reads_relaxed_samples(self, name: str) -> None:
        theirs, ours = self.tokenizer.get_vocab(), self.generator.tokenizer.get_vocab()
        banned = set(self.generator.banned)
        remedy = "Pass --estimator reinforce, which works with any critic."
        if any(theirs.get(token) != number for token, number in ours.items() if number not in banned):
            raise InputError(f"The critic {name!r} has another vocabulary than the generator. {remedy}")
        tokens = torch.tensor([[self.generator.end]], device=next(self.network.parameters()).device)
        try:
            alone = self._of_relaxed(["a"], Written(tokens))[0]
            padded = self._of_relaxed(["a", "a a a"], Written(tokens.repeat(2, 1)))[0]
        except (NotImplementedError, TypeError, ValueError) as error:
            raise InputError(f"The critic {name!r} cannot read soft tokens. {remedy}") from error
        # Given embeddings, a decoder cannot find a row's last token, and reads the padding.
        if not torch.allclose(alone, padded, atol=1e-3):
            raise InputError(f"The critic {name!r} cannot tell soft tokens from padding. {remedy}")

    def _of_relaxed(self, inputs: list[str], written: Written) -> Tensor:
        """Tokenise each pair with a placeholder for the written text, and put its embeddings there instead."""
        words = written.real & (written.tokens != self.generator.end)
        room = self.tokenizer.model_max_length
        words &= words.cumsum(dim=1) <= room // 2
        pairs = self._tokenize(inputs, ["a"] * len(inputs), max_length=room - int(words.sum(dim=1).max()))
        spliced, slots = [], []
        for row, length in enumerate(words.sum(dim=1).tolist()):
            first, *_ = place = [at for at, side in enumerate(pairs.sequence_ids(row)) if side == self.position]
            order = [*range(first), *[first] * length, *range(place[-1] + 1, len(pairs["input_ids"][row]))]
            spliced.append({name: [values[row][at] for at in order] for name, values in pairs.items()})
            slots.append(torch.tensor([at == first for at in order]))

        batch = self.tokenizer.pad(spliced, padding_side="right", return_tensors="pt").to(words.device)
        is_written = torch.nn.utils.rnn.pad_sequence(slots, batch_first=True).to(words.device)
        embedding = self.network.get_input_embeddings()
        embedded = embedding(batch.pop("input_ids"))
        embedded = embedded.masked_scatter(is_written[..., None], written.embedded(embedding)[words])
        return self.network(inputs_embeds=embedded, **batch)["logits"].float()

    def _tokenize(self, inputs: list[str], texts: list[str], **options: Any) -> Any:
        return self.tokenizer(*((inputs, texts) if self.position else (texts, inputs)), truncation=True, **options)
