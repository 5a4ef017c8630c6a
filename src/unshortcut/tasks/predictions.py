"""A file of someone else's probabilities or predictions, matched to the rows and classes by name."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.data import names
from unshortcut.data.labels import ClassNames, label_key
from unshortcut.data.tables import Table
from unshortcut.tasks.columns import match_columns
from unshortcut.tasks.examples import Examples

_PREFIX = re.compile(r"(probability|proba|prob|p|score|shortcut)[_ :.](.+)", re.IGNORECASE)
_PREDICTIONS = ("prediction", "predicted", "predicted_label", "pred")
_IDS = ("id", "idx", "uid", "guid", "pairid", "index")
SUM_TOLERANCE = 0.02


def probability_columns(table: Table, classes: Sequence[str] = ()) -> dict[str, str]:
    """For each class, the column called `probability_CLASS` or the like or, if it is in `classes`, just CLASS."""
    known, found = ClassNames(classes), dict[str, str]()

    def class_named(name: str) -> str | None:
        k = known.find(name)
        return None if k is None else classes[k]

    for column in table.columns:
        prefixed = _PREFIX.fullmatch(column)
        name = class_named(column) or (prefixed and (class_named(prefixed[2]) or prefixed[2]))
        if name and found.setdefault(name, column) != column:
            raise InputError(f"{table.name}: both {found[name]!r} and {column!r} could be for {name!r}. Keep one.")
    return found


def prediction_column(table: Table) -> str | None:
    return next((column for column in table.columns if names.column_key(column) in _PREDICTIONS), None)


def as_numbers(cells: pd.DataFrame) -> np.ndarray:
    """Also from text, with a decimal point or comma. NaN for what is no number."""
    numbers = np.empty(cells.shape)
    for at, (_, column) in enumerate(cells.items()):
        if not pd.api.types.is_numeric_dtype(column):
            column = pd.to_numeric(column.map(lambda cell: names.as_text(cell).replace(",", ".")), errors="coerce")
        numbers[:, at] = column.to_numpy(dtype=float, na_value=np.nan)
    return numbers


def add_up(values: np.ndarray) -> np.ndarray:
    """For each row, whether it has the probabilities of all classes, perhaps rounded."""
    return (values >= 0).all(axis=1) & (abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE)


def read_probabilities(table: Table, classes: Sequence[str], *, add_up_to_1: bool) -> np.ndarray:
    columns = probability_columns(table, classes)
    if missing := [name for name in classes if name not in columns]:
        raise InputError(
            f"{table.name} has no probabilities for {listed(missing)}. It needs a column for each class, called CLASS "
            f"or probability_CLASS. Its columns are {listed(table.columns, 30)}."
        )
    cells = table.frame[[columns[name] for name in classes]]
    values = as_numbers(cells)
    sound = add_up(values) if add_up_to_1 else ((values >= 0) & (values <= 1)).all(axis=1)
    if not sound.all():
        at = int(sound.argmin())
        raise InputError(
            f"{table.locate(at)}: {listed(cells.iloc[at])} are not "
            f"probabilities{' that add up to 1' if add_up_to_1 else ''}. If they are logits, apply a softmax first."
        )
    return values / values.sum(axis=1, keepdims=True) if add_up_to_1 else values


def match_rows(table: Table, data: Examples) -> np.ndarray:
    """For each row of `data`, its position in `table`. Position alone is never trusted."""
    by, theirs, ours = _keys(table, data)
    # The nth repeat of a key in one is the nth in the other or, if that has fewer, its first.
    numbered = [pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()]) for keys in (theirs, ours)]
    positions = numbered[0].get_indexer(numbered[1])
    firsts = numbered[0].get_indexer(pd.MultiIndex.from_arrays([ours, np.zeros(len(ours), dtype=int)]))
    positions = np.where(positions < 0, firsts, positions)
    absent = np.flatnonzero(positions < 0)
    if absent.size:
        raise InputError(
            f"{table.name} lacks {len(absent):,} rows of {data.name}, matched by {by}. "
            f"The first is row {data.frame.index[absent[0]]}, counting from 0. It must cover every labelled row."
        )
    note(f"{table.name} was matched to {data.name} by {by}.")
    return positions


def input_keys(columns: Sequence[Sequence[object]]) -> pd.Series:
    """One number for each row's texts. A leading ' is ignored, since other programs keep our guard against formulas."""
    texts = {at: [names.fold(names.as_text(cell)).lstrip("' ") for cell in cells] for at, cells in enumerate(columns)}
    return pd.util.hash_pandas_object(pd.DataFrame(texts, dtype=object), index=False)


def input_keys_of(table: Table, data: Examples) -> pd.Series | None:
    """The keys of the table's own inputs, if it has them."""
    try:
        found = match_columns(table, data.schema.inputs)
    except InputError:
        return None
    keys = input_keys([table.frame[found[column]].tolist() for column in data.schema.inputs])
    # Pictures that came as bytes have no name to be told apart by.
    return keys if data.schema.modality.is_in_the_cell or keys.is_unique else None


def _keys(table: Table, data: Examples) -> tuple[str, pd.Series, pd.Series]:
    keys = input_keys_of(table, data)
    if keys is not None:
        return listed(data.schema.inputs), keys, input_keys(data.inputs)
    for column in data.metadata_columns:
        theirs = names.find_column(column, table.columns)
        is_id = names.column_key(column) in _IDS or names.column_key(column).endswith("_id")
        if theirs and is_id and (ours := input_keys([data.texts(column)])).is_unique:
            return repr(column), input_keys([table.frame[theirs].tolist()]), ours
    row, label = (names.find_column(name, table.columns) for name in ("row", data.schema.label))
    if row and label:
        theirs_keys = input_keys([table.frame[row].tolist(), [label_key(cell) for cell in table.frame[label].tolist()]])
        ours_keys = input_keys([data.frame.index.tolist(), [label_key(cell) for cell in data.texts(data.schema.label)]])
        return f"'row' and {label!r}", theirs_keys, ours_keys
    raise InputError(
        f"Nothing in {table.name} says which row of {data.name} each line is for, and order is not trusted. Add the "
        f"input columns ({listed(data.schema.inputs)}), or an id column of the data, or `row` (from 0) with the label."
    )
