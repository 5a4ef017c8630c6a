"""The audit's own solver and tokeniser against plain ways to the same result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from unshortcut.shortcuts.regression import regress
from unshortcut.tasks.tokens import split, split_columns


@pytest.fixture
def rows():
    """Common and rare features, many equal rows, and three classes of unequal size."""
    rng = np.random.default_rng(0)
    matrix = (rng.random((3000, 12)) < np.geomspace(0.5, 0.01, 12)).astype(np.float32)
    logits = matrix @ rng.normal(size=(12, 3)) + [1, 0, -1]
    return matrix, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_classes_get_the_probabilities_of_scikit_learn(rows, form):
    matrix, labels = rows
    weights, intercept = regress(form(matrix), np.eye(3)[labels], np.array(2.0), is_one_of=True)
    expected = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit(matrix, labels).predict_proba(matrix)
    assert abs(softmax(matrix @ weights + intercept, axis=1) - expected).mean() < 0.005


def test_labels_fitted_together_are_each_as_if_alone_with_its_own_penalty(rows):
    matrix, labels = rows
    penalties, truth = np.array([0.1, 2, 200]), np.eye(3)[labels]
    weights, intercept = regress(sparse.csr_array(matrix), truth, penalties, is_one_of=False)
    for k, penalty in enumerate(penalties):
        expected = LogisticRegression(C=1 / penalty, tol=1e-8).fit(matrix, truth[:, k]).predict_proba(matrix)[:, 1]
        assert abs(expit(matrix @ weights + intercept)[:, k] - expected).mean() < 0.005


def test_a_cue_in_thirty_rows_of_a_million_is_still_learned():
    has = np.arange(1_000_000) < 30
    truth = has | (np.arange(len(has)) % 2 == 0)
    weights, intercept = regress(sparse.csr_array(has[:, None]), truth[:, None], np.array(0.5), is_one_of=False)
    # At the optimum the penalty's pull, w / 2, equals the rows' own, 30 (1 − p).
    assert weights[0, 0] / 2 == pytest.approx(30 * (1 - expit(weights[0, 0] + intercept[0])), rel=0.1)


@given(st.lists(st.text("aB'’. \t\n\x1c\xa0\u200b\u0301\xb4ﬁ退ß", max_size=12) | st.text(), max_size=6))
def test_a_column_is_split_as_each_of_its_texts_is(texts):
    (words,) = split_columns([texts])
    assert [[words.vocabulary[at] for at in words.of_row(row)] for row in range(len(texts))] == list(map(split, texts))
