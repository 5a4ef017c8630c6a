"""Learners in closed form, for more classes than a logistic regression can fit in reasonable time.

Their weights give evidence: what a row's features add to the logarithm of the class shares.
"""

import numpy as np
from scipy import sparse

from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.indicators import rows_by_class

_SMOOTHINGS = 4.0 ** np.arange(10)
_LEAST_GAIN_IN_NATS = 3
_RIDGE = 0.1


def fit_counts(matrix: sparse.csr_array, targets: np.ndarray, classes: int) -> Arrays:
    """Naive Bayes, with a weight only for a feature and a class that occur together.

    A feature's class shares are smoothed towards those of all rows, by as many made-up rows as best predict each of its
    own rows from the others. A feature that predicts them hardly better than the class shares do gets no weights.
    """
    together = rows_by_class(matrix, targets)
    label, feature, both = together.row, together.col, together.data.astype(float)
    rows, in_class = np.bincount(feature, both, matrix.shape[1]), np.bincount(targets)[label]

    lift_by_others = (both - 1) * (len(targets) - 1) / (in_class - 1).clip(min=1)
    gains = np.array(
        [
            np.bincount(feature, both * np.log((lift_by_others + extra) / (rows[feature] - 1 + extra)), len(rows))
            for extra in _SMOOTHINGS
        ]
    )
    if (rows == 2).any():
        # One row has no other to predict, so such a feature is trusted as far as those with two rows are.
        gains[:, rows == 1] = gains[:, rows == 2].mean(axis=1, keepdims=True)

    weights = np.log1p(both * len(targets) / in_class / _SMOOTHINGS[gains.argmax(axis=0)][feature], dtype=np.float32)
    kept = (gains.max(axis=0) > _LEAST_GAIN_IN_NATS)[feature]
    table = sparse.csr_array((weights[kept], (feature[kept], label[kept])), shape=(len(rows), classes))
    return {"weights": table.data, "classes": table.indices, "starts": table.indptr}


def evidence_of_counts(learned: Arrays, matrix: sparse.csr_array, classes: int) -> np.ndarray:
    parts = learned["weights"], learned["classes"], learned["starts"]
    return (matrix @ sparse.csr_array(parts, shape=(matrix.shape[1], classes))).toarray()


def fit_means(values: np.ndarray, targets: np.ndarray, classes: int) -> Arrays:
    """Linear discriminant analysis of standardised values. Each class's mean is shrunk by one made-up row at zero."""
    means = np.zeros((classes, values.shape[1]))
    np.add.at(means, targets, values)
    means /= np.bincount(targets, minlength=classes)[:, None] + 1
    within = values - means[targets]
    weights = np.linalg.solve(within.T @ within / len(values) + _RIDGE * np.eye(values.shape[1]), means.T)
    return {"weights": weights.astype(np.float32), "intercept": -(means.T * weights).sum(axis=0, dtype=np.float32) / 2}


def evidence_of_means(learned: Arrays, values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32) @ learned["weights"] + learned["intercept"]
