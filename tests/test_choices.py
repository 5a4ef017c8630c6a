"""Preferences and multiple choice through every job."""

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

import unshortcut
from unshortcut.core.errors import InputError
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.models import tiny
from unshortcut.shortcuts.choices import conditional_logit
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.splits import link_rows

pytestmark = pytest.mark.slow

TRAIN, TEST = made_up.replies(400, agreement=0.8, seed=0), made_up.replies(120, agreement=0, seed=1)
QUICK = {"epochs": 1, "learning_rate": 3e-3, "device": "cpu"}


def questions(rows, seed=0):
    """With two to four choices. The right one more often says "not"."""
    rng, made = np.random.default_rng(seed), []
    for number in range(rows):
        right = rng.integers(count := rng.integers(2, 5))
        says = [rng.random() < (0.7 if at == right else 0.2) for at in range(count)]
        choices = [" ".join([*rng.choice(toys.WORDS, 5), "not" if each else rng.choice(toys.WORDS)]) for each in says]
        made.append({"question": f"Which of these is number {number}?", "choices": choices, "label": right})
    return pd.DataFrame(made)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tiny.save_text_model(folder := tmp_path_factory.mktemp("bert"), [*TRAIN.to_numpy().ravel(), *toys.WORDS], width=32)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("run")
    unshortcut.train(TRAIN, shortcuts="length", tests={"test": TEST}, model=model, out=folder, **QUICK)
    return unshortcut.load(folder)


def loaded(run):
    folder = run.path / "model"
    return AutoModelForSequenceClassification.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)


def chat_model(folder, **settings):
    tokenizer = AutoTokenizer.from_pretrained(toys.save_decoder(folder, "llama", **settings))
    tokenizer.chat_template = "{% for m in messages %}[{{ m.role[0] }}]{{ m.content }}{{ eos_token }}{% endfor %}"
    tokenizer.save_pretrained(folder)
    return folder


def longer_wins(rows):
    return [list(map(len, choices)) for choices in rows["choices"]]


def test_a_conditional_logit_of_two_is_a_logistic_regression_on_the_difference():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 2, 4))
    labels = (features @ [1, -2, 0, 0.5] + rng.gumbel(size=(300, 2))).argmax(axis=1)
    ours = conditional_logit(sparse.csr_array(features.reshape(600, 4)), np.ones((300, 2), bool), labels, 0.1)
    theirs = LogisticRegression(C=0.1, fit_intercept=False, tol=1e-8).fit(features[:, 1] - features[:, 0], labels)
    np.testing.assert_allclose(ours, theirs.coef_[0], atol=1e-3)


def test_an_audit_finds_the_planted_word_and_nothing_once_the_answers_are_drawn_at_random():
    rows = questions(600)
    [found] = unshortcut.audit(rows).with_role("suspect")[:1]
    assert "not" in found.cues[0].cue.split()
    assert found.cues[0].label == "right"
    rows["label"] = np.random.default_rng(1).integers(rows["choices"].map(len))
    assert [each.name for each in unshortcut.audit(rows).shortcuts if each.found] == []


def test_a_cue_holds_in_rows_like_its_own_and_breaks_where_the_answers_are_drawn_at_random():
    alike = questions(600, seed=1)
    drawn = alike.assign(label=np.random.default_rng(1).integers(alike["choices"].map(len)))
    [found] = unshortcut.audit(questions(600), shortcuts="words:not", tests={"alike": alike, "drawn": drawn}).shortcuts
    there = found.cues[0].tests
    assert (there["alike"].standing, there["drawn"].standing) == ("holds", "breaks")
    says = [["not" in text.split() for text in choices] for choices in alike["choices"]]
    hits = [each[label] for each, label in zip(says, alike["label"], strict=True) if len(set(each)) == 2]
    assert (there["alike"].rows, there["alike"].share) == (len(hits), pytest.approx(np.mean(hits)))


@pytest.mark.parametrize("cue", ["format", "position", "overlap"])
def test_each_shortcut_finds_its_own_cue_and_no_other(cue):
    rows = questions(300)
    for row in rows.itertuples():
        right = row.choices.pop(row.label)
        planted = {"format": f"**{right}**", "position": right, "overlap": f"{right} which of these"}[cue]
        row.choices.insert(0 if cue == "position" else row.label, planted)
    rows["label"] *= cue != "position"
    results = unshortcut.audit(rows, shortcuts=["format", "position", "overlap"])
    assert [each.name for each in results.shortcuts if each.found] == [cue]


