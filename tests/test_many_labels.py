"""Several labels a row, and more than two texts, through every job."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import unshortcut
from unshortcut.core.errors import InputError
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.losses.debiasing import consistency
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.targets import ManyOf, OneOf

pytestmark = pytest.mark.slow

TRAIN, TEST = (made_up.tagged_tickets(rows, agreement=0.8, seed=rows) for rows in (600, 150))
TOPICS = sorted(made_up.TOPICS)
QUICK = {"epochs": 2, "learning_rate": 3e-3, "device": "cpu"}


def flags_of(lists):
    return MultiLabelBinarizer(classes=TOPICS).fit_transform(lists)


def load(source, **options):
    return load_examples(source, DataOptions(**options))


@pytest.fixture(scope="module")
def run(tmp_path_factory, text_model):
    folder, tests = tmp_path_factory.mktemp("run"), {"test": TEST}
    unshortcut.train(TRAIN, shortcuts="words:office", edits="case", tests=tests, model=text_model, out=folder, **QUICK)
    return unshortcut.load(folder)


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "columns",
    [
        {"labels": TEST["labels"]},
        {"labels": TEST["labels"].str.join(", ")},
        {"label": TEST["labels"].str.join("|")},
        dict(zip(TOPICS, flags_of(TEST["labels"]).T, strict=True)),
        dict(zip(TOPICS, flags_of(TEST["labels"]).T > 0, strict=True)),
    ],
    ids=["lists", "commas", "bars", "0 and 1", "true and false"],
)
def test_each_layout_gives_the_same_labels(tmp_path, columns, suffix):
    frame, path = TEST[["text"]].assign(**columns), tmp_path / f"rows.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_json(path, orient="records", lines=True)
    target = load(path).target
    assert (target.name, list(target.classes)) == ("many_of", TOPICS)
    np.testing.assert_array_equal(target.labels, flags_of(TEST["labels"]))


def test_lists_of_one_label_each_are_an_ordinary_task():
    assert load(TEST[TEST["labels"].map(len) == 1]).schema.target is OneOf


def test_a_label_column_that_is_not_0_or_1_is_named(cli, tmp_path):
    TEST[["text"]].assign(a=[0, 1, 1] * 50, b=[0, 1, 0.5] * 50).to_csv(tmp_path / "rows.csv", index=False)
    assert "line 4: 'b' is '0.5'" in cli("audit", tmp_path / "rows.csv", "--label", "a", "--label", "b", code=2)


def test_a_guessed_label_column_with_one_bad_cell_is_not_left_out():
    with pytest.raises(InputError, match="row 3: 'c' is 'n/a'"):
        load(TEST[["text"]].assign(a=[0, 1, 1] * 50, b=[0, 1, 0] * 50, c=["1", "0", "n/a", *["0"] * 147]))


def test_an_audit_names_the_planted_word_for_its_label_only():
    tests = {"alike": TEST, "shifted": made_up.tagged_tickets(300, agreement=0, seed=1)}
    [found] = unshortcut.audit(TRAIN, shortcuts="words:office", tests=tests).shortcuts
    assert [(cue.cue, cue.label) for cue in found.cues] == [("office", "billing")]
    assert [each.standing for each in found.cues[0].tests.values()] == ["holds", "breaks"]


def test_noise_holds_no_information_however_many_labels_there_are():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((400, 60)) < 0.3).add_prefix("tag ").assign(text=TRAIN["text"])
    [result] = unshortcut.audit(rows, shortcuts="words:office").shortcuts
    assert result.bits.value < 0


def test_each_labels_shortcut_probability_is_its_share_among_rows_with_the_same_cue():
    probabilities = unshortcut.shortcut_probabilities(TRAIN, "words:office")
    has_cue = TRAIN["text"].str.contains("office")
    shares = pd.DataFrame(flags_of(TRAIN["labels"]), columns=TOPICS).groupby(has_cue).mean()
    np.testing.assert_allclose(probabilities.groupby(has_cue).mean(), shares, atol=0.05)


def test_a_threshold_of_calibrated_probabilities_is_half_the_best_f1():
    """Lipton et al. 2014."""
    rng = np.random.default_rng(0)
    probabilities = rng.beta([0.5, 2], [3, 2], size=(100_000, 2))
    target = ManyOf.of("ab", labels := rng.random(probabilities.shape) < probabilities)
    thresholds = target.probabilities(target.thresholds(logit(probabilities)))
    np.testing.assert_allclose(thresholds, f1_score(labels, probabilities > thresholds, average=None) / 2, atol=0.04)


def test_disagreement_is_that_of_each_labels_no_and_yes():
    one, other = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    of_two = (torch.stack([torch.zeros_like(each), each], dim=-1) for each in (one, other))
    torch.testing.assert_close(ManyOf.disagreement(one, other), consistency(*of_two).sum(dim=1))


def test_the_scores_are_scikit_learns_of_the_predictions(run):
    truth, called = flags_of(TEST["labels"]), flags_of(run.predict(TEST)["prediction"])
    scores = run.results.tests["test"].models["debiased"]
    assert scores.micro_f1.value == pytest.approx(f1_score(truth, called, average="micro"))
    assert scores.macro_f1.value == pytest.approx(f1_score(truth, called, average="macro"))
    assert [scores.classes[name].f1.value for name in TOPICS] == pytest.approx(f1_score(truth, called, average=None))


def test_a_plain_pipeline_calls_the_same_labels_at_a_half(run):
    answers = pipeline("text-classification", run.path / "model", top_k=None)(TEST["text"][:20].tolist())
    called = [sorted(each["label"] for each in answer if each["score"] > 0.5) for answer in answers]
    assert called == run.predict(TEST[:20])["prediction"].tolist()


@pytest.fixture
def shifted(run, tmp_path):
    """The same network as the run's, with thresholds of 0.1 in its bias."""
    folder = run.path
    network = AutoModelForSequenceClassification.from_pretrained(folder / "model")
    old = np.array([network.config.thresholds_in_bias[name] for name in TOPICS])
    network.classifier.bias.data += torch.tensor(logit(old) - logit(0.1)).float()
    network.config.thresholds_in_bias = dict.fromkeys(TOPICS, 0.1)
    network.save_pretrained(tmp_path / "model")
    AutoTokenizer.from_pretrained(folder / "model").save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_probabilities_come_true_as_often_as_they_say_and_thresholds_still_decide(run):
    predicted = run.predict(TRAIN)
    probabilities = predicted[[f"probability_{name}" for name in TOPICS]].to_numpy()
    thresholds = json.loads((run.path / "model" / "config.json").read_text())["thresholds_in_bias"]
    assert set(thresholds.values()) != {0.5}
    assert ((probabilities > [thresholds[name] for name in TOPICS]) == flags_of(predicted["prediction"])).all()
    assert probabilities.mean(axis=0) == pytest.approx(flags_of(TRAIN["labels"]).mean(axis=0), abs=0.05)


