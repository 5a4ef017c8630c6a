"""Scores that once gave a confident wrong answer, on logits with a known truth."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import toys
from scipy.special import softmax
from scipy.stats import binomtest

import unshortcut
from unshortcut import InputError
from unshortcut.core.options import DataOptions
from unshortcut.core.results import Results
from unshortcut.core.results.base import Estimate
from unshortcut.evaluation import scores
from unshortcut.evaluation.compare import Corrections, compare
from unshortcut.evaluation.groups import find_groups
from unshortcut.report.page import render
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.tasks.loading import load_examples, load_matching

pytestmark = pytest.mark.slow

READING = DataOptions(inputs=("text",), label="label")


def examples(labels, **columns):
    return load_examples(pd.DataFrame({"text": range(len(labels)), "label": labels, **columns}), READING)


def planted(shares, seed, *, rows=2000, agreement=0.7):
    """Labels, the shortcut's exact probabilities, and the logits of the best model without it and with it."""
    rng, classes = np.random.default_rng(seed), len(shares)
    labels = rng.choice(classes, rows, p=shares)
    cue = np.where(rng.random(rows) < agreement, labels, rng.integers(classes, size=rows))
    evidence = np.log(agreement * np.eye(classes)[cue] + (1 - agreement) / classes)
    innocent = np.log(shares) + 1.5 * rng.normal(1.5 * np.eye(classes)[labels])
    return labels, softmax(np.log(shares) + evidence, axis=1), innocent, innocent + evidence


def leanings(data, shortcut, *models):
    test = scores.TestSet(data, shortcut=shortcut)
    return [test.result([test.measure(logits, ranked=False)], None).leaning for logits in models]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.85, 0.15), (0.97, 0.03), (0.8, 0.15, 0.05)], ids=str)
def test_an_innocent_model_is_not_accused_and_one_that_leans_is_caught(shares):
    found = []
    for seed in range(20):
        labels, shortcut, *models = planted(shares, seed)
        found.append([each.found for each in leanings(examples(labels), shortcut, *models)])
    accused, caught = np.sum(found, axis=0)
    assert accused <= 1
    assert caught >= 19


def test_leaning_is_judged_on_merged_labels():
    labels, shortcut, *models = planted((0.1, 0.5, 0.4), seed=0)
    coarse = pd.DataFrame({"text": range(len(labels)), "label": np.where(labels == 0, "a", "non-a")})
    data = load_matching(coarse, examples(labels).schema, ["a", "b", "c"], READING, "test")
    innocent, leaning = leanings(data, shortcut, *models)
    assert (innocent.found, leaning.found) == (False, True)
    # The cue is for `a` exactly where it raises that class above its share, and otherwise for one of the merged two.
    assert leaning.rows_towards == np.sum((shortcut[:, 0] > 0.1) == (labels == 0))