def test_a_cue_that_only_comes_with_length_is_said_to():
    rng = np.random.default_rng(0)
    lines = rng.poisson([6, 3], size=(500, 2)) + 1
    rows = pd.DataFrame(lines, columns=["chosen", "rejected"]).map(
        lambda count: " ".join(f"**{n}**" if rng.random() < 0.15 else f"{n}word" for n in rng.integers(999, size=count))
    )
    found = unshortcut.audit(rows, shortcuts=["format", "length"]).with_role("suspect")
    assert [(each.name, "from length" in str(each.why)) for each in found] == [("length", False), ("format", True)]


@pytest.mark.parametrize("calibrator", ["dirichlet", "temperature"])
def test_calibrated_probabilities_do_not_depend_on_the_order_of_the_choices(calibrator):
    rows = questions(200)
    turned = rows.assign(choices=rows["choices"].str[::-1], label=rows["choices"].map(len) - 1 - rows["label"])
    one, other = (
        unshortcut.shortcut_probabilities(each, "words:not", calibrator=calibrator).to_numpy()[
            rows.index, each["label"]
        ]
        for each in (rows, turned)
    )
    np.testing.assert_allclose(one, other, atol=1e-4)


def test_rows_that_share_a_prompt_or_an_answer_stay_together():
    rows = pd.DataFrame({name: [f"the {name} of row {n}" for n in range(40)] for name in TRAIN})
    rows.loc[1, "prompt"], rows.loc[3, "rejected"] = rows.loc[0, "prompt"], rows.loc[2, "chosen"]
    groups = link_rows(load_examples(rows, DataOptions()), symmetric=False)[0]
    assert (groups[0], groups[2]) == (groups[1], groups[3])
    assert len(set(groups)) == 38


def test_the_exported_rows_are_balanced_and_keep_the_files_own_columns(tmp_path):
    rows = made_up.replies(2000, agreement=0.6, seed=2)
    unshortcut.audit(rows, shortcuts="length", export=tmp_path / "rows.jsonl")
    exported = pd.read_json(tmp_path / "rows.jsonl", lines=True)
    is_longer = exported["chosen"].str.len() > exported["rejected"].str.len()
    assert exported[list(rows)].equals(rows)
    assert is_longer.mean() > 0.75
    assert np.average(is_longer, weights=exported["weight"]) == pytest.approx(0.5, abs=0.05)
    assert is_longer[exported["balanced"]].mean() == pytest.approx(0.5, abs=0.05)


def test_the_export_is_balanced_where_a_little_longer_wins_as_often_as_far_longer(tmp_path):
    rng = np.random.default_rng(0)
    shorter = rng.integers(20, 200, 2000)
    longer, longer_wins = shorter + np.exp(6 * rng.random(2000)).astype(int), rng.random(2000) < 0.85
    lengths = {"chosen": np.where(longer_wins, longer, shorter), "rejected": np.where(longer_wins, shorter, longer)}
    rows = pd.DataFrame({name: [f"{n:04} {'x' * each}" for n, each in enumerate(own)] for name, own in lengths.items()})
    rows["prompt"] = [f"Question {n}?" for n in range(2000)]
    unshortcut.audit(rows, shortcuts="length", export=tmp_path / "rows.parquet")
    exported = pd.read_parquet(tmp_path / "rows.parquet")
    assert np.average(longer_wins, weights=exported["weight"]) == pytest.approx(0.5, abs=0.01)
    assert longer_wins[exported["balanced"]].mean() == pytest.approx(0.5, abs=0.02)
    # No balanced subset is larger than twice the rows in which the shorter answer wins.
    assert exported["balanced"].sum() > 1.8 * (~longer_wins).sum()


def test_an_export_that_cannot_be_balanced_says_so(tmp_path):
    rows = made_up.replies(300, agreement=0.6, seed=2)
    rows = rows[rows["chosen"].str.len() > rows["rejected"].str.len()]
    notes = unshortcut.audit(rows, shortcuts="length", export=tmp_path / "rows.parquet").notes
    assert any("`weight`" in each for each in notes)
    assert np.isfinite(pd.read_parquet(tmp_path / "rows.parquet")["weight"]).all()


def test_the_scores_by_length_are_those_of_the_predictions(run):
    rows, scores = run.predict(TEST), run.results.tests["test"].models["debiased"]
    is_right, is_longer = rows["prediction"] == "chosen", rows["chosen"].str.len() > rows["rejected"].str.len()
    assert scores.accuracy.value == pytest.approx(is_right.mean())
    assert scores.longer_wins_accuracy.value == pytest.approx(is_right[is_longer].mean())
    assert scores.shorter_wins_accuracy.value == pytest.approx(is_right[~is_longer].mean())
    # Around each row's mean, both answers are as far from it as half their difference.
    a = rows["score_chosen"] - rows["score_rejected"]
    b = np.log1p(rows["chosen"].str.len()) - np.log1p(rows["rejected"].str.len())
    assert scores.length_correlation.value == pytest.approx(np.corrcoef([*a, *-a], [*b, *-b])[0, 1], abs=1e-4)


