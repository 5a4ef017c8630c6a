import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BartConfig,
    DistilBertConfig,
    GPT2Config,
    RobertaConfig,
)

import unshortcut
from unshortcut import InputError
from unshortcut.debiasing.setup import TrainingSetup
from unshortcut.tasks.inputs import Text

pytestmark = pytest.mark.slow


def plain_transformers(folder, frame):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(
        frame["message"].tolist(), frame["footer"].tolist(), padding=True, truncation=True, return_tensors="pt"
    )
    with torch.no_grad():
        return pd.DataFrame(model(**batch).logits.double().softmax(-1), columns=list(model.config.id2label.values()))


@pytest.fixture
def quick(tickets, options, tmp_path):
    """Train for a few steps."""

    def train(**changes):
        given = options | {"max_rows": 96, "epochs": 1, "out": tmp_path / "run"} | changes
        return unshortcut.train(given.pop("data", tickets / "ordinary.csv"), **given)

    return train


def test_debiasing_gains_where_the_shortcut_fails_and_costs_where_it_holds(run):
    shifted, ordinary = (run.results.tests[name] for name in ("shifted", "ordinary"))
    assert (shifted.challenge, ordinary.challenge) == (True, False)
    assert shifted.models["debiased"].accuracy.gain.interval[0] > 0.05
    assert ordinary.models["debiased"].accuracy.gain.value < 0
    assert list(shifted.models) == ["baseline", "rebalanced", "adjusted", "debiased"]


def test_the_scores_are_those_of_the_exported_model(run, tickets):
    rows = pd.read_csv(tickets / "shifted.csv")
    probabilities = plain_transformers(run.path / "model", rows)
    labels, predictions = rows["label"], probabilities.idxmax(axis=1)
    north = rows["region"] == "north"
    model = run.results.tests["shifted"].models["debiased"]
    expected = [
        (model.accuracy, metrics.accuracy_score(labels, predictions)),
        (model.balanced_accuracy, metrics.balanced_accuracy_score(labels, predictions)),
        (model.auc, metrics.roc_auc_score(labels, probabilities, multi_class="ovr")),
        (model.classes["billing"].precision, metrics.precision_score(labels == "billing", predictions == "billing")),
        (model.classes["billing"].recall, metrics.recall_score(labels == "billing", predictions == "billing")),
        (
            model.groups["north"].false_positive_rate["billing"],
            (predictions[north & (labels != "billing")] == "billing").mean(),
        ),
        (model.worst_group_accuracy, (labels == predictions).groupby(rows["region"]).mean().min()),
    ]
    for score, value in expected:
        assert score.by_seed[0] == pytest.approx(value, abs=1e-4)
        assert score.value == pytest.approx(np.mean(score.by_seed))
    baseline = plain_transformers(run.path / "models" / "baseline-seed0", rows).idxmax(axis=1)
    assert run.results.tests["shifted"].flipped.by_seed[0] == pytest.approx((baseline != predictions).mean())


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_predict_keeps_every_row_and_column(run, tickets, tmp_path, cli, suffix):
    rows = (
        pd.read_csv(tickets / "shifted.csv")[:40].rename(columns={"footer": "ps"}).assign(prediction="mine", id="007")
    )
    rows.loc[3, ["message", "label"]] = ["", ""]
    rows.loc[5, "message"] = "refund " * 200
    rows.to_csv(tmp_path / "new.csv", index=False)
    output = cli(
        "predict", run.path, tmp_path / "new.csv", "--rename", "ps=footer", "--out", tmp_path / f"out.{suffix}"
    )

    read = {"csv": lambda p: pd.read_csv(p, dtype={"id": str}, keep_default_na=False), "parquet": pd.read_parquet}
    written = read.get(suffix, lambda p: pd.read_json(p, lines=True, dtype=False))(tmp_path / f"out.{suffix}")
    expected = plain_transformers(run.path / "model", rows.rename(columns={"ps": "footer"}))
    assert written[rows.columns].to_numpy().tolist() == rows.to_numpy().tolist()
    assert written["prediction_2"].tolist() == expected.idxmax(axis=1).tolist()
    np.testing.assert_allclose(written.filter(like="probability_"), expected, atol=1e-5)
    assert "1 rows were cut to 64 tokens" in output


def test_evaluate_repeats_the_scores_from_a_moved_run_and_writes_nothing(run, tickets, tmp_path, monkeypatch):
    moved = shutil.copytree(run.path, tmp_path / "moved")
    monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / "empty"))
    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}
    results = unshortcut.evaluate(moved, {"shifted": tickets / "shifted.csv"}, groups="region")
    assert results.tests["shifted"] == run.results.tests["shifted"]
    assert before == {path: path.stat().st_mtime_ns for path in moved.rglob("*")}


