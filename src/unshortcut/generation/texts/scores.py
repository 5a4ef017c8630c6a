"""Figures for generated texts: whether they are what was asked for, and whether they read like real ones."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from unshortcut.data.names import words_of
from unshortcut.generation.results import Agreement, Diversity, Habit
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.results.estimates import Estimate


def agreement(written: pd.DataFrame) -> Agreement:
    """From the columns `row`, `asked_for`, `judged` and `suggested`. An input's texts are resampled together."""
    bootstrap = Bootstrap(written["row"].to_numpy())
    agrees, suggested = ((written[name] == written["asked_for"]).to_numpy() for name in ("judged", "suggested"))

    def among(rows: np.ndarray) -> Estimate | None:
        return estimate(bootstrap.mean(agrees, rows), int(rows.sum())) if rows.any() else None

    overall = estimate(bootstrap.mean(agrees), len(written))
    return Agreement(overall=overall, suggested=among(suggested), not_suggested=among(~suggested))


def habit(written: pd.DataFrame, treatment: str, real: Iterable[str]) -> Habit | None:
    """A word that is common under every treatment gives none of them away, so it is no habit."""
    asked = written["asked_for"] == treatment
    ours, others, theirs = map(_word_shares, (written["text"][asked], written["text"][~asked], real))
    if not (ours and theirs):
        return None
    word = max(sorted(ours), key=lambda word: ours[word] - max(theirs.get(word, 0), others.get(word, 0)))
    return Habit(word=word, share=ours[word], real_share=theirs.get(word, 0), other_share=others.get(word, 0))


def diversity(inputs: Iterable[str], texts: Iterable[str]) -> Diversity:
    rows = [words_of(text) for text in texts]
    words, pairs = [word for row in rows for word in row], [pair for row in rows for pair in pairwise(row)]
    return Diversity(
        words=len(words) / len(rows),
        distinct_1=len(set(words)) / max(len(words), 1),
        distinct_2=len(set(pairs)) / max(len(pairs), 1),
        copies=sum(words_of(given) == row for given, row in zip(inputs, rows, strict=True)) / len(rows),
    )


def _word_shares(texts: Iterable[str]) -> dict[str, float]:
    rows = [set(words_of(text)) for text in texts]
    return {word: count / len(rows) for word, count in Counter(word for row in rows for word in row).items()}
