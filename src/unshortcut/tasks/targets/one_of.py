"""Each row has one class, and its label is the number of that class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from unshortcut.core import context
from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.options import DataOptions
from unshortcut.data import limits, names
from unshortcut.data.labels import (
    SEPARATORS,
    TRUTH_VALUES,
    UNLABELLED,
    ClassNames,
    are_structured,
    label_key,
    label_sets,
    negated_class,
    spelling_of,
)
from unshortcut.data.tables import Table
from unshortcut.metrics.table import neutral_weights
from unshortcut.tasks.targets.base import Exclusive

_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]?\d+)?")
_NEVER_A_CLASS = {"", "<na>", *names.SPREADSHEET_ERRORS}
_PERHAPS_MISSING = {"na", "n/a", "nan", "null", "none"}


class OneOf(Exclusive):
    name = "one_of"
    described = "one class for each row"
    problem_type = "single_label_classification"
    metrics = (
        *("accuracy", "balanced_accuracy", "auc", "hard_accuracy", "easy_accuracy", "neutral_accuracy"),
        *("worst_group_accuracy", "unbiased_accuracy"),
    )

    @classmethod
    def read(
        cls,
        table: Table,
        column: str,
        options: DataOptions,
        model_classes: Sequence[str] = (),
        *,
        is_test: bool = False,
    ) -> tuple[Self, np.ndarray]:
        unlabelled = None if options.unlabelled is None else several(options.unlabelled)
        if model_classes:
            label_map = {label: several(classes) for label, classes in (options.label_map or {}).items()}
            classes, numbers, from_model = match_labels(table, column, model_classes, label_map, unlabelled)
            found = cls(classes, numbers, tuple(model_classes), from_model)
        else:
            found = cls.of(*find_labels(table, column, unlabelled, is_test=is_test, exact=options.exact_labels))
        rows = np.flatnonzero(found.labels != UNLABELLED)
        return found.take(rows), rows

    @property
    def strata(self) -> np.ndarray:
        return self.labels

    @property
    def guessing(self) -> float:
        return float(self.shares.max())

    @property
    def chance(self) -> float:
        return 1 / int(np.count_nonzero(self.counts))

    def lift(self, shortcut: np.ndarray) -> np.ndarray:
        return self.likelihood(shortcut) / self.shares[self.labels]

    def points_towards(self, shortcut: np.ndarray) -> np.ndarray:
        """The line is the class's mean probability: a rare class may never be the shortcut model's first choice."""
        return self.likelihood(shortcut) > self.merged(shortcut).mean(axis=0, dtype=float)[self.labels]

    def neutral_weights(self, shortcut: np.ndarray) -> np.ndarray:
        """They also even out the classes."""
        return neutral_weights(self.likelihood(shortcut), len(self.classes))

    def merged(self, probabilities: np.ndarray) -> np.ndarray:
        into = self.from_model
        if len(into) == len(self.classes):
            return probabilities
        return probabilities @ sparse.csr_array((np.ones(len(into)), (np.arange(len(into)), into)))

    def ranking(self, logits: np.ndarray) -> np.ndarray:
        """Log odds: they rank as the probabilities do, but do not round to 1."""
        logits = logits.astype(float)
        if len(self.classes) < logits.shape[1]:
            logits = np.column_stack(
                [logsumexp(logits[:, self.from_model == k], axis=1) for k in range(len(self.classes))]
            )
        rest = np.partition(logits, -1, axis=1)[:, :-1]
        log_odds = logits - logsumexp(logits, axis=1, keepdims=True)
        is_top = logits == logits.max(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            return np.where(
                is_top, logits - logsumexp(rest, axis=1, keepdims=True), log_odds - np.log1p(-np.exp(log_odds))
            )


def find_labels(
    table: Table, column: str, unlabelled: Sequence[str] | None = None, *, is_test: bool = False, exact: bool = False
) -> tuple[tuple[str, ...], np.ndarray]:
    """A file's classes, in the order of a ClassLabel or categorical column or else sorted, and each row's number.

    With `exact`, letter case tells classes apart, and numbers are only names.
    """
    cells = _cells(table, column)
    rows = Counter(cells)
    key_of = {cell: spelling_of(cell) for cell in rows} if exact else _merging_keys(rows)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, key in key_of.items():
        spellings[key][spelling_of(cell)] += rows[cell]
    counts = {key: spelling.total() for key, spelling in spellings.items()}
    skipped = {*_NEVER_A_CLASS, *map(label_key, _usual_unlabelled(table, counts) if unlabelled is None else unlabelled)}
    kept = {key_of[cell] for cell in rows if label_key(cell) not in skipped}
    declared = [key_of.get(names.as_text(each)) for each in getattr(table.frame[column].dtype, "categories", [])]
    keys = _in_order(kept, declared)

    merged = [name for key in keys if len(spellings[key]) > 1 for name in spellings[key]]
    merging = f"{listed(merged)} were merged as spellings of one class. {flag('--exact-labels')} keeps them apart."
    if not (is_test and len(keys) == 1):
        _check_classes(table, column, {key: counts[key] for key in keys}, merging if merged else "", exact=exact)
    if merged:
        note(f"{table.name}: the labels {merging}")
    letters = Counter(re.sub(r"[\W_]", "", key) for key in keys)
    if alike := [key for key in keys if re.search(r"[^\W\d]", key) and letters[re.sub(r"[\W_]", "", key)] > 1]:
        note(f"{table.name}: {listed(alike)} differ only in punctuation, but were kept as separate classes.")
    classes, number = tuple(spellings[key].most_common(1)[0][0] for key in keys), {k: at for at, k in enumerate(keys)}
    return classes, np.array([number.get(key_of[cell], UNLABELLED) for cell in cells])


def match_labels(
    table: Table,
    column: str,
    model_classes: Sequence[str],
    label_map: Mapping[str, Sequence[str]],
    unlabelled: Sequence[str] | None = None,
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """A test file's classes, each row's number, and the number that each of the model's classes counts as."""
    cells, known = _cells(table, column), ClassNames(model_classes)
    usual = ("-", "-1", *_missing_beside(model_classes))
    skipped = {*_NEVER_A_CLASS, *map(label_key, usual if unlabelled is None else unlabelled)}
    meaning = {cell: _meaning(cell, model_classes, known, label_map) for cell in dict.fromkeys(cells)}
    if unknown := [cell for cell, found in meaning.items() if not found and label_key(cell) not in skipped]:
        raise InputError(
            f"{table.locate(cells.index(unknown[0]))}: the label {listed(unknown)} is not among the model's classes, "
            f"{listed(model_classes)}. Correct it, or map it with "
            f"{flag('--label-map', f'{unknown[0][:60]}=CLASS[+CLASS]')}."
        )

    members = {tuple(found): cell.strip() for cell, found in reversed(meaning.items()) if found}
    claims = Counter(k for found in members for k in found)
    if twice := [name for found, name in members.items() if any(claims[k] > 1 for k in found)]:
        raise InputError(f"{table.name}: the labels {listed(twice)} overlap, so a prediction could count as either.")
    parts = sorted([*members, *((k,) for k in range(len(model_classes)) if k not in claims)])
    from_model = np.zeros(len(model_classes), dtype=int)
    for at, part in enumerate(parts):
        from_model[list(part)] = at
    classes = tuple(members[part] if len(part) > 1 else model_classes[part[0]] for part in parts)
    number = {cell: int(from_model[found[0]]) for cell, found in meaning.items() if found}
    return classes, np.array([number.get(cell, UNLABELLED) for cell in cells]), from_model


