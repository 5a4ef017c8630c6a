"""Dividing rows to train, validate and test, so that none gives away the label of a row on the other side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unshortcut.core.console import note
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.data import names
from unshortcut.data.choices import CHOICES
from unshortcut.tasks import augmented
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.near_copies import near_copies

_LARGEST_GROUP_SHARE = 0.05
# A few prompts, each with many pairs of the same answers, are usual there.
_LARGEST_GROUP_SHARE_OF_CHOICES = 0.25
_LARGEST_GROUP_IN_SMALL_DATA = 12
_FEW_COPIES = 0.01
_HELD_OUT_SHARE = 0.1
_MOST_TEST_ROWS = 5000
_MOST_VALIDATION_ROWS = 2000
_FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT = 200


def link_rows(data: Examples, probed: Sequence[str] = (), *, symmetric: bool = False) -> tuple[np.ndarray, str | None]:
    """A group number for each row, the same for near-copies and rows that share an input, even through others.

    If that links more than 5 % of the data into one group, rows are grouped by one column alone (the first of the
    `probed` inputs, or else the first input), and that column is returned too.
    """
    if data.schema.layout.choices:
        return _link_choices(data)
    most = max(_LARGEST_GROUP_SHARE * len(data), _LARGEST_GROUP_IN_SMALL_DATA)
    groups, column = _link_by_inputs(data, probed, most, symmetric=symmetric)
    near = _near_copies_up_to(data, most)
    with_near = _components([groups, groups.max() + 1 + near])
    return with_near if np.bincount(with_near).max() <= max(most, np.bincount(groups).max()) else groups, column


def without_near_copies(data: Examples) -> Examples:
    """Ten copies of a row would make each of its words look like a cue. A few do no harm."""
    near = _near_copies_up_to(data, max(_LARGEST_GROUP_SHARE * len(data), _LARGEST_GROUP_IN_SMALL_DATA))
    is_copy = pd.MultiIndex.from_arrays([near, data.target.strata]).duplicated()
    return data.take(np.flatnonzero(~is_copy)) if is_copy.mean() > _FEW_COPIES else data


def _near_copies_up_to(data: Examples, most: float) -> np.ndarray:
    """More rows than that are the file's template, which new rows will have too."""
    near = near_copies(data)
    return np.where(np.bincount(near)[near] > most, len(data) + np.arange(len(data)), near)


def _link_by_inputs(
    data: Examples, probed: Sequence[str], most: float, *, symmetric: bool
) -> tuple[np.ndarray, str | None]:
    inputs = data.schema.inputs
    values = list(data.identities.values())
    # Unless the inputs can be swapped, the same text in the other column is a different value.
    groups = _components([value + np.uint64(0 if symmetric else at) for at, value in enumerate(values)])
    if np.bincount(groups).max() <= most:
        return groups, None

    column = next((column for column in probed if column in inputs), inputs[0])
    groups = pd.factorize(data.identities[column])[0]
    # A value that fills much of the column is a category, which new rows will have too. It links only exact repeats.
    repeats = pd.factorize(data.row_identities(symmetric=symmetric))[0]
    repeats = len(data) + np.where(np.bincount(repeats)[repeats] > most, len(data) + np.arange(len(data)), repeats)
    groups = _components([np.where(np.bincount(groups)[groups] > most, repeats, groups), repeats])
    # Swapped copies of the pairs can chain the groups up again. Then a pair stays with its swap, and no more.
    return groups if np.bincount(groups).max() <= most else pd.factorize(repeats)[0], column


def _link_choices(data: Examples) -> tuple[np.ndarray, str | None]:
    """By the question and by each choice or, if that links too much, by the first of those that does not."""
    *asking, _ = data.identities.values()
    whole_row = data.row_identities()
    question = [reduce(np.add, asking)] if asking else []
    cells = [[names.fold(text or "") for text in cell] for cell in data.inputs[-1]]
    answers = [
        np.where(np.array(texts, dtype=object) == "", whole_row, pd.util.hash_array(np.array(texts, dtype=object)))
        for texts in zip(*cells, strict=True)
    ]
    most = max(_LARGEST_GROUP_SHARE_OF_CHOICES * len(data), _LARGEST_GROUP_IN_SMALL_DATA)
    for name, values in ((None, question + answers), (data.schema.inputs[0], question), (CHOICES, answers)):
        if values and np.bincount(groups := _components(values)).max() <= most:
            return groups, name
    return pd.factorize(whole_row)[0], "the whole row"