def test_a_coarser_test_set_maps_the_top_class_and_groups_by_words(run, tickets):
    rows = pd.read_csv(tickets / "shifted.csv")
    is_billing = run.predict(rows)["prediction"] == "billing"
    coarse = rows.assign(label=np.where(rows["label"] == "billing", "Billing", "non-billing"))
    results = unshortcut.evaluate(run, {"coarse": coarse}, groups="words:phone,laptop")
    model = results.tests["coarse"].models["debiased"]
    assert model.accuracy.by_seed[0] == pytest.approx((is_billing == (rows["label"] == "billing")).mean())
    assert model.groups["phone"].rows == rows["footer"].str.contains("phone").sum()
    assert "label_map" in [caveat.code for caveat in results.verdict.warnings]


def test_an_outside_model_or_its_predictions_lean_on_the_shortcut(run, tickets, tmp_path):
    baseline, rows = run.path / "models" / "baseline-seed0", pd.read_csv(tickets / "shifted.csv")
    probabilities = plain_transformers(baseline, rows)
    sources = {
        "model": baseline,
        "probabilities": rows.join(probabilities.add_prefix("prob_"))[::-1],
        "classes": rows[["message", "footer"]].assign(prediction=probabilities.idxmax(axis=1).str.upper()),
    }
    expected = run.results.tests["shifted"].models["baseline"].accuracy.by_seed[0]
    for name, source in sources.items():
        for train in ({"train": tickets / "train.csv", "shortcuts": "only:footer"}, {}):
            results = unshortcut.evaluate(
                source, {"shifted": rows}, inputs=["message", "footer"], out=tmp_path / name, **train
            )
            model = results.tests["shifted"].models["baseline"]
            assert model.accuracy.value == pytest.approx(expected)
            assert (model.auc is None) == (name == "classes")
            assert (" on `only:footer`." in repr(results)) == bool(train)


def test_predictions_that_could_be_misread_are_refused(tickets):
    rows = pd.read_csv(tickets / "shifted.csv").assign(id=range(600))
    one_hot_labels = rows.join(pd.get_dummies(rows["label"], dtype=int)).assign(prediction="billing")
    with pytest.raises(InputError, match="not the most probable class"):
        unshortcut.evaluate(one_hot_labels, rows, inputs="message")
    tests = {"one": rows, "other": rows[::-1].assign(id=range(600))}
    with pytest.raises(InputError, match="different rows in two test sets"):
        unshortcut.evaluate(rows[["id"]].assign(prediction="billing"), tests, inputs="message")


def test_a_test_set_may_have_one_class_and_overlap_is_named(run, tickets):
    rows = pd.read_csv(tickets / "train.csv").query("label == 'billing'")[:30]
    assert unshortcut.evaluate(run, rows).repeats.test_overlap == {"test": 30}
    assert unshortcut.evaluate(run.path / "model", rows, inputs=["message", "footer"]).tests["test"].rows == 30


def test_a_word_list_does_not_make_an_ordinary_test_set_a_challenge(quick, tickets):
    tests = {"ordinary": tickets / "train.csv", "shifted": tickets / "shifted.csv"}
    results = quick(shortcuts="words:typed", tests=tests)
    assert [test.challenge for test in results.tests.values()] == [False, True]


def test_symmetric_pairs_are_resampled_together_in_a_test_set(quick):
    # One step leaves a model that says one class, so a pair and its swap are both right or both wrong.
    texts = [f"ticket {number}" for number in range(600)]
    pairs = pd.DataFrame(
        {"message": texts[:300], "footer": texts[300:], "label": ["billing", "delivery", "technical"] * 100}
    )
    swapped = pd.concat([pairs, pairs.rename(columns={"message": "footer", "footer": "message"})], ignore_index=True)
    results = quick(tests={"swapped": swapped}, symmetric=True, baseline=False, max_steps=1)
    low, high = results.tests["swapped"].models["debiased"].accuracy.interval
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(2 / 9 / 300), rel=0.12)


def test_an_untrained_model_is_not_evaluated(text_model, tickets):
    with pytest.raises(InputError, match="not a trained classifier"):
        unshortcut.evaluate(text_model, tickets / "shifted.csv", inputs="message")


def test_a_checkpoints_classes_are_matched_by_name(run, tickets):
    from unshortcut.core.settings import ModelChoice
    from unshortcut.models import new_classifier, saved_classifier

    old = saved_classifier(run.path / "model", Text()).head
    for classes in (["Technical", "billing", "spam"], ["Technical", "billing"]):
        new = new_classifier(ModelChoice(name=str(run.path / "model")), Text(), classes, seed=0).head
        assert torch.equal(new.weight[:2], old.weight[[2, 0]])
        assert not any(torch.equal(row, old_row) for row in new.weight[2:] for old_row in old.weight)


