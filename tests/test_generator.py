"""Generators of text, from the file to the augmented file."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, TrainerCallback
from transformers.integrations import integration_utils

import unshortcut
from unshortcut.generation import new_rows
from unshortcut.generation.texts import augment as augmenting
from unshortcut.generation.texts.judging import habit

pytestmark = pytest.mark.slow

FAST = {"beams": 1, "judged_inputs": 20, "device": "cpu"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    made = {kind: toys.save_model(tmp_path_factory.mktemp(kind), kind) for kind in ("t5", "bart", "roberta")}
    return made | {"foreign": toys.save_model(tmp_path_factory.mktemp("foreign"), "roberta", toys.WORDS[::-1])}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("pairs") / "pairs.csv"
    toys.pairs(600).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory, models, data):
    """Tests only read it."""
    folder = tmp_path_factory.mktemp("generator")
    recipe = {"epochs": 8, "learning_rate": 1e-2, "dropout": False, "test": toys.pairs(100, seed=1)}
    unshortcut.generator.train(data, out=folder, model=models["bart"], judge=models["t5"], **recipe, **FAST)
    return unshortcut.load(folder)


@pytest.fixture
def brief(models, data, tmp_path):
    def command(*flags, model="t5"):
        quick = ["--max-steps", 4, "--epochs", 1, "--beams", 1, "--judged-inputs", 3, "--device", "cpu"]
        models_used = ["--model", models[model], "--judge", models["foreign"]]
        return ["generator", "train", data, *models_used, *quick, "--out", tmp_path / "run", *flags]

    return command


def test_it_writes_what_is_asked_for(trained):
    judged = trained.results.judged
    assert (judged.agreement.overall.value, judged.judge_accuracy.value, judged.critic_accuracy.value) == (1, 1, 1)
    assert judged.perplexity.value < 1.2
    written = trained.predict(toys.pairs(30, seed=2).drop(columns="label"), treatment="Contradiction")
    assert list(written["prediction"]) == [f"the {each.split()[1]} is gone" for each in written["premise"]]
    assert list(written.columns) == ["premise", "hypothesis", "note", "asked_for", "prediction"]


def test_without_as_each_row_gets_its_own_treatment(trained, cli, tmp_path):
    rows = toys.pairs(20, seed=3)
    assert list(trained.predict(rows)["prediction"]) == list(rows["hypothesis"])
    rows.drop(columns="label").to_csv(path := tmp_path / "rows.csv")
    assert "Say what to write with --as" in cli("predict", trained.path, path, "--out", tmp_path / "a.csv", code=2)
    assert "not a treatment" in cli("predict", trained.path, path, "--as", "x", "--out", tmp_path / "a.csv", code=2)


def test_the_loss_parts_are_logged_apart_and_the_warm_up_has_no_critic(trained):
    losses, warm_up = trained.results.training["generator"].losses, trained.results.settings["objective"]["warm_up"]
    assert all(("critic_loss" in entry) == (entry["step"] > warm_up) and "nll" in entry for entry in losses)
    assert losses[-1]["nll"] < losses[0]["nll"] / 10


def test_the_model_works_with_plain_transformers(trained):
    folder = trained.path / "model"
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    treatment = tokenizer.convert_tokens_to_ids(f"<treatment:{model.config.treatments.index('neutral')}>")
    start = torch.tensor([[model.generation_config.decoder_start_token_id, treatment]])
    tokens = model.generate(**tokenizer("a fox naps in the wood", return_tensors="pt"), decoder_input_ids=start)
    assert tokenizer.decode(tokens[0], skip_special_tokens=True) == "the fox is happy"


@pytest.mark.parametrize(
    ("model", "flags", "part"),
    [
        ("t5", ["--method", "implicit", "--balanced"], "imbalance"),
        ("t5", ["--estimator", "gumbel", "--input", "hypothesis", "--precision", "bf16"], "critic_loss"),
        ("bart", ["--estimator", "straight-through"], "critic_loss"),
        ("bart", ["--estimator", "gumbel", "--critic", "roberta"], "critic_loss"),
        ("t5", ["--estimator", "reinforce", "--critic", "roberta", "--accumulation", 2], "critic_loss"),
    ],
)
def test_each_model_objective_and_critic_trains(cli, brief, models, model, flags, part):
    results = cli(*brief(*(models.get(each, each) for each in flags), model=model), "--json")
    last = results["training"]["generator"]["losses"][-1]
    assert last.keys() & {"imbalance", "critic_loss"} == {part}
    assert last[part] > 0.1
    if part == "critic_loss":
        # A critic that has learned nothing of three labels loses log 3 on each text.
        assert last[part] == pytest.approx(np.log(3), rel=0.5)
    assert results["target"] == ("premise" if "hypothesis" in flags else "hypothesis")


def test_bad_choices_are_refused_before_anything_is_written(cli, brief, models, tmp_path):
    mismatch = ["--critic", models["foreign"], "--judge", models["roberta"], "--estimator", "gumbel"]
    for flags, cause in [
        (mismatch, "another vocabulary than the generator. Pass --estimator reinforce"),
        (["--critic", models["foreign"]], "must be independent of the critic"),
        (["--model", models["roberta"]], "not a model for this kind of input"),
        (["--input", "premise", "--target", "premise"], "must be different columns"),
        (["--target", "missing"], "has no column 'missing'"),
        (["--method", "poe"], "Unknown method"),
        (["--alpha", -1], "--alpha must be at least 0"),
    ]:
        assert cause in cli(*brief(*flags), code=2)
    assert not (tmp_path / "run").exists()


def test_a_finished_run_is_shown_judged_again_or_refused(cli, brief, data):
    first = cli(*brief("--method", "mle"), "--json")
    assert cli(*brief("--method", "mle"), "--json") == first
    again = cli(*brief("--method", "mle", "--test", data), "--json")
    assert (again["training"], again["judged"]["test"]) == (first["training"], str(data))
    assert "objective method mle, not implicit" in cli(*brief("--method", "implicit"), code=2)


def test_augment_adds_marked_rows_and_accounts_for_every_text(trained, cli, tmp_path):
    rows = toys.pairs(120, seed=4)
    rows.loc[0, "label"] = "-"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    summary = cli("generator", "augment", trained.path, tmp_path / "rows.csv", "--out", tmp_path / "more.csv", "--json")
    more = pd.read_csv(tmp_path / "more.csv")
    new = more[more["generated"]]

    pd.testing.assert_frame_equal(more[~more["generated"]][rows.columns], rows)
    assert summary["asked"] == 238 == summary["kept"] + sum(summary["dropped"].values())
    assert summary["kept"] == len(new)
    # Each labelled premise ends up with each label, and no new row repeats another.
    assert set(more[more["premise"].isin(rows["premise"][1:])].groupby("premise")["hypothesis"].nunique()) == {3}
    assert not more.duplicated(["premise", "hypothesis"])[more["generated"]].any()
    assert summary["dropped"] == {"empty": 0, "copy": 0, "rejected": 0, "duplicate": 238 - len(new)}
    assert set(new["label_source"]) == {"model-labelled"}
    source = rows.iloc[new["source_row"]]
    assert (new[["premise", "note"]].to_numpy() == source[["premise", "note"]].to_numpy()).all()
    assert (new["label"].to_numpy() != source["label"].to_numpy()).all()
    assert all(row.hypothesis.endswith(toys.ENDINGS[row.label]) for row in new.itertuples())
    assert "already has the columns" in cli(
        "generator", "augment", trained.path, tmp_path / "more.csv", "--out", tmp_path / "again.csv", code=2
    )


def test_a_pasted_word_is_a_habit_and_a_word_in_every_text_is_not():
    written = pd.DataFrame({"asked_for": ["no", "no", "yes", "yes"], "text": ["a not b", "a not c", "a b", "a c"]})
    found = habit(written, "no", ["not b", "c", "d", "e"])
    assert (found.word, found.share, found.real_share, found.other_share) == ("not", 1, 0.25, 0)


def test_each_fault_is_counted_under_its_first_reason():
    inputs, targets = np.array(["A b."] * 2, dtype=object), np.array(["c d", "e f"], dtype=object)
    texts = np.array([" .", "a B", "C d!", "x", "e f", "y", "Y."], dtype=object)
    outcomes = new_rows.outcomes(inputs, targets, np.zeros(7, dtype=int), texts, texts != "x")
    assert list(outcomes) == ["empty", "copy", "copy", "rejected", "duplicate", "kept", "duplicate"]


def test_augment_goes_on_from_where_it_stopped(trained, monkeypatch, tmp_path):
    rows, best, calls = toys.pairs(40, seed=5), augmenting._Writer._best, []

    def stop_at_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return best(*arguments)

    monkeypatch.setattr(augmenting, "_TEXTS_KEPT_AT_ONCE", 20)
    monkeypatch.setattr(augmenting._Writer, "_best", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        unshortcut.generator.augment(trained, rows, out=tmp_path / "more.jsonl", candidates=2)
    assert not (tmp_path / "more.jsonl").exists()
    assert unshortcut.generator.augment(trained, rows, out=tmp_path / "more.jsonl", candidates=2).asked == 80
    assert len(calls) == 5


def test_train_holds_out_no_generated_row_and_trains_on_none_made_from_a_held_out_one(trained, models, tmp_path):
    unshortcut.generator.augment(trained, toys.pairs(150, seed=6), out=tmp_path / "more.csv", beams=1)
    more = pd.read_csv(tmp_path / "more.csv").sample(frac=1, random_state=0, ignore_index=True)
    quick = {"shortcuts": "only:hypothesis", "model": models["roberta"], "max_steps": 1, "baseline": False}
    unshortcut.train(more, out=tmp_path / "run", **quick)

    more["split"] = pd.read_parquet(tmp_path / "run" / "rows.parquet")["split"]
    new, split_of = more[more["generated"]], more[~more["generated"]].set_index("source_row")["split"]
    from_training = (split_of[new["source_row"]] == "train").to_numpy()
    assert (set(new["split"][from_training]), set(new["split"][~from_training])) == ({"train"}, {"left out"})

    unshortcut.train(more.drop(columns="split"), valid=more[:60], tests=more[:9], out=tmp_path / "given", **quick)
    splits = pd.read_parquet(tmp_path / "given" / "rows.parquet")["split"]
    assert set(splits[more["generated"] & more["source_row"].isin(more[:60].query("~generated")["source_row"])]) == {
        "left out"
    }
    assert "generated rows are not used for validation" in json.dumps(unshortcut.load(tmp_path / "given").results.notes)


def test_the_report_fits_a_phone_and_shows_markup_as_text(browser, models, tmp_path):
    rows = toys.pairs(60).assign(premise=lambda rows: rows["premise"] + " <script>alert(1)</script>")
    options = {"model": models["t5"], "judge": models["foreign"], "max_steps": 4, **FAST}
    unshortcut.generator.train(rows, out=tmp_path, **options)
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("script").count() == 0
    assert "<script>alert(1)</script>" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_report_to_logger_gets_each_part_of_the_loss(cli, brief, monkeypatch):
    logged = {}

    class Logger(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            logged.update(logs)

    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "tensorboard", Logger)
    monkeypatch.setattr(integration_utils, "is_tensorboard_available", lambda: True)
    cli(*brief("--method", "implicit", "--report-to", "tensorboard"))
    assert {"part/nll", "part/imbalance", "validation_loss"} <= logged.keys()
