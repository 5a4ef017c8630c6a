"""A batch that is computed in parts keeps less in memory, and trains as a whole one does."""

import numpy as np
import pytest
import torch
import toys
from hypothesis import given, strategies
from safetensors.torch import load_file

import unshortcut
from unshortcut.training import trainer
from unshortcut.training.fit import EncodedTrainer

pytestmark = pytest.mark.slow

MINILM = trainer.Footprint(units=27_648, heads=72)


@given(strategies.lists(strategies.integers(0, 512), min_size=1, max_size=64))
def test_every_row_is_in_one_part_and_every_part_fits(lengths):
    lengths = np.array(lengths)
    divided = MINILM.divide(lengths)
    assert sorted(np.concatenate(divided)) == list(range(len(lengths)))
    assert all(len(part) * MINILM.of_rows(lengths[part]).max() <= trainer._MOST_BYTES for part in divided)


def test_a_long_row_does_not_pad_the_others_and_similar_ones_stay_together():
    assert [part.tolist() for part in MINILM.divide(np.array([20, 21, 400, 22]))] == [[2], [3, 1, 0]]
    assert len(MINILM.divide(np.arange(32) % 5 + 25)) == 1


def train_classifier(request, out):
    options = request.getfixturevalue("options") | {"max_rows": 96, "method": "learned-mixin", "baseline": False}
    data = request.getfixturevalue("tickets") / "ordinary.csv"
    unshortcut.train(data, out=out, **options | {"max_steps": 3, "dropout": False})


def train_generator(request, out):
    model, judge = (toys.save_model(out.parent / kind, kind) for kind in ("bart", "roberta"))
    quick = {"judged_inputs": 2, "beams": 1, "warm_up": 0, "max_steps": 3, "dropout": False, "learning_rate": 1e-3}
    unshortcut.generator.train(toys.pairs(100), model=model, judge=judge, method="implicit", alpha=30, out=out, **quick)


def train_captioner(request, out):
    model, quick = request.getfixturevalue("image_model"), {"max_steps": 3, "dropout": False, "beams": 1, "width": 32}
    unshortcut.captioner.train(toys.pictures(80), model=model, method="mle", negatives=None, out=out, **quick)


@pytest.mark.parametrize("train", [train_classifier, train_generator, train_captioner])
def test_small_parts_keep_far_less_and_give_the_same_weights(train, request, tmp_path, monkeypatch):
    compute_loss, kept = EncodedTrainer.compute_loss, []

    def counting(*args, **kwargs):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: sizes.append(each.numel()) or each, lambda each: each
        ):
            loss = compute_loss(*args, **kwargs)
        kept.append(sum(sizes))
        return loss

    def run(name):
        kept.clear()
        monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / f"cache-{name}"))
        train(request, tmp_path / name)
        return load_file(tmp_path / name / "model" / "model.safetensors"), max(kept)

    monkeypatch.setattr(EncodedTrainer, "compute_loss", counting)
    whole, kept_when_whole = run("whole")
    monkeypatch.setattr(trainer, "_MOST_BYTES", 2e5)
    divided, kept_when_divided = run("divided")

    assert kept_when_divided < kept_when_whole / 3
    # Adam makes a step even of a gradient that is only rounding error, so a few weights may differ.
    differences = torch.cat([(whole[name] - divided[name]).abs().ravel() for name in whole])
    assert differences.quantile(0.98) < 1e-6
