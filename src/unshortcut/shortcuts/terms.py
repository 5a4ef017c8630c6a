"""The table of a word list: for each term its rows, their labels, and what it says beyond the rest of the text."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import norm

from unshortcut.labelled.examples import Examples
from unshortcut.results.estimates import Estimate
from unshortcut.results.models import SMALLEST_GROUP
from unshortcut.results.shortcuts import Term
from unshortcut.shortcuts.cues import g_statistic
from unshortcut.shortcuts.on_demand import are_many
from unshortcut.shortcuts.rest_of_text import RestOfText
from unshortcut.shortcuts.words import split


def term_table(matches: Mapping[str, np.ndarray], data: Examples) -> list[Term]:
    """The terms that occur, most telling first. Those in too few rows to judge come last."""
    ranked = [_term(term, np.flatnonzero(has), data) for term, has in matches.items() if has.any()]
    return [term for _, term in sorted(ranked, key=lambda each: (each[1].rows < SMALLEST_GROUP, -each[0]))]


def _term(term: str, rows: np.ndarray, data: Examples) -> tuple[float, Term]:
    counts = np.bincount(data.target.labels[rows], minlength=len(data.classes))
    strengths = g_statistic(counts, np.full(len(counts), len(rows)), data.target.counts, len(data))
    label = int(np.lexsort((counts, strengths))[-1])
    effect = None
    if SMALLEST_GROUP <= len(rows) <= len(data) - SMALLEST_GROUP and not are_many(len(counts)):
        expected, variance = RestOfText.of(data).expected_share(split(term), rows, label)
        # Agresti and Coull's share, which leaves some doubt where all rows agree.
        share = (counts[label] + 2) / (len(rows) + 4)
        margin = float(norm.isf(0.025) * np.sqrt(variance + share * (1 - share) / (len(rows) + 4)))
        left = float(counts[label] / len(rows) - expected)
        effect = Estimate(left, (left - margin, left + margin))
    shares = {data.classes[k]: float(counts[k] / len(rows)) for k in np.flatnonzero(counts)}
    return strengths[label], Term(term=term, rows=len(rows), label=data.classes[label], shares=shares, effect=effect)
