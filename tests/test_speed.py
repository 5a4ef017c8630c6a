"""Each faster kernel computes what the plain one does, and no core waits for nothing."""

import operator
import queue
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from unshortcut.models import cores, speed
from unshortcut.models.encoded import Features, map_rows
from unshortcut.models.images import Pixels
from unshortcut.training.fit import Batches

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


def test_the_next_pictures_are_decoded_while_the_network_works():
    decoded = threading.Semaphore(0)

    class Picture:
        def __init__(self, shade):
            self.shade = shade

        def open(self):
            decoded.release()
            return self.shade

    def network(batch):
        # Each batch is one picture, and waits here for the one after it.
        assert batch["pixel_values"].item() == 4 or decoded.acquire(timeout=30)
        return batch["pixel_values"]

    pixels = Pixels(list(map(Picture, range(5))), torch.tensor, side=1000, augment=False)
    pixels.expect(np.array([0]))
    decoded.acquire()
    assert map_rows(torch.nn.Identity(), pixels, CPU, network, "").tolist() == [0, 1, 2, 3, 4]
    assert not decoded.acquire(blocking=False)


def test_training_announces_each_batch_before_it_asks_for_it():
    encoded, announced = Features(np.zeros((12, 1))), []
    encoded.expect = lambda rows, draws: announced.append(rows.tolist())
    batches = Batches(encoded, np.zeros(12), 4, seed=0)
    order = np.reshape(list(batches), (3, 4)).tolist()
    for rows in order:
        batches.collate(rows)
    assert announced == order[1:]


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="only Linux says how long a thread has queued")
def test_spare_threads_are_kept_only_while_the_cores_are_busy(monkeypatch):
    queued, events = iter([0, 0, 5, 10, 10]), queue.Queue()

    def hold(stop):
        events.put(("held", operator.length_hint(queued)))
        stop.wait()
        events.put(("freed", operator.length_hint(queued)))

    assert cores._seconds_queued() > 0
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(cores, "_SECONDS", 0.05)
    monkeypatch.setattr(cores, "_seconds_queued", lambda: next(queued, 10))
    monkeypatch.setattr(cores, "_spare_teams", lambda: 1)
    monkeypatch.setattr(cores, "_hold_a_team", hold)
    with cores.giving_way():
        (first, readings_left), last = events.get(timeout=30), events.get(timeout=30)
    assert (first, readings_left <= 2, last) == ("held", True, ("freed", 0))
    assert events.empty()
