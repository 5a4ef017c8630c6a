"""Logistic regression with a ridge penalty, as the shortcut models need it: thousands of fits, or a million rows.

It minimises what scikit-learn's does. It is faster because it starts from the class shares, scales each weight by its
curvature there, takes equal rows once, and fits many yes-or-no labels together.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize

# It stops when a step adds less than this share to what the features have gained so far.
_ENOUGH = 1e-3
_MOST_STEPS, _STEPS_REMEMBERED = 100, 5


def regress(matrix: Any, truth: Any, penalty: np.ndarray, *, is_one_of: bool) -> tuple[np.ndarray, np.ndarray]:
    """The weights, (features, columns of `truth`), and the intercepts.

    `truth` marks each row's class if `is_one_of`, and else its labels. The loss is summed over the rows, and each
    weight adds half its square times its `penalty`.
    """
    matrix, counts, rows = _distinct(matrix.astype(np.float32, copy=False), sparse.csr_array(truth, dtype=np.float32))
    shares = (counts.sum(axis=0, dtype=float) + 0.1) / (rows.sum() + 0.2)
    start = np.log(shares if is_one_of else shares / (1 - shares)).astype(np.float32)
    penalty = np.vstack([np.broadcast_to(penalty, (matrix.shape[1], len(start))), np.zeros(len(start))])
    squares = np.append(rows @ matrix**2, rows.sum())
    step = (np.outer(squares, shares * (1 - shares)) + penalty).astype(np.float32) ** -0.5
    penalty, link = penalty.astype(np.float32), _softmax if is_one_of else _sigmoid
    at_start = rows.sum(dtype=float) * link(start[None].copy())[0].sum() - counts.sum(axis=0, dtype=float) @ start

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.astype(np.float32).reshape(step.shape) * step
        logits = matrix @ weights[:-1] + (weights[-1] + start)
        matched = (counts * logits).sum(dtype=float)
        normalisers, slope = link(logits)
        slope *= rows[:, None]
        slope -= counts
        pull = penalty * weights
        loss = rows @ normalisers - matched + (pull * weights).sum(dtype=float) / 2
        return loss - at_start, ((np.vstack([matrix.T @ slope, slope.sum(axis=0)]) + pull) * step).ravel()

    options = {"ftol": _ENOUGH, "maxiter": _MOST_STEPS, "maxcor": _STEPS_REMEMBERED}
    best = minimize(loss_and_gradient, np.zeros(step.size), jac=True, method="L-BFGS-B", options=options).x
    weights = best.reshape(step.shape).astype(np.float32) * step
    return weights[:-1], (weights[-1] + start).astype(float)


def _distinct(matrix: Any, truth: sparse.csr_array) -> tuple[Any, np.ndarray, np.ndarray]:
    """Each different row, how many of its copies have each column of `truth`, and how many there are."""
    kind = pd.factorize(matrix @ np.random.default_rng(0).random(matrix.shape[1]))[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(kind), prepend=-1))
    copies = sparse.csc_array((np.ones(len(kind), dtype=np.float32), kind, np.arange(len(kind) + 1)))
    return matrix[first], (copies @ truth).toarray(order="C"), np.bincount(kind).astype(np.float32)


def _softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of each row's normaliser, and its probabilities."""
    # With few classes, reductions over a row are several times faster when the columns are contiguous.
    shifted = np.asfortranarray(logits)
    most = shifted.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(shifted - most, -60))
    totals = odds.sum(axis=1, keepdims=True)
    return (most + np.log(totals)).sum(axis=1, dtype=float), np.ascontiguousarray(odds / totals)


def _sigmoid(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    odds = np.exp(logits.clip(-60, 60))
    return np.log1p(odds).sum(axis=1, dtype=float), odds / (1 + odds)
