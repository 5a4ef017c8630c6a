"""The few numbers for each row by which a shortcut model's probabilities are judged."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unshortcut.metrics.reliability import BINS, bin_of, ece_of_columns
from unshortcut.shortcuts.on_demand import OnDemand, Probabilities
from unshortcut.targets import Target


class Summary(NamedTuple):
    top: np.ndarray
    confidence: np.ndarray
    of_label: np.ndarray
    classwise_ece: float


def summarise(probabilities: Probabilities, target: Target) -> Summary:
    if isinstance(probabilities, OnDemand):
        return _in_one_pass(probabilities, target.labels)
    top, has = target.likeliest(probabilities), target.members(target.labels).toarray()
    confidence = replace(target, labels=top).likelihood(probabilities)
    return Summary(top, confidence, target.likelihood(probabilities), ece_of_columns(probabilities, has))


def _by_row(probabilities: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, top = np.arange(len(labels)), probabilities.argmax(axis=1)
    return top, probabilities[rows, top].astype(float), probabilities[rows, labels].astype(float)


def _in_one_pass(probabilities: OnDemand, labels: np.ndarray) -> Summary:
    classes = probabilities.shape[1]
    by_row, gaps = [], np.zeros((classes, BINS))
    for rows, block in probabilities.blocks():
        by_row.append(_by_row(block, labels[rows]))
        # Nearly all probabilities are in the lowest bin, so all are counted there and the few others moved.
        gaps[:, 0] += block.sum(axis=0)
        high = np.flatnonzero(block >= 1 / BINS)
        values = block.take(high).astype(float)
        np.subtract.at(gaps[:, 0], high % classes, values)
        np.add.at(gaps, (high % classes, bin_of(values)), values)
    top, confidence, of_label = map(np.concatenate, zip(*by_row, strict=True))
    np.subtract.at(gaps, (labels, bin_of(of_label)), 1)
    return Summary(top, confidence, of_label, float(abs(gaps).sum() / classes / len(labels)))
