"""Scores by group, declared challenge sets, and a threshold of the user's own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import unshortcut
from unshortcut import InputError
from unshortcut.core.options import DataOptions
from unshortcut.evaluation import scores
from unshortcut.evaluation.compare import compare
from unshortcut.evaluation.groups import find_groups
from unshortcut.models.scorers.threshold import Threshold
from unshortcut.tasks.loading import load_examples


@pytest.fixture(scope="module")
def rows():
    """With the scores of a model that takes "gay" for a sign of abuse."""
    rng = np.random.default_rng(0)
    toxic, term = rng.random(900) < 0.4, rng.choice(["gay", "Muslim", "tall"], 900)
    score = 2 * toxic - 1 + 1.5 * (term == "gay") + rng.normal(size=900)
    texts = [f"a {word} person {row}" for row, word in enumerate(term)]
    return pd.DataFrame({"text": texts, "label": np.where(toxic, "toxic", "normal"), "term": term, "score": score})


def examples(frame):
    return load_examples(frame, DataOptions(inputs="text", label="label"))


def test_rates_gaps_and_aucs_match_their_definitions(rows, tmp_path):
    answers = rows[["text"]].assign(probability_normal=expit(-rows["score"]), probability_toxic=expit(rows["score"]))
    results = unshortcut.evaluate(answers, rows, inputs="text", label="label", groups="identity", out=tmp_path)
    model = results.tests["test"].models["baseline"]
    toxic, called, own = rows["label"] == "toxic", rows["score"] > 0, rows["term"] == "gay"
    expected = {
        "false_positive_rate": called[own & ~toxic].mean(),
        "false_negative_rate": 1 - called[own & toxic].mean(),
        "false_positive_gap": called[own & ~toxic].mean() - called[~toxic].mean(),
        "false_negative_gap": called[toxic].mean() - called[own & toxic].mean(),
    }
    for name, kept in {"subgroup_auc": own, "bpsn_auc": own != toxic, "bnsp_auc": own == toxic}.items():
        expected[name] = roc_auc_score(toxic[kept], rows["score"][kept])
    assert list(model.groups) == ["gay", "muslim", "(no listed word)"]
    assert {name: getattr(model.groups["gay"], name)["toxic"].value for name in expected} == pytest.approx(expected)
    assert model.groups["gay"].bpsn_auc["toxic"].interval[1] < model.groups["gay"].bnsp_auc["toxic"].interval[0]

    gaps = called[~toxic].groupby(rows["term"]).mean() - called[~toxic].mean()
    assert model.gaps["toxic"].false_positive.value == pytest.approx(gaps.abs().mean())
    assert f"falsely called `toxic` differs between a group and all rows by {100 * gaps.abs().mean():.1f}" in " ".join(
        results.verdict.summary
    )
    assert "Errors on toxic, by group" in (tmp_path / "report.html").read_text()


def test_a_moved_threshold_earns_nothing_at_the_baselines_recall(rows):
    data, score = examples(rows), rows["score"].to_numpy()
    by_model = {"baseline": score, "moved": score - 2.5, "mended": score - 1.5 * (rows["term"] == "gay").to_numpy()}
    logits = {name: [np.c_[np.zeros(len(each)), each]] for name, each in by_model.items()}
    test = scores.TestSet(data, find_groups({"test": data}, ["term"])["test"])
    baseline, moved, mended = (each.gaps["toxic"] for each in compare(test, logits, None, None).models.values())

    assert moved.false_positive.value < baseline.false_positive.value / 2
    assert moved.matched_false_positive.value == pytest.approx(baseline.matched_false_positive.value)
    assert mended.matched_false_positive.value < baseline.matched_false_positive.value / 3
    toxic = rows["label"] == "toxic"
    assert (expit(by_model["moved"][toxic]) >= moved.threshold - 1e-12).sum() == (score[toxic] > 0).sum()


@pytest.mark.parametrize(
    "cells",
    [
        [["Women", "Islam"], ["islam"], [], None],
        ['["Women", "Islam"]', '["islam"]', "[]", ""],
        ["['Women' 'Islam']", "['islam']", "[]", None],
    ],
    ids=["lists", "JSON", "NumPy"],
)
def test_a_row_is_in_each_group_of_its_list(cells):
    data = examples(pd.DataFrame({"text": list("abcd"), "label": [0, 1, 0, 1], "targets": cells}))
    groups = {name: np.flatnonzero(has).tolist() for name, has in find_groups({"t": data}, ["targets"])["t"].items()}
    assert groups == {"(empty)": [2, 3], "Islam": [0, 1], "Women": [0]}


def test_a_declared_challenge_is_one_and_ordinary_rows_are_still_held_out(cli, tickets, flags, tmp_path):
    command = ["train", tickets / "ordinary.csv", *flags, "--shortcut", "length", "--no-baseline", "--out", tmp_path]
    shifted = f"hard={tickets / 'shifted.csv'}"
    tests = cli(*command, "--calibrator", "none", "--challenge", shifted, "--json")["tests"]
    assert {name: test["challenge"] for name, test in tests.items()} == {"held_out": False, "hard": True}
    for flag, is_challenge in (("--challenge", True), ("--test", False)):
        assert cli("evaluate", tmp_path, flag, shifted, "--json")["tests"]["hard"]["challenge"] is is_challenge
    assert "its own name" in cli("evaluate", tmp_path, "--test", shifted, "--challenge", shifted, code=2)


def test_predict_calls_a_class_from_its_threshold_and_only_there(cli, run, tickets, tmp_path):
    usual = run.predict(tickets / "shifted.csv")
    line = usual["probability_billing"].quantile(0.9)
    cli("predict", run.path, tickets / "shifted.csv", "--threshold", f"billing={line}", "--out", tmp_path / "p.csv")
    others = usual[["probability_delivery", "probability_technical"]].idxmax(axis=1).str.removeprefix("probability_")
    expected = others.mask(usual["probability_billing"] >= line, "billing")
    assert pd.read_csv(tmp_path / "p.csv")["prediction"].tolist() == expected.tolist() != usual["prediction"].tolist()


def test_a_threshold_needs_a_class_unless_that_is_plain():
    assert Threshold.parse(0.3, ["toxic", "non-toxic"]) == Threshold.parse({"Toxic": 0.3}, ["toxic", "x"]) == (0, 0.3)
    for given, message in (("0.3", "Name one of"), ("cow=0.3", "Name one of"), ("cat=30", "from 0 to 1")):
        with pytest.raises(InputError, match=message):
            Threshold.parse(given, ["cat", "dog"])
