"""The verdict, on logits made to flatter."""

import numpy as np
import pandas as pd
import pytest

from unshortcut.data.examples import load_examples
from unshortcut.evaluation import scores
from unshortcut.evaluation.compare import compare, compare_random_pairs
from unshortcut.evaluation.corrections import Corrections
from unshortcut.jobs.common import results_about
from unshortcut.report.caveats import caveats
from unshortcut.report.verdict import verdict_on
from unshortcut.results.generation import Augmentation
from unshortcut.settings import Reading

LABELS = np.arange(2000) % 2
CORRECTIONS = Corrections(class_shares=(0.5, 0.5), prior="train")


def logits(skill, seed=0, shift=0.0):
    margin = np.random.default_rng(seed).normal(skill * (2 * LABELS - 1), 1) + shift
    return np.c_[np.zeros(len(LABELS)), margin]


def codes(baseline, debiased, random_pairs=None):
    data = load_examples(pd.DataFrame({"text": range(len(LABELS)), "label": LABELS}), Reading())
    test = compare(scores.TestSet(data), {"baseline": baseline, "debiased": debiased}, CORRECTIONS, None)
    results = results_about(
        data, "train", shortcuts=[], tests={"test": test}, compared_with="baseline", random_pairs=random_pairs
    )
    return {caveat.code for caveat in caveats(results)}


@pytest.mark.parametrize(
    ("baseline", "debiased", "expected"),
    [
        ([logits(0.5)], [logits(1.5)], set()),
        ([logits(1)], [logits(1, seed=1)], {"inside_interval"}),
        ([logits(1, shift=1.5)], [logits(1)], {"threshold_only"}),
        ([logits(1)], [logits(1, shift=9)], {"collapsed", "worse"}),
        ([logits(0.5)] * 3, [logits(2), logits(2), logits(2, shift=9)], {"collapsed", "seeds_disagree"}),
        ([logits(0)], [logits(1)], {"at_chance"}),
    ],
)
def test_each_flattery_is_named(baseline, debiased, expected):
    assert codes(baseline, debiased) == expected


@pytest.mark.parametrize(("shift", "expected"), [(-1.9, set()), (-0.6, {"random_pairs_shifted"})])
def test_a_shift_in_random_pairs_is_named(shift, expected):
    on_random_pairs = {"baseline": [logits(0, shift=-1.9)], "debiased": [logits(0, seed=1, shift=shift)]}
    assert (
        codes([logits(0.5)], [logits(1.5)], compare_random_pairs(on_random_pairs, CORRECTIONS, ["0", "1"])) == expected
    )


def test_a_win_for_the_adjusted_model_is_told_with_its_loss_elsewhere():
    data = load_examples(pd.DataFrame({"text": range(len(LABELS)), "label": LABELS}), Reading())
    # This shortcut says nothing, so the adjusted model is the baseline.
    rows = scores.TestSet(data, shortcut=np.full((len(LABELS), 2), 0.5))
    tests = {
        name: compare(rows, {"baseline": [logits(skill)], "debiased": [logits(1)]}, CORRECTIONS, None)
        for name, skill in (("won", 2), ("lost", 0.5))
    }
    results = results_about(data, "train", shortcuts=[], tests=tests, compared_with="baseline")
    [warning] = [caveat for caveat in caveats(results) if caveat.code == "adjusted_wins"]
    lost = np.mean(logits(0.5).argmax(axis=1) == LABELS)
    assert warning.test == "won"
    assert f"But on lost it scores {100 * lost:.1f} %" in warning.text


def test_the_free_corrections_follow_bayes_rule():
    shares, shortcut, signal = np.array([0.8, 0.2]), np.array([[0.95, 0.05]]), np.array([[0.3, 0.7]])
    plain = np.log(shortcut * signal / shares)
    for prior, expected in (("train", signal), ("uniform", signal / shares)):
        adjusted = Corrections(class_shares=tuple(shares), prior=prior).adjusted(plain, shortcut, strength=1)
        np.testing.assert_allclose(np.diff(adjusted), np.diff(np.log(expected)))


@pytest.mark.parametrize(("rare", "codes"), [(0, ["label_missing"]), (3, ["uneven_labels"]), (6, [])])
def test_new_rows_that_favour_a_label_are_flagged(rare, codes):
    by_label = {"common": {"kept": 80, "rejected": 20}, "rare": {"kept": rare, "rejected": 10 - rare}}
    counts = {"rows": 110, "asked": 110, "kept": 80 + rare, "dropped": {"rejected": 30 - rare}}
    verdict = verdict_on(Augmentation(data="in.csv", out="out.csv", by_label=by_label, **counts))

    assert [caveat.code for caveat in verdict.warnings] == codes
