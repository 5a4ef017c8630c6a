"""Flags reach their jobs from the command line, and do there what their help says."""

import json
import shutil
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import toys
from released import FORMAT_1
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForSequenceClassification

import unshortcut

pytestmark = pytest.mark.slow

COLUMNS = ["--input", "message", "--input", "footer", "--label", "label"]
# Each differs from its default.
SCHEDULE = {
    "--epochs": 1,
    "--batch-size": 8,
    "--learning-rate": 0.002,
    "--accumulation": 2,
    "--patience": 5,
    "--precision": "bf16",
    "--max-steps": 2,
}


@pytest.fixture
def rows(tickets):
    return pd.read_csv(tickets / "ordinary.csv")


@pytest.fixture
def saved(tmp_path):
    def save(frame, name):
        frame.to_parquet(tmp_path / f"{name}.parquet")
        return tmp_path / f"{name}.parquet"

    return save


@pytest.fixture
def train(cli, rows, saved, flags, tmp_path):
    """Trains the debiased model alone, and returns its last layer's weights."""

    def run(*options):
        out = tmp_path / "-".join(map(str, ["run", *options]))
        brief = ["--shortcut", "only:footer", "--max-steps", 3, "--no-baseline", *options]
        cli("train", saved(rows[:200], "few"), *flags, *brief, "--out", out)
        return load_file(out / "model" / "model.safetensors")["classifier.weight"]

    return run


def test_version(cli):
    assert cli("--version") == f"unshortcut {version('unshortcut')}\n"


def test_export_writes_each_row_with_the_probabilities_of_the_chosen_calibrator(cli, tickets, rows, tmp_path):
    def exported(calibrator):
        options = ["--shortcut", "only:footer", "--calibrator", calibrator, "--export", tmp_path / f"{calibrator}.csv"]
        cli("audit", tickets / "ordinary.csv", *COLUMNS, *options)
        written = pd.read_csv(tmp_path / f"{calibrator}.csv")
        pd.testing.assert_frame_equal(written[rows.columns], rows)
        return written[[f"shortcut_{name}" for name in sorted(set(rows["label"]))]].to_numpy()

    raw = unshortcut.shortcut_probabilities(rows, "only:footer", inputs=["message", "footer"], calibrator="none")
    np.testing.assert_allclose(exported("none"), raw, atol=1e-4)
    assert np.abs(exported("dirichlet") - raw.to_numpy()).max() > 0.005


def test_unlabelled_skips_the_rows_with_that_label(cli, tickets, rows):
    results = cli("audit", tickets / "ordinary.csv", "--shortcut", "length", "--unlabelled", "billing", "--json")
    assert list(results["classes"]) == ["delivery", "technical"]
    assert results["rows_skipped"] == (rows["label"] == "billing").sum()


def test_symmetric_counts_a_swapped_pair_as_a_repeat(cli, rows, saved):
    rows = rows.drop_duplicates("message")
    swapped = rows[:7].rename(columns={"message": "footer", "footer": "message"})
    command = ["audit", saved(pd.concat([rows, swapped]), "both"), *COLUMNS, "--shortcut", "length", "--json"]
    assert cli(*command)["repeats"]["duplicate_rows"] == 0
    assert cli(*command, "--symmetric")["repeats"]["duplicate_rows"] == 7


def test_label_map_counts_any_of_its_classes_as_right(cli, run, rows, saved):
    merged = {"billing": "other", "delivery": "other"}
    test = saved(rows.replace({"label": merged}), "merged")
    results = cli("evaluate", run.path, "--test", test, "--label-map", "other=billing+delivery", "--json")
    right = run.predict(rows)["prediction"].replace(merged) == rows["label"].replace(merged)
    assert results["tests"]["merged"]["models"]["debiased"]["accuracy"]["by_seed"][0] == pytest.approx(right.mean())


def test_the_shortcut_for_outside_predictions_is_found_in_the_data_of_train(cli, tickets, rows, saved):
    predictions = saved(rows.assign(prediction=rows["label"]), "predictions")
    data = ["--train", tickets / "train.csv", "--test", tickets / "ordinary.csv", *COLUMNS]
    results = cli("evaluate", predictions, *data, "--shortcut", "only:footer", "--json")
    by_footer = pd.read_csv(tickets / "train.csv").groupby("footer")["label"].agg(lambda labels: labels.mode()[0])
    assert results["rows"] == 2400
    assert results["tests"]["ordinary"]["hard_rows"] == (rows["footer"].map(by_footer) != rows["label"]).sum()


