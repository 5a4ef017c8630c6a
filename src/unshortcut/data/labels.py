"""The labels in a cell, however it writes them. They match by name, whatever their letter case."""

import re
from collections.abc import Sequence
from typing import Any

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.data import names
from unshortcut.data.cells import unpacked

UNLABELLED = -1
SEPARATORS = ("|", ";", "#", ",")
TRUTH_VALUES = {"false": "0", "true": "1"}
_ABSENCES = {"0", "false", "no", "none", "negative", "neg", "normal", "ok", "clean", "benign", "safe", "ham", "other"}


class UnreadableLabelError(InputError):
    def __init__(self, cell: Any) -> None:
        super().__init__(
            f"The label {str(cell)[:60]!r} is neither a name, a list of names, nor a 0 or 1 for each name. If the "
            f"label is a field inside it, name that, as in {flag('--label', 'COLUMN.FIELD')}."
        )


class ClassNames:
    """Finds a class by its name: whatever the letter case, unless that is all that tells two classes apart."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._key = label_key if len(set(map(label_key, classes))) == len(classes) else spelling_of
        self._numbers = {self._key(name): k for k, name in enumerate(classes)}
        for word, digit in TRUTH_VALUES.items():
            known = {word, digit} & self._numbers.keys()
            if len(known) == 1 and len(classes) == 2:
                self._numbers |= dict.fromkeys((word, digit), self._numbers[known.pop()])

    def find(self, label: object) -> int | None:
        return self._numbers.get(self._key(label))


def label_key(label: object) -> str:
    return _without_zero_fraction(names.fold(names.as_text(label)))


def label_sets(cells: Sequence[Any], separator: str | None = None) -> list[list[str]]:
    """Each row's labels: from a list of names, a list or a mapping of 0 and 1, or names with a separator between."""
    sets = [_labels_in(unpacked(cell), separator) for cell in cells]
    if not _are_flags(sets):
        return sets
    return [[str(k) for k, flag in enumerate(own) if _flag(flag)] for own in sets]


def are_structured(cells: Sequence[Any]) -> bool:
    """Whether some are lists or mappings."""
    if any(issubclass(kind, names.NESTED) for kind in set(map(type, cells))):
        return True
    return any(names.is_nested(unpacked(cell)) for cell in {cell for cell in cells if isinstance(cell, str)})


def has_several(cells: Sequence[Any]) -> bool:
    """Whether a row may have any number of labels. Flags of which one is set in every row only spell a class."""
    if not are_structured(cells):
        return find_separator(cells) is not None
    filled = [unpacked(cell) for cell in cells if names.as_text(cell).strip()]
    counts = set(map(len, label_sets(filled)))
    are_flags = isinstance(filled[0], dict) or _are_flags([_labels_in(cell, None) for cell in filled])
    return max(counts) > 1 or (are_flags and 0 in counts)


def find_separator(cells: Sequence[Any], known: Sequence[str] = ()) -> str | None:
    """A label such as "Smith, John" is one class, unless its parts also stand alone, or come in another order."""
    keys = set(map(label_key, {*map(names.as_text, cells), *known}))
    for separator in SEPARATORS:
        divided = {tuple(part.strip() for part in key.split(separator)) for key in keys if separator in key}
        divided = {parts for parts in divided if all(parts)}
        are_reordered = len(set(map(frozenset, divided))) < len(divided)
        if are_reordered or any(keys.issuperset(parts) for parts in divided):
            return separator
    return None


def _labels_in(cell: Any, separator: str | None) -> list[str]:
    if isinstance(cell, dict):
        items = _labels_in_mapping({key: value for key, value in cell.items() if value is not None})
    elif isinstance(cell, list):
        items = cell
    else:
        items = names.as_text(cell).split(separator) if separator else [cell]
    if any(map(names.is_nested, items)):
        raise UnreadableLabelError(cell)
    return [name for name in map(spelling_of, items) if name]


def _labels_in_mapping(cell: dict) -> list[Any]:
    """{"choices": ["a", "b"]}, as Label Studio writes it, or {"a": 1.0, "b": 0.0}, as spaCy does."""
    values = list(map(unpacked, cell.values()))
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    if None in map(_flag, values):
        raise UnreadableLabelError(cell)
    if len(cell) == 1:
        return [name if _flag(value) else f"not {name}" for name, value in cell.items()]
    return [name for name, value in cell.items() if _flag(value)]


def _are_flags(sets: list[list[str]]) -> bool:
    widths = {len(own) for own in sets if own}
    return len(widths) == 1 and min(widths) > 1 and all(_flag(each) is not None for own in sets for each in own)


def _flag(value: Any) -> bool | None:
    key = label_key(value)
    return {"0": False, "1": True}.get(TRUTH_VALUES.get(key, key))


def negated_class(label: str) -> str | None:
    """X, for a label such as `non-X` or `not_X`."""
    match = re.fullmatch(r"(?i:non|not)[-_ ](.+)", label.strip())
    return match[1] if match else None


def positive_class(classes: Sequence[str]) -> int | None:
    """Of two classes, the one that is looked for, if the other's name says that it is the absence of that."""
    absent = [label_key(name) in _ABSENCES or negated_class(name) is not None for name in classes]
    return absent.index(False) if sorted(absent) == [False, True] else None


def spelling_of(label: object) -> str:
    return _without_zero_fraction(" ".join(names.as_text(label).split()))


def _without_zero_fraction(text: str) -> str:
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)
