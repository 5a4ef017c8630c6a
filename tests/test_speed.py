"""Each faster kernel computes what the plain one does."""

import pytest
import torch
from torch.nn import functional

from unshortcut.models import speed

CPU = torch.device("cpu")


def test_cheap_dropout_drops_the_share_asked_for_and_keeps_the_mean():
    torch.manual_seed(0)
    with speed.faster(CPU):
        dropped = functional.dropout(torch.ones(999, 1001), 0.1)
        assert torch.equal(functional.dropout(torch.ones(5), 0.1, training=False), torch.ones(5))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert dropped.mean().item() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("mask", [None, torch.tensor([[True, True, False, True]]), torch.tensor([[0, -1.0, 0, 2]])])
def test_attention_is_the_same_apart_from_its_dropout(mask):
    parts = torch.randn(3, 2, 2, 4, 8)
    with speed.faster(CPU):
        ours = functional.scaled_dot_product_attention(*parts, attn_mask=mask, dropout_p=1e-9, scale=0.5)
    torch.testing.assert_close(ours, functional.scaled_dot_product_attention(*parts, attn_mask=mask, scale=0.5))


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="this build of torch has no oneDNN")
def test_the_other_linear_kernel_gives_the_same_values_and_gradients(monkeypatch):
    monkeypatch.setattr(speed, "_onednn_is_faster", lambda: True)
    parts = [torch.randn(shape, requires_grad=True) for shape in ((4, 64, 256), (300, 256), (300,))]
    with speed.faster(CPU):
        ours = functional.linear(*parts)
    plain, direction = functional.linear(*parts), torch.randn_like(ours)
    assert "OneDnn" in repr(ours.grad_fn.next_functions)
    both = [[each, *torch.autograd.grad(each, parts, direction)] for each in (ours, plain)]
    torch.testing.assert_close(*both, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("switch", "is_plain"), [("1", True), ("0", False)])
def test_the_private_operator_can_be_switched_off(monkeypatch, switch, is_plain):
    monkeypatch.setenv("UNSHORTCUT_PLAIN_KERNELS", switch)
    monkeypatch.setattr(speed, "_onednn_is_faster", lambda: True)
    monkeypatch.setattr(speed, "_times_transposed", lambda left, right, bias: torch.zeros(len(left), len(right)))
    with speed.faster(CPU):
        assert functional.linear(torch.ones(256, 256), torch.ones(300, 256)).eq(256).all() == is_plain
