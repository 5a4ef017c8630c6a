"""Tiny untrained models, saved like any other, so that the demos and the tests need no download."""

import re
from collections.abc import Iterable
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer, ResNetConfig, ResNetModel
from transformers.models.convnext.image_processing_pil_convnext import ConvNextImageProcessorPil

from unshortcut.models import hub


def save_text_model(folder: Path, texts: Iterable[str], *, width: int = 64, dropout: float = 0.1) -> None:
    """A two-layer BERT that knows the words of these texts."""
    words = sorted({word for text in texts for word in re.findall(r"\w+|\S", text.lower())})
    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=64,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    )
    torch.manual_seed(0)
    hub.save(folder, BertModel(config), BertTokenizer(vocab=vocabulary, model_max_length=64))


def save_image_model(folder: Path) -> None:
    """A two-stage ResNet for pictures of 16 pixels."""
    config = ResNetConfig(embedding_size=32, hidden_sizes=[32, 64], depths=[1, 1], layer_type="basic")
    torch.manual_seed(0)
    hub.save(folder, ResNetModel(config), ConvNextImageProcessorPil(size={"shortest_edge": 16}, crop_pct=1.0))
