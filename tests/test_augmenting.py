"""New rows: their filter, and the edit `generated`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from released import EDITED_ROWS, FORMAT_1

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.generation.new_rows import NewRows
from unshortcut.tasks.loading import load_examples

pytestmark = pytest.mark.slow


def claims(rows, seed=0):
    """A claim holds if the evidence has its animal. Most claims that do not hold say "happy"."""
    rng = np.random.default_rng(seed)
    animal, holds = rng.integers(6, size=rows), rng.random(rows) < 0.6
    seen, mood = (animal + ~holds * rng.integers(1, 6, rows)) % 6, holds == (rng.random(rows) < 0.9)
    return pd.DataFrame(
        {
            "claim": [
                f"the {toys.ANIMALS[a]} is {'here' if m else 'happy'} {n}"
                for n, (a, m) in enumerate(zip(animal, mood, strict=True))
            ],
            "evidence": [
                f"the {toys.ANIMALS[a]} {rng.choice(toys.DEEDS)} in the {rng.choice(toys.PLACES)}" for a in seen
            ],
            "label": np.where(holds, "supports", "refutes"),
        }
    )


def holds(claim, evidence):
    return claim.split()[1] in evidence.split()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toys.save_model(tmp_path_factory.mktemp("classifier"), "roberta")


def test_a_generators_rows_are_filtered_only_when_asked(cli, tmp_path):
    toys.pairs(4).to_csv(data := tmp_path / "pairs.csv", index=False)
    command = ["generator", "augment", FORMAT_1 / "generator", data, "--out", tmp_path / "more.csv", "--json"]
    assert ["predictable" in cli(*command, *flags)["dropped"] for flags in ([], ["--filter"])] == [False, True]


def test_the_filter_drops_the_rows_that_bring_a_new_shortcut_and_the_probe_spots_them():
    real = load_examples(
        claims(300).assign(claim=lambda rows: rows["claim"].str.replace("happy", "here")), DataOptions()
    )
    flipped = 1 - real.target.labels
    is_marked = (np.arange(300) % 3 == 0) & (flipped == 0)
    texts = [f"{text} {'zzz' if mark else 'oh'}" for text, mark in zip(real.texts("evidence"), is_marked, strict=True)]
    written = pd.DataFrame({"source": range(300), "label": flipped, "text": texts, "accepted": True})
    new = NewRows.of(real, "claim", "evidence", written)
    assert new.summary("", "", 300).told_from_real["only:evidence"] > 0.95

    filtered = new.filtered()
    summary = filtered.summary("", "", 300)
    assert filtered.rows["text"].str.contains("zzz").sum() < is_marked.sum() / 2
    assert summary.kept == len(filtered.rows) == 300 - summary.dropped["predictable"]


@pytest.mark.parametrize("task", ["choice", "many_of"])
def test_choices_and_several_labels_are_refused(task, cli, model, tmp_path):
    rows, data, other = claims(60), tmp_path / "rows.jsonl", tmp_path / "other"
    if task == "choice":
        rows = pd.DataFrame({"prompt": rows["claim"], "chosen": rows["evidence"], "rejected": "the dog is gone"})
    else:
        rows["label"] = [[label, "odd"][: 1 + at % 2] for at, label in enumerate(rows["label"])]
    rows.to_json(data, orient="records", lines=True)
    train, out = ["train", data, "--shortcut", "length", "--model", model], ["--out", tmp_path / "new.csv"]
    assert "needs one class for each row" in cli(*train, "--dirichlet-penalty", 1, *out, code=2)
    assert "a generator needs" in cli("generator", "train", data, *out, code=2)
    if task == "choice":
        assert "these are choices" in cli(*train, "--edit", f"generated:@{EDITED_ROWS}/augmented.parquet", *out, code=2)

    other.mkdir()
    toys.edit_json(Path(shutil.copy(EDITED_ROWS / "run.json", other)), task=task)
    toys.pairs(4).to_csv(pairs := tmp_path / "pairs.csv", index=False)
    assert "one label each" in cli(
        "generator", "augment", FORMAT_1 / "generator", pairs, "--classifier", other, *out, code=2
    )


def test_generated_rows_are_an_edit_for_stress_and_training(model, tmp_path):
    path = shutil.copy(EDITED_ROWS / "augmented.parquet", tmp_path)
    rows, spec = claims(160), f"generated:@{path}"

    def reading(frame):
        return [
            "supports" if holds(*pair) else "refutes" for pair in zip(frame["claim"], frame["evidence"], strict=True)
        ]

    def leaning(frame):
        return ["refutes" if "happy" in claim else "supports" for claim in frame["claim"]]

    effects = [unshortcut.stress(each, rows, edits=spec).edits[0].effect for each in (reading, leaning)]
    assert [(each.flipped.value, each.found) for each in effects] == [(1, False), (0, True)]
    trained = unshortcut.train(
        rows, edits=f"{spec}+share=1", tests=claims(40, 1), model=model, max_steps=2, baseline=False, out=tmp_path / "r"
    )
    assert trained.training["debiased"].losses[-1][f"{spec}+share=1"] > 0

    rows.to_csv(plain := tmp_path / "plain.csv")
    with pytest.raises(unshortcut.InputError, match="has no generated rows"):
        unshortcut.stress(reading, rows, edits=f"generated:@{plain}")
