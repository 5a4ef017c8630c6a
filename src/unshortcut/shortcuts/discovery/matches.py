"""The rows that have a finding, and a few of them with the cue marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unshortcut.core.results.audit import Cue, ExampleRow, Term
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.kinds.word_lists import OnMatches
from unshortcut.tasks.examples import Examples

_EXAMPLES, _ROWS_LISTED, _TERMS_SHOWN = 4, 50, 60


def matches_of(probed: Sequence[Probed], data: Examples, index: pd.Index | None = None) -> pd.DataFrame:
    """A column for each finding that is in some rows, and a line for each row of the file, under its `index`."""
    rows = len(data) + data.rows_skipped
    found = pd.DataFrame(index=index if index is not None and len(index) == rows else pd.RangeIndex(rows))
    for each in probed:
        if each.result.found and isinstance(each.model.reader, OnMatches):
            found[each.model.name] = np.isin(np.arange(rows), data.frame.index[each.model.judged_rows(data)])
    return found


def with_examples(probed: Probed, data: Examples) -> Probed:
    reader, result = probed.model.reader, probed.result

    def shown(positions: np.ndarray, cue: str | None = None) -> list[ExampleRow]:
        around = reader.pattern(cue)
        return [data.show(at, around=around) for at in positions[:_EXAMPLES]]

    def of_cue(cue: Cue) -> Cue:
        return replace(cue, examples=shown(data.frame.index.get_indexer([each.row for each in cue.examples]), cue.cue))

    def of_term(term: Term, has: np.ndarray) -> Term:
        positions = np.flatnonzero(has)
        return replace(term, examples=shown(positions, term.term), first_rows=numbered(positions))

    def numbered(positions: np.ndarray) -> list[int]:
        return data.frame.index[positions[:_ROWS_LISTED]].tolist()

    if not (result.role or result.terms) or reader.pattern(next((cue.cue for cue in result.cues), None)) is None:
        return probed
    probed = probed.with_result(cues=list(map(of_cue, result.cues)))
    if not isinstance(reader, OnMatches):
        return probed
    rows, by_term = probed.model.judged_rows(data), reader.matches(data) if result.terms else {}
    terms = [of_term(term, by_term[term.term]) for term in result.terms[:_TERMS_SHOWN]] + result.terms[_TERMS_SHOWN:]
    return probed.with_result(examples=shown(rows), first_rows=numbered(rows), terms=terms)