def test_the_exported_model_gives_the_same_scores_in_plain_transformers(run):
    (network, tokenizer), rows = loaded(run), TEST[:8]
    batch = tokenizer(rows["prompt"].tolist(), rows["chosen"].tolist(), padding=True, return_tensors="pt")
    theirs = network(**batch).logits.detach()[:, 0]
    np.testing.assert_allclose(run.predict(rows)["score_chosen"], theirs, atol=1e-4)
    lone = rows[["prompt", "chosen"]].rename(columns={"chosen": "response"})
    np.testing.assert_allclose(run.predict(lone)["score"], theirs, atol=1e-4)


def test_the_exported_model_is_a_reward_model_for_trl(run, tmp_path):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    rows = TEST[:4]
    prompts, answers = (
        [[{"role": role, "content": text}] for text in rows[column]]
        for role, column in [("user", "prompt"), ("assistant", "chosen")]
    )
    trainer = GRPOTrainer(
        AutoModelForCausalLM.from_pretrained(chat_model(tmp_path / "policy")),
        reward_funcs=str(run.path / "model"),
        args=GRPOConfig(tmp_path / "out", use_cpu=True, bf16=False, report_to="none"),
        train_dataset=Dataset.from_dict({"prompt": prompts}),
    )
    rewards = trainer._calculate_rewards([{"prompt": each} for each in prompts], prompts, answers, [[0]] * 4)
    np.testing.assert_allclose(run.predict(rows)["score_chosen"], rewards[:, 0], atol=1e-4)


def test_with_the_exported_margin_trls_loss_is_the_product_of_experts(tmp_path):
    from datasets import Dataset
    from trl import RewardConfig, RewardTrainer

    from unshortcut.losses import product_of_experts

    unshortcut.audit(TRAIN, shortcuts="length", export=tmp_path / "rows.parquet")
    rows = pd.read_parquet(tmp_path / "rows.parquet")[:8]
    folder = chat_model(tmp_path / "model", num_labels=1)
    arguments = RewardConfig(tmp_path / "out", use_cpu=True, bf16=False, report_to="none")
    trainer = RewardTrainer(str(folder), arguments, train_dataset=Dataset.from_pandas(rows))
    batch = trainer.data_collator(list(trainer.train_dataset))
    loss, outputs = trainer.compute_loss(trainer.model, batch, return_outputs=True)
    chosen = torch.tensor(rows["shortcut_probability"].tolist())
    shortcut = torch.stack([chosen, 1 - chosen], dim=1).log()
    ours = product_of_experts(outputs.logits.reshape(2, -1).T, shortcut, torch.zeros(8, dtype=torch.long))
    assert loss.item() == pytest.approx(ours.mean().item(), rel=1e-4)


def test_a_chat_model_is_trained_and_asked_through_its_own_template(tmp_path):
    folder = chat_model(tmp_path / "model")
    turns = [("user", "a cat"), ("assistant", "is here"), ("user", "the dog")]
    opening = [{"role": role, "content": text} for role, text in turns]
    rows = [
        {
            side: [*opening, {"role": "user", "content": str(n)}, {"role": "assistant", "content": f"{n} {text}"}]
            for side, text in [("chosen", "is gone" + "!" * (n % 3)), ("rejected", "is happy")]
        }
        for n in range(60)
    ]
    unshortcut.train(rows, shortcuts="length", model=folder, out=tmp_path / "run", **QUICK)
    network, tokenizer = loaded(run := unshortcut.load(tmp_path / "run"))
    theirs = network(**tokenizer.apply_chat_template(rows[0]["chosen"], return_tensors="pt")).logits.item()
    assert run.predict(rows[:1])["score_chosen"].item() == pytest.approx(theirs, abs=1e-4)


def test_truncation_that_hides_the_difference_is_reported(model, tmp_path):
    rows = TRAIN[:80].copy()
    for side in ("chosen", "rejected"):
        rows.loc[:39, side] = "it was so and " * 20 + rows[side]
    results = unshortcut.train(rows, shortcuts="length", model=model, max_length=64, out=tmp_path, **QUICK)
    assert "hidden_by_truncation" in [each.code for each in results.verdict.warnings]


