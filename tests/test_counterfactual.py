"""CMLE's maths, against POT, finite differences and exact enumeration."""

from functools import partial
from itertools import product

import numpy as np
import ot
import pytest
import torch
import toys
from torch.nn.functional import cross_entropy

from unshortcut import losses
from unshortcut.core.settings import Counterfactual, ModelChoice
from unshortcut.generation.decoding import Decoding, write
from unshortcut.generation.generator import PADDING, Written, allowed, log_likelihood, sample
from unshortcut.generation.objectives import Critic, TextCritic, objective_for
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader
from unshortcut.losses.transport import sinkhorn_plans
from unshortcut.models.encoded import Features
from unshortcut.training.fit import Batches

pytestmark = pytest.mark.slow

TREATMENTS = torch.tensor([0, 0, 0, 1, 1, 2, 0, 1, 0, 0])


@pytest.fixture
def states():
    return torch.randn(10, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def pot_distance(states, treatment, solve):
    costs = ot.dist(*(states[(treatment == TREATMENTS) == side].numpy() for side in (True, False)), metric="euclidean")
    return float((solve(*map(ot.unif, costs.shape), costs) * costs).sum())


def test_sinkhorn_agrees_with_pot_and_tends_to_the_exact_distance(states):
    def entropic(source, target, costs):
        return ot.sinkhorn(source, target, costs, costs.mean() / 10, stopThr=1e-13, numItermax=10_000)

    for options, solve, tolerance in [
        ({"rounds": 2000}, entropic, 1e-8),
        ({}, entropic, 0.02),
        ({"sharpness": 300, "rounds": 3000}, ot.emd, 0.01),
    ]:
        expected = [pot_distance(states, treatment, solve) for treatment in range(3)]
        np.testing.assert_allclose(losses.treatment_distances(states, TREATMENTS, 3, **options), expected, tolerance)


def test_the_gradient_is_that_of_the_cost_under_a_fixed_plan(states):
    plans = sinkhorn_plans(torch.cdist(states, states), torch.arange(3)[:, None] == TREATMENTS).numpy().sum(axis=0)

    def cost(points):
        return (plans * np.linalg.norm(points[:, None] - points, axis=-1)).sum()

    steps = 1e-6 * np.eye(40).reshape(40, 10, 4)
    expected = [(cost(states.numpy() + step) - cost(states.numpy() - step)) / 2e-6 for step in steps]
    losses.treatment_distances(states.requires_grad_(), TREATMENTS, 3).sum().backward()
    np.testing.assert_allclose(states.grad.flatten(), expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("points", "treatments", "expected"),
    [
        ([1, 2], [0, 0], [0, 0, 0]),
        ([1], [2], [0, 0, 0]),
        ([1, 1, 1], [0, 1, 1], [0, 0, 0]),
        ([0, 0], [0, 1], [0, 0, 0]),
        ([0, 2.0**100], [0, 1], [2.0**100, 2.0**100, 0]),
        ([0, 1, 2**20], [0, 1, 1], [2**19 + 0.5, 2**19 + 0.5, 0]),
    ],
)
def test_odd_groups_give_finite_values_and_gradients(points, treatments, expected, dtype):
    states, treatments = torch.tensor(points, dtype=dtype)[:, None].requires_grad_(), torch.tensor(treatments)
    distances = losses.treatment_distances(states, treatments, 3)
    np.testing.assert_allclose(distances.detach(), expected, rtol=1e-4)
    imbalance = losses.imbalance(states, treatments, torch.full((3,), 1 / 3))
    (distances.sum() + imbalance).backward()
    assert imbalance.isfinite()
    assert states.grad.isfinite().all()


def test_imbalance_ignores_scale_and_shift_and_grows_with_separation(states):
    shares = TREATMENTS.bincount() / 10
    plain = losses.imbalance(states, TREATMENTS, shares)
    assert losses.imbalance(states / 1000 + 7, TREATMENTS, shares) == pytest.approx(plain)
    assert losses.imbalance(states + 5 * TREATMENTS[:, None], TREATMENTS, shares) > 1.2 * plain


def test_reparameterisation_gives_the_gradient_of_the_expectation():
    torch.manual_seed(0)
    mean, scale = torch.tensor(1.5, requires_grad=True), torch.tensor(0.5, requires_grad=True)
    losses.reparameterise(mean.expand(100_000), scale).square().mean().backward()
    assert (mean.grad, scale.grad) == pytest.approx((3, 1), abs=0.03)


def test_balanced_batches_give_each_treatment_its_turn():
    labels = np.repeat([0, 1, 2], [80, 15, 5])
    batches = np.reshape(list(Batches(Features(np.zeros((100, 1))), labels, 12, 0, balanced=True)), (-1, 12))
    assert {tuple(np.bincount(labels[batch])) for batch in batches} == {(4, 4, 4)}


def generator_of(folder, kind, words=toys.WORDS, targets=("the cat is here",)):
    choice = ModelChoice(name=str(toys.save_model(folder, kind, words)))
    return TextGenerator.new(choice, ["yes", "no", "maybe"], targets, seed=0).eval()


def gradient_of(generator, loss):
    parts = torch.autograd.grad(loss, list(generator.parameters()), allow_unused=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_the_likelihood_is_that_of_transformers_summed_over_tokens(tmp_path, kind):
    generator = generator_of(tmp_path, kind)
    batch = generator.triples(["a cat", "a dog naps"], np.array([2, 0]), ["the cat is gone", "dog"]).batch(np.arange(2))
    ours = generator(**batch)["nll"]
    for row in range(2):
        target = batch["targets"][row][batch["targets"][row] != PADDING]
        given = torch.cat([generator.prompt(batch["treatments"])[row], target[:-1]])[None]
        source = batch["input_ids"][row][batch["attention_mask"][row] == 1][None]
        labels = torch.cat([torch.tensor([PADDING]), target])[None]
        theirs = generator.network(input_ids=source, decoder_input_ids=given, labels=labels)
        assert ours[row].item() == pytest.approx(theirs.loss.item() * len(target), rel=1e-4)
        assert ours[row].item() == pytest.approx(losses.sequence_nll(theirs.logits, labels).item(), rel=1e-4)


class BagOfWords(Critic):
    def __init__(self, words):
        self.embedding = torch.nn.Embedding(words, 3)

    def logits(self, rows, written):
        return (written.embedded(self.embedding) * written.real[..., None]).sum(dim=1)


def explicit(generator, critic, estimator):
    settings = Counterfactual(method="explicit", alpha=1, estimator=estimator, warm_up=0, balanced=False)
    objective = objective_for(settings, np.arange(3), critic)
    objective.prepare(generator, 3)
    return objective


@pytest.mark.parametrize(
    ("estimator", "bf16", "least_cosine"),
    [("reinforce", False, 0.995), ("reinforce", True, 0.995), ("gumbel", False, 0.9), ("straight-through", False, 0.9)],
)
def test_the_critics_loss_alone_gives_the_gradient_found_by_enumeration(tmp_path, estimator, bf16, least_cosine):
    generator = generator_of(tmp_path, "bart", ["cat", "dog"], ["cat"])
    generator.network.generation_config.max_new_tokens = 2
    critic, source = BagOfWords(len(generator.tokenizer)), generator.encode(["cat dog"]).batch(np.zeros(1, dtype=int))
    end, words = generator.end, generator.tokenizer.convert_tokens_to_ids(["cat", "dog"])
    # Gumbel-softmax cannot see how a token changes the later ones, so here the end costs what a text does on average.
    critic.embedding.weight.data[[*words, end]] = torch.tensor([[0, 1, 0], [0, -1, 0.5], [0, 0, 0]])
    every_text = torch.tensor([[end, PADDING], *product(words, [*words, end])])

    def asking(rows):
        return generator.read(**source)[torch.zeros(rows, dtype=int)], torch.ones(rows, dtype=int)

    logits = allowed(generator, generator.token_logits(*asking(7), every_text))
    chances = log_likelihood(logits, every_text).exp()
    expected = chances @ cross_entropy(critic.logits(None, Written(every_text)), asking(7)[1], reduction="none")
    objective = explicit(generator, critic, estimator)
    objective.mixed_precision = partial(torch.autocast, "cpu", torch.bfloat16, enabled=bf16)
    estimate = objective.critic_loss(*asking(8000), torch.zeros(8000, dtype=int)).mean()
    exact, estimated = gradient_of(generator, expected), gradient_of(generator, estimate)

    assert chances.sum().item() == pytest.approx(1)
    assert torch.cosine_similarity(exact, estimated, dim=0) > least_cosine
    if estimator != "gumbel":
        assert estimate.item() == pytest.approx(expected.item(), rel=0.03)
    if estimator == "reinforce":
        assert estimated.norm().item() == pytest.approx(exact.norm().item(), rel=0.05)


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_greedy_writing_is_that_of_transformers(tmp_path, kind):
    generator = generator_of(tmp_path, kind, ["cat", "dog", "fox"], ["cat dog fox cat dog fox cat dog"])
    for weight in generator.network.get_decoder().parameters():
        weight.data += torch.randn_like(weight)
    sources, asked = generator.encode(["cat", "dog fox fox", "fox cat", "dog"] * 3), np.arange(12) % 3
    theirs = generator.network.generate(
        **sources.batch(np.arange(12)), decoder_input_ids=generator.prompt(torch.tensor(asked)), no_repeat_ngram_size=3
    )
    ours = write(generator, sources, asked, Decoding(1), torch.device("cpu"))
    assert ours == generator.texts(theirs)
    assert len({len(text.split()) for text in ours}) > 1


def test_sampled_texts_come_from_the_likeliest_nine_tenths(tmp_path):
    generator = generator_of(tmp_path, "bart", ["cat", "dog", "fox"], ["cat"])
    generator.network.generation_config.max_new_tokens = 1
    generator.network.get_output_embeddings().weight.data.zero_()
    words = [*generator.tokenizer.convert_tokens_to_ids(["cat", "dog", "fox"]), generator.end]
    generator.network.final_logits_bias[0, words] = torch.tensor([0.69, 0.23, 0.05, 0.03]).log()
    sources = generator.encode(["cat"] * 2000)
    texts = write(generator, sources, np.zeros(2000, dtype=int), Decoding(1, seed=1), torch.device("cpu"))
    assert set(texts) == {"cat", "dog"}
    assert texts.count("cat") / 2000 == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_sampling_and_then_one_pass_equals_decoding_with_gradients_on(tmp_path, kind):
    generator = generator_of(tmp_path, kind, ["cat", "dog", "fox"], ["cat dog fox cat"])
    memory = generator.read(**generator.encode(["cat", "dog fox fox"] * 4).batch(np.arange(8)))
    asked = torch.arange(8) % 3
    tokens, noise = sample(generator, memory, asked, keep_noise=True)
    ours = losses.gumbel_softmax(allowed(generator, generator.token_logits(memory, asked, tokens)), noise)

    stepwise = []
    for row in torch.arange(8)[:, None]:
        given = generator.prompt(asked[row])
        while given[0, -1] != generator.end and given.shape[1] - 2 < generator.longest:
            logits = generator.network(**memory[row].as_arguments(), decoder_input_ids=given).logits[0, -1]
            stepwise.append(losses.gumbel_softmax(allowed(generator, logits), noise[len(stepwise)]))
            given = torch.cat([given, stepwise[-1].argmax().view(1, 1)], dim=1)
        assert given[0, 2:].tolist() == tokens[row][tokens[row] != PADDING].tolist()

    assert len(set((tokens != PADDING).sum(dim=1).tolist())) > 1
    assert not set(tokens.flatten().tolist()) & set(generator.banned)
    direction = torch.randn_like(ours)
    gradients = [
        torch.autograd.grad(
            (each * direction).sum(), generator.network.get_input_embeddings().weight, retain_graph=True
        )
        for each in (ours, torch.stack(stepwise))
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(("kind", "critic_kind"), [("t5", "t5"), ("bart", "bart"), ("bart", "roberta")])
def test_a_critic_reads_one_hot_weights_as_it_reads_the_text(tmp_path, kind, critic_kind, position):
    generator = generator_of(tmp_path / "generator", kind)
    reader = load_reader(toys.save_model(tmp_path / "critic", critic_kind), generator.treatments)
    critic = TextCritic(reader, generator, ["a cat", "a dog naps in the barn", "a hen"], position)
    tokens = generator.triples(["a"] * 3, np.arange(3), ["the cat is gone", "dog", ""]).batch(np.arange(3))["targets"]
    weights = torch.eye(len(generator.tokenizer))[tokens[tokens != PADDING]]
    rows = torch.arange(3)
    torch.testing.assert_close(critic.logits(rows, Written(tokens, weights)), critic.logits(rows, Written(tokens)))
