"""Exporting to ONNX, and predicting in fewer bits."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import softmax
from transformers import AutoConfig, AutoTokenizer

import unshortcut
from unshortcut.data import made_up
from unshortcut.models import onnx

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "fixtures" / "format-1"


def probabilities(frame):
    return frame.filter(like="probability_").to_numpy()


def served(folder, rows):
    """As a server would, without unshortcut."""
    tokens = AutoTokenizer.from_pretrained(folder)(
        list(rows["message"]), list(rows["footer"]), padding=True, truncation=True, return_tensors="np"
    )
    return softmax(onnxruntime.InferenceSession(folder / "model.onnx").run(["logits"], dict(tokens))[0], axis=1)


@pytest.fixture(scope="module")
def rows(tickets):
    return pd.read_csv(tickets / "shifted.csv")


def test_an_export_serves_the_runs_answers(cli, run, rows, tmp_path):
    exported = cli("export", run.path, "--format", "onnx", "--out", tmp_path, "--json")
    assert exported["agreement"]["rows"] == len(pd.read_parquet(run.path / "model" / "validation.parquet"))
    assert (exported["agreement"]["same_labels"], exported["precision"]) == (1, "fp32")
    for some in (rows, rows[:1]):
        np.testing.assert_allclose(served(tmp_path, some), probabilities(run.predict(some)), atol=1e-5)
    assert list(AutoConfig.from_pretrained(tmp_path).id2label.values()) == exported["classes"]
    assert "is left alone" in cli("export", run.path, "--out", tmp_path, code=2)


def test_int8_is_close_and_the_export_says_how_close(cli, run, rows, tickets, tmp_path):
    exported = cli("export", run.path, "--int8", "--data", tickets / "shifted.csv", "--out", tmp_path / "out", "--json")
    exact = probabilities(run.predict(rows))
    error = np.abs(served(tmp_path / "out", rows) - exact).max(axis=1).mean()
    assert 1e-5 < error < 0.01
    assert exported["agreement"]["mean_difference"] == pytest.approx(error, rel=0.3)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_predicting_in_fewer_bits_changes_little(cli, run, rows, tickets, tmp_path, precision):
    cli("predict", run.path, tickets / "shifted.csv", "--precision", precision, "--out", tmp_path / "out.csv")
    rough, exact = pd.read_csv(tmp_path / "out.csv"), run.predict(rows)
    assert 1e-5 < np.abs(probabilities(rough) - probabilities(exact)).mean() < 0.01
    assert (rough["prediction"] == exact["prediction"]).mean() > 0.98


def test_pictures_are_exported_and_checked_on_small_copies(image_model, tmp_path):
    digits = made_up.tinted_digits(slice(150), agreement=0.9, seed=0)
    quick = {"max_steps": 1, "baseline": False, "freeze": True, "texture_model": None}
    unshortcut.train(digits, shortcuts="colour", model=image_model, out=tmp_path / "run", **quick)
    exported = unshortcut.export(tmp_path / "run", out=tmp_path / "out")
    assert exported.agreement.rows > 5
    assert exported.agreement.largest_difference < 1e-4
    with pytest.raises(unshortcut.InputError, match="mostly convolutions"):
        unshortcut.export(tmp_path / "run", out=tmp_path / "small", int8=True)
    assert not (tmp_path / "small").exists()


@pytest.fixture
def unconverted(monkeypatch):
    """Skips the slow conversion, and gives a model whose logits are all 0."""
    monkeypatch.setattr(onnx, "write", lambda _, folder, int8: folder.mkdir())
    monkeypatch.setattr(onnx.Session, "__init__", lambda *_: None)
    monkeypatch.setattr(onnx.Session, "logits", lambda _, encoded, title: np.zeros((len(encoded), 1)))


@pytest.mark.usefixtures("unconverted")
def test_a_wrong_conversion_is_not_written_and_a_rough_one_is_named(cli, run, tmp_path):
    assert "The converted model is wrong" in cli("export", run.path, "--out", tmp_path / "out", code=1)
    assert not list(tmp_path.iterdir())
    assert "export without --int8" in cli("export", run.path, "--int8", "--out", tmp_path / "out")


@pytest.mark.usefixtures("unconverted")
def test_predicting_in_int8_is_checked_as_an_export_is(cli, run, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(onnx.Session, "logits", lambda _, encoded, title="": np.zeros((len(encoded), 3)))
    rows[:100].to_csv(tmp_path / "rows.csv", index=False)
    command = "predict", run.path, tmp_path / "rows.csv", "--precision", "int8", "--out"
    said = " ".join(cli(*command, tmp_path / "rough.csv").split())
    changed = (pd.read_csv(tmp_path / "rough.csv")["prediction"] != run.predict(rows[:100])["prediction"]).sum()
    assert f"{changed} of 100 rows" in said
    monkeypatch.setattr(onnx.Session, "logits", lambda _, encoded, title="": np.full((len(encoded), 3), np.nan))
    cli(*command, tmp_path / "wrong.csv", code=1)
    assert not (tmp_path / "wrong.csv").exists()


@pytest.mark.usefixtures("unconverted")
def test_a_run_without_validation_rows_is_exported_unchecked(cli, tmp_path):
    assert "is not checked" in cli(
        "export", shutil.copytree(RELEASED / "text", tmp_path / "run"), "--out", tmp_path / "out"
    )


def test_what_cannot_be_exported_is_named(cli, run, tmp_path, monkeypatch):
    assert "no model that classifies" in cli("export", RELEASED / "generator", "--out", tmp_path, code=2)
    with pytest.raises(unshortcut.InputError, match="is for classifiers"):
        unshortcut.predict(RELEASED / "generator", RELEASED / "generator-predictions.parquet", precision="int8")
    monkeypatch.setattr(onnx, "find_spec", lambda name: name == "onnx")
    assert "pip install onnxruntime onnxscript" in cli("export", run.path, "--out", tmp_path, code=2)