def test_multiple_choice_trains_on_an_edit_and_answers_as_the_file_does(model, tmp_path):
    rows = questions(150).assign(label=lambda rows: rows["label"] + 1)
    unshortcut.train(rows, shortcuts="words:not", edits="pad", model=model, out=tmp_path, **QUICK)
    predicted = unshortcut.load(tmp_path).predict(rows)
    probabilities = predicted.filter(like="probability_")
    assert (predicted["prediction"] == probabilities.fillna(0).to_numpy().argmax(axis=1) + 1).all()
    assert (probabilities.notna().sum(axis=1) == rows["choices"].map(len)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shortcuts": "only:prompt"}, "same for all of a row's choices"),
        ({"shortcuts": "position"}, "hidden from every model"),
        ({"shortcuts": "length", "method": "dfr"}, "does not suit the task"),
        ({"edits": "order"}, "nothing to teach"),
        ({"edits": "blank:prompt"}, "one class for each row"),
    ],
)
def test_what_makes_no_sense_for_choices_is_refused(model, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        unshortcut.train(TRAIN, model=model, out=tmp_path, **options)


def found_by(results):
    return {each.name for each in results.edits if each.models["baseline"].found}


@pytest.mark.parametrize(
    ("judge", "found"),
    [
        (longer_wins, {"pad"}),
        (lambda rows: [[text.count("*") + (text > "n") / 2 for text in each] for each in rows["choices"]], {"format"}),
        (lambda rows: ["A"] * len(rows), {"order"}),
        (lambda rows: [[2.0 * ("not" in text.split()) for text in each] for each in rows["choices"]], set()),
    ],
    ids=["longer", "bold", "first", "fair"],
)
def test_stress_finds_what_a_judge_leans_on(judge, found):
    assert found_by(unshortcut.stress(judge, questions(150), edits=["pad", "format", "order"])) == found


def test_the_cure_for_padding_is_length_and_for_order_there_is_none():
    def command(judge):
        return unshortcut.stress(judge, TEST, edits=["pad", "order"], train=TRAIN).command

    assert "shortcuts=['length'], out=" in command(longer_wins)
    assert command(lambda rows: ["A"] * len(rows)) is None


def test_a_group_of_words_has_the_rows_in_which_any_choice_says_one(run):
    results = unshortcut.evaluate(run, TEST, groups="words:refunded")
    says_it = (TEST["chosen"] + TEST["rejected"]).str.contains("refunded")
    assert results.tests["test"].models["debiased"].groups["refunded"].rows == says_it.sum() > 0


def test_a_sheet_scored_elsewhere_gives_the_same_result(cli, tmp_path):
    TEST.to_csv(tmp_path / "rows.csv", index=False)
    cli("edit", tmp_path / "rows.csv", "--edit", "pad", "--out", sheet := tmp_path / "sheet.jsonl")
    rows = pd.read_json(sheet, lines=True)
    rows.assign(scores=longer_wins(rows)).to_json(sheet, orient="records", lines=True)
    [direct] = unshortcut.stress(longer_wins, TEST, edits="pad").edits
    [elsewhere] = cli("stress", sheet, "--json")["edits"]
    assert elsewhere["models"]["baseline"]["flipped"]["value"] == direct.models["baseline"].flipped.value > 0


def test_any_reward_model_is_evaluated_and_stressed_as_a_folder_a_function_or_a_table(run):
    predicted, own = run.predict(TEST), run.results.tests["test"].models["debiased"].accuracy.value

    def accuracy(model):
        results = unshortcut.evaluate(model, tests={"test": TEST}, train=TRAIN, shortcuts="length")
        return results.tests["test"].models["baseline"].accuracy.value

    assert accuracy(run.path / "model") == accuracy(predicted) == pytest.approx(own)
    assert accuracy(longer_wins) == pytest.approx((TEST["chosen"].str.len() > TEST["rejected"].str.len()).mean())
    [order] = unshortcut.stress(run.path / "model", TEST, edits="order").edits
    assert order.models["baseline"].flipped.value == 0


def test_the_onnx_export_scores_one_choice_as_the_run_does(cli, run, tmp_path):
    import onnxruntime

    cli("export", run.path, "--format", "onnx", "--out", tmp_path / "served")
    batch = AutoTokenizer.from_pretrained(tmp_path / "served")(*TEST.iloc[0, :2], return_tensors="np")
    [logits] = onnxruntime.InferenceSession(tmp_path / "served" / "model.onnx").run(None, dict(batch))
    assert logits.item() == pytest.approx(run.predict(TEST[:1])["score_chosen"].item(), abs=1e-3)