def test_each_flag_of_training_changes_the_weights(train):
    usual = train()
    changes = [["--strength", 0.2], ["--ease-in", 50], ["--calibrator", "none"], ["--symmetric"], ["--dropout"]]
    assert [options for options in changes if np.array_equal(train(*options), usual)] == []
    # So a difference is no accident of running twice.
    np.testing.assert_array_equal(train("--strength", 0.7, "--no-dropout"), usual)


def test_valid_is_what_is_validated_on_and_max_cost_blends_within_its_limit(cli, tickets, flags, tmp_path):
    options = ["--shortcut", "only:footer", "--valid", tickets / "shifted.csv", "--max-cost", 0, "--out", tmp_path]
    training = cli("train", tickets / "ordinary.csv", *flags, *options, "--json")["training"]
    written = unshortcut.predict(tmp_path, tickets / "shifted.csv")
    accuracy = (written["prediction"] == written["label"]).mean()
    assert training["debiased"]["validation_accuracy"] == pytest.approx(accuracy)
    assert accuracy >= training["baseline"]["validation_accuracy"] - 1e-9
    assert (training["baseline"]["blend"], type(training["debiased"]["blend"])) == (None, float)


def test_image_size_from_scratch_and_texture_model(cli, image_model, saved, tmp_path):
    data = saved(toys.pictures(90).assign(label=lambda rows: rows["objects"].str[0])[["image", "label"]], "pictures")
    given = shutil.copytree(image_model, tmp_path / "given")
    ones = {name: np.ones_like(weights) for name, weights in load_file(given / "model.safetensors").items()}
    save_file(ones, given / "model.safetensors")
    command = ["train", data, "--model", given, "--shortcut", "texture", "--max-steps", 1, "--no-baseline"]
    cli(*command, "--texture-model", "none", "--out", tmp_path / "refused", code=2)
    options = ["--texture-model", image_model, "--image-size", 24, "--from-scratch"]
    results = cli(*command, *options, "--out", tmp_path / "run", "--json")
    # The given weights were all 1, and fresh convolutions are centred on 0.
    weights = load_file(tmp_path / "run" / "model" / "model.safetensors").values()
    assert max(abs(each.mean()) for each in weights if each.ndim == 4) < 0.1
    assert results["settings"]["texture_model"] == str(image_model)
    assert set(json.loads((tmp_path / "run" / "model" / "preprocessor_config.json").read_text())["size"].values()) == {
        24
    }


@pytest.fixture
def train_on_schedule(cli, tmp_path):
    """Runs a command with every flag that the three trainings share, and checks that they all arrived."""

    def run(*command):
        shared = [*(word for pair in SCHEDULE.items() for word in pair), "--dropout", "--max-rows", 24, "--seed", 3]
        results = cli(*command, *shared, "--device", "cpu", "--out", tmp_path / "run", "--json")
        settings = results["settings"]
        assert {flag: settings["schedule"][flag[2:].replace("-", "_")] for flag in SCHEDULE} == SCHEDULE
        assert (settings["schedule"]["dropout"], settings["max_rows"]) == (True, 24)
        assert settings.get("seeds", [settings.get("seed")]) == [3]
        return results

    return run


def test_a_classifier_takes_its_schedule_and_cuts_its_rows(train_on_schedule, tickets, text_model):
    options = [*COLUMNS, "--model", text_model, "--shortcut", "only:footer", "--no-baseline", "--max-length", 8]
    results = train_on_schedule("train", tickets / "ordinary.csv", *options)
    assert (results["training"]["debiased"]["rows"], results["training"]["debiased"]["steps"]) == (24, 2)
    # Every ticket has over 8 tokens.
    assert results["truncated"] == {"train": 24, "held_out": results["tests"]["held_out"]["rows"]}


