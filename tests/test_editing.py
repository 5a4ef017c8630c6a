"""Training on edited rows."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import rel_entr
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TrainingArguments

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.debiasing.editing import WithEdits
from unshortcut.edits.training import TrainingEdit
from unshortcut.losses.debiasing import consistency, unlikelihood
from unshortcut.tasks.loading import load_examples
from unshortcut.training.objective import Objective

pytestmark = pytest.mark.slow

SWAP = f"swap:{','.join(footer for own in made_up.FOOTERS.values() for footer in own)}"


def test_the_losses_are_their_formulas():
    p, q = np.array([[0.7, 0.2, 0.1]]), np.array([[0.1, 0.5, 0.4]])
    logits, edited = torch.tensor(np.log(p) + 3), torch.tensor(np.log(q) - 1)
    assert consistency(logits, edited).item() == pytest.approx((rel_entr(p, q) + rel_entr(q, p)).sum() / 2)
    assert unlikelihood(logits, torch.tensor([0])).item() == pytest.approx(-np.log(0.3))
    assert unlikelihood(torch.tensor([[200.0, 0]]), torch.tensor([0])).item() == pytest.approx(200)


def test_a_swap_mends_a_shortcut_that_no_row_contradicts(cli, text_model, tmp_path):
    for name, rows, agreement in [("train", 1500, 1), ("usual", 200, 1), ("shifted", 300, 0)]:
        made_up.tickets(rows, agreement=agreement, seed=rows).to_csv(tmp_path / f"{name}.csv", index=False)
    columns = ["--input", "message", "--input", "footer", "--model", text_model, "--learning-rate", "3e-3"]
    tests = ["--test", tmp_path / "usual.csv", "--test", tmp_path / "shifted.csv"]
    given = ["--edit", SWAP, *tests, "--out", tmp_path / "run", "--json"]
    results = cli("train", tmp_path / "train.csv", *columns, *given)

    (edit,), models = results["edits"], results["tests"]["shifted"]["models"]
    assert edit["name"] == SWAP
    assert edit["models"]["baseline"]["flipped"]["value"] > 0.5 > 0.1 > edit["models"]["debiased"]["flipped"]["value"]
    assert models["debiased"]["accuracy"]["gain"]["value"] > 0.25
    assert results["training"]["baseline"]["steps"] == results["training"]["debiased"]["steps"]
    assert results["verdict"]["headline"].startswith("The baseline fails under `swap:")
    assert cli("evaluate", tmp_path / "run", *tests, "--json")["tests"] == results["tests"]


class Listening(torch.nn.Module):
    """Keeps the texts that it is given, and gives the classes 0.5, 0.3 and 0.2."""

    heard = ()

    def forward(self, rows):
        return {"logits": torch.tensor([0.5, 0.3, 0.2]).log().expand(len(rows), 3)}

    def encode(self, columns):
        self.heard += tuple(zip(*columns, strict=True))
        return {"rows": torch.zeros(len(columns[0]))}


@pytest.fixture(scope="module")
def data():
    return load_examples(made_up.tickets(300, agreement=0.9, seed=0), DataOptions(inputs=["message", "footer"]))


def taught_on(data, spec, rows, step=0):
    """The edit's own loss for each row, and the rows that it made."""
    network, labels = Listening(), torch.tensor(data.target.labels[rows])
    objective = WithEdits(Objective(), [TrainingEdit.of(spec, data)], data, network.encode, seed=0)
    objective.prepare(network, len(data))
    objective.step, inputs = step, {"rows": torch.tensor(rows)}
    losses = objective(network, inputs, labels, torch.tensor(rows)) - objective.main(network, inputs, labels, rows)
    return losses.numpy(), network.heard


def test_copies_are_fresh_each_update_and_the_same_however_it_is_divided(data):
    def copies(rows, step):
        return taught_on(data, "typos", rows, step)[1]

    assert copies([0, 1, 2, 3], 0) == copies([0, 1], 0) + copies([2, 3], 0) != copies([0, 1, 2, 3], 1)


def test_a_changed_row_gets_its_new_label_or_loses_its_old_one(data):
    first, _, third = data.classes
    rows, is_first = np.arange(len(data)), data.target.labels == 0
    known, _ = taught_on(data, f"blank:message+from={first}+label={third}+share=1+weight=2", rows)
    np.testing.assert_allclose(known, -2 * np.log(0.2) * is_first, atol=1e-6)
    unknown, made = taught_on(data, "blank:message", rows)
    assert len(made) == np.count_nonzero(unknown) == pytest.approx(30, abs=12)
    expected = -np.log(1 - np.array([0.5, 0.3, 0.2])[data.target.labels])
    np.testing.assert_allclose(unknown[unknown > 0], expected[unknown > 0], atol=1e-6)


