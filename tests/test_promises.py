"""What a release may never break: the API page, and the runs that earlier releases wrote."""

import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from released import EDITED_ROWS, FORMAT_1, FORMAT_2
from scipy.special import expit, logit

import unshortcut

ROOT = Path(__file__).parents[1]
MODULES = ["losses", "generator", "captioner", "study", "calibration", "metrics", "theory"]


@pytest.mark.parametrize("name", ["unshortcut", *(f"unshortcut.{each}" for each in MODULES)])
def test_the_public_names_are_those_on_the_api_page(name):
    module = importlib.import_module(name)
    section = (ROOT / "docs" / "api.md").read_text().split(f"## `{name}`\n")[1].split("\n## ")[0]
    assert set(module.__all__) == set(re.findall(r"^\| `(\w+)", section, re.MULTILINE))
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


CLASSIFIERS = [
    FORMAT_1 / "text",
    FORMAT_1 / "pictures",
    EDITED_ROWS,
    *(path.parent for path in sorted(FORMAT_2.glob("*/run.json"))),
]
OTHERS = [FORMAT_1 / kind for kind in ("audit", "evaluate", "generator", "captioner", "captions")]


@pytest.mark.parametrize("folder", CLASSIFIERS + OTHERS, ids=lambda folder: folder.name)
def test_a_released_run_opens_whole(folder):
    assert_contains(unshortcut.load(folder).results.to_dict(), json.loads((folder / "results.json").read_text()))


@pytest.mark.parametrize("folder", CLASSIFIERS, ids=lambda folder: folder.name)
def test_a_released_run_scores_and_predicts_as_it_did(folder, tmp_path):
    run = unshortcut.load(shutil.copytree(folder, tmp_path / "run"))
    then = pd.read_parquet(f"{folder}-predictions.parquet")
    rows = then.drop(columns=then.filter(regex="^(prediction|probability_|score_)").columns)
    expected, predicted = then.filter(like="probability_"), run.predict(rows)
    if thresholds := run.results.training["debiased"].thresholds:
        # With several labels, what was stored had each label's threshold moved to a half.
        expected = expit(logit(expected) + logit(list(thresholds.values())))
    np.testing.assert_allclose(predicted.filter(like="probability_"), expected, atol=1e-4)
    assert np.hstack(predicted["prediction"].tolist()).tolist() == np.hstack(then["prediction"].tolist()).tolist()

    now = unshortcut.evaluate(run, rows)
    pd.testing.assert_frame_equal(now.to_frame(), run.results.to_frame(), atol=5e-3)
    assert now.tests["test"].hard_rows == run.results.tests["test"].hard_rows


@pytest.mark.parametrize(("kind", "column"), [("generator", "prediction"), ("captioner", "caption")])
def test_a_format_1_run_writes_as_it_did(kind, column):
    then = pd.read_parquet(FORMAT_1 / f"{kind}-predictions.parquet")
    assert list(unshortcut.load(FORMAT_1 / kind).predict(then.drop(columns=column))[column]) == list(then[column])


def test_a_format_1_generator_augments_with_its_critic(tmp_path):
    rows = pd.read_parquet(FORMAT_1 / "generator-predictions.parquet")
    summary = unshortcut.generator.augment(FORMAT_1 / "generator", rows, out=tmp_path / "more.csv")
    new = pd.read_csv(tmp_path / "more.csv").query("generated")
    wanted = {(text, label) for text in rows["premise"] for label in toys.ENDINGS}
    wanted -= set(zip(rows["premise"], rows["label"], strict=True))
    assert (summary.asked, summary.kept, summary.dropped["rejected"]) == (2 * len(rows), len(wanted), 0)
    assert set(zip(new["premise"], new["label"], new["hypothesis"], strict=True)) == {
        (text, label, f"the {text.split()[1]} {toys.ENDINGS[label]}") for text, label in wanted
    }
