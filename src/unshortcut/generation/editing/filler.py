"""A masked language model, which says what else could stand in a word's place."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModelForMaskedLM

from unshortcut.errors import InputError
from unshortcut.models import hub
from unshortcut.models.encoded import map_rows
from unshortcut.models.text import Tokens, load_tokenizer, tokenize
from unshortcut.runs import cache
from unshortcut.training.validation import weights_of

_GUESSES = 20


class Filler:
    def __init__(self, name: str) -> None:
        self.network, missing = hub.load_with_missing(AutoModelForMaskedLM, name)
        self.tokenizer = load_tokenizer(name)
        if missing or self.tokenizer.mask_token is None:
            raise InputError(f"--filler {name} was not trained to fill in masked words. Give one like distilroberta.")
        self.mask, self.digest = self.tokenizer.mask_token, cache.digest(weights_of(self.network))

    def guesses(self, texts: Sequence[str], device: torch.device) -> list[list[str]]:
        """The likeliest words for each text's first mask, best first."""
        if not texts:
            return []
        encoded = Tokens(tokenize(self.tokenizer, [texts]), self.tokenizer)
        tokens = map_rows(self.network, encoded, device, self._likeliest, "Filling in words").astype(int)
        return [[self.tokenizer.decode([token]).strip() for token in row] for row in tokens.tolist()]

    def _likeliest(self, batch: dict[str, Tensor]) -> Tensor:
        places = (batch["input_ids"] == self.tokenizer.mask_token_id).int().argmax(dim=1)
        # The last layer is the costliest, so only the mask goes through it.
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][range(len(places)), places, None]):
            logits = self.network(**batch).logits
        # A few models multiply by that layer's weights without calling it.
        logits = logits[range(len(places)), places.clamp(max=logits.shape[1] - 1)]
        return logits.topk(min(_GUESSES, logits.shape[1])).indices