def _meaning(
    label: str, classes: Sequence[str], known: ClassNames, label_map: Mapping[str, Sequence[str]]
) -> list[int]:
    at = ClassNames(list(label_map)).find(label)
    if at is not None:
        targets = list(label_map.values())[at]
        if unknown := [name for name in targets if known.find(name) is None]:
            raise InputError(f"{flag('--label-map')} names {listed(unknown)}, but the classes are {listed(classes)}.")
        return sorted({k for k in map(known.find, targets) if k is not None})
    own = known.find(label)
    if own is not None:
        return [own]
    negated = negated_class(label)
    if negated and (other := known.find(negated)) is not None:
        return [k for k in range(len(classes)) if k != other]
    return []


def _cells(table: Table, column: str) -> list[str]:
    cells = table.frame[column].tolist()
    if not are_structured(cells):
        return list(map(names.as_text, cells))
    sets = label_sets(cells)
    for at, own in enumerate(sets):
        if len(own) > 1:
            raise InputError(f"{table.locate(at)}: {column!r} holds several values, and here each row needs one class.")
    return [own[0] if own else "" for own in sets]


def _merging_keys(cells: Iterable[str]) -> dict[str, str]:
    """One key for all the spellings of a class. Beside 0 and 1 alone, `true` is a spelling of 1."""
    key_of = {cell: label_key(cell) for cell in cells}
    keys = set(key_of.values()) - {"-", "-1", *_NEVER_A_CLASS, *_PERHAPS_MISSING}
    if keys & {"0", "1"} and keys <= {"0", "1", *TRUTH_VALUES}:
        return {cell: TRUTH_VALUES.get(key, key) for cell, key in key_of.items()}
    return key_of


