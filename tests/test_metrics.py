import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from unshortcut import metrics, theory
from unshortcut.metrics.bootstrap import Bootstrap, interval


def test_classwise_ece_of_a_worked_example():
    # Each class has two bins of two rows, with gaps of 0.4 and 0.3.
    probabilities = [[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]]
    assert metrics.classwise_ece(probabilities, [0, 1, 1, 1]) == pytest.approx(0.35)
    np.testing.assert_allclose(metrics.reliability_curve(probabilities, [0, 1, 1, 1]), [[0.7, 0.9], [1, 0.5], [2, 2]])
    with pytest.raises(ValueError, match="column numbers"):
        metrics.classwise_ece(probabilities, [1, 2, 2, 2])


def test_following_the_shortcut_scores_chance_when_it_is_neutralised():
    cue, labels = np.repeat([0, 0, 1, 1], [90, 10, 10, 90]), np.repeat([0, 1, 0, 1], [90, 10, 10, 90])
    shortcut = np.array([[0.9, 0.1], [0.1, 0.9]])[cue]
    assert metrics.neutral_accuracy(cue, labels, shortcut) == pytest.approx(0.5)
    assert metrics.hard_accuracy(cue, labels, shortcut) == 0
    assert metrics.unbiased_accuracy(cue, labels, cue) == 1, "cells of 10 rows do not count"
    assert metrics.unbiased_accuracy(*(np.tile(each, 2) for each in (cue, labels, cue))) == 0.5


def test_point_values_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 5000, p=[0.6, 0.3, 0.1])
    scores = (rng.normal(size=(5000, 3)) + np.eye(3)[labels]).round(1)
    bootstrap, predictions = Bootstrap(np.arange(5000)), scores.argmax(axis=1)
    assert bootstrap.auc(scores, labels)[0] == pytest.approx(roc_auc_score(np.eye(3)[labels], scores))
    assert bootstrap.macro_mean(predictions == labels, labels)[0] == pytest.approx(
        balanced_accuracy_score(labels, predictions)
    )


@pytest.mark.parametrize("rows", [400, 20_000])
def test_the_spread_of_a_share_is_binomial(rows):
    draws = Bootstrap(np.arange(rows)).mean(np.arange(rows) % 5 > 0)
    assert draws[1:].std() == pytest.approx(np.sqrt(0.8 * 0.2 / rows), rel=0.08)


def test_copies_of_a_row_do_not_narrow_the_interval():
    correct = np.repeat(np.arange(100) % 2, 9)
    assert Bootstrap(np.arange(900) // 9).mean(correct)[1:].std() == pytest.approx(0.05, rel=0.08)


def test_the_spread_of_auc_matches_real_resampling():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    scores = rng.normal(labels, 1)
    resampled = [roc_auc_score(labels[rows], scores[rows]) for rows in rng.integers(300, size=(400, 300))]
    draws = Bootstrap(np.arange(300)).auc(np.c_[-scores, scores], labels)
    assert draws[1:].std() == pytest.approx(np.std(resampled), rel=0.12)


def test_three_right_out_of_three_is_not_certainty():
    assert interval(Bootstrap(np.arange(3)).mean(np.ones(3)), rows=3) == pytest.approx((0.2924, 1), abs=1e-4)


@pytest.mark.parametrize("reported", [0.55, 0.6, 0.7, 0.8, 0.9, 0.97])
@pytest.mark.parametrize("certainty", [0.5, 0.9])
def test_theorem_1_against_its_closed_form(reported, certainty):
    # The debiased model changes its mind where the signal is `turn` instead of one half.
    turn = reported * 0.2 / (reported * 0.2 + (1 - reported) * 0.8)
    expected = max(max(turn, 1 - turn) - certainty, 0) / (1 - certainty) / 2
    errors = theory.simulate(truth=0.8, reported=reported, certainty=certainty)
    assert errors.false_reversal + errors.false_agreement == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("reported", [0.6, 0.8, 0.95])
def test_theorem_2_against_its_closed_form(reported):
    # P(0 | x) lies between one half and `reported` for signals between 0.2 and `turn`.
    turn = reported * 0.2 / (reported * 0.2 + (1 - reported) * 0.8)
    assert theory.simulate(truth=0.8, reported=reported).flipped == pytest.approx(turn - 0.2, abs=0.005)
