"""A pretrained encoder-decoder as a generator of one text from another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize
from transformers import AutoModelForSeq2SeqLM

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.settings import ModelChoice
from unshortcut.generation.generator import Generator, treatment_token
from unshortcut.generation.training import Triples
from unshortcut.models import hub
from unshortcut.models.text import Tokens, load_tokenizer, tokenize

_DEFAULT_LENGTH = 256
_PROMPT_AND_END = 3


class TextGenerator(Generator):
    @classmethod
    def load(cls, name: str | Path) -> "TextGenerator":
        network = hub.load_weights(AutoModelForSeq2SeqLM, str(name))
        return cls(network, load_tokenizer(str(name)))

    @classmethod
    def new(cls, choice: ModelChoice, treatments: Sequence[str], targets: Sequence[str], seed: int) -> "TextGenerator":
        generator = cls.load(choice.name)
        config = generator.network.config.get_text_config()
        positions = getattr(config, "max_position_embeddings", np.inf) - _PROMPT_AND_END
        if choice.max_length and choice.max_length > positions:
            raise InputError(f"{choice.name} writes at most {positions} tokens. Lower {flag('--max-length')}.")
        generator.tokenizer.model_max_length = choice.max_length or int(min(_DEFAULT_LENGTH, positions))
        torch.manual_seed(seed)
        generator._add_tokens(treatments)
        generator.declare(treatments, targets)
        return generator

    def encode(self, texts: Sequence[str]) -> Tokens:
        return Tokens(tokenize(self.tokenizer, [texts]), self.tokenizer)

    def triples(self, inputs: Sequence[str], treatments: np.ndarray, targets: Sequence[str]) -> Triples:
        return Triples(self.encode(inputs), treatments, self.targets(targets))

    @property
    def usual_learning_rate(self) -> float:
        """T5's weights are far larger than those of other models, and so are the steps that suit it."""
        return 1e-3 if "t5" in self.network.config.model_type else 5e-5

    @torch.no_grad()
    def _add_tokens(self, treatments: Sequence[str]) -> None:
        """Each starts from its name and some noise. Started alike, as new tokens are, they would be slow to part."""
        tokens = [treatment_token(k) for k in range(len(treatments))]
        self.tokenizer.add_tokens(tokens, special_tokens=True)
        if len(self.tokenizer) > self.network.get_input_embeddings().num_embeddings:
            with hub.quiet():
                self.network.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        embeddings = self.network.get_decoder().get_input_embeddings().weight
        centre, size = embeddings.mean(dim=0), embeddings.norm(dim=1).median()
        for name, token in zip(treatments, self.tokenizer.convert_tokens_to_ids(tokens), strict=True):
            meaning = (embeddings[self.tokenizer.encode(name, add_special_tokens=False)] - centre).sum(dim=0)
            direction = normalize(meaning, dim=0) + normalize(torch.randn_like(meaning), dim=0) / 2
            embeddings[token] = size * normalize(direction, dim=0)