def test_a_text_beside_its_reordering_changes_its_label_and_beside_itself_keeps_it(data):
    first, _, third = data.classes
    spec = f"reorder:message+copy-to=footer+from={first}+label={third}+share=1"
    losses, made = taught_on(data, spec, np.arange(len(data)))
    np.testing.assert_allclose(losses[losses > 0], -np.log(0.2) - np.log(0.5), atol=1e-6)
    reordered, controls = made[: len(made) // 2], made[len(made) // 2 :]
    assert len(controls) == np.count_nonzero(losses[data.target.labels == 0]) > 50
    for (new, source), (kept, same_source) in zip(reordered, controls, strict=True):
        assert new != source == kept == same_source in data.inputs[0]
        assert sorted(re.findall(r"\w+", new.lower())) == sorted(re.findall(r"\w+", source.lower()))


def test_edited_rows_that_a_cheap_cue_gives_away_are_named(text_model, capsys):
    frame, tokenizer = made_up.tickets(400, agreement=0.3, seed=0), AutoTokenizer.from_pretrained(text_model)
    for edit, is_named in [("blank:message", True), ("mismatch:footer", False)]:
        unshortcut.objective(frame, edits=edit, tokenizer=tokenizer, inputs=["message", "footer"])
        assert ("from real ones" in capsys.readouterr().err) == is_named


def test_a_users_trainer_takes_edits_and_functions_beside_a_shortcut(text_model, tmp_path):
    frame, tokenizer = made_up.tickets(200, agreement=0.9, seed=0), AutoTokenizer.from_pretrained(text_model)

    def shout(text):
        return f"{text} please"

    given = {"inputs": ["message", "footer"], "tokenizer": tokenizer, "method": "learned-mixin"}
    objective = unshortcut.objective(frame, "only:footer", edits=[SWAP, shout], **given)
    labels = pd.factorize(frame["label"], sort=True)[0]
    rows = [{**tokenizer(row.message, row.footer), "labels": labels[row.Index]} for row in frame.itertuples()]
    model = AutoModelForSequenceClassification.from_pretrained(text_model, num_labels=3, ignore_mismatched_sizes=True)
    arguments = TrainingArguments(tmp_path, max_steps=2, logging_steps=1, use_cpu=True, save_strategy="no")
    trainer = unshortcut.Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer, objective=objective)
    trainer.train()
    assert min(trainer.state.log_history[0][f"part/{name}"] for name in (SWAP, "shout")) > 0


def test_pictures_are_edited_too(image_model, tmp_path):
    digits = made_up.tinted_digits(slice(120), agreement=1, seed=0)
    given = {"model": image_model, "texture_model": None, "max_steps": 20, "batch_size": 4, "epochs": 1}
    results = unshortcut.train(digits, edits=["grey", "patches+share=0.5"], baseline=False, out=tmp_path, **given)
    assert min(results.training["debiased"].losses[0][name] for name in ("grey", "patches+share=0.5")) > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--edit", "typos+label=billing"], "takes no +label"),
        (["--edit", "blank:footer+label=nonsense"], "is not one of the classes"),
        (["--edit", "typos+share=2"], "above 0 and at most 1"),
        (["--edit", "reorder:message+copy-to=footer"], "needs +from=CLASS"),
        (["--edit", "reorder:message+copy-to=message+from=billing"], "must name the other text"),
        (["--edit", "typos+kind=2"], "has no option"),
        (["--edit", "delete:zebra"], "changes none of"),
        (["--edit", "typos", "--method", "jtt"], "is about a --shortcut"),
        (["--edit", "typos", "--shortcut", "length", "--method", "dfr"], "only its last layer"),
        (["--edit", "typos", "--shortcut", "length", "--method", "group-dro"], "would blur"),
    ],
)
def test_an_edit_that_cannot_teach_is_refused_before_a_run_is_begun(cli, tickets, flags, tmp_path, words, cause):
    assert cause in cli("train", tickets / "ordinary.csv", *flags, *words, "--out", tmp_path / "run", code=2)
    assert not (tmp_path / "run").exists()
