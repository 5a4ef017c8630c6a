"""What a run keeps of the user's data, and when a repeated command is the same run."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import toys
from safetensors.numpy import load_file, save_file

import unshortcut
from unshortcut.data import made_up

pytestmark = pytest.mark.slow

PRIVATE = "privatemail"
ROWS = made_up.tickets(300, agreement=0.9, seed=0)
# One column with a value for each row, and one whose values repeat. Neither says anything about the label.
WITH_PRIVATE = ROWS.assign(
    email=[f"{PRIVATE}{row}@example.com" for row in range(300)],
    agent=np.random.default_rng(0).choice([f"{PRIVATE}-{name}" for name in "abc"], 300),
)


def files_with_private_text(folder):
    def text(path):
        return pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_bytes().decode("latin-1")

    return [path.name for path in folder.rglob("*") if path.is_file() and PRIVATE in text(path)]


def test_an_audits_run_keeps_only_the_columns_of_its_findings(tmp_path):
    results = unshortcut.audit(
        WITH_PRIVATE, inputs="message", tests=WITH_PRIVATE[:90], out=tmp_path / "run", export=tmp_path / "all.csv"
    )
    found = {each.name: each.found for each in results.shortcuts}
    assert (found["column:footer"], found["column:email"], found["column:agent"]) == (True, False, False)
    assert files_with_private_text(tmp_path / "run") == []
    kept, exported = pd.read_parquet(tmp_path / "run" / "rows.parquet"), pd.read_csv(tmp_path / "all.csv")
    pd.testing.assert_frame_equal(kept, exported.drop(columns=["email", "agent"]), check_dtype=False)


def test_an_audits_run_keeps_a_column_that_was_named(tmp_path):
    unshortcut.audit(WITH_PRIVATE, inputs="message", shortcuts="column:agent", out=tmp_path)
    kept = set(pd.read_parquet(tmp_path / "rows.parquet").columns)
    assert kept & set(WITH_PRIVATE.columns) == {"message", "label", "agent"}


@pytest.mark.parametrize(
    ("rows", "used"),
    [
        (made_up.replies(90, agreement=0.9, seed=0), {}),
        (
            ROWS[["message"]].join(pd.get_dummies(ROWS["label"], dtype=int)).assign(urgent=[0, 1] * 150),
            {"inputs": "message", "label": ["billing", "delivery", "technical", "urgent"]},
        ),
    ],
    ids=["preferences", "label columns"],
)
def test_other_layouts_keep_their_own_columns_alone(rows, used, tmp_path):
    unshortcut.audit(rows.assign(email=WITH_PRIVATE["email"]), shortcuts="length", out=tmp_path, **used)
    assert files_with_private_text(tmp_path) == []
    assert set(pd.read_parquet(tmp_path / "rows.parquet").columns) >= set(rows.columns)


def test_the_runs_of_train_stress_and_evaluate_keep_no_unused_column(options, tmp_path):
    unshortcut.train(WITH_PRIVATE, tests=WITH_PRIVATE[:90], max_steps=1, out=tmp_path / "train", **options)
    unshortcut.stress(tmp_path / "train", WITH_PRIVATE, edits="case", max_rows=40, out=tmp_path / "stress")
    answers = ROWS.assign(prediction=ROWS["label"])
    unshortcut.evaluate(answers, WITH_PRIVATE, train=WITH_PRIVATE, inputs="message", out=tmp_path / "evaluate")
    assert files_with_private_text(tmp_path) == []


@pytest.fixture
def train(options, tmp_path):
    brief = {"shortcuts": None, "max_steps": 1, "baseline": False, "out": tmp_path / "run"}
    return lambda **given: unshortcut.train(ROWS, **options | brief | given)


@pytest.mark.parametrize(("option", "kind"), [("edits", "swap"), ("shortcuts", "words")])
def test_a_changed_word_list_makes_another_run(train, option, kind, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("office\nphone\n")
    command = {option: f"{kind}:@{terms}"}
    first = train(**command)
    terms.write_text("office\nlaptop\n")
    with pytest.raises(unshortcut.InputError, match="is a run with other"):
        train(**command)
    terms.write_text("office\nphone\n")
    assert train(**command) == first


def test_a_changed_model_makes_another_run(train, text_model, tmp_path):
    model = shutil.copytree(text_model, tmp_path / "given")
    command = {"shortcuts": "length", "model": model}
    first = train(**command)
    (model / "README.md").write_text("A model card.")
    assert train(**command) == first

    weights = {name: each + 1 for name, each in load_file(model / "model.safetensors").items()}
    save_file(weights, model / "model.safetensors")
    with pytest.raises(unshortcut.InputError, match="is a run with other"):
        train(**command)

    # A run that has no fingerprints cannot tell.
    manifest = json.loads((tmp_path / "run" / "run.json").read_text())
    del manifest["fingerprints"]
    (tmp_path / "run" / "run.json").write_text(json.dumps(manifest))
    assert train(**command) == first


def test_a_changed_judge_judges_again(tmp_path):
    models = {"model": toys.save_model(tmp_path / "bart", "bart"), "judge": toys.save_model(tmp_path / "j", "roberta")}
    brief = {"method": "mle", "max_steps": 1, "beams": 1, "judged_inputs": 1, "device": "cpu", "out": tmp_path / "run"}
    first = unshortcut.generator.train(toys.pairs(30), **models, **brief)
    toys.edit_json(tmp_path / "j" / "config.json", hidden_dropout_prob=0.3)
    assert unshortcut.generator.train(toys.pairs(30), **models, **brief).judged.tests_hash != first.judged.tests_hash
