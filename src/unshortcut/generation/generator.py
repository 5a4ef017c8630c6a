"""p(y | x, t) as a Hugging Face encoder-decoder that writes and samples token by token. The treatment is a token.

A sampled token is fed back as a token, so no gradient passes from one step to the next. That lets the loop run without
gradients, and one parallel pass over its tokens give the very gradient that a loop with them would.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from unshortcut.core.errors import InputError
from unshortcut.losses import gumbel_noise
from unshortcut.models import hub
from unshortcut.models.text import Tokens

_BANNED = -1e9
PADDING = -100


@dataclass(frozen=True)
class Written:
    """Padded tokens (rows, longest) and, for a relaxed sample, each real token's weights (tokens, vocabulary)."""

    tokens: Tensor
    weights: Tensor | None = None

    @property
    def real(self) -> Tensor:
        return self.tokens != PADDING

    def embedded(self, embedding: torch.nn.Embedding) -> Tensor:
        """(rows, longest, width). For a relaxed sample, its weights times the embedding matrix."""
        hard = embedding(self.tokens.clamp(min=0, max=embedding.num_embeddings - 1))
        if self.weights is None:
            return hard
        # Beyond the critic's vocabulary there are only the treatments, which are never written.
        shared = min(self.weights.shape[1], embedding.num_embeddings)
        soft = self.weights[:, :shared] @ embedding.weight[:shared] * getattr(embedding, "embed_scale", 1)
        return hard.masked_scatter(self.real[..., None], soft.to(hard.dtype))


@dataclass(frozen=True)
class Memory:
    """Φ(x): the encoder's states (rows, positions, width), and which positions are real."""

    states: Tensor
    mask: Tensor

    def __getitem__(self, rows: Tensor) -> "Memory":
        return Memory(self.states[rows], self.mask[rows])

    def pooled(self) -> Tensor:
        return (self.states * self.mask[..., None]).sum(dim=1) / self.mask.sum(dim=1, keepdim=True).clamp(min=1)

    def as_arguments(self) -> dict[str, Any]:
        return {"encoder_outputs": BaseModelOutput(last_hidden_state=self.states), "attention_mask": self.mask}


def treatment_token(number: int) -> str:
    return f"<treatment:{number}>"


