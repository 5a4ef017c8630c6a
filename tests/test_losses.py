import math

import numpy as np
import pytest
import torch
import toys

from unshortcut import losses
from unshortcut.debiasing import find_method


@pytest.fixture
def batch():
    torch.manual_seed(0)
    logits = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    return logits, torch.randn(6, 3, dtype=torch.float64).log_softmax(-1), torch.tensor([0, 1, 2, 0, 1, 2])


def test_product_of_experts_is_the_renormalised_product(batch):
    logits, shortcut, labels = batch
    product = logits.softmax(-1) * shortcut.exp()
    expected = -(product[range(6), labels] / product.sum(-1)).log()
    torch.testing.assert_close(losses.product_of_experts(logits, shortcut, labels), expected)
    torch.testing.assert_close(losses.drift(logits, shortcut + torch.arange(6.0)[:, None], labels), expected)


def test_learned_mixin_runs_from_plain_training_to_the_product(batch):
    logits, shortcut, labels = batch
    closed = losses.learned_mixin(logits, shortcut, labels, torch.zeros(6), entropy_weight=0.5)
    torch.testing.assert_close(closed, -logits.log_softmax(-1)[range(6), labels] + 0.5 * math.log(3))
    entropy = torch.distributions.Categorical(logits=shortcut).entropy()
    opened = losses.learned_mixin(logits, shortcut, labels, torch.ones(6))
    torch.testing.assert_close(opened, losses.product_of_experts(logits, shortcut, labels) + 0.03 * entropy)


def test_gradients_match_finite_differences_and_spare_the_shortcut_model(batch):
    logits, shortcut, labels = batch
    gate = torch.rand(6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda z, g: losses.learned_mixin(z, shortcut, labels, g), (logits, gate))
    losses.product_of_experts(logits, shortcut.requires_grad_(), labels).sum().backward()
    assert shortcut.grad is None


@pytest.mark.parametrize("method", ["poe", "inverse-reweight"])
def test_easing_in_starts_as_plain_training_and_ends_as_the_method(batch, method):
    logits, shortcut, labels = batch
    given = shortcut.exp().numpy(), labels.numpy(), "train"
    eased, full = (find_method(method)(toys.problem(*given, ease_in=steps)) for steps in (10, 0))
    rows = torch.arange(6)
    torch.testing.assert_close(
        eased.loss(logits, labels, rows), -logits.log_softmax(-1)[rows, labels], check_dtype=False
    )
    eased.step = 11
    torch.testing.assert_close(eased.loss(logits, labels, rows), full.loss(logits, labels, rows))


def test_a_probability_of_zero_gives_finite_losses_and_gradients():
    logits, gate = torch.zeros(2, 2, requires_grad=True), torch.tensor([0.0, 1.0], requires_grad=True)
    shortcut, labels = torch.tensor([[1.0, 0.0]] * 2).log(), torch.tensor([0, 1])
    weights = losses.inverse_weights(shortcut, labels)
    total = (
        losses.product_of_experts(logits, shortcut, labels)
        + losses.learned_mixin(logits, shortcut, labels, gate)
        + losses.inverse_reweight(logits, weights, labels)
    )
    total.sum().backward()
    assert all(each.isfinite().all() for each in (total, logits.grad, gate.grad))
    assert weights[1] / weights[0] == pytest.approx(50)


@pytest.mark.parametrize("method", ["poe", "inverse-reweight"])
@pytest.mark.parametrize(("prior", "shares"), [("train", [0.75, 0.25]), ("uniform", [0.5, 0.5])])
def test_a_model_that_sees_only_the_shortcut_learns_the_prior_and_nothing_else(method, prior, shares):
    cue = np.repeat([0, 0, 1, 1], [90, 10, 60, 40])
    labels = np.repeat([0, 1, 0, 1], [90, 10, 60, 40])
    objective = find_method(method)(toys.problem(np.array([[0.9, 0.1], [0.6, 0.4]])[cue], labels, prior))
    logits_by_cue = torch.zeros(2, 2, requires_grad=True)
    optimiser = torch.optim.SGD([logits_by_cue], lr=2)
    for _ in range(300):
        optimiser.zero_grad()
        objective.loss(logits_by_cue[cue], torch.tensor(labels), torch.arange(200)).mean().backward()
        optimiser.step()
    np.testing.assert_allclose(logits_by_cue.detach().softmax(-1), [shares, shares], atol=2e-3)


_TWO, _BOTH = torch.ones(2), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("temperature", lambda: losses.gumbel_softmax(_TWO, _TWO, temperature=0)),
        ("temperature", lambda: losses.gumbel_softmax(_TWO, _TWO, temperature=-1)),
        ("temperature", lambda: losses.gumbel_softmax(_TWO, _TWO, temperature=math.nan)),
        ("count", lambda: losses.other_treatments(torch.tensor([0]), 1)),
        ("floor", lambda: losses.inverse_weights(torch.tensor([[1.0, 0.0]] * 2).log(), _BOTH, floor=0)),
        ("rounds", lambda: losses.treatment_distances(torch.eye(2), _BOTH, 2, rounds=0)),
        ("sharpness", lambda: losses.treatment_distances(torch.eye(2), _BOTH, 2, sharpness=-1)),
        ("shares", lambda: losses.implicit_cmle(_TWO, _TWO[0], _BOTH, torch.tensor([1.0, 0.0]))),
        ("shares", lambda: losses.explicit_cmle(_TWO, _TWO, _BOTH, torch.tensor([1.0, 0.0]))),
    ],
)
def test_an_argument_that_leaves_a_loss_undefined_is_named(argument, call):
    with pytest.raises(ValueError, match=f"`{argument}` must be"):
        call()


def test_a_treatment_that_does_not_occur_may_have_no_share():
    found = losses.implicit_cmle(_TWO, torch.tensor(0.0), _BOTH, torch.tensor([0.25, 0.5, 0.0]))
    assert found.tolist() == [4, 2]