def test_a_generator_takes_its_schedule_columns_and_validation_rows(train_on_schedule, saved, tmp_path):
    data, valid = (saved(toys.pairs(rows).assign(mood=["calm", "cross", "?"] * (rows // 3)), rows) for rows in (60, 9))
    models = ["--model", toys.save_model(tmp_path / "t5", "t5"), "--judge", toys.save_model(tmp_path / "r", "roberta")]
    columns = ["--input", "premise", "--target", "hypothesis", "--treatment", "mood", "--unlabelled", "?"]
    options = ["--method", "mle", "--valid", valid, "--max-length", 12, "--beams", 1]
    results = train_on_schedule("generator", "train", data, *models, *columns, *options)
    assert (results["treatments"], results["rows_skipped"]) == ({"calm": 20, "cross": 20}, 20)
    assert (results["judged"]["test"], results["settings"]["model"]["max_length"]) == (str(valid), 12)
    assert (results["training"]["generator"]["rows"], results["training"]["generator"]["steps"]) == (24, 2)


def test_a_captioner_takes_its_schedule_sizes_and_validation_rows(train_on_schedule, image_model, saved, tmp_path):
    data, valid = saved(toys.pictures(30), "pictures"), saved(toys.pictures(7, seed=1), "valid")
    model = ["--model", image_model, "--image-size", 24, "--width", 32, "--layers", 4]
    options = ["--method", "mle", "--no-negatives", "--valid", valid, "--beams", 1]
    results = train_on_schedule("captioner", "train", data, *model, *options)
    config = json.loads((tmp_path / "run" / "model" / "config.json").read_text())
    assert (config["d_model"], config["decoder_layers"], config["encoder_layers"]) == (32, 4, 2)
    assert (results["images"], results["settings"]["model"]["image_size"]) == (7, 24)
    assert results["captions"] == {"faithful": 24, "hallucinated": 0}


@pytest.fixture
def augment(cli, saved, tmp_path):
    """Augments with a classifier that gives `neutral` a probability of 0.6, whatever it reads."""
    folder = toys.save_model(tmp_path / "classifier", "roberta")
    labels = {"id2label": dict(enumerate(toys.ENDINGS)), "ignore_mismatched_sizes": True}
    classifier = AutoModelForSequenceClassification.from_pretrained(folder, **labels)
    classifier.classifier.out_proj.weight.data.zero_()
    classifier.classifier.out_proj.bias.data.numpy()[:] = np.log([0.2, 0.2, 0.6])
    classifier.save_pretrained(folder)

    def run(*options):
        data = saved(toys.pairs(60).query("label == 'entailment'").drop_duplicates("premise")[:12], "pairs")
        options = ["--classifier", folder, "--beams", 1, *options, "--out", tmp_path / "more.csv", "--json"]
        results = cli("generator", "augment", FORMAT_1 / "generator", data, *options)
        return {label: outcomes["kept"] for label, outcomes in results["by_label"].items() if outcomes["kept"]}

    return run


def test_the_classifier_and_min_probability_decide_which_new_rows_are_kept(augment):
    assert augment("--min-probability", 0.55) == {"neutral": 12}
    assert augment("--min-probability", 0.65) == {}


def test_more_candidates_mend_a_generator_that_ignores_the_label(cli, saved, tmp_path):
    """After little training its likeliest text seldom has the label that was asked for, but some sample does."""
    data, judge = saved(toys.pairs(300), "pairs"), toys.save_model(tmp_path / "judge", "roberta")
    recipe = {"method": "mle", "max_steps": 12, "learning_rate": 1e-2, "beams": 1, "judged_inputs": 1, "device": "cpu"}
    model, critic = toys.save_model(tmp_path / "bart", "bart"), FORMAT_1 / "generator" / "critic"
    unshortcut.generator.train(data, out=tmp_path / "run", model=model, critic=critic, judge=judge, **recipe)
    command = ["generator", "augment", tmp_path / "run", data, "--max-rows", 20, "--beams", 1, "--json"]
    one, many = (cli(*command, "--candidates", count, "--out", tmp_path / f"{count}.csv") for count in (1, 8))
    assert one["asked"] == many["asked"] == 40
    assert many["kept"] >= one["kept"] + 10


def test_a_study_has_the_items_definitions_and_example_that_it_is_given(cli, saved, tmp_path):
    rows = pd.DataFrame({"premise": [f"a {animal} naps" for animal in toys.ANIMALS], "wanted": [*toys.ENDINGS] * 2})
    systems = [f"{name}={saved(rows.assign(written=f'the {name} is here'), name)}" for name in ("cat", "dog")]
    columns = ["--input", "premise", "--treatment", "wanted", "--target", "written"]
    wording = ["--define", "neutral=It could be either way", "--example", "A dog naps, so an animal rests"]
    study = cli(
        "study", "build", "labels", *systems, *columns, *wording, "--items", 4, "--out", tmp_path / "s", "--json"
    )
    assert (study["eligible"], study["items"], study["screens"]) == (6, 4, 8)
    page = (tmp_path / "s" / "rate.html").read_text(encoding="utf-8")
    assert "It could be either way" in page
    assert "A dog naps, so an animal rests" in page