def test_stress_moves_the_same_probabilities_whatever_the_thresholds(run, shifted):
    texts = TEST["text"].drop_duplicates()
    before, after = (run.predict({"text": each}).filter(like="probability_") for each in (texts, texts + " invoice"))
    for model in (shifted, pipeline("text-classification", shifted)):
        effect = unshortcut.stress(model, TEST.loc[texts.index], edits="insert:invoice+at=end").edits[0].effect
        assert [effect.shift[name].value for name in TOPICS] == pytest.approx(
            (after - before).mean().tolist(), abs=1e-4
        )
        assert effect.flipped.value == pytest.approx(((before > 0.1) != (after > 0.1)).any(axis=1).mean())


def test_a_matched_threshold_is_one_of_the_probabilities(run):
    predicted = run.predict(TEST)
    gaps = unshortcut.evaluate(run, TEST, groups="words:office").tests["test"].models["debiased"].gaps
    for name in TOPICS:
        assert abs(predicted[f"probability_{name}"] - gaps[name].threshold).min() < 1e-5


def test_any_model_is_evaluated_as_a_folder_a_table_or_a_function(run):
    own = run.results.tests["test"].models["debiased"].macro_f1.value
    for model in (run.path / "model", run.predict(TEST), lambda rows: run.predict(rows)["prediction"].tolist()):
        results = unshortcut.evaluate(model, tests={"test": TEST}, train=TRAIN, shortcuts="words:office")
        assert results.tests["test"].models["baseline"].macro_f1.value == pytest.approx(own)


def test_stress_counts_a_change_in_any_label():
    def model(rows):
        return pd.DataFrame(0.9, rows.index, TOPICS).assign(billing=0.1 + 0.6 * rows["text"].str.contains("office"))

    [edit] = unshortcut.stress(model, TEST, edits="delete:office").edits
    assert edit.models["baseline"].flipped.value == 1


@pytest.mark.parametrize("options", [{"method": "dfr"}, {"prior": "uniform"}, {"max_cost": 1}, {"edits": "blank:text"}])
def test_what_needs_one_class_a_row_is_refused(text_model, tmp_path, options):
    with pytest.raises(InputError, match=r"one (class|right answer) for each row|does not suit the task"):
        unshortcut.train(TRAIN, shortcuts="words:office", model=text_model, out=tmp_path, **options)


def test_three_texts_reach_shortcuts_edits_and_the_model_as_its_config_says(text_model, tmp_path):
    rows = made_up.tickets(200, agreement=0.9, seed=0)
    rows["subject"], inputs = rows["message"].str[-20:], ["subject", "footer", "message"]
    assert unshortcut.audit(rows, inputs=inputs).shortcuts[0].name == "only:footer"
    asked = {"shortcuts": "only:footer", "edits": "typos+column=message"}
    unshortcut.train(rows, inputs=inputs, model=text_model, out=tmp_path, **asked, **QUICK)

    network = AutoModelForSequenceClassification.from_pretrained(tmp_path / "model").eval()
    names = {"tokenizer": AutoTokenizer.from_pretrained(tmp_path / "model"), "row": rows.iloc[0]}
    batch = eval(network.config.call_the_tokenizer_as, names).convert_to_tensors("pt", prepend_batch_axis=True)
    ours = unshortcut.load(tmp_path).predict(rows[:1]).filter(like="probability_")
    np.testing.assert_allclose(ours, network(**batch).logits.softmax(dim=1).detach(), atol=1e-5)