class Generator(nn.Module):
    """The network's config lists the `treatments`, and its generation config says what may be written."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__()
        self.network, self.tokenizer = network, tokenizer
        # transformers passes over a generation config that it cannot read.
        if hasattr(network.config, "treatments") and self.banned is None:
            raise InputError(f"The generation_config.json of {network.name_or_path} is missing or damaged. Restore it.")

    @property
    def treatments(self) -> list[str]:
        return self.network.config.treatments

    @property
    def end(self) -> int:
        return self.tokenizer.eos_token_id

    @property
    def banned(self) -> list[int]:
        return self.network.generation_config.suppress_tokens

    @property
    def longest(self) -> int:
        """The most tokens that it writes: a quarter more than all but the longest hundredth of its targets had."""
        return self.network.generation_config.max_new_tokens

    def declare(self, treatments: Sequence[str], targets: Sequence[str]) -> None:
        """Name the treatments, whose tokens exist, and drop the decoding habits of the checkpoint's former task."""
        self.network.config.treatments = list(treatments)
        longest = np.ceil(1.25 * np.quantile(self.targets(targets).lengths, 0.99))
        special = {number for number, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        spare = range(len(self.tokenizer), self.network.get_input_embeddings().num_embeddings)
        self.network.generation_config = GenerationConfig(
            decoder_start_token_id=self.network.generation_config.decoder_start_token_id,
            eos_token_id=self.end,
            pad_token_id=self.tokenizer.pad_token_id,
            suppress_tokens=sorted({*special, *spare} - {self.end}),
            max_new_tokens=int(min(longest, self.tokenizer.model_max_length)),
        )

    def targets(self, texts: Sequence[str]) -> Tokens:
        """Texts as the decoder writes them: with no mark at the start, and the end token."""
        most = self.tokenizer.model_max_length - 1
        with hub.quiet():
            whole = self.tokenizer(text_target=list(texts), add_special_tokens=False)["input_ids"]
        rows = [np.array([*row[:most], self.end], dtype=np.int32) for row in whole]
        arrays = {
            "input_ids": np.concatenate(rows),
            "lengths": np.array(list(map(len, rows))),
            "truncated": np.array([len(row) > most for row in whole]),
        }
        return Tokens(arrays, self.tokenizer)

    def forward(self, targets: Tensor, treatments: Tensor, **source: Tensor) -> dict[str, Tensor]:
        """Each row's negative log-likelihood, summed over its tokens, and its `Memory`."""
        memory = self.read(**source)
        nll = -log_likelihood(self.token_logits(memory, treatments, targets), targets)
        return {"nll": nll, "states": memory.states, "mask": memory.mask}

    def read(self, **source: Tensor) -> Memory:
        mask = source["attention_mask"]
        return Memory(self.network.get_encoder()(input_ids=source["input_ids"], attention_mask=mask)[0], mask)

    def prompt(self, treatments: Tensor) -> Tensor:
        """The decoder's first two tokens: its own start, and the treatment."""
        start = self.network.generation_config.decoder_start_token_id
        tokens = self.tokenizer.convert_tokens_to_ids([treatment_token(k) for k in range(len(self.treatments))])
        return treatments.new_tensor([[start, token] for token in tokens])[treatments]

    def token_logits(self, memory: Memory, treatments: Tensor, targets: Tensor) -> Tensor:
        """The logits for each real token of the targets, end to end: (tokens, vocabulary)."""
        given = torch.cat([self.prompt(treatments), targets[:, :-1].clamp(min=0)], dim=1)
        # The last layer is the costliest, so padding is kept out of it.
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][:, 1:][targets != PADDING]):
            return self.network(**memory.as_arguments(), decoder_input_ids=given, use_cache=False).logits.float()

    def texts(self, tokens: Tensor) -> list[str]:
        rows = [[token for token in row if token != PADDING] for row in tokens.tolist()]
        return [self.tokenizer.decode(row, skip_special_tokens=True).strip() for row in rows]

    def save(self, folder: Path) -> None:
        hub.save(folder, self.network, self.tokenizer)


def log_likelihood(token_logits: Tensor, targets: Tensor) -> Tensor:
    real = targets != PADDING
    by_token = -cross_entropy(token_logits, targets[real], reduction="none")
    return by_token.new_zeros(targets.shape).masked_scatter(real, by_token).sum(dim=1)


def sample(
    generator: Generator, memory: Memory, treatments: Tensor, *, keep_noise: bool
) -> tuple[Tensor, Tensor | None]:
    """One text for each row, as padded tokens, and the Gumbel noise that chose each real token."""
    noises: list[Tensor] = []

    def choose(_: Tensor, logits: Tensor) -> Tensor:
        noise = gumbel_noise(logits)
        noises.extend([noise] * keep_noise)
        return (logits + noise).argmax(dim=-1)

    tokens = token_by_token(generator, memory, treatments, choose)
    row_by_row = (tokens != PADDING).T.nonzero()[:, 1].argsort(stable=True)
    return tokens, torch.cat(noises)[row_by_row] if keep_noise else None


@torch.no_grad()
def token_by_token(
    generator: Generator, memory: Memory, treatments: Tensor, choose: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Padded tokens, each given by `choose(tokens so far, logits)`. A finished row leaves the batch."""
    tokens = treatments.new_full((len(treatments), generator.longest), PADDING)
    unfinished = torch.arange(len(tokens), device=tokens.device)
    given, cache = generator.prompt(treatments), None
    for step in range(generator.longest):
        output = generator.network(**memory.as_arguments(), decoder_input_ids=given, cache=cache, use_cache=True)
        logits, cache = allowed(generator, output.logits[:, -1].float()), output.cache
        tokens[unfinished, step] = chosen = choose(tokens[unfinished, :step], logits)

        going = (chosen != generator.end).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(unfinished):
            cache.batch_select_indices(going)
            unfinished, memory = unfinished[going], memory[going]
        given = chosen[going, None]
    return tokens[:, : step + 1]


def allowed(generator: Generator, logits: Tensor) -> Tensor:
    return logits.index_fill(-1, torch.tensor(generator.banned, device=logits.device), _BANNED)
