import copy

import numpy as np
import pytest
import torch
import toys
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, DistilBertConfig, TrainingArguments

import unshortcut
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.debiasing import find_method
from unshortcut.models import new_classifier
from unshortcut.models.encoded import Features, HeadAlone
from unshortcut.models.speed import faster, first_token_only_in_last_layer
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.targets import OneOf
from unshortcut.training.fit import Batches, FitEnvironment, fit
from unshortcut.training.validation import ByAccuracy

CPU = torch.device("cpu")


@pytest.fixture
def train(text_model, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(26) % 3
    rows = [{"input_ids": rng.integers(5, 50, 8).tolist(), "labels": int(label), "unused": "x"} for label in labels]
    problem = toys.problem(rng.dirichlet(np.ones(3), 26), labels, "train")

    def run(method, batch_size, accumulation, rows=rows):
        torch.manual_seed(0)
        no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        model = AutoModelForSequenceClassification.from_pretrained(text_model, num_labels=3, **no_dropout)
        arguments = TrainingArguments(
            tmp_path,
            per_device_train_batch_size=batch_size,
            gradient_accumulation_steps=accumulation,
            num_train_epochs=1,
            optim="sgd",
            learning_rate=0.5,
            max_grad_norm=0,
            save_strategy="no",
            use_cpu=True,
        )
        objective = find_method(method)(problem)
        unshortcut.Trainer(model, arguments, train_dataset=rows, objective=objective).train()
        return model.state_dict(), objective

    run.rows = rows
    return run


@pytest.mark.parametrize("method", ["poe", "inverse-reweight", "learned-mixin"])
def test_one_batch_of_16_is_four_of_4_even_when_the_last_is_short(train, method):
    (whole, objective), (in_parts, _) = train(method, 16, 1), train(method, 4, 4)
    torch.testing.assert_close(whole, in_parts, atol=1e-5, rtol=1e-4)
    assert whole["classifier.bias"].abs().max() > 1e-3
    assert not any("gate" in name for name in whole)
    assert method != "learned-mixin" or objective.gate.weight.abs().max() > 1e-4


def test_an_objective_for_other_rows_is_refused(train):
    with pytest.raises(unshortcut.InputError, match="same rows in the same order"):
        train("poe", 16, 1, rows=train.rows[1:] + train.rows[:1])
    with pytest.raises(unshortcut.InputError, match="made for 26 rows"):
        train("poe", 16, 1, rows=train.rows[1:])


def test_batches_have_similar_lengths_cover_every_row_and_change_each_epoch():
    encoded = Features(np.zeros((1003, 1)))
    encoded.lengths = np.random.default_rng(0).integers(5, 100, 1003)
    batches = Batches(encoded, np.zeros(1003), batch_size=16, seed=0)
    first = list(batches)
    lengths = encoded.lengths[first].reshape(-1, 16)
    assert set(first) == set(range(1003))
    assert lengths.max(axis=1).sum() * 16 < 1.03 * lengths.sum()
    batches.start_epoch(1)
    assert list(batches) != first


@pytest.mark.parametrize(("after_step", "expected"), [(0, (4, 12)), (4, (8, 16))])
def test_training_stops_early_and_keeps_the_best_epoch(after_step, expected):
    features, labels = Features(np.tile(np.eye(2), (16, 1))), np.arange(32) % 2
    network = HeadAlone(torch.nn.Linear(2, 2))
    result, logits = fit(
        network,
        features,
        labels,
        objective=unshortcut.Objective(),
        validation=ByAccuracy(features, OneOf.of("ab", 1 - labels), after_step=after_step),
        schedule=Schedule(epochs=20, learning_rate=0.3, batch_size=8, patience=2),
        seed=0,
        environment=FitEnvironment(title="", device=CPU),
    )
    assert (result.best_step, result.steps) == expected
    np.testing.assert_allclose(network(**features.batch(np.arange(32)))["logits"].detach(), logits, atol=1e-6)


def test_a_new_head_is_enlarged_and_centred_and_a_trained_one_is_left(text_model, run):
    inputs = [["my refund is wrong", "hello", "the parcel and the box", "login error"]]
    for name, is_new in ((text_model, True), (run.path / "model", False)):
        classifier = new_classifier(ModelChoice(name=str(name)), Text(), list(run.results.classes), seed=0)
        before = classifier.logits(inputs, CPU)
        classifier.scale_new_head(classifier.encode(inputs, CPU), CPU)
        expected = 10 * (before - before.mean(axis=0)) if is_new else before
        np.testing.assert_allclose(classifier.logits(inputs, CPU), expected, atol=1e-5)


def test_symmetric_pairs_are_swapped_in_training_only(text_model):
    classifier = new_classifier(ModelChoice(name=str(text_model)), Text(), ["a", "b"], seed=0)
    encoded = classifier.encode([["refund"] * 2, ["parcel"] * 2], CPU, swap=True)

    def shown(draws):
        return classifier.preprocessor.batch_decode(
            encoded.batch(np.arange(2), draws)["input_ids"], skip_special_tokens=True
        )

    assert shown(np.array([4, 7])) == ["refund parcel", "parcel refund"]
    assert shown(None) == ["refund parcel"] * 2


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_the_trimmed_last_layer_gives_the_plain_models_gradients(text_model, attention):
    plain = AutoModelForSequenceClassification.from_pretrained(text_model, attn_implementation=attention).double()
    torch.manual_seed(0)
    for parameter in plain.parameters():
        parameter.data.normal_(std=0.3)
    first_token_only_in_last_layer(trimmed := copy.deepcopy(plain))
    batch = {"input_ids": torch.arange(10).view(2, 5), "attention_mask": torch.tensor([[1] * 5, [1, 1, 0, 0, 0]])}
    losses = [network(**batch, labels=torch.tensor([0, 1])).loss for network in (trimmed, plain)]
    gradients = [
        torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        for loss, network in zip(losses, (trimmed, plain), strict=True)
    ]
    torch.testing.assert_close(*gradients)
    assert trimmed.bert(**batch).last_hidden_state.shape[1] == 1


def test_distilberts_trimmed_last_layer_gives_the_plain_logits():
    config = DistilBertConfig(vocab_size=10, dim=16, hidden_dim=16, n_layers=2, n_heads=2, initializer_range=0.3)
    plain = AutoModelForSequenceClassification.from_config(config).eval()
    first_token_only_in_last_layer(trimmed := copy.deepcopy(plain))
    batch = {"input_ids": torch.arange(10).view(2, 5), "attention_mask": torch.tensor([[1] * 5, [1, 1, 0, 0, 0]])}
    torch.testing.assert_close(trimmed(**batch).logits, plain(**batch).logits)
    assert trimmed.distilbert(**batch).last_hidden_state.shape[1] == 1


def test_cheap_dropout_is_dropout():
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 5, 4).expand(3, 20_000, 2, 5, 4)
    mask = torch.tensor([True, True, True, False, False])[None]
    with faster(torch.device("cpu")):
        dropped = torch.nn.Dropout(0.1)(torch.ones(400_000))
        attended = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=0.1)
    assert (dropped.view(-1, 4) == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.004)
    assert dropped.mean() == pytest.approx(1, abs=0.003)
    plain = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=0.1)
    torch.testing.assert_close(attended.mean(0), plain.mean(0), atol=0.03, rtol=0)
    torch.testing.assert_close(attended.std(0), plain.std(0), atol=0.03, rtol=0)
