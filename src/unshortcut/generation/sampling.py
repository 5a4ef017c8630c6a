"""Writing token by token, and sampling for the Explicit objective.

A sampled token is fed back as a token, so no gradient passes from one step to the next. That lets the loop run without
gradients, and one parallel pass over its tokens give the very gradient that a loop with them would.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from unshortcut.generation.generator import PADDING, Generator, Memory
from unshortcut.losses import gumbel_noise

_BANNED = -1e9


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
