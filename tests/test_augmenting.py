"""New rows by editing: the edits, the filter, `train --augment`, and the edit `generated`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from released import FORMAT_1
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer, pipeline

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.generation import editing
from unshortcut.generation.editing import Filler
from unshortcut.generation.new_rows import NewRows
from unshortcut.jobs.augmenting import _WithNewRows
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import OneOf

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")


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


@pytest.fixture(scope="module")
def filler(tmp_path_factory, model):
    """It likes function words best, and then animals."""
    folder, tokenizer = tmp_path_factory.mktemp("filler"), AutoTokenizer.from_pretrained(model, mask_token="<mask>")
    torch.manual_seed(0)
    network = AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(model, vocab_size=len(tokenizer)))
    for words, bias in [(["the", "in"], 40), (toys.ANIMALS, 20)]:
        network.get_output_embeddings().bias.data[tokenizer.convert_tokens_to_ids(words)] = bias
    for part in (network, tokenizer):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, model, filler):
    """The critic's answers are planted: a tiny network would need minutes to learn to compare two texts."""

    def truth(critic, inputs, texts, position, device):
        assert position == 1
        return np.array(
            [[0.1, 0.9] if holds(*pair) else [0.9, 0.1] for pair in zip(inputs, texts, strict=True)]
        ).reshape(-1, 2)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(editing, "read_pairs", truth)
        folder = tmp_path_factory.mktemp("augmented")
        brief = {"model": model, "filler": filler, "epochs": 1, "shortcuts": "only:claim", "tests": claims(40, 1)}
        unshortcut.train(claims(160), valid=claims(20, 2), augment="evidence", out=folder, **brief)
        yield unshortcut.load(folder)


@pytest.mark.parametrize(
    ("kept", "text", "merged"),
    [
        ("Ada was born in Paris.", "Ada was born in London in 1815.", "Ada was born in Paris in 1815."),
        ("A cat naps.", "On a mat, a big dog naps.", "On a cat, a big dog naps."),
        ("Young men swim", "The men swim far", "Young men swim far"),
        ("Young men swim", "Men swim far", "Young Men swim far"),
        ("It is not a film", "It is a 1937 film", "It is not a 1937 film"),
        ("Dogs run", "A dog runs.", "A dog runs."),
        ("a dog", "…", "…"),
        ("", "a dog", "a dog"),
    ],
)
def test_a_merge_writes_the_missing_phrases_where_they_belong(kept, text, merged):
    assert editing.merged(kept, text) == merged


def test_shared_words_are_found_replaced_and_masked_in_all_their_forms():
    text = "Two dogs chase a dog, in 1 field."
    assert editing.shared("The two dogs are chasing in 1 park", text) == ["two", "dog", "chas", "1"]
    assert editing.replaced(text, "dog", "cat") == "Two cat chase a cat, in 1 field."
    assert editing.replaced(text, "two", "") == "dogs chase a dog, in 1 field."
    assert editing.masked("a b c d e f g dogs, h i j k l m", "dog", "_") == "b c d e f g _, h i j k l "


def test_the_filler_guesses_as_transformers_does(filler, model):
    texts = ["the <mask> naps", "a cat hides in the <mask>", "<mask>"]
    theirs = pipeline("fill-mask", model=str(filler), device="cpu", top_k=20)(texts)
    assert Filler(str(filler)).guesses(texts, CPU) == [[each["token_str"] for each in row] for row in theirs]
    with pytest.raises(unshortcut.InputError, match="not trained to fill in"):
        Filler(str(model))


