"""A Transformer, trained from scratch, that writes a caption from a frozen backbone's patches."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch import Tensor, nn
from transformers import AutoModelForSeq2SeqLM, BartConfig, BartForConditionalGeneration, PreTrainedTokenizerFast

from unshortcut.generation.generator import Generator, Memory, treatment_token
from unshortcut.generation.options import HEAD_WIDTH
from unshortcut.models import hub
from unshortcut.models.text import load_tokenizer
from unshortcut.runs import arrays
from unshortcut.training.validation import read_weights, weights_of

TREATMENTS = ("faithful", "hallucinated")
FAITHFUL, HALLUCINATED = range(2)

_PROJECTION = "projection.safetensors"
_MOST_TOKENS = 64
_SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}


class Captioner(Generator):
    def __init__(self, network: Any, tokenizer: Any) -> None:
        super().__init__(network, tokenizer)
        self.projection = nn.Linear(network.config.patch_width, network.config.d_model)

    @classmethod
    def new(cls, captions: Sequence[str], *, patch_width: int, width: int, layers: int, seed: int) -> "Captioner":
        tokenizer = _word_tokenizer(captions)
        sizes = {"ffn_dim": 3 * width, "attention_heads": width // HEAD_WIDTH}
        config = BartConfig(
            vocab_size=len(tokenizer),
            d_model=width,
            encoder_layers=max(layers // 2, 1),
            decoder_layers=layers,
            **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
            max_position_embeddings=_MOST_TOKENS + 2,
            pad_token_id=tokenizer.pad_token_id,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
            decoder_start_token_id=tokenizer.bos_token_id,
            forced_eos_token_id=None,
            init_std=0.04,
            patch_width=patch_width,
        )
        torch.manual_seed(seed)
        captioner = cls(BartForConditionalGeneration(config), tokenizer)
        captioner.declare(TREATMENTS, captions)
        return captioner

    @classmethod
    def load(cls, folder: Path) -> "Captioner":
        captioner = cls(hub.load_weights(AutoModelForSeq2SeqLM, str(folder)), load_tokenizer(str(folder)))
        read_weights(captioner.projection, folder / _PROJECTION)
        return captioner

    def read(self, **source: Tensor) -> Memory:
        states = self.network.get_encoder()(inputs_embeds=self.projection(source["features"]))[0]
        return Memory(states, torch.ones_like(states[..., 0], dtype=torch.long))

    def save(self, folder: Path) -> None:
        super().save(folder)
        arrays.save(folder / _PROJECTION, weights_of(self.projection))


def _word_tokenizer(captions: Sequence[str]) -> Any:
    """Lower-case words, without punctuation. A word that occurs once is unknown."""
    splitter = pre_tokenizers.Split(Regex(r"\w+(?:['-]\w+)*"), behavior="removed", invert=True)
    counts = Counter(word for caption in captions for word, _ in splitter.pre_tokenize_str(caption.lower()))
    words = [*_SPECIAL.values(), *sorted(word for word, count in counts.items() if count > 1)]
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, unk_token="<unk>"))
    core.normalizer, core.pre_tokenizer = normalizers.Lowercase(), splitter
    core.decoder = decoders.WordPiece(cleanup=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, model_max_length=_MOST_TOKENS, **_SPECIAL)
    tokenizer.add_tokens([treatment_token(k) for k in range(len(TREATMENTS))], special_tokens=True)
    return tokenizer
