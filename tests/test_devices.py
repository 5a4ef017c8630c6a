"""What GPUs and their launchers do differently, with stand-ins on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from torch import nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainingArguments

import unshortcut
from unshortcut import losses
from unshortcut.core import processes
from unshortcut.core.settings import Counterfactual, ModelChoice, Schedule
from unshortcut.generation.objectives import Implicit
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.models.encoded import Features, HeadAlone
from unshortcut.tasks.targets import OneOf
from unshortcut.training.fit import FitEnvironment, fit
from unshortcut.training.objective import Objective
from unshortcut.training.validation import ByAccuracy


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_loss_takes_numpys_probabilities_to_the_device_of_the_logits(dtype):
    logits, labels = torch.zeros(4, 2, dtype=dtype, device="meta"), torch.zeros(4, dtype=torch.long, device="meta")
    shortcut = torch.tensor(np.full((4, 2), 0.5)).log()
    for loss in (
        losses.product_of_experts(logits, shortcut, labels),
        losses.learned_mixin(logits, shortcut, labels, torch.ones(4, device="meta")),
        losses.inverse_reweight(logits, shortcut[:, 0].exp(), labels),
    ):
        assert (loss.device.type, loss.dtype, loss.shape) == ("meta", torch.float32, (4,))


class InThreads(nn.Module):
    """As DataParallel: each half of a batch runs in a thread, with the module's hooks. The second half ends first."""

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, **inputs):
        def half(which):
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self.module, **{name: x.chunk(2)[which] for name, x in inputs.items()}).result()

        second, first = half(1), half(0)
        return {"logits": torch.cat([first["logits"], second["logits"]])}


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
@pytest.mark.parametrize(("method", "edits"), [("learned-mixin", None), ("learned-mixin", "typos"), ("poe", "typos")])
def test_a_batch_that_is_divided_among_threads_gives_the_same_weights(text_model, tmp_path, kind, method, edits):
    frame = toys.pairs(64)
    folder = text_model if kind == "bert" else toys.save_decoder(tmp_path / "model", num_labels=3)
    tokenizer, labels = AutoTokenizer.from_pretrained(folder), pd.factorize(frame["label"], sort=True)[0]
    tokenizer.pad_token, tokenizer.model_max_length = tokenizer.pad_token or tokenizer.eos_token, 48
    rows = [
        {**tokenizer(row.premise, row.hypothesis, truncation=True), "labels": labels[row.Index]}
        for row in frame.itertuples()
    ]

    def trained(wrap):
        torch.manual_seed(0)
        model = AutoModelForSequenceClassification.from_pretrained(
            folder, num_labels=3, pad_token_id=tokenizer.pad_token_id
        )
        for layer in model.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0
        objective = unshortcut.objective(frame, "only:hypothesis", method=method, edits=edits, tokenizer=tokenizer)
        arguments = TrainingArguments(
            tmp_path, max_steps=3, optim="sgd", learning_rate=0.1, save_strategy="no", use_cpu=True
        )
        trainer = unshortcut.Trainer(
            model, arguments, train_dataset=rows, processing_class=tokenizer, objective=objective
        )
        trainer._wrap_model = wrap
        trainer.train()
        return model.state_dict() | objective.state_dict()

    whole = trained(lambda model: model)
    torch.testing.assert_close(trained(InThreads), whole, atol=1e-5, rtol=1e-4)
    assert method == "poe" or any("gate.weight" in name and each.any() for name, each in whole.items())


@pytest.mark.parametrize(("precision", "dtype"), [("fp32", torch.float32), ("bf16", torch.bfloat16)])
@pytest.mark.parametrize("launcher", ["no", "bf16"])
def test_a_launchers_precision_does_not_override_the_runs(monkeypatch, launcher, precision, dtype):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launcher)
    network, seen = HeadAlone(nn.Linear(2, 2)), []
    network.head.register_forward_hook(lambda _, __, logits: seen.append(logits.dtype))
    features, labels = Features(np.eye(2)), np.arange(2)
    fit(
        network,
        features,
        labels,
        objective=Objective(),
        validation=ByAccuracy(features, OneOf.of(("a", "b"), labels)),
        schedule=Schedule(epochs=1, learning_rate=0.1, precision=precision),
        seed=0,
        environment=FitEnvironment(device=torch.device("cpu")),
    )
    assert seen[0] == dtype


@pytest.mark.parametrize(("has_gpu", "backends"), [(True, {"cpu": "gloo", "cuda": "nccl"}), (False, {"cpu": "gloo"})])
def test_processes_that_meet_before_the_device_is_chosen_leave_gpus_to_nccl(monkeypatch, has_gpu, backends):
    started = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "init_process_group", started.append)
    monkeypatch.setattr(torch.distributed, "all_gather_object", lambda *_: None)
    processes.wait()
    assert backends.items() <= torch.distributed.BackendConfig(*started).get_device_backend_map().items()


def test_the_implicit_objective_asks_for_no_attention_that_mps_lacks(tmp_path, monkeypatch):
    """There, attention with dropout raises unless a gradient is wanted."""
    toys.edit_json(toys.save_model(tmp_path, "bart") / "config.json", attention_dropout=0.1)
    generator = TextGenerator.new(ModelChoice(name=str(tmp_path)), ["a", "b"], ["a cat"], seed=0).train()
    attention, calls = functional.scaled_dot_product_attention, []

    def watched(query, *args, **options):
        calls.append((options["dropout_p"], query.requires_grad))
        return attention(query, *args, **options)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", watched)
    objective = Implicit(
        Counterfactual(method="implicit", alpha=1, estimator="gumbel", warm_up=0, balanced=False), torch.ones(2) / 2
    )
    objective.prepare(generator, rows=2)
    batch = {**generator.tokenizer(["a cat"], return_tensors="pt"), "labels": torch.zeros(1)}
    objective.begin_update([batch, batch])
    assert set(calls) == {(0.1, True)}
