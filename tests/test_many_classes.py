"""The shortcut stage with more classes than an array of rows × classes has room for."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.metrics import classwise_ece
from unshortcut.shortcuts import probabilities as on_demand
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.calibration import calibrate
from unshortcut.shortcuts.fitting import Ensemble, combine, prepare, probe
from unshortcut.shortcuts.linear import evidence_of_means, fit_means
from unshortcut.shortcuts.probabilities import summarise
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import OneOf

pytestmark = pytest.mark.slow


def catalogue(classes, rows, seed=0, skewed=False):
    """Random words, and a word of its own in the titles of every tenth class. A department has a quarter of them."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    if skewed:
        labels[classes:] = rng.zipf(1.3, rows - classes) % classes
    labels = rng.permutation(labels)
    title, body = ([" ".join(f"w{word}" for word in rng.zipf(1.3, 8) % 3000) for _ in labels] for _ in range(2))
    return pd.DataFrame(
        {
            "title": [
                f"{text} {'plain' if label % 10 else f'cue{label}'}" for text, label in zip(title, labels, strict=True)
            ],
            "body": body,
            "department": np.array(["north", "south", "east", "west"])[labels % 4],
            "weight": rng.random(rows),
            "label": [f"c{label:04}" for label in labels],
        }
    )


def examples(frame):
    return load_examples(frame, DataOptions(inputs=["title", "body"], label="label"))


def probed(data, specs, calibrator="dirichlet"):
    return [probe(model, data, calibrator, 1) for model in prepare(specs, data, ShortcutConfig.of(data))]


@pytest.mark.parametrize("skewed", [False, True])
def test_planted_shortcuts_are_found_and_noise_is_not(skewed):
    results = unshortcut.audit(catalogue(300, 2400, skewed=skewed), inputs=["title", "body"])
    by_name = {each.name: each for each in results.shortcuts}
    assert {name for name, each in by_name.items() if each.found} == {"only:title", "column:department"}
    assert {name for name, each in by_name.items() if each.cues} <= {"only:title", "column:department"}
    own_words = [cue for cue in by_name["only:title"].cues if cue.cue != "plain"]
    assert own_words
    assert all(cue.cue == f"cue{int(cue.label[1:])}" for cue in own_words)
    if not skewed:
        assert len(own_words) == 30
        assert by_name["only:title"].bits.value == pytest.approx(0.1 * np.log2(300) + 0.9 * np.log2(1 / 0.9), abs=0.1)
        assert by_name["column:department"].bits.value == pytest.approx(2, abs=0.02)


def test_no_array_of_rows_by_classes_is_made():
    data = examples(catalogue(2500, 20_000))
    tracemalloc.start()
    (department,) = probed(data, ["column:department"], "none")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert department.result.bits.value == pytest.approx(2, abs=0.02)
    assert peak < 4 * 2500 * 20_000


@pytest.mark.parametrize("calibrator", ["dirichlet", "none"])
def test_saved_shortcuts_predict_new_rows(tmp_path, calibrator):
    data, new = examples(catalogue(300, 1500)), examples(catalogue(300, 600, seed=1))
    specs = ["column:department", "only:title"][: 1 if calibrator == "none" else 2]
    combine(probed(data, specs, calibrator), data, calibrator).ensemble.save(tmp_path / "shortcuts")
    probabilities = Ensemble.load(tmp_path / "shortcuts", ShortcutConfig.of(data)).predict(new)

    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    in_department = np.arange(300) % 4 == new.target.labels[:, None] % 4
    assert (probabilities * in_department).sum(axis=1).min() > 0.9
    if len(specs) == 2:
        assert (probabilities.argmax(axis=1) == new.target.labels)[new.target.labels % 10 == 0].all()
    assert (tmp_path / "shortcuts").stat().st_size < 4 * 300**2


def test_a_stored_logistic_regression_of_many_classes_predicts_as_it_did(tmp_path, monkeypatch):
    data = examples(catalogue(204, 612))
    with monkeypatch.context() as patch:
        patch.setattr(on_demand, "MOST_ORDINARY_CLASSES", 10_000)
        ensemble = combine(probed(data, ["column:department"]), data, "dirichlet").ensemble
        ensemble.save(tmp_path / "shortcuts")
        before = ensemble.predict(data)
    np.testing.assert_array_equal(Ensemble.load(tmp_path / "shortcuts", ShortcutConfig.of(data)).predict(data), before)


def test_debiasing_that_cannot_fit_in_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 960, "SC_PAGE_SIZE": 10_000}.get, raising=False)
    with pytest.raises(unshortcut.InputError, match="under 1,000 rows"):
        unshortcut.shortcut_probabilities(catalogue(300, 1001), "column:department", inputs=["title", "body"])


def test_one_class_against_the_rest():
    frame = catalogue(300, 1500)
    frame.loc[:299, ["department", "label"]] = "returns", "c0007"
    spec = "column:department+against-rest=c0007"
    probabilities = unshortcut.shortcut_probabilities(frame, spec, calibrator="none", inputs=["title", "body"])
    assert probabilities["c0007"][:300].min() > 0.9
    assert (probabilities.drop(columns="c0007").nunique(axis=1) == 1).all()


def test_a_planted_temperature_is_recovered_around_unequal_class_shares():
    rng = np.random.default_rng(0)
    prior, evidence = -np.log(np.arange(5, 255)), 1.5 * rng.normal(size=(4000, 250))
    labels = (prior + evidence + rng.gumbel(size=evidence.shape)).argmax(axis=1)
    target = OneOf.of(list(map(str, range(250))), labels)
    tempering = calibrate([softmax(prior + 2 * evidence, axis=1)], target, np.arange(4000), "temperature")[1]
    np.testing.assert_allclose(tempering.powers, 0.5, atol=0.03)


def test_a_summary_in_blocks_is_that_of_the_whole_array(monkeypatch):
    monkeypatch.setattr(on_demand, "_CELLS_IN_A_BLOCK", 1000)
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(500, 20))
    whole, labels = softmax(logits, axis=1), (logits / 2 + rng.gumbel(size=logits.shape)).argmax(axis=1)
    summary = summarise(on_demand.on_demand(whole), OneOf.of(list(map(str, range(20))), labels))
    assert summary.classwise_ece == pytest.approx(classwise_ece(whole, labels), rel=1e-4)
    np.testing.assert_array_equal(summary.top, whole.argmax(axis=1))
    np.testing.assert_allclose(summary.of_label, whole[np.arange(500), labels], rtol=1e-4)


def test_measurements_are_classified_nearly_as_well_as_by_the_true_means():
    rng = np.random.default_rng(0)
    means, labels = 0.9 * rng.normal(size=(300, 8)), np.arange(9000) % 300
    values = means[labels] + 0.45 * rng.normal(size=(9000, 8))
    evidence = evidence_of_means(fit_means(values[:6000], labels[:6000], 300), values[6000:])
    nearest = np.linalg.norm(values[6000:, None] - means, axis=2).argmin(axis=1)
    assert (evidence.argmax(axis=1) == labels[6000:]).mean() > (nearest == labels[6000:]).mean() - 0.05
