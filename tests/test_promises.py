"""What a release may never break: the public names, and the runs that earlier releases wrote."""

import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import unshortcut

ROOT = Path(__file__).parents[1]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
PUBLIC = {
    "unshortcut": "audit train evaluate predict predict_to_file load Run Results Shortcut shortcut_probabilities "
    "objective Objective Trainer InputError RunError",
    "unshortcut.losses": "product_of_experts drift learned_mixin inverse_weights inverse_reweight sequence_nll "
    "implicit_cmle imbalance treatment_distances explicit_cmle other_treatments gumbel_softmax gumbel_noise reinforce "
    "reparameterise",
    "unshortcut.generator": "train augment GeneratorResults Augmentation",
    "unshortcut.captioner": "train score CaptionResults",
    "unshortcut.study": "build tally Study Tally",
    "unshortcut.calibration": "TemperatureCalibrator DirichletCalibrator",
    "unshortcut.metrics": "classwise_ece reliability_curve hard_accuracy neutral_accuracy unbiased_accuracy",
    "unshortcut.theory": "debiasing_errors simulate DebiasingErrors",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names_are_those_on_the_api_page(name):
    module = importlib.import_module(name)
    section = (ROOT / "docs" / "api.md").read_text().split(f"## `{name}`\n")[1].split("\n## ")[0]
    assert set(module.__all__) == set(re.findall(r"^\| `(\w+)", section, re.MULTILINE)) == set(PUBLIC[name].split())
    assert all(callable(getattr(module, each)) for each in module.__all__)


def assert_contains(now, then):
    """Later releases may add keys, but keep every one."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_contains(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_contains(*pair)
    else:
        assert now == then


@pytest.mark.parametrize("kind", ["audit", "evaluate", "text", "pictures", "generator", "captioner", "captions"])
def test_a_format_1_run_opens_whole(kind):
    stored = json.loads((FORMAT_1 / kind / "results.json").read_text())
    assert_contains(unshortcut.load(FORMAT_1 / kind).results.to_dict(), stored)


@pytest.mark.parametrize("kind", ["text", "pictures"])
def test_a_format_1_run_scores_and_predicts_as_it_did(kind, tmp_path):
    run = unshortcut.load(shutil.copytree(FORMAT_1 / kind, tmp_path / "run"))
    then = pd.read_parquet(FORMAT_1 / f"{kind}-predictions.parquet")
    rows = then.drop(columns=then.filter(regex="^(prediction|probability_)").columns)
    np.testing.assert_allclose(
        run.predict(rows).filter(like="probability_"), then.filter(like="probability_"), atol=1e-4
    )

    now = unshortcut.evaluate(run, rows)
    pd.testing.assert_frame_equal(now.to_frame(), run.results.to_frame(), atol=5e-3)
    assert now.tests["test"].hard_rows == run.results.tests["test"].hard_rows


@pytest.mark.parametrize(("kind", "column"), [("generator", "prediction"), ("captioner", "caption")])
def test_a_format_1_run_writes_as_it_did(kind, column):
    then = pd.read_parquet(FORMAT_1 / f"{kind}-predictions.parquet")
    assert list(unshortcut.load(FORMAT_1 / kind).predict(then.drop(columns=column))[column]) == list(then[column])


def test_a_format_1_generator_augments_with_its_critic(tmp_path):
    rows = pd.read_parquet(FORMAT_1 / "generator-predictions.parquet")
    assert (
        unshortcut.generator.augment(FORMAT_1 / "generator", rows, out=tmp_path / "more.csv").dropped["rejected"] == 0
    )