def assign_folds(groups: np.ndarray, labels: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """A fold for each row. Groups stay whole, and folds get nearly the same class shares."""
    group, rarest_class, size = _group_table(groups, labels)
    order = np.lexsort((np.random.default_rng(seed).random(len(size)), -size, rarest_class))
    # Dealing to and fro keeps the first fold from always getting the largest group.
    turn = np.argsort(order) % (2 * folds)
    return np.minimum(turn, 2 * folds - 1 - turn)[group] if len(size) > 2 * folds else (turn % folds)[group]


def hold_out(groups: np.ndarray, labels: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions that stay, and about `rows` that are held out: whole groups, and never the last of a class."""
    group, rarest_class, size = _group_table(groups, labels)
    order = _stratified_order(rarest_class)
    spare = order[pd.Series(rarest_class[order]).duplicated(keep="last").to_numpy()]
    held = np.isin(group, spare[: np.searchsorted(size[spare].cumsum(), rows) + 1])
    lost = np.setdiff1d(labels[held], labels[~held])
    if len(lost):
        held &= ~np.isin(group, group[np.isin(labels, lost)])
    return np.flatnonzero(~held), np.flatnonzero(held)


def sample_rows(labels: np.ndarray, rows: int) -> np.ndarray:
    """The positions of `rows` rows with the class shares of the whole, and at least one of each class."""
    order = _stratified_order(labels)
    repeated = pd.Series(labels[order]).duplicated().to_numpy()
    return np.sort(order[np.argsort(repeated, kind="stable")][:rows])


def _stratified_order(strata: np.ndarray) -> np.ndarray:
    """A random order in which every prefix has about the same shares of the strata."""
    rng = np.random.default_rng(0)
    rank = pd.Series(rng.random(len(strata))).groupby(strata).rank(method="first").to_numpy()
    return np.argsort((rank - rng.random(len(strata))) / np.bincount(strata)[strata], kind="stable")


def _group_table(groups: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's group from 0; and for each group the rarity rank of its rarest class, and its size."""
    group = pd.factorize(groups)[0]
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    return group, pd.Series(rarity).groupby(group).min().to_numpy(), np.bincount(group)


def _components(columns: list[np.ndarray]) -> np.ndarray:
    nodes, distinct = pd.factorize(np.concatenate(columns))
    first = nodes[: len(columns[0])]
    edges = sparse.coo_array((np.ones(len(nodes)), (np.tile(first, len(columns)), nodes)), shape=(len(distinct),) * 2)
    return connected_components(edges, directed=False)[1][first]


@dataclass(frozen=True)
class Split:
    """Positions in `data`. Shortcut models see all `known` rows; the main model trains on `train`.

    `validation` is the rows at `valid`, or the user's own.
    """

    data: Examples
    validation: Examples
    known: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    @cached_property
    def pool(self) -> np.ndarray:
        """The rows that a model may train on. `train` is a random sample of them."""
        return np.setdiff1d(self.known, self.valid)

    def of_pool_and_valid(self, of_known: np.ndarray) -> list[np.ndarray]:
        return [of_known[np.searchsorted(self.known, rows)] for rows in (self.pool, self.valid)]

    def frame(self, probabilities: np.ndarray, chosen: np.ndarray, *, symmetric: bool) -> pd.DataFrame:
        """What became of each row, with the shortcut probabilities of the known ones."""
        data = self.data
        part = np.full(len(data), "left out", dtype=object)
        part[self.known] = "shortcut only"
        part[self.train], part[self.valid], part[self.test] = "train", "validation", "test"
        rows = pd.DataFrame({"row": data.frame.index, "split": part, "label": data.target.spelled(data.target.labels)})
        rows["trains_debiased"] = np.isin(np.arange(len(data)), chosen)
        rows["identity"] = data.row_identities(symmetric=symmetric)
        return rows.join(
            pd.DataFrame(probabilities, index=self.known, columns=[f"shortcut_{name}" for name in data.classes])
        )


def split_as_before(data: Examples, parts: np.ndarray, valid: Examples | None) -> Split:
    """From the `split` column of `Split.frame`."""

    def rows(*names: str) -> np.ndarray:
        return np.flatnonzero(np.isin(parts, names))

    known, validating = rows("shortcut only", "train", "validation"), rows("validation")
    return Split(data, valid or data.take(validating), known, rows("train"), validating, rows("test"))


def split_rows(
    data: Examples, groups: np.ndarray, *, test: bool, valid: Examples | None, max_rows: int | None
) -> Split:
    """The same for every seed, so that the spread over seeds is that of training alone.

    `valid` is the user's own validation set, if any. Only real rows are held out, and no row that was generated from a
    held-out one is used.
    """
    if max_rows and max_rows < len(data.target.prior):
        raise InputError(f"{flag('--max-rows', max_rows)} is fewer than the {len(data.classes)} classes.")
    real = np.flatnonzero(~augmented.is_generated(data))
    share = max(round(_HELD_OUT_SHARE * len(real)), 1)
    rest, tested = _divided(data, groups, real, min(share, _MOST_TEST_ROWS) if test else 0)
    most = max((max_rows or len(data)) // 5, _FEWEST_VALIDATION_ROWS_UNDER_A_LIMIT)
    train, validating = _divided(data, groups, rest, 0 if valid else min(share, most, _MOST_VALIDATION_ROWS))
    if len(real) < len(data):
        also_valid = real[np.isin(data.row_identities()[real], valid.row_identities())] if valid else real[:0]
        train = np.union1d(train, _usable_generated(data, np.concatenate([tested, validating, also_valid])))
    known = np.union1d(train, validating)
    if max_rows and max_rows < len(train):
        train = train[sample_rows(data.target.strata[train], max_rows)]
    return Split(data, valid or data.take(validating), known, train, validating, tested)


def _usable_generated(data: Examples, held_out: np.ndarray) -> np.ndarray:
    leaking = augmented.made_from(data, held_out)
    if leaking.any():
        note(f"{data.name}: {leaking.sum():,} generated rows were made from held-out rows, and are left out.")
    return np.flatnonzero(augmented.is_generated(data) & ~leaking)


def _divided(data: Examples, groups: np.ndarray, rows: np.ndarray, held_out: int) -> tuple[np.ndarray, np.ndarray]:
    if not held_out:
        return rows, rows[:0]
    kept, held = hold_out(groups[rows], data.target.strata[rows], held_out) if len(rows) else (rows, rows)
    if not len(held):
        raise InputError(
            f"{data.name} has too few different real rows to hold any out. Add rows, or give {flag('--valid')} and "
            f"{flag('--test')}."
        )
    return rows[kept], rows[held]


def in_turns(classes: np.ndarray) -> np.ndarray:
    """The positions of each class's first row, then of each one's second, and so on."""
    return np.argsort(pd.Series(classes).groupby(classes).cumcount().to_numpy(), kind="stable")
