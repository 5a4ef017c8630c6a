"""A classifier with one output, which scores a question with each of its choices alone: a reward model."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import torch
from jinja2 import TemplateError
from torch import Tensor, nn

from unshortcut.core import files
from unshortcut.core.errors import listed
from unshortcut.core.settings import ModelChoice
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.chats import Chat, Message, turns_of_transcript
from unshortcut.models.classifier import Inputs, RefusedRowError
from unshortcut.models.encoded import Encoded
from unshortcut.models.text import TextClassifier, Tokens, call_for, chat_template_of_pairs, tokenize
from unshortcut.runs import cache
from unshortcut.tasks.targets.choice import ABSENT, spread

_MADE_OF_PAIRS = "{# The tokens of a pair of texts. #}"
# A stored run with this call learned transcripts as one message, and must be asked as it was trained.
_CALL_OF_RUNS_WITHOUT_TURNS = "tokenizer.apply_chat_template([*prompt, answer])"
# On a CPU, this much padding takes about as long as one more pass through the network.
_TOKENS_WORTH_A_PASS = 96


class ChoiceScorer(TextClassifier):
    """It uses the tokenizer's chat template. One that has none is given one, which TRL then finds."""

    def __init__(self, choice: ModelChoice, *, seed: int = 0, only_asked: bool = False) -> None:
        super().__init__(choice, seed=seed, only_asked=only_asked)
        if self._chats:
            # The answer is at the end, and so is the token that the score is read from.
            self.preprocessor.truncation_side = self.preprocessor.init_kwargs["truncation_side"] = "left"

    @cached_property
    def trainable(self) -> nn.Module:
        return OverChoices(self.network)

    def fit_head_to(self, classes: Sequence[str], problem_type: str | None = None) -> None:
        """A reward model keeps its head. A reranker's scores are for another purpose, and too sure of themselves."""
        is_reranker = hasattr(self.config, "sbert_ce_default_activation_function")
        self.has_new_head = bool(self.untrained) or self.config.num_labels != 1 or is_reranker
        if self.has_new_head:
            super().fit_head_to(["score"], problem_type)
            generator = torch.Generator().manual_seed(self._seed)
            nn.init.normal_(self.head.weight, std=0.02, generator=generator)
            vars(self.config).pop("sbert_ce_default_activation_function", None)
        if not self._chats and self.preprocessor.is_fast:
            self.separate_pairs()
            self.preprocessor.chat_template = _MADE_OF_PAIRS + chat_template_of_pairs(self.preprocessor)
            # A chat template cannot mark segments, so the model must not learn to rely on them.
            names = ["input_ids", "attention_mask"]
            self.preprocessor.model_input_names = self.preprocessor.init_kwargs["model_input_names"] = names

    def separate_pairs(self) -> None:
        if not self.preprocessor.chat_template:
            super().separate_pairs()

    def describe_inputs(self, columns: Sequence[str]) -> None:
        self.config.call_the_tokenizer_as = (
            "tokenizer.apply_chat_template([*prompt, answer], truncation=True)"
            if self._chats
            else call_for(self.preprocessor, [*columns[:-1], "choice"])
        )

    def encode(self, inputs: Inputs, device: torch.device, *, keep: bool = True, swap: bool = False) -> "ChoiceTokens":
        (texts, numbers), options = self._texts(inputs), {"add_special_tokens": not self._chats}

        def tokenized() -> dict[str, np.ndarray]:
            return tokenize(self.preprocessor, texts, **options)

        entry = cache.entry("tokens", self.preprocessing(), digest_of_cells(texts), options)
        arrays = cache.cached(entry, tokenized) if keep else tokenized()
        return ChoiceTokens(self._tokens(arrays), numbers, inputs[-1], arrays["truncated"])

    def count_hidden(self, inputs: Inputs, device: torch.device) -> int:
        return self.encode(inputs, device).hidden

    def scale_new_head(self, encoded: Encoded, device: torch.device) -> None:
        super().scale_new_head(encoded.flat, device)

    def batch_of(self, inputs: Inputs) -> dict[str, Tensor]:
        return self.encode(inputs, torch.device("cpu"), keep=False).batch(np.arange(len(inputs[0])))

    def example_batch(self) -> dict[str, Tensor]:
        return super().batch_of([["a", "a b", "a b c d e"]])

    def preprocessing(self) -> str:
        return cache.digest(super().preprocessing(), self.preprocessor.chat_template)

    @property
    def _chats(self) -> bool:
        template = self.preprocessor.chat_template
        return bool(template) and not str(template).startswith(_MADE_OF_PAIRS)

    def _texts(self, inputs: Inputs) -> tuple[Inputs, np.ndarray]:
        """The tokenizer's columns, and the row there of each choice in turn. An answer is often in many pairs."""
        rows: list[tuple[str, ...]] = []
        for position, (*asking, choices) in enumerate(zip(*inputs, strict=True)):
            for choice in choices.offered:
                rows.append((self._rendered(asking, choice, position),) if self._chats else (*asking, choice))
        numbers: dict[tuple[str, ...], int] = {}
        of_each = np.array([numbers.setdefault(row, len(numbers)) for row in rows])
        return [list(map(str, column)) for column in zip(*numbers, strict=True)], of_each

    def _rendered(self, asking: Sequence[str], answer: str, position: int) -> str:
        knows_turns = getattr(self.config, "call_the_tokenizer_as", None) != _CALL_OF_RUNS_WITHOUT_TURNS
        messages = _conversation(asking, answer, split_transcripts=knows_turns)
        try:
            return self.preprocessor.apply_chat_template(messages, tokenize=False)
        except TemplateError as error:
            raise RefusedRowError(
                f"The chat template of {self.choice.name} refuses the conversation that begins "
                f"{listed([messages[0]['content']])}, with the turns {listed(each['role'] for each in messages)} "
                f"({files.first_line(error)}). Change that row, or leave it out.",
                position,
            ) from error


