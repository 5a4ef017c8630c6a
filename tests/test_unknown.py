"""`--shortcut unknown`, and the rule that picks its cure."""

import numpy as np
import pytest
import toys
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.debiasing import cautious
from unshortcut.debiasing.poe import ProductOfExperts
from unshortcut.shortcuts import build
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.tasks.loading import load_examples

pytestmark = pytest.mark.slow


def planted(*, signal, cue=0, wrong_labels=0, rows=1500):
    """Unit vectors with a signal and a cue that agrees with it in 95 % of the rows; and a model of the louder one."""
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=rows)
    features = rng.normal(size=(rows, 8))
    features[:, 0] += signal * (2 * truth - 1)
    features[:, 1] += cue * (2 * (truth ^ (rng.random(rows) < 0.05)) - 1)
    labels = truth ^ (rng.random(rows) < wrong_labels)
    guesses = (features[:, 1] if cue else features[:, 0] + 0.8 * features[:, 2]) > 0
    accuracy = np.mean(guesses == labels)
    return toys.problem(np.where(guesses[:, None] == [0, 1], accuracy, 1 - accuracy), labels, "train"), normalize(
        features
    )


@pytest.mark.parametrize(
    ("data", "cure"),
    [
        ({"signal": 1.3, "cue": 5}, "poe"),
        ({"signal": 3}, "example-reweight"),
        ({"signal": 0.7}, "none"),
        ({"signal": 3, "wrong_labels": 0.05}, "none"),
    ],
    ids=["a shortcut", "an easy task", "a hard task", "wrong labels"],
)
def test_only_a_shortcut_is_removed(data, cure):
    problem, features = planted(**data)
    assert cautious.choose(problem, features, np.arange(len(features)))[0] == cure


def test_the_trials_model_is_a_logistic_regression():
    problem, features = planted(signal=1)
    plain = ProductOfExperts(toys.problem(np.full((len(features), 2), 0.5), problem.labels, "uniform"))
    ours = cautious._fitted(plain, features, np.arange(len(features))) @ [-1, 1]
    # Two classes share the weights, so each pays for half.
    theirs = LogisticRegression(C=2 / cautious._PENALTY, tol=1e-8).fit(features, problem.labels)
    np.testing.assert_allclose(ours, [*theirs.intercept_, *theirs.coef_[0]], atol=0.02)


def test_the_guess_is_the_nearest_mean():
    data = load_examples(made_up.tickets(200, agreement=0.6, seed=0), DataOptions(inputs=["message", "footer"]))
    model, rows = build("unknown", ShortcutConfig.of(data)), np.arange(len(data))
    features = model.features(data, fitting=True)
    guesses = model.predict_fold(model.fit_fold(features, rows, data.target.labels, rows), features, rows).argmax(
        axis=1
    )
    used = features[:, np.unique(features.indices)].toarray()
    np.testing.assert_array_equal(guesses, NearestCentroid().fit(used, data.target.labels).predict(used))


def test_a_footer_that_nobody_named_is_removed(cli, text_model, tickets, tmp_path):
    given = ["--input", "message", "--input", "footer", "--model", text_model, "--learning-rate", "3e-3", "--epochs", 2]
    given += ["--shortcut", "unknown", "--test", tickets / "shifted.csv", "--out", tmp_path, "--json"]
    results = cli("train", tickets / "train.csv", *given)
    assert (results["settings"]["method"], results["training"]["debiased"]["cure"]) == ("cautious", "poe")
    assert results["tests"]["shifted"]["models"]["debiased"]["accuracy"]["gain"]["value"] > 0.05


def test_where_no_cure_is_safe_the_model_is_the_baseline(image_model, tmp_path):
    digits = made_up.tinted_digits(slice(200), agreement=0, seed=0)
    given = {"model": image_model, "freeze": True, "texture_model": None, "epochs": 2}
    results = unshortcut.train(digits[:150], shortcuts="unknown", tests=digits[150:], out=tmp_path, **given)
    assert results.training["debiased"].cure == "none"
    assert results.tests["test"].flipped.value == 0
    assert "nothing was removed" in results.verdict.headline
