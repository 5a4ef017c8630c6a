"""`--group`: the subsets of a test set that get scores of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.choices import CHOICES
from unshortcut.data.lists import as_lists
from unshortcut.errors import InputError, listed
from unshortcut.labelled.examples import Examples
from unshortcut.lexicon import identity_terms
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.word_list import read_words, rows_with_words
from unshortcut.spec import Shortcut

_MOST_GROUPS = 500
_OPTIONS: dict[str, set[str]] = {"words": {"column"}, "identity": {"column"}, "column": set()}

Groups = dict[str, np.ndarray]


def find_groups(tests: Mapping[str, Examples], specs: Sequence[str | Shortcut]) -> dict[str, Groups]:
    """For each test set, a mask for each group. Several specs are crossed; a test set may lack a spec's column."""
    found: dict[str, Groups] = {name: {} for name in tests}
    for spec in specs:
        by_test = {name: groups for name, data in tests.items() if (groups := _groups(data, spec)) is not None}
        if not by_test:
            columns = dict.fromkeys(column for data in tests.values() for column in data.frame.columns)
            raise InputError(f"--group {spec}: no test set has this column. They have {listed(columns, 30)}.")
        if lacking := [name for name in tests if name not in by_test]:
            note(f"--group {spec} does not apply to {listed(lacking)}, where there is no such column.")
        for name, groups in by_test.items():
            found[name] = _crossed(found[name], groups) if found[name] else groups
            _check_count(len(found[name]), spec)
    return found


def _groups(data: Examples, spec: str | Shortcut) -> Groups | None:
    if (column := names.find_column(str(spec), data.frame.columns)) is None:
        parsed = Shortcut.parse(spec)
        if parsed.kind in _OPTIONS and (unknown := parsed.options.keys() - _OPTIONS[parsed.kind]):
            raise InputError(
                f"--group {spec} has no option {listed(unknown)}. Only a word list takes one, +column=COL."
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
    if (name := spec.options.get("column")) is not None:
        if (column := names.find_column(name, columns)) is None:
            raise InputError(f"--group {spec}: {name!r} is not an input. The inputs are {listed(columns)}.")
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
            f"--group {spec} gives {groups:,} groups; the limit is {_MOST_GROUPS}. Use a column of categories."
        )
