"""From the cells of a label column to class numbers. Labels match by name, whatever their letter case."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from unshortcut.console import note
from unshortcut.data import limits, names
from unshortcut.data.tables import Table
from unshortcut.errors import InputError, listed

UNLABELLED = -1
_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class Labels:
    """`numbers` index `classes`. `from_model[k]` is the class here that the model's class k counts as."""

    classes: tuple[str, ...]
    numbers: np.ndarray
    model_classes: tuple[str, ...]
    from_model: np.ndarray


def label_key(label: object) -> str:
    return _without_zero_fraction(names.fold(names.as_text(label)))


def negated_class(key: str) -> str | None:
    """X, for a label such as `non-X` or `not_X`."""
    return match[1] if (match := re.fullmatch(r"(?:non|not)[-_ ](.+)", key)) else None


def find_labels(table: Table, column: str, unlabelled: Sequence[str] | None = None, *, is_test: bool = False) -> Labels:
    """The classes of a file, in the order of a ClassLabel or categorical column, or else sorted."""
    cells = _cells(table, column)
    spellings: dict[str, Counter[str]] = {}
    for cell, rows in Counter(cells).items():
        spellings.setdefault(label_key(cell), Counter())[_without_zero_fraction(" ".join(cell.split()))] += rows
    counts = {key: spelling.total() for key, spelling in spellings.items()}
    skipped = {"", *map(label_key, _usual_unlabelled(table, counts) if unlabelled is None else unlabelled)}
    keys = _in_order(counts.keys() - skipped, getattr(table.frame[column].dtype, "categories", []))
    if not (is_test and len(keys) == 1):
        _check_classes(table, column, {key: counts[key] for key in keys})

    if merged := [name for key in keys if len(spellings[key]) > 1 for name in spellings[key]]:
        note(f"{table.name}: labels that differ only in letter case are one class: {listed(merged)}.")
    letters = Counter(re.sub(r"[\W_]", "", key) for key in keys)
    if alike := [key for key in keys if re.search(r"[^\W\d]", key) and letters[re.sub(r"[\W_]", "", key)] > 1]:
        note(f"{table.name}: {listed(alike)} differ only in punctuation, but were kept as separate classes.")
    classes = tuple(spellings[key].most_common(1)[0][0] for key in keys)
    return Labels(classes, _numbered(cells, {key: at for at, key in enumerate(keys)}), classes, np.arange(len(keys)))


def match_labels(
    table: Table,
    column: str,
    model_classes: Sequence[str],
    label_map: Mapping[str, Sequence[str]],
    unlabelled: Sequence[str] | None = None,
) -> Labels:
    """The labels of a test file, each of which stands for one or several of the model's classes."""
    cells = _cells(table, column)
    skipped = {"", *map(label_key, ("-", "-1") if unlabelled is None else unlabelled)}
    spelling = {label_key(cell): cell for cell in reversed(dict.fromkeys(cells))}
    meaning = {key: _meaning(key, model_classes, label_map) for key in spelling}
    if unknown := [spelling[key] for key in reversed(meaning) if not meaning[key] and key not in skipped]:
        raise InputError(
            f"{table.locate(cells.index(unknown[0]))}: the label {listed(unknown)} is not among the model's classes, "
            f"{listed(model_classes)}. Correct it, or map it with --label-map '{unknown[0][:60]}=CLASS[+CLASS]'."
        )

    members = {tuple(found): spelling[key].strip() for key, found in meaning.items() if found}
    claims = Counter(k for found in members for k in found)
    if twice := [name for found, name in members.items() if any(claims[k] > 1 for k in found)]:
        raise InputError(f"{table.name}: the labels {listed(twice)} overlap, so a prediction could count as either.")
    parts = sorted([*members, *((k,) for k in range(len(model_classes)) if k not in claims)])
    from_model = np.zeros(len(model_classes), dtype=int)
    for at, part in enumerate(parts):
        from_model[list(part)] = at
    return Labels(
        tuple(members[part] if len(part) > 1 else model_classes[part[0]] for part in parts),
        _numbered(cells, {key: int(from_model[found[0]]) for key, found in meaning.items() if found}),
        tuple(model_classes),
        from_model,
    )


