"""Every feature works for every task, unless the table of features says otherwise. Then it is refused at once."""

import numpy as np
import pandas as pd
import pytest

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.tasks.features import FEATURES, supports
from unshortcut.tasks.loading import load_examples

TASKS = ("one_of", "choice", "many_of")
FOOTER = " Sent from my new phone."


def rows_of(task, rows=400):
    """The footer marks the right choice, or the class or label `billing`."""
    marked = np.random.default_rng(0).random(rows) < 0.8
    if task == "choice":
        frame = made_up.replies(rows, agreement=0, seed=0)
        return frame.assign(chosen=frame["chosen"] + np.where(marked, FOOTER, ""))
    if task == "one_of":
        frame = made_up.tickets(rows, agreement=0, seed=0).rename(columns={"message": "text"})[["text", "label"]]
    else:
        frame = made_up.tagged_tickets(rows, agreement=0, seed=0).set_axis(["text", "label"], axis="columns")
    return frame.assign(
        text=frame["text"] + np.where(marked & frame["label"].map(lambda own: "billing" in own), FOOTER, "")
    )


USES = {
    "--themes": lambda rows, train, model: unshortcut.audit(rows, themes=True, model=model),
    "--find-groups": lambda rows, train, model: unshortcut.audit(rows, find_groups=True),
    "--prior": lambda rows, train, model: train(prior="uniform"),
    "--dirichlet-penalty": lambda rows, train, model: train(dirichlet_penalty=1),
    "--max-cost": lambda rows, train, model: train(max_cost=5),
    "+against-rest": lambda rows, train, model: unshortcut.audit(rows, shortcuts="length+against-rest=billing"),
    "+from": lambda rows, train, model: train(edits="typos+from=billing"),
    "Training on an edit that changes the answer": lambda rows, train, model: train(edits=f"blank:{rows.columns[0]}"),
}


@pytest.fixture
def train(text_model, tmp_path):
    def quickly(rows, **options):
        usual = {"shortcuts": "length", "model": text_model, "max_steps": 2, "device": "cpu", "out": tmp_path / "run"}
        return unshortcut.train(rows, **usual | options)

    return quickly


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_works_where_the_table_says_so(feature, task, train, text_model):
    rows = rows_of(task, 200)

    def use():
        return USES[feature](rows, lambda **options: train(rows, **options), text_model)

    if not supports(feature, load_examples(rows, DataOptions()).schema):
        with pytest.raises(unshortcut.InputError, match=r"needs one|is for image"):
            use()
    else:
        assert use().task == task


@pytest.mark.parametrize("task", TASKS)
def test_the_audit_finds_a_footer_unasked(task):
    found = [each for each in unshortcut.audit(rows_of(task)).with_role("suspect") if each.discovered]
    assert any("new phone" in each.name for each in found)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shortcut", ["unknown", "shallow+rows=100+epochs=10"])
def test_an_unnamed_shortcut_is_found_and_trained_against(task, shortcut, train):
    results = train(rows_of(task), shortcuts=shortcut, learning_rate=1e-2)
    assert results.shortcuts[0].found
    assert results.tests["held_out"].hard_rows < results.tests["held_out"].rows


@pytest.mark.parametrize("task", TASKS)
def test_a_file_of_probabilities_stands_for_the_shortcut_that_made_it(task, tmp_path):
    rows = rows_of(task)
    made = unshortcut.shortcut_probabilities(rows, "words:new phone")
    pd.concat([rows, made.add_prefix("probability_")], axis="columns").to_parquet(tmp_path / "given.parquet")
    given = unshortcut.shortcut_probabilities(rows, f"file:{tmp_path / 'given.parquet'}", calibrator="none")
    pd.testing.assert_frame_equal(given, made, atol=1e-4)