@pytest.mark.parametrize(
    ("method", "calibrator", "prior"),
    [
        ("drift", "none", "uniform"),
        ("inverse-reweight", "temperature", "train"),
        ("learned-mixin", "dirichlet", "train"),
    ],
)
def test_the_other_methods_gain_too(run, tickets, options, tmp_path, method, calibrator, prior):
    given = {"method": method, "calibrator": calibrator, "prior": prior, "baseline": False}
    results = unshortcut.train(tickets / "train.csv", tests=tickets / "shifted.csv", out=tmp_path, **given, **options)
    baseline = run.results.tests["shifted"].models["baseline"].accuracy.by_seed[0]
    assert results.tests["shifted"].models["debiased"].accuracy.value > baseline + 0.03
    assert (results.training["debiased"].effective_rows is not None) == (method == "inverse-reweight")
    _, report = AutoModelForSequenceClassification.from_pretrained(tmp_path / "model", output_loading_info=True)
    assert not any(report.values())


@pytest.mark.parametrize(
    "config",
    [
        DistilBertConfig(dim=16, hidden_dim=16, n_layers=1, n_heads=2, max_position_embeddings=64),
        RobertaConfig(
            hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2, max_position_embeddings=66
        ),
        GPT2Config(n_embd=16, n_layer=1, n_head=2, n_positions=64),
        BartConfig(
            d_model=16, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=16, decoder_ffn_dim=16, eos_token_id=3
        ),
    ],
    ids=lambda config: config.model_type,
)
def test_other_architectures(quick, config, text_model, tickets, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(text_model, model_input_names=["input_ids", "attention_mask"])
    config.update({"vocab_size": len(tokenizer), "pad_token_id": 0})
    tokenizer.save_pretrained(tmp_path / "start")
    AutoModelForSequenceClassification.from_config(config).bfloat16().save_pretrained(tmp_path / "start")
    quick(model=tmp_path / "start", method="learned-mixin", baseline=False)
    rows = pd.read_csv(tickets / "shifted.csv")[:20]
    ours = unshortcut.predict(tmp_path / "run", rows).filter(like="probability_")
    np.testing.assert_allclose(ours, plain_transformers(tmp_path / "run" / "model", rows), atol=1e-5)


def test_without_tests_rows_are_held_out_and_the_verdict_states_its_assumption(quick, tmp_path):
    results = quick(shortcuts=["only:footer", "column:region"], prior="uniform")
    rows = pd.read_parquet(tmp_path / "run" / "rows.parquet")
    assert rows["split"].value_counts().to_dict() == {"shortcut only": 224, "train": 96, "validation": 40, "test": 40}
    assert rows["shortcut_billing"].isna().equals(rows["split"] == "test")
    assert results.compared_with == "rebalanced"
    assert "assuming that this is a shortcut" in repr(results)
    assert ("shortcut_not_found", None) in [(caveat.code, caveat.test) for caveat in results.verdict.warnings]


def test_a_test_set_may_lack_the_shortcuts_column(quick, tickets):
    test = pd.read_csv(tickets / "shifted.csv").drop(columns="region")
    results = quick(shortcuts="column:region", tests={"bare": test}, valid=tickets / "shifted.csv")
    assert "adjusted" not in results.tests["bare"].models
    assert results.tests["bare"].models["debiased"].neutral_accuracy is None


def test_repeating_reuses_the_run_and_other_settings_reuse_the_baseline(quick, tickets, tmp_path, monkeypatch):
    first = quick(tests=tickets / "shifted.csv", seeds=7)
    fits, fit = [], TrainingSetup.fit
    monkeypatch.setattr(
        TrainingSetup, "fit", lambda setup, objective: fits.append(type(objective).__name__) or fit(setup, objective)
    )

    assert quick(tests=tickets / "shifted.csv", seeds=7) == first
    assert list(quick(tests={"other": tickets / "train.csv"}, seeds=7).tests) == ["other"]
    assert fits == []
    quick(tests=tickets / "shifted.csv", seeds=7, method="inverse-reweight", out=tmp_path / "second")
    assert fits == ["InverseReweight"]

    with pytest.raises(InputError, match="epochs 1, not 2"):
        quick(tests=tickets / "shifted.csv", seeds=7, epochs=2)
    with pytest.raises(InputError, match="other data"):
        quick(data=tickets / "train.csv", tests=tickets / "shifted.csv", seeds=7)


def test_a_run_stores_every_setting_and_no_pickle(run):
    assert {path.suffix for path in run.path.rglob("*") if path.is_file()} <= {
        ".json",
        ".html",
        ".parquet",
        ".safetensors",
        "",
    }
    stored = json.loads((run.path / "run.json").read_text())
    assert (stored["settings"]["schedule"]["batch_size"], stored["settings"]["model"]["max_length"]) == (32, 64)
    assert stored["versions"]["torch"] == torch.__version__
