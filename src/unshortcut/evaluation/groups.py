"""The subsets of a test set that get scores of their own, and how a model's errors fall on them.

The AUCs are those of Borkan et al. (2019). They need no threshold. Nor can moving one change the *matched* rates, for
which every model's threshold is set to find as many rows of the class as the baseline does.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.results.models import SMALLEST_GROUP
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.data.cells import as_lists
from unshortcut.data.choices import CHOICES
from unshortcut.data.lexicon import identity_terms
from unshortcut.metrics.bootstrap import Bootstrap
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.kinds.word_lists import read_words, rows_with_words
from unshortcut.tasks.examples import Examples

_MOST_GROUPS = 500
_OPTIONS: dict[str, set[str]] = {"words": {"column"}, "identity": {"column"}, "column": set()}
Groups = dict[str, np.ndarray]
RATES = ("false_positive_rate", "false_negative_rate", "false_positive_gap", "false_negative_gap")
MATCHED_RATES = ("matched_false_positive_rate", "matched_false_negative_rate")
AUCS = ("subgroup_auc", "bpsn_auc", "bnsp_auc")
MEAN_GAPS = ("false_positive", "false_negative", "matched_false_positive", "matched_false_negative")


def find_groups(tests: Mapping[str, Examples], specs: Sequence[str | Shortcut]) -> dict[str, Groups]:
    """For each test set, a mask for each group. Several specs are crossed; a test set may lack a spec's column."""
    found: dict[str, Groups] = {name: {} for name in tests}
    for spec in specs:
        by_test = {name: groups for name, data in tests.items() if (groups := _groups(data, spec)) is not None}
        if not by_test:
            columns = dict.fromkeys(column for data in tests.values() for column in data.frame.columns)
            raise InputError(f"{flag('--group', spec)}: no test set has this column. They have {listed(columns, 30)}.")
        if lacking := [name for name in tests if name not in by_test]:
            note(f"{flag('--group', spec)} does not apply to {listed(lacking)}, where there is no such column.")
        for name, groups in by_test.items():
            found[name] = _crossed(found[name], groups) if found[name] else groups
            _check_count(len(found[name]), spec)
    return found


def _groups(data: Examples, spec: str | Shortcut) -> Groups | None:
    column = names.find_column(str(spec), data.frame.columns)
    if column is None:
        parsed = Shortcut.parse(spec)
        if parsed.kind in _OPTIONS and (unknown := parsed.options.keys() - _OPTIONS[parsed.kind]):
            raise InputError(
                f"{flag('--group', spec)} has no option {listed(unknown)}. Only a word list takes one, +column=COL."
            )
        if (parsed.kind, bool(parsed.args)) in (("words", True), ("identity", False)) and suits(
            "words", data.schema.modality
        ):
            return _by_words(data, parsed)
        if parsed.kind != "column" or (column := names.find_column("".join(parsed.args), data.frame.columns)) is None:
            return None
    by_row = as_lists(data.frame[column].tolist()) or [[cell] for cell in data.texts(column)]
    values = pd.Series(by_row).explode().map(lambda value: names.as_text(value).strip() or "(empty)")
    codes, distinct = pd.factorize(values.map(names.fold), sort=True)
    _check_count(len(distinct), spec)
    rows = np.arange(len(data))
    return {values[codes == k].iloc[0]: np.isin(rows, values.index[codes == k]) for k in range(len(distinct))}


def _by_words(data: Examples, spec: Shortcut) -> Groups:
    columns = data.schema.inputs
    name = spec.options.get("column")
    if name is not None:
        column = names.find_column(name, columns)
        if column is None:
            raise InputError(f"{flag('--group', spec)}: {name!r} is not an input. The inputs are {listed(columns)}.")
        columns = (column,)
    if data.schema.layout.choices:
        data = replace(
            data, frame=data.frame.assign(**{CHOICES: ["\n".join(each.offered) for each in data.inputs[-1]]})
        )
    matches = rows_with_words(data, read_words(spec.args) if spec.args else identity_terms(), columns)
    if spec.args and (absent := [word for word, has in matches.items() if not has.any()]):
        note(f"{data.name} has no row with {listed(absent)}.")
    matches["(no listed word)"] = ~np.any(list(matches.values()), axis=0)
    return {word: has for word, has in matches.items() if has.any()}


def _crossed(first: Groups, second: Groups) -> Groups:
    return {
        f"{a} / {b}": both for a, in_a in first.items() for b, in_b in second.items() if (both := in_a & in_b).any()
    }


def _check_count(groups: int, spec: object) -> None:
    if groups > _MOST_GROUPS:
        raise InputError(
            f"{flag('--group', spec)} gives {groups:,} groups; the limit is {_MOST_GROUPS}. Use a column of categories."
        )


class Measure(NamedTuple):
    """Bootstrap draws, the number of rows behind them, and the least value that they can have."""

    draws: np.ndarray
    rows: int
    least: float = 0


Found = Iterator[tuple[tuple[str, ...], Measure]]
"""Each by its name and, unless it is about all of them, its group."""


def error_rates(
    true: np.ndarray, called: np.ndarray, groups: Mapping[str, np.ndarray], bootstrap: Bootstrap, prefix: str = ""
) -> Found:
    """A gap is a group's rate less that of all rows. The mean gap is of their sizes, where there are rows to tell."""
    for error, wrong, among in (("false_positive", called, ~true), ("false_negative", ~called, true)):
        overall, sizes = bootstrap.mean(wrong, among), []
        for name, members in groups.items():
            rate, rows = bootstrap.mean(wrong, among & members), int((among & members).sum())
            yield (f"{prefix}{error}_rate", name), Measure(rate, rows)
            yield (f"{prefix}{error}_gap", name), Measure(rate - overall, rows, least=-1)
            if rows >= SMALLEST_GROUP / 2 and members.sum() >= SMALLEST_GROUP:
                sizes.append(abs(rate - overall))
        if sizes:
            mean = np.ma.masked_invalid(sizes).mean(axis=0).filled(np.nan)
            yield (f"{prefix}{error}",), Measure(mean, int(among.sum()))


def aucs(true: np.ndarray, scores: np.ndarray, groups: Mapping[str, np.ndarray], bootstrap: Bootstrap) -> Found:
    """Within the group; the others' positives against the group's negatives (BPSN); and the reverse (BNSP)."""
    for name, own in groups.items():
        for auc, (positive, negative) in zip(AUCS, ((own, own), (~own, own), (own, ~own)), strict=True):
            sides = true & positive, ~true & negative
            if rows := int(min(map(np.sum, sides))):
                yield (auc, name), Measure(bootstrap.auc_between(scores, *sides), rows)


def threshold_at(true: np.ndarray, scores: np.ndarray, recalled: np.ndarray) -> float:
    """The score from which a model finds as many rows of the class as those `recalled` hold."""
    found = int((true & recalled).sum())
    return float(np.sort(scores[true])[-found]) if found else np.inf
