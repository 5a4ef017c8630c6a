import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from unshortcut.calibration import DirichletCalibrator, TemperatureCalibrator
from unshortcut.metrics import classwise_ece
from unshortcut.shortcuts.calibration import calibrate
from unshortcut.tasks.targets import OneOf

both = pytest.mark.parametrize("kind", [TemperatureCalibrator, DirichletCalibrator])


def calibrated_model(rows, classes, seed=0, scale=1.5):
    rng = np.random.default_rng(seed)
    logits = scale * rng.normal(size=(rows, classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-12)).mean()


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([TemperatureCalibrator(), DirichletCalibrator()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("temperature", [0.4, 3.0])
def test_a_planted_temperature_is_recovered_and_the_top_class_kept(temperature):
    logits, labels = calibrated_model(20_000, 4)
    raw = softmax(logits * temperature, axis=1)
    fitted = TemperatureCalibrator().fit(raw, labels)
    assert fitted.temperature_[0] == pytest.approx(temperature, rel=0.04)
    assert (fitted.predict(raw) == raw.argmax(axis=1)).all()


def test_dirichlet_without_a_penalty_is_logistic_regression_on_log_probabilities():
    logits, labels = calibrated_model(3000, 3)
    raw = softmax(logits @ np.array([[2, 1, 0], [0, 1, 0], [0, 0.5, 0.5]]), axis=1)
    ours = DirichletCalibrator(penalty=0, cv=1, intercept=True).fit(raw, labels).predict_proba(raw)
    theirs = LogisticRegression(C=1e9, tol=1e-9, max_iter=2000).fit(np.log(raw), labels).predict_proba(np.log(raw))
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_the_penalty_falls_on_the_off_diagonal_only():
    logits, labels = calibrated_model(20_000, 3)
    raw = softmax(2 * logits, axis=1)
    fitted = DirichletCalibrator(penalty=1000).fit(raw, labels)
    np.testing.assert_allclose(fitted.coef_, np.broadcast_to(np.eye(3) / 2, (5, 3, 3)), atol=0.03)
    assert classwise_ece(fitted.predict_proba(raw), labels) < 0.015 < classwise_ece(raw, labels)


@pytest.mark.parametrize(("rows", "mixing", "best"), [(2000, 1, 0.001), (60, 0, 1000)], ids=["mixed up", "few rows"])
def test_a_list_of_penalties_is_chosen_from_by_held_out_loss(rows, mixing, best):
    logits, labels = calibrated_model(rows, 5)
    raw = softmax(logits + mixing * np.roll(logits, 1, axis=1), axis=1)
    chosen = DirichletCalibrator(penalty=[0.001, 1000]).fit(raw, labels)
    assert chosen.penalty_ == best
    np.testing.assert_array_equal(chosen.coef_, DirichletCalibrator(penalty=best).fit(raw, labels).coef_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"penalty": bad}, "penalty must be") for bad in (-1, [], [0.1, -1], np.nan, "0.1", None, [[0.1]])),
        *(({"cv": bad}, "cv must be a whole number") for bad in (0, 2.5)),
        *(({"penalty": [0.1, 1], "cv": bad}, "To choose among penalties") for bad in (1, 21)),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        DirichletCalibrator(**settings).fit([[0.2, 0.8], [0.8, 0.2]] * 10, [0, 1] * 10)


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(seed=st.integers(0, 1000), rows=st.integers(2, 40), classes=st.integers(2, 4), zeros=st.booleans())
def test_no_fit_ends_worse_than_the_identity(kind, seed, rows, classes, zeros):
    logits, labels = calibrated_model(rows, classes, seed)
    raw = softmax(logits, axis=1)
    if zeros:
        raw = np.eye(classes)[raw.argmax(axis=1)]
    calibrated = kind(max_iter=30).fit(raw, labels).predict_proba(raw)
    np.testing.assert_allclose(calibrated.sum(axis=1), 1)
    assert log_loss(calibrated, labels) <= log_loss(raw, labels) + 1e-9


@both
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_thousand_classes_most_of_which_have_no_rows(kind):
    logits, labels = calibrated_model(1300, 1000)
    raw, truth = softmax(3 * logits, axis=1), softmax(logits, axis=1)
    fitted = kind().fit(raw[:300], labels[:300])
    assert fitted.converged_
    assert log_loss(fitted.predict_proba(raw[300:]), labels[300:]) < log_loss(truth[300:], labels[300:]) + 0.1


@both
def test_a_class_with_three_rows_and_labels_by_name(kind):
    raw = np.array([[0.8, 0.2]] * 97 + [[0.6, 0.4]] * 3)
    fitted = kind().fit(raw, ["common"] * 97 + ["rare"] * 3)
    assert fitted.predict(raw[:1]) == ["common"]
    assert fitted.predict_proba(raw)[0, 0] > 0.9


@both
def test_a_fit_that_does_not_converge_says_so(kind):
    logits, labels = calibrated_model(500, 3)
    with pytest.warns(ConvergenceWarning):
        assert not kind(max_iter=1).fit(softmax(9 * logits, axis=1), labels).converged_


@both
def test_logits_are_refused(kind):
    with pytest.raises(ValueError, match="not logits"):
        kind().fit(*calibrated_model(20, 3))


@pytest.mark.parametrize("calibrator", ["dirichlet", "temperature", "none"])
def test_several_shortcuts_count_neither_the_prior_nor_each_other_twice(calibrator):
    rng = np.random.default_rng(0)
    labels = (rng.random(20_000) < 0.2).astype(int)
    evidence = [np.outer(rng.normal(labels, 1) - 0.5, [0, 1]) for _ in range(2)]
    first, second = (softmax(np.log([0.8, 0.2]) + each, axis=1) for each in evidence)
    target, groups = OneOf.of("ab", labels), np.arange(len(labels))

    assert abs(calibrate([first, first], target, groups, calibrator)[0] - first).mean() < 0.01
    bayes = softmax(np.log([0.8, 0.2]) + sum(evidence), axis=1)
    assert abs(calibrate([first, second], target, groups, calibrator)[0] - bayes).mean() < 0.01


def test_calibration_does_not_leak_a_rows_label_into_its_own_probabilities():
    logits, _ = calibrated_model(600, 10, scale=0.5)
    labels = np.random.default_rng(1).integers(10, size=600)
    calibrated, _ = calibrate([softmax(logits, axis=1)], OneOf.of("abcdefghij", labels), np.arange(600), "dirichlet")
    assert log_loss(calibrated, labels) > np.log(10)
