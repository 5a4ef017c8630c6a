"""A batch that is computed twice to save memory trains as any other does."""

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForSequenceClassification

import unshortcut
from unshortcut.models import memory, speed

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
MODELS = {
    "bert": SIZES | {"intermediate_size": 32},
    "gpt2": SIZES | {"bos_token_id": 2},
    "bart": SIZES | {"decoder_layers": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
}


def backward_pass(network, rows, length):
    """The gradients, and how many numbers were kept for them."""
    torch.manual_seed(0)
    tokens, kept = torch.randint(3, 20, (rows, length)).index_fill(1, torch.tensor(length - 1), 2), []

    def keep(tensor):
        kept.append(tensor.numel())
        return tensor

    with (
        torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor),
        speed.faster(tokens.device),
        memory.sparing(network, {"input_ids": tokens}),
    ):
        loss = network(input_ids=tokens).logits.square().sum()
    return torch.autograd.grad(loss, list(network.parameters())), sum(kept)


@pytest.mark.parametrize("kind", MODELS)
def test_a_large_batch_keeps_far_less_and_has_the_same_gradients(kind, monkeypatch):
    config = AutoConfig.for_model(kind, vocab_size=20, pad_token_id=1, eos_token_id=2, **MODELS[kind])
    network = AutoModelForSequenceClassification.from_config(config).train()
    spared, kept_when_spared = backward_pass(network, 130, 64)
    monkeypatch.setattr(memory, "_TOKENS_KEPT_WHOLE", 130 * 64)
    whole, kept_when_whole = backward_pass(network, 130, 64)

    torch.testing.assert_close(spared, whole)
    assert kept_when_spared < kept_when_whole / 4


def test_training_gives_the_same_weights(tickets, options, tmp_path, monkeypatch):
    def weights(name):
        monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / f"cache-{name}"))
        given = options | {"max_rows": 96, "epochs": 2, "method": "learned-mixin"}
        unshortcut.train(tickets / "ordinary.csv", out=tmp_path / name, **given)
        return load_file(tmp_path / name / "model" / "model.safetensors")

    whole, second_passes = weights("whole"), []
    monkeypatch.setattr(memory, "_TOKENS_KEPT_WHOLE", 0)
    monkeypatch.setattr(memory, "faster", lambda device: second_passes.append(device) or speed.faster(device))

    torch.testing.assert_close(weights("spared"), whole, atol=0, rtol=0)
    assert second_passes