def _meaning(key: str, model_classes: Sequence[str], label_map: Mapping[str, Sequence[str]]) -> list[int]:
    number = {label_key(name): k for k, name in enumerate(model_classes)}
    for label, targets in label_map.items():
        if label_key(label) == key:
            if unknown := [name for name in targets if label_key(name) not in number]:
                raise InputError(f"--label-map names {listed(unknown)}, but the classes are {listed(model_classes)}.")
            return sorted({number[label_key(name)] for name in targets})
    if key in number:
        return [number[key]]
    if (negated := negated_class(key)) in number:
        return [k for name, k in number.items() if name != negated]
    return []


def _cells(table: Table, column: str) -> list[str]:
    cells = table.frame[column].tolist()
    if (nested := next((at for at, cell in enumerate(cells) if names.is_nested(cell)), None)) is not None:
        raise InputError(
            f"{table.locate(nested)}: {column!r} holds several values. Multi-label targets are not supported: "
            "each row needs one class."
        )
    return [names.as_text(cell) for cell in cells]


def _usual_unlabelled(table: Table, counts: Mapping[str, int]) -> list[str]:
    """SNLI marks an unlabelled row "-" and the Hub marks it −1, but each is also the name of a negative class."""
    marks = [] if "+" in counts else ["-"]
    if "-1" not in counts:
        return marks
    others = counts.keys() - {"-1", "-", ""}
    is_scale = others <= {"0", "1", "+1"} and (len(others) == 1 or counts["-1"] > sum(counts.values()) / 10)
    if not (is_scale or "-2" in counts):
        return [*marks, "-1"]
    note(f"{table.name}: the label -1 was read as a class. If it marks unlabelled rows, pass --unlabelled=-1.")
    return marks


def _check_classes(table: Table, column: str, counts: Mapping[str, int]) -> None:
    place = f"The column {column!r} of {table.name}"
    if len(counts) < 2:
        has = f"only one class, {listed(counts)}" if counts else "no labelled rows"
        raise InputError(f"{place} has {has}. A classifier needs at least two classes.")
    mostly_distinct = len(counts) > max(sum(counts.values()) / 2, 10)
    if all(map(_NUMBER.fullmatch, counts)) and (
        mostly_distinct or (len(counts) > 10 and any(not _number(key).is_integer() for key in counts))
    ):
        raise InputError(
            f"{place} holds {len(counts):,} different numbers. Continuous targets are not supported: bin it."
        )
    if len(counts) > limits.CLASSES:
        raise InputError(f"{place} has {len(counts):,} classes; the limit is {limits.CLASSES:,}. Check --label.")
    if mostly_distinct:
        raise InputError(f"{place} has another value in most rows, so it does not hold classes. Check --label.")
    for key in counts:
        parts = [part.strip() for part in re.split("[,;|]", key)]
        if len(parts) > 1 and (key.startswith("[") or all(part in counts for part in parts)):
            raise InputError(
                f"{place} has the value {key!r}. Multi-label targets are not supported: give each row one class."
            )
    if counts.get(label_key(column), 0) > 1 and column not in names.KNOWN:
        raise InputError(
            f"{table.name} seems to have no header: {column!r} is a label. Add a first line of column names."
        )


def _in_order(keys: set[str], declared: Sequence[object]) -> list[str]:
    place = {label_key(name): at for at, name in enumerate(declared)}
    return sorted(keys, key=lambda key: (place.get(key, 0), _number(key) if _NUMBER.fullmatch(key) else np.inf, key))


def _numbered(cells: list[str], number_of_key: Mapping[str, int]) -> np.ndarray:
    number = {cell: number_of_key.get(label_key(cell), UNLABELLED) for cell in set(cells)}
    return np.array([number[cell] for cell in cells])


def _without_zero_fraction(text: str) -> str:
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", text)


def _number(key: str) -> float:
    return float(key.replace(",", "."))