def test_edited_rows_are_true_to_their_labels_and_weaken_the_shortcut(run, filler, cli, tmp_path):
    rows = claims(160)
    rows.loc[0, "label"] = "-"
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    command = ["generator", "augment", run.path, data, "--filler", filler, "--out", tmp_path / "more.csv"]
    summary = cli(*command, "--no-filter", "--json")
    new = pd.read_csv(tmp_path / "more.csv").query("generated")
    source = rows.iloc[new["source_row"]].set_index(new.index)
    is_mirrored = new["claim"] != source["claim"]

    assert list(map(holds, new["claim"], new["evidence"])) == list(new["label"] == "supports")
    assert list(new["label"] == source["label"]) == list(is_mirrored)
    assert (summary["asked"], summary["kept"]) == (159, 159)
    assert summary["mirrored"] == is_mirrored.sum() == (rows["label"] == "supports").sum()
    assert summary["shortcuts"]["only:claim"]["before"] > 0.8 > 0.7 > summary["shortcuts"]["only:claim"]["after"]
    assert "is not a" not in cli(*command, "--target", "label", code=2)
    assert "is for a run of `generator train`" in cli(*command, "--beams", 2, code=2)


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


def test_train_compares_four_models_with_the_same_updates(run):
    results, rows = run.results, pd.read_parquet(run.path / "augmented.parquet")
    assert {name: (each.rows, each.steps) for name, each in results.training.items()} == {
        "baseline": (160, 5),
        "method-only": (160, 5),
        "rows-only": (len(rows), 5),
        "debiased": (len(rows), 5),
    }
    assert rows["generated"].sum() > 100
    assert set(results.training) < set(next(iter(results.tests.values())).models)
    assert any("the new rows alone reach" in sentence for sentence in results.verdict.summary)


def test_new_rows_do_not_move_the_class_shares_that_a_model_expects():
    target, real = OneOf.of(["a", "b"], np.array([0, 1, 1, 1])), np.array([0.8, 0.2])
    for prior, expected in [("train", real), ("uniform", [0.5, 0.5])]:
        problem = _WithNewRows(np.full((4, 2), 0.5), target, prior, Text(), strength=0, real_shares=real)
        # Trained under this offset, a model that knows nothing of a row gives it these shares.
        np.testing.assert_allclose(target.shares / np.exp(problem.log_ratio[0]), expected)


def test_what_cannot_be_augmented_is_refused_before_training(cli, model, filler, tmp_path):
    claims(60).to_csv(data := tmp_path / "rows.csv", index=False)
    command = ["train", data, "--shortcut", "only:claim", "--model", model, "--out", tmp_path / "run"]
    for flags, cause in [
        (["--augment", "label"], "is not an input"),
        (["--augment", "evidence", "--method", "dfr"], "a method that is one loss"),
        (["--augment", "evidence", "--filler", model], "not trained to fill in"),
        (["--filler", filler], "is for the rows of --augment"),
    ]:
        assert cause in cli(*command, *flags, code=2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("task", ["choice", "many_of"])
def test_choices_and_several_labels_are_refused(task, run, cli, model, tmp_path):
    rows, data, other = claims(60), tmp_path / "rows.jsonl", tmp_path / "other"
    if task == "choice":
        rows = pd.DataFrame({"prompt": rows["claim"], "chosen": rows["evidence"], "rejected": "the dog is gone"})
    else:
        rows["label"] = [[label, "odd"][: 1 + at % 2] for at, label in enumerate(rows["label"])]
    rows.to_json(data, orient="records", lines=True)
    train, out = ["train", data, "--shortcut", "length", "--model", model], ["--out", tmp_path / "new.csv"]
    assert "needs one class for each row" in cli(*train, "--augment", rows.columns[0], *out, code=2)
    assert "needs one class for each row" in cli(*train, "--dirichlet-penalty", 1, *out, code=2)
    assert "a generator needs" in cli("generator", "train", data, *out, code=2)
    if task == "choice":
        assert "these are choices" in cli(*train, "--edit", f"generated:@{run.path}/augmented.parquet", *out, code=2)

    other.mkdir()
    toys.edit_json(Path(shutil.copy(run.path / "run.json", other)), task=task)
    claims(60).to_csv(pairs := tmp_path / "pairs.csv", index=False)
    for words in ([other, pairs], [run.path, pairs, "--classifier", other]):
        assert "one label each" in cli("generator", "augment", *words, *out, code=2)


def test_generated_rows_are_an_edit_for_stress_and_training(run, model, tmp_path):
    path = shutil.copy(run.path / "augmented.parquet", tmp_path)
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