def test_the_gap_is_the_mantel_haenszel_difference():
    # Class 0: 72 of 80 right towards, and 10 of 20 away. Class 1: 4 of 5, and 3 of 15.
    counts = [72, 8, 10, 10, 4, 1, 3, 12]
    labels, towards, right = (np.repeat(np.tile(np.repeat([0, 1], n), 4 // n), counts) for n in (4, 2, 1))
    shortcut = np.array([[0.9, 0.1], [0.1, 0.9]])[labels ^ towards]
    [leaning] = leanings(examples(labels), shortcut, np.eye(2)[labels ^ right])
    weights = [80 * 20 / 100, 5 * 15 / 20]
    assert leaning.towards.value == pytest.approx(np.average([0.9, 0.8], weights=weights))
    assert leaning.gap.value == pytest.approx(np.average([0.4, 0.6], weights=weights))


def test_evaluate_clears_a_model_that_is_only_worse_on_the_rare_class():
    labels, shortcut, innocent, leaning = planted((0.85, 0.15), seed=0, rows=3000)
    rows = pd.DataFrame({"text": range(3000), "label": labels, "source": np.where(shortcut[:, 1] > 0.15, "x", "y")})
    given = {"train": rows[:1500], "shortcuts": "column:source", "inputs": "text", "label": "label"}
    for logits, leans in ((innocent, False), (leaning, True)):
        results = unshortcut.evaluate(rows[["text"]].assign(prediction=logits.argmax(axis=1)), rows[1500:], **given)
        assert ("appears to lean on" in results.verdict.headline) == leans
        assert results.to_dict()["tests"]["test"]["models"]["baseline"]["leaning"]["found"] == leans


@pytest.mark.parametrize(("prior", "plain"), [("train", "baseline"), ("uniform", "rebalanced")])
def test_adjusted_starts_at_the_plain_model_and_follows_the_training_loss(prior, plain):
    labels, shortcut, _, logits = planted((0.85, 0.15), seed=0)
    data = examples(labels)
    corrections = Corrections(class_shares=tuple(data.target.shares), prior=prior, strength=0)
    test = compare(scores.TestSet(data, shortcut=shortcut), {"baseline": [logits]}, corrections, None)
    assert test.models["adjusted"].accuracy.value == test.curve[0].accuracy == test.models[plain].accuracy.value

    divided_out = toys.problem(shortcut, labels, prior, strength=0.4).log_ratio
    np.testing.assert_allclose(np.diff(corrections.adjusted(logits, shortcut, 0.4)), np.diff(logits - divided_out))


def test_groups_of_words_look_in_the_column_that_is_named():
    frame = pd.DataFrame({"a": ["cat", "dog", "dog", "cow"], "b": ["dog", "cat", "cat", "cow"], "label": [0, 1, 0, 1]})
    tests = {"test": load_examples(frame.assign(place="here"), DataOptions(inputs=("a", "b"), label="label"))}
    for spec, rows in (("words:cat", [0, 1, 2]), ("words:cat+column=a", [0]), ("words:cat+column=B", [1, 2])):
        assert np.flatnonzero(find_groups(tests, [spec])["test"]["cat"]).tolist() == rows
    for spec in ("words:cat+column=c", "words:cat+column=place"):
        with pytest.raises(InputError, match="is not an input"):
            find_groups(tests, [spec])
    for spec in ("words:cat+colum=a", "column:place+column=a"):
        with pytest.raises(InputError, match="has no option 'colum"):
            find_groups(tests, [spec])


def evaluated(labels, predictions, groups=None, **columns):
    rows = pd.DataFrame({"text": range(len(labels)), "label": labels, **columns})
    return unshortcut.evaluate(rows.assign(prediction=predictions), rows, inputs="text", label="label", groups=groups)


def test_a_tiny_group_does_not_decide_the_worst_group():
    labels, wrong = np.arange(101) % 2, np.isin(np.arange(101), [0, 1, 2, 3, 4, 100])
    results = evaluated(labels, labels ^ wrong, "place", place=np.repeat(["north", "south", "moon"], [50, 50, 1]))
    model = results.tests["test"].models["baseline"]
    assert (model.worst_group, model.worst_group_accuracy.value) == ("north", pytest.approx(0.9))
    assert model.groups["moon"].accuracy.interval == pytest.approx(binomtest(0, 1).proportion_ci())
    [warning] = results.verdict.warnings
    assert (warning.code, "`moon`" in warning.text) == ("small_groups", True)

    only_tiny = evaluated(labels, labels, "place", place=np.arange(101) // 10)
    assert only_tiny.tests["test"].models["baseline"].worst_group_accuracy is None


def estimates(record):
    if isinstance(record, Estimate):
        yield record
    fields = record if isinstance(record, dict) else getattr(record, "__dict__", {})
    for value in fields.values():
        yield from estimates(value)


@pytest.mark.parametrize("predictions", [[0, 0, 1, 1], [0, 0, 0, 0], [1, 1, 0, 0]], ids=str)
def test_four_rows_give_no_interval_of_zero_width(predictions):
    data, logits = examples([0, 0, 1, 1]), np.eye(2)[predictions]
    rows = scores.TestSet(data, {"all": np.ones(4, dtype=bool)}, np.array([[0.8, 0.2], [0.2, 0.8]] * 2))
    corrections = Corrections(class_shares=(0.5, 0.5), prior="train")
    found = list(
        estimates(compare(rows, {"baseline": [logits], "debiased": [np.eye(2)[data.target.labels]]}, corrections, None))
    )
    assert len(found) > 100
    assert all(each.interval[0] <= each.value <= each.interval[1] > each.interval[0] + 0.1 for each in found)


def test_thousands_of_classes_fit_in_memory_and_on_a_page():
    classes, rng = 1000, np.random.default_rng(0)
    data = examples(np.arange(3 * classes) % classes)
    logits, shortcut = rng.normal(np.eye(classes)[data.target.labels]), rng.dirichlet(np.ones(classes), len(data))
    tracemalloc.start()
    test = compare(scores.TestSet(data, shortcut=shortcut), {"baseline": [logits]}, None, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    results = publish(Results(kind="evaluate", **data.described(), shortcuts=[], tests={"test": test}), verdict_on)

    assert peak < 6 * logits.nbytes
    assert render(results).count("<tr") < 200
    assert [caveat.code for caveat in results.verdict.warnings if len(caveat.text) < 400] == ["never_predicted"]