class ChoiceTokens(Encoded):
    """`each` has a row for each different question and choice. `numbers` says which, for each choice in turn."""

    def __init__(self, each: Tokens, numbers: np.ndarray, cells: Sequence[Any], is_cut: np.ndarray) -> None:
        self.each, self._cells = each, cells
        self.offered = np.array([[text is not None for text in cell] for cell in cells])
        self._numbers = np.zeros(self.offered.shape, dtype=int)
        self._numbers[self.offered] = numbers
        self.lengths = (each.lengths[self._numbers] * self.offered).sum(axis=1)
        self._cut = np.flatnonzero((is_cut[self._numbers] & self.offered).any(axis=1))
        self.truncated = len(self._cut)

    @property
    def sort_keys(self) -> np.ndarray:
        """Batches are not sorted: `OverChoices` spares the padding, and a batch of like lengths would lean on them."""
        return np.zeros(len(self))

    @property
    def flat(self) -> Tokens:
        return self.each

    def by_row(self, logits: np.ndarray) -> np.ndarray:
        return spread(logits[self._numbers[self.offered], 0], self.offered)

    @property
    def hidden(self) -> int:
        """The rows in which two different choices are the same once they are cut."""

        def hides(row: int) -> bool:
            choices = zip(self._cells[row].offered, map(self.each.ids, self._numbers[row]), strict=False)
            return any(a != b and np.array_equal(ids, others) for (a, ids), (b, others) in combinations(choices, 2))

        return sum(map(hides, self._cut.tolist()))

    def batch(self, rows: np.ndarray, draws: np.ndarray | None = None) -> dict[str, Tensor]:
        offered = self.offered[rows]
        return self.each.batch(self._numbers[rows][offered]) | {"offered": torch.from_numpy(offered)}


class OverChoices(nn.Module):
    """Scores all choices flat, and returns them as logits of (rows, choices)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, offered: Tensor | None = None, **tokens: Tensor) -> dict[str, Tensor]:
        """Without the places that are `offered`, it is the network itself."""
        if offered is None:
            return self.network(**tokens)
        mask, parts = tokens["attention_mask"].bool(), []
        groups = list(_of_like_length(mask.sum(dim=1)))
        for group in groups:
            used = mask[group].any(dim=0)
            parts.append(self.network(**{name: each[group][:, used] for name, each in tokens.items()})["logits"][:, 0])
        scores = torch.cat(parts)[torch.cat(groups).argsort()].float()
        return {"logits": torch.full(offered.shape, ABSENT, device=offered.device).masked_scatter(offered, scores)}


def _of_like_length(lengths: Tensor) -> Iterator[Tensor]:
    """The answers to one prompt can differ tenfold in length."""
    order = lengths.argsort(descending=True, stable=True)
    start, padding, sizes = 0, 0, lengths[order].tolist() if lengths.is_cpu else []
    for at, size in enumerate(sizes):
        padding += sizes[start] - size
        if padding > _TOKENS_WORTH_A_PASS:
            yield order[start:at]
            start, padding = at, 0
    yield order[start:]


def _conversation(asking: Sequence[str], answer: str, *, split_transcripts: bool) -> list[Message]:
    prompt, reply = asking[-1] if asking else "", {"role": "assistant", "content": answer}
    system = [{"role": "system", "content": text} for text in asking[:-1] if text]
    if isinstance(prompt, Chat):
        return [*system, *prompt.messages, reply]
    if split_transcripts and (turns := turns_of_transcript(prompt, answer)):
        return [*system, *turns]
    return [{"role": "user", "content": "\n\n".join(filter(None, asking))}, reply]
