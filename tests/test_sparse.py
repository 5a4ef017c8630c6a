"""Sparse updates of the word embeddings, and the choice of them and of bf16."""

import copy
import json

import pytest
import torch
import toys
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModelForSeq2SeqLM

import unshortcut
from unshortcut.core.settings import Schedule
from unshortcut.models import devices
from unshortcut.training import optimisers
from unshortcut.training.objective import Objective

CPU, USUAL = torch.device("cpu"), Schedule(epochs=1, learning_rate=1e-4)


@pytest.mark.parametrize("is_sparse", [True, False])
def test_it_is_torchs_adamw_without_momentum_for_the_table(is_sparse):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Embedding(50, 4), nn.Linear(4, 2))
    ours = copy.deepcopy(plain)
    ours[0].sparse = is_sparse
    table = {"params": [plain[0].weight], "betas": (0.0, 0.9), "weight_decay": 0}
    theirs = torch.optim.AdamW([table, {"params": plain[1].parameters()}], lr=0.1, betas=(0.9, 0.9))
    mine = optimisers.SparseAdamW([{"params": list(ours.parameters())}], table=ours[0].weight, lr=0.1, betas=(0.9, 0.9))
    for words in torch.randint(50, (40, 6)):
        for network in (plain, ours):
            network.zero_grad()
            network(words).square().sum().backward()
        norms = nn.utils.clip_grad_norm_(plain.parameters(), 0.5), optimisers.clip_gradients(ours, 0.5)
        torch.testing.assert_close(*norms, atol=1e-4, rtol=1e-4)
        theirs.step()
        mine.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


def test_embeddings_that_are_also_the_output_layer_stay_dense(tmp_path, monkeypatch):
    monkeypatch.setattr(optimisers, "_LEAST_ENTRIES", 0)
    network = AutoModelForSeq2SeqLM.from_pretrained(toys.save_model(tmp_path, "bart", [f"w{n}" for n in range(99)]))
    assert optimisers.large_word_table(network) is None
    assert optimisers.large_word_table(network.model) is network.model.shared.weight


@pytest.mark.parametrize(
    ("features", "width", "precision"),
    [
        (["avx512_f", "avx512_bf16"], 2000, "bf16"),
        (["amx_bf16"], 2000, "bf16"),
        (["avx512_f"], 2000, "fp32"),
        (["amx_bf16"], 64, "fp32"),
    ],
)
def test_bf16_is_chosen_for_a_large_network_on_a_processor_that_has_it(monkeypatch, features, width, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    network = nn.Sequential(nn.Embedding(30_000, width, device="meta"), nn.Linear(width, width, device="meta"))
    chosen = optimisers.suited(USUAL, network, CPU)
    assert (chosen.precision, chosen.optimizer) == (precision, "sparse-adamw")


def test_a_run_keeps_its_precision_and_optimiser_on_another_machine(tickets, options, tmp_path, monkeypatch):
    given = options | {"max_rows": 64, "max_steps": 2, "baseline": False}
    loss, seen = Objective.forward, set()

    def watching(self, model, *args):
        with model.classifier.register_forward_hook(lambda _, __, logits: seen.add(logits.dtype)):
            return loss(self, model, *args)

    def train(name, **more):
        seen.clear()
        schedule = unshortcut.train(tickets / "ordinary.csv", out=tmp_path / name, **given, **more).settings["schedule"]
        return schedule["precision"], schedule["optimizer"], *seen

    monkeypatch.setattr(Objective, "forward", watching)
    with monkeypatch.context() as other_machine:
        for module in (optimisers, devices):
            other_machine.setattr(module, "has_bf16", lambda _: True)
        other_machine.setattr(optimisers, "_LEAST_WEIGHTS_FOR_BF16", 0)
        other_machine.setattr(optimisers, "_LEAST_ENTRIES", 0)
        assert train("run") == ("bf16", "sparse-adamw", torch.bfloat16)
        assert train("plain", precision="fp32") == ("fp32", "sparse-adamw", torch.float32)
    assert {each.dtype for each in load_file(tmp_path / "run/model/model.safetensors").values()} == {torch.float32}

    (tmp_path / "run" / "results.json").unlink()
    assert train("run") == ("bf16", "sparse-adamw")
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["schedule"]["precision"] == "bf16"
