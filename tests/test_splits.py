import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from unshortcut.core.options import DataOptions
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.splits import assign_folds, hold_out, link_rows, sample_rows


def pairs(first, second):
    frame = pd.DataFrame({"premise": first, "hypothesis": second, "label": np.arange(len(first)) % 2})
    return load_examples(frame, DataOptions())


def test_rows_are_linked_through_either_input_and_across_them_if_symmetric():
    data = pairs(["a", "A ", "b", "z", "c"], ["x", "y", "y", "w", "z"])
    assert link_rows(data)[0].tolist() == [0, 0, 0, 1, 2]
    assert link_rows(data, symmetric=True)[0].tolist() == [0, 0, 0, 1, 1]


def test_a_chain_through_most_rows_falls_back_to_the_probed_column():
    rows = np.arange(400)
    groups, column = link_rows(pairs(rows // 2, (rows + 1) // 2), ["hypothesis"])
    assert column == "hypothesis"
    assert (groups == (rows + 1) // 2).all()


def test_a_pair_stays_with_its_swap_even_when_everything_is_linked():
    first, second = np.random.default_rng(0).integers(300, size=(2, 500))
    groups, _ = link_rows(pairs(np.r_[first, second], np.r_[second, first]), symmetric=True)
    assert (groups[:500] == groups[500:]).all()
    assert np.bincount(groups).max() <= 50


tables = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 3)), min_size=4, max_size=80).map(
    lambda rows: np.array(rows).T
)


@given(tables, st.integers(1, 20))
def test_groups_stay_whole_and_every_class_stays_in_training(table, rows):
    groups, labels = table
    kept, held = hold_out(groups, labels, rows)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert not set(groups[kept]) & set(groups[held])
    assert set(labels[kept]) == set(labels)
    assert pd.Series(assign_folds(groups, labels, 5)).groupby(groups).nunique().max() == 1


def test_a_rare_class_is_spread_evenly():
    labels = (np.arange(1000) < 50).astype(int)
    assert np.bincount(assign_folds(np.arange(1000), labels, 5), labels).tolist() == [10] * 5
    assert labels[hold_out(np.arange(1000), labels, 200)[1]].sum() in (9, 10, 11)
    assert labels[sample_rows(labels, 2)].tolist() == [1, 0]
