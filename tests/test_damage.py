"""Damage in the cache is mended, and damage in a run is named."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification

import unshortcut
from unshortcut.generation.captions.model import Captioner
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader
from unshortcut.models import saved_classifier
from unshortcut.runs import arrays, cache
from unshortcut.runs.arrays import add, check
from unshortcut.runs.folder import saved_result, saved_validation_logits
from unshortcut.tasks.inputs import Text
from unshortcut.training.validation import KeepBest

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "fixtures" / "format-1"


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_last_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["arrays.safetensors", "checksum"])
@pytest.mark.parametrize("damage", [truncate, flip_last_bit, Path.unlink])
def test_damaged_arrays_are_computed_again_once(damage, name):
    entry, calls = cache.entry("test", 1), []

    def compute():
        calls.append(1)
        return {"values": np.arange(5.0)}

    cache.cached(entry, compute)
    damage(entry / name)
    for _ in range(2):
        assert cache.cached(entry, compute)["values"].tolist() == [0, 1, 2, 3, 4]
    assert len(calls) == 2


@pytest.mark.parametrize("damage", [truncate, flip_last_bit, Path.unlink])
def test_a_damaged_folder_is_written_again(damage):
    def write(folder):
        folder.mkdir()
        (folder / "weights").write_text("whole")

    damage(cache.cached_folder(cache.root() / "model", write) / "weights")
    assert (cache.cached_folder(cache.root() / "model", write) / "weights").read_text() == "whole"
    cache.cached_folder(cache.root() / "model", lambda _: pytest.fail("written again"))


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, capsys):
    (tmp_path / "cache").write_text("a file")
    assert cache.cached(cache.entry("test", 1), lambda: {"values": np.ones(1)})["values"] == 1
    assert "cannot be written" in capsys.readouterr().err


def test_a_damaged_baseline_is_trained_again_and_never_copied(tickets, options, tmp_path, capsys):
    def baseline(name):
        unshortcut.train(tickets / "ordinary.csv", out=tmp_path / name, max_steps=2, **options)
        was_cached = "taken from the cache" in capsys.readouterr().err
        return was_cached, contents(tmp_path / name / "models" / "baseline-seed0")

    _, first = baseline("first")
    flip_last_bit(next(cache.root().glob("baselines/*/model.safetensors")))
    was_cached, second = baseline("second")
    assert not was_cached
    assert second["model.safetensors"] == first["model.safetensors"]
    assert baseline("third") == (True, second)


@pytest.mark.parametrize("changed", ["jobs/train.py", "calibration/base.py", "core/settings.py"])
def test_any_change_to_the_code_leaves_old_entries_behind(tmp_path, monkeypatch, changed):
    copy = shutil.copytree(Path(unshortcut.__file__).parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    before = cache.entry("test", 1)
    monkeypatch.setattr(cache, "__file__", str(copy / "runs" / "cache.py"))
    monkeypatch.setattr(cache, "_code_digest", cache._code_digest.__wrapped__)
    assert cache.entry("test", 1) == before
    flip_last_bit(copy / changed)
    assert cache.entry("test", 1) != before


def _classifier(folder):
    return saved_classifier(folder, Text())


@pytest.mark.parametrize("damage", [truncate, Path.unlink, lambda path: path.write_text("[]")])
@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("text/model/training.json", saved_result),
        ("text/model/validation.parquet", saved_validation_logits),
        ("text/model/model.safetensors", _classifier),
        ("text/model/config.json", _classifier),
        ("text/model/tokenizer.json", _classifier),
        ("generator/model/generation_config.json", TextGenerator.load),
        ("generator/critic/encoder_classifier.safetensors", lambda folder: load_reader(folder, ["a", "b", "c"])),
        ("captioner/model/projection.safetensors", Captioner.load),
    ],
)
def test_a_damaged_file_of_a_model_gets_a_sentence(tmp_path, file, read, damage):
    folder = shutil.copytree((RELEASED / file).parent, tmp_path / "model")
    damage(folder / Path(file).name)
    with pytest.raises(unshortcut.InputError, match=re.escape(str(folder))):
        read(folder)


def test_a_changed_number_among_the_validation_logits_is_found(run, tmp_path):
    folder = shutil.copytree(run.path / "model", tmp_path / "model")
    content = bytearray((folder / "validation.parquet").read_bytes())
    content[100] ^= 1
    (folder / "validation.parquet").write_bytes(content)
    with pytest.raises(unshortcut.InputError, match=r"validation\.parquet is missing or damaged"):
        saved_validation_logits(folder)


@pytest.mark.parametrize(
    "damage", [truncate, lambda path: path.write_bytes(path.read_bytes().replace(b"bias", b"bibs"))]
)
def test_damaged_best_weights_are_named_before_training_goes_on(tmp_path, damage):
    class Trainer:
        model = torch.nn.Linear(1, 1)

    file = tmp_path / "best.safetensors"
    arrays.save(file, dict.fromkeys(["step", "logits", "weights/weight", "weights/bias"], np.ones(1)))
    assert KeepBest(Trainer, None, 1, 1, file).best["step"] == 1
    damage(file)
    with pytest.raises(unshortcut.InputError, match=r"best\.safetensors is missing or damaged"):
        KeepBest(Trainer, None, 1, 1, file)


def test_zeros_in_a_runs_weights_stop_its_predictions(run, tickets, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "run")
    weights = copy / "model" / "model.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[:-70_000] + bytes(2**16) + content[2**16 - 70_000 :])
    with pytest.raises(unshortcut.InputError, match=re.escape(str(weights))):
        unshortcut.predict(copy, tickets / "ordinary.csv")


def test_every_file_of_tensors_in_a_run_has_a_checksum(run, tmp_path):
    paths = list(shutil.copytree(run.path, tmp_path / "run").rglob("*.safetensors"))
    assert len(paths) >= 3
    for path in paths:
        check(path)
        flip_last_bit(path)
        with pytest.raises(unshortcut.InputError):
            check(path)


def test_weights_that_a_user_saves_over_a_runs_own_are_loaded(run, tmp_path):
    folder = shutil.copytree(run.path / "model", tmp_path / "model")
    network = AutoModelForSequenceClassification.from_pretrained(run.path / "model")
    network.classifier.bias.data.fill_(7)
    network.save_pretrained(folder)
    assert (_classifier(folder).head.bias == 7).all()


def test_a_checksum_leaves_the_tensors_and_their_metadata(tmp_path):
    path, tensors = tmp_path / "a.safetensors", {"é": torch.randn(3).bfloat16(), "b": torch.arange(5)}
    save_file(tensors, path, {"format": "pt"})
    add(path)
    torch.testing.assert_close(load_file(path), tensors, rtol=0, atol=0)
    with safe_open(path, "pt") as file:
        assert file.metadata()["format"] == "pt"
    path.write_bytes(path.read_bytes().replace(b'"I64"', b'"F64"'))
    with pytest.raises(unshortcut.InputError):
        check(path)
