"""Made-up tasks and tiny untrained models for generators and captioners."""

import io
import json

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    GPT2Tokenizer,
    GPTNeoXTokenizer,
    PreTrainedTokenizerFast,
)

from unshortcut.debiasing.base import DebiasingProblem
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import OneOf

ANIMALS = ["cat", "dog", "fox", "owl", "hen", "bee"]
PLACES = ["barn", "field", "wood", "pond", "hill", "yard"]
DEEDS = ["sits", "runs", "eats", "naps", "hides", "waits"]
ENDINGS = {"entailment": "is here", "contradiction": "is gone", "neutral": "is happy"}
WORDS = [*ANIMALS, *PLACES, *DEEDS, "a", "the", "in", "is", "here", "gone", "happy"]
END = "<|endoftext|>"
COLOURS = {"apple": "red", "frog": "green", "whale": "blue", "banana": "yellow"}


def pairs(rows, seed=0):
    """The hypothesis names the premise's animal, and ends as the label says."""
    rng = np.random.default_rng(seed)
    animal, deed, place, label = (rng.choice(list(each), rows) for each in (ANIMALS, DEEDS, PLACES, ENDINGS))
    premises = [f"a {a} {d} in the {p}" for a, d, p in zip(animal, deed, place, strict=True)]
    hypotheses = [f"the {a} {ENDINGS[t]}" for a, t in zip(animal, label, strict=True)]
    return pd.DataFrame({"premise": premises, "hypothesis": hypotheses, "label": label, "note": range(rows)})


def problem(shortcut, labels, prior, **aims):
    target = OneOf.of(list(map(str, range(shortcut.shape[1]))), labels)
    return DebiasingProblem(shortcut, target, prior, Text(), **aims)


def pictures(rows, seed=0):
    """A square whose colour says which object it is."""
    rng, made = np.random.default_rng(seed), []
    for number, name in enumerate(rng.choice(list(COLOURS), rows)):
        image, buffer = Image.fromarray(rng.integers(90, 130, (16, 16, 3), dtype=np.uint8)), io.BytesIO()
        ImageDraw.Draw(image).rectangle((2, 2, 13, 13), fill=COLOURS[name])
        image.save(buffer, "PNG")
        captions = [f"There is {'an' if name == 'apple' else 'a'} {name} in the picture."]
        made.append({"image_id": number, "image": buffer.getvalue(), "captions": captions, "objects": [name]})
    return pd.DataFrame(made)


def save_model(folder, kind, words=WORDS):
    """A T5, or a BART or RoBERTa; those two share their vocabulary, as the real ones do."""
    vocabulary = {word: number for number, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *words])}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    single, pair = ("$A </s>", "$A </s> $B </s>") if kind == "t5" else ("<s> $A </s>", "<s> $A </s> </s> $B </s>")
    core.post_processor = processors.TemplateProcessing(single, pair, [("<s>", 0), ("</s>", 2)])
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=core, model_max_length=60, **special).save_pretrained(folder)

    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sizes = {
        "t5": {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 1},
        "bart": {"d_model": 32, "init_std": 0.1, "scale_embedding": True, "max_position_embeddings": 64}
        | {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()},
        "roberta": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
        | {"max_position_embeddings": 64, "initializer_range": 0.2},
    }[kind]
    config = AutoConfig.for_model(kind, vocab_size=len(vocabulary), pad_token_id=1, eos_token_id=2, **sizes)
    torch.manual_seed(0)
    auto = AutoModelForSequenceClassification if kind == "roberta" else AutoModelForSeq2SeqLM
    auto.from_config(config).save_pretrained(folder)
    return folder


def save_decoder(folder, kind="gpt2", *, padding_side="right", **settings):
    """A classifier whose tokenizer, like GPT-2's, has no padding token and adds nothing to a text or a pair."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.post_processor = pre_tokenizers.ByteLevel(add_prefix_space=False), processors.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=[END], initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator([" ".join(WORDS)], trainer)
    bpe = json.loads(core.to_str())["model"]
    tokenizer = (GPTNeoXTokenizer if kind == "gpt_neox" else GPT2Tokenizer)(
        bpe["vocab"], list(map(tuple, bpe["merges"])), pad_token=None, padding_side=padding_side
    )
    tokenizer.save_pretrained(folder)

    sizes = {"vocab_size": len(tokenizer), "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    if kind == "xlnet":
        sizes |= {"d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 32}
    else:
        sizes |= {"max_position_embeddings": 48, "intermediate_size": 32, "num_key_value_heads": 2}
    if kind == "gemma3":
        seeing = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        sizes = {"text_config": sizes | {"head_dim": 8}, "vision_config": seeing}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **sizes, **settings)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
