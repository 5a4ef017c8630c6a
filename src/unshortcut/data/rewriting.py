"""Changing the texts in a file's own cells, wherever its layout keeps them, and nothing else."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.data.cells import unpacked
from unshortcut.data.chats import messages_in
from unshortcut.data.names import find_column, is_nested
from unshortcut.data.nested import prepared
from unshortcut.data.tables import Table

Change = Callable[[str], str]
# The keys under which a message, or a part of one, has its words.
_TEXTS = ("content", "value", "text")


def rewritten(
    chunk: Table, changes: Sequence[tuple[str, Change]], rename: Mapping[str, str], lists: Sequence[str] = ()
) -> pd.DataFrame:
    """Each change is for a column as we read it, which may be renamed or be a field. `lists` hold several texts."""
    frame, table = chunk.frame.copy(), prepared(chunk)
    old_names = {new: old for old, new in rename.items() if new not in table.columns}
    for name, change in changes:
        column = find_column(old_names.get(name, name), table.columns)
        if column is None:
            continue
        root, path = _place_of(column, table, chunk.columns)
        cells = [_changed(cell, path, change, is_a_list=name in lists) for cell in frame[root].tolist()]
        frame[root] = pd.Series(cells, index=frame.index, dtype=object)
    return frame


def _place_of(column: str, table: Table, own: Sequence[str]) -> tuple[str, list[str]]:
    """The file's own column, and the keys that lead from its cells to this one's."""
    root = column
    while root not in own:
        root = table.sources[root]
    return root, column.removeprefix(f"{root}.").split(".") if column.startswith(f"{root}.") else []


def _changed(cell: Any, path: Sequence[str], change: Change, *, is_a_list: bool = False) -> Any:
    if isinstance(cell, str):
        if (path or is_a_list or messages_in(cell)) and is_nested(unpacked(cell)):
            return json.dumps(_changed(unpacked(cell), path, change), ensure_ascii=False)
        return cell if path else change(cell)
    if isinstance(cell, dict):
        keys = path[:1] or [key for key in _TEXTS if key in cell] or list(cell)
        return {key: _changed(each, path[1:], change) if key in keys else each for key, each in cell.items()}
    if isinstance(cell, list | tuple | np.ndarray):
        return [_changed(each, path, change) for each in cell]
    return cell