def _usual_unlabelled(table: Table, counts: Mapping[str, int]) -> list[str]:
    """SNLI marks an unlabelled row "-" and the Hub marks it −1, but each is also the name of a negative class."""
    marks = [*_missing_beside(list(counts)), *([] if "+" in counts else ["-"])]
    others = {key for key in counts if label_key(key) not in ("-1", "-", *_NEVER_A_CLASS, *marks)}
    if doubtful := sorted(others & (_PERHAPS_MISSING - {"none"})):
        note(
            f"{table.name}: {listed(doubtful)} was read as a class. If it marks unlabelled rows, pass "
            f"{flag('--unlabelled')}."
        )
    if "-1" not in counts:
        return marks
    is_scale = others <= {"0", "1", "+1"} and (len(others) == 1 or counts["-1"] > sum(counts.values()) / 10)
    if not (is_scale or "-2" in counts):
        return [*marks, "-1"]
    note(
        f"{table.name}: the label -1 was read as a class. If it marks unlabelled rows, pass {flag('--unlabelled')}=-1."
    )
    return marks


def _missing_beside(labels: Sequence[str]) -> set[str]:
    """Among numbers or truth values, NA is what R writes for a missing one. Beside EU it is North America."""
    others = set(map(label_key, labels)) - {"-", *_NEVER_A_CLASS, *_PERHAPS_MISSING}
    are_values = len(others) > 1 and all(
        re.fullmatch(r"[-+]?(0|[1-9]\d*)([.,]\d+)?|true|false", each) for each in others
    )
    return _PERHAPS_MISSING if are_values else set()


def _check_classes(table: Table, column: str, counts: Mapping[str, int], merging: str, *, exact: bool) -> None:
    place = f"The column {column!r} of {table.name}"
    if len(counts) < 2:
        has = f"only one class, {listed(counts)}" if counts else "no labelled rows"
        raise InputError(f"{place} has {has}. {merging or 'A classifier needs at least two classes.'}")
    mostly_distinct = len(counts) > max(sum(counts.values()) / 2, 10)
    if all(map(_NUMBER.fullmatch, counts)) and (mostly_distinct or (not exact and _are_measurements(counts))):
        remedy = (
            "bin it."
            if mostly_distinct
            else f"bin it or, if these are names of classes, pass {flag('--exact-labels')}."
        )
        raise InputError(
            f"{place} holds {len(counts):,} different numbers. Continuous targets are not supported: {remedy}"
        )
    if len(counts) > limits.CLASSES:
        raise InputError(
            f"{place} has {len(counts):,} classes; the limit is {limits.CLASSES:,}. Check {flag('--label')}."
        )
    if mostly_distinct:
        raise InputError(
            f"{place} has another value in most rows, so it does not hold classes. Check {flag('--label')}."
        )
    for key in counts:
        parts = [part.strip() for part in re.split("[,;|]", key)]
        if len(parts) > 1 and (key.startswith("[") or all(part in counts for part in parts)):
            raise InputError(f"{place} has the value {key!r}, and here each row needs one class.")
    for separator in SEPARATORS:
        repeats = Counter(part.strip() for key in counts if separator in key for part in key.split(separator) if part)
        if any(times > 1 for times in repeats.values()):
            note(
                f"{place} was read as one class a row. If {separator!r} stands between several labels, pass "
                f"{flag('--label-separator', separator)}."
            )
    is_header_doubtful = context.header.get() == "auto" and names.column_key(column) not in names.KNOWN
    if is_header_doubtful and counts.get(label_key(column), 0) > 1:
        raise InputError(
            f"{table.name} may have no header: {column!r} is a label. Pass {flag('--header', 'no')}, or else "
            f"{flag('--header', 'yes')}."
        )


def _are_measurements(keys: Collection[str]) -> bool:
    """Many numbers with fractions. But 1.1 beside 1.10 shows that they are codes, such as those of sections."""
    fractions = [key for key in keys if not _number(key).is_integer()]
    return len(keys) > 10 and bool(fractions) and not any(f"{key}0" in keys for key in fractions)


def _in_order(keys: set[str], declared: Sequence[str | None]) -> list[str]:
    place = {key: at for at, key in enumerate(declared)}
    return sorted(keys, key=lambda key: (place.get(key, 0), _number(key) if _NUMBER.fullmatch(key) else np.inf, key))


def _number(key: str) -> float:
    return float(key.replace(",", "."))
