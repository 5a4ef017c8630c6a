"""The neighbouring methods, sampling hard rows, and the limit on the cost."""

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unshortcut
from unshortcut.debiasing import find_method
from unshortcut.debiasing.dfr import refit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def planted():
    """A cue that agrees with the label in 90 % of the rows, and a signal whose true log-odds are 2 × its value."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=40_000)
    cue = np.where(rng.random(len(labels)) < 0.9, labels, 1 - labels)
    features = np.column_stack([rng.normal(2 * labels - 1), 2 * cue - 1])
    return features, toys.problem(np.where(cue[:, None] == [0, 1], 0.9, 0.1), labels, "uniform")


def weights_learned(objective, features, labels, steps=400):
    weights = torch.zeros(2, requires_grad=True)
    optimiser, features = torch.optim.Adam([weights], lr=0.05), torch.tensor(features).float()
    for objective.step in range(steps):
        optimiser.zero_grad()
        logits = torch.stack([torch.zeros(len(labels)), features @ weights], dim=1)
        objective.loss(logits, torch.tensor(labels), torch.arange(len(labels))).mean().backward()
        optimiser.step()
    return weights.tolist()


@pytest.mark.parametrize(
    ("method", "strength", "on_cue"),
    [
        ("poe", 0, 1),
        ("poe", 0.5, 0.5),
        ("poe", 1, 0),
        ("example-reweight", 1, 0),
        ("focal", 1, -1),
        ("group-dro", 1, 0),
    ],
)
def test_what_is_left_of_the_cue_is_what_the_maths_says(planted, method, strength, on_cue):
    features, problem = planted
    problem = toys.problem(problem.probabilities[:8000], problem.labels[:8000], "uniform", strength=strength)
    learned = weights_learned(find_method(method)(problem), features[:8000], problem.labels)
    assert learned == pytest.approx([2, on_cue * np.log(9)], abs=0.25)


def test_hard_rows_are_half_of_the_sample_and_teach_the_same_model(planted):
    features, pool = planted
    recipe = find_method("hard-rows")
    rows, problem = recipe.choose_rows(pool, np.arange(5000))
    assert len(set(rows)) == 5000
    assert np.mean(problem.miss > 0.5) == pytest.approx(0.5, abs=0.02)
    assert weights_learned(recipe(problem), features[rows], problem.labels) == pytest.approx([2, 0], abs=0.15)


def test_dfr_drops_the_cue_that_a_plain_refit_keeps(planted):
    features, problem = planted
    weights, _ = refit(features, problem)
    # Its penalty shrinks the signal's weight a little.
    assert weights[1] - weights[0] == pytest.approx([1.9, 0], abs=0.1)
    assert LogisticRegression().fit(features, problem.labels).coef_[0, 1] > 2


def test_confidence_regularisation_flattens_the_teacher_where_the_shortcut_is_right():
    teacher = np.array([[0.0, 3.0], [0.0, 3.0]])
    problem = toys.problem(np.array([[0.1, 0.9], [0.8, 0.2]]), np.array([1, 1]), "uniform")
    scaled = softmax(teacher, axis=1) ** np.array([[0.1], [0.8]])
    targets = find_method("confidence-regularisation")(problem, teacher).targets
    np.testing.assert_allclose(targets, scaled / scaled.sum(axis=1, keepdims=True), rtol=1e-5)


def test_jtt_gives_the_wrong_rows_half_of_the_weight(planted):
    _, problem = planted
    weights = find_method("jtt")(problem, wrong := problem.miss > 0.5).weights
    assert (weights[wrong].sum() / weights.sum()).item() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("method", ["hard-rows", "confidence-regularisation", "jtt", "group-dro", "dfr"])
def test_each_recipe_runs_to_a_plain_model(cli, tickets, flags, tmp_path, method):
    command = ["train", tickets / "ordinary.csv", *flags, "--shortcut", "only:footer", "--method", method]
    steps = {name: each["steps"] for name, each in cli(*command, "--out", tmp_path, "--json")["training"].items()}
    assert steps == {"baseline": 7, "debiased": {"jtt": 10, "dfr": 0}.get(method, 7)}
    rows = pd.read_parquet(tmp_path / "rows.parquet")
    assert rows["trains_debiased"].equals(rows["split"] == "train") == (method != "hard-rows")
    assert not rows.query("split in ('validation', 'test')")["trains_debiased"].any()

    ours = unshortcut.predict(tmp_path, pd.read_csv(tickets / "shifted.csv")[:20])
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    batch = tokenizer(list(ours["message"]), list(ours["footer"]), padding=True, return_tensors="pt")
    debiased, baseline = (
        AutoModelForSequenceClassification.from_pretrained(tmp_path / folder)(**batch).logits.softmax(-1).detach()
        for folder in ("model", "models/baseline-seed0")
    )
    np.testing.assert_allclose(ours.filter(like="probability_"), debiased, atol=1e-4)
    assert (debiased - baseline).abs().max() > 1e-3


def test_max_cost_keeps_its_limit_on_the_validation_rows_and_a_looser_one_goes_further(tickets, options, tmp_path):
    tests = {"shifted": tickets / "shifted.csv"}
    tight, loose = (
        unshortcut.train(tickets / "train.csv", tests=tests, max_cost=points, out=tmp_path / str(points), **options)
        for points in (0, 30)
    )
    assert tight.training["debiased"].validation_accuracy >= tight.training["baseline"].validation_accuracy
    assert loose.training["debiased"].blend > tight.training["debiased"].blend
    assert loose.tests["shifted"].models["debiased"].accuracy.gain.value > 0.1


@pytest.mark.parametrize(("rows", "is_warned"), [(20, False), (160, True)])
def test_a_shallow_model_that_rivals_the_main_one_is_pointed_out(tickets, options, tmp_path, rows, is_warned):
    brief = options | {"shortcuts": f"shallow+rows={rows}+epochs=1", "max_steps": 10, "baseline": False}
    results = unshortcut.train(tickets / "ordinary.csv", out=tmp_path, **brief)
    assert any("as much training as the main model" in text for text in results.notes) == is_warned
