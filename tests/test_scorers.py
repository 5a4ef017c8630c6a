"""Other people's models and predictions."""

import numpy as np
import pandas as pd
import pytest
import toys
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, TextClassificationPipeline, pipeline

import unshortcut

TEXTS = list(dict.fromkeys(toys.pairs(120)["premise"]))
TRUTH = np.arange(len(TEXTS)) % 3 == 0


def saved(folder, outputs, problem_type=None):
    """A classifier whose first output is above zero for about half of the texts. Returns its probabilities."""
    toys.save_model(folder, "roberta")
    labels = {"id2label": dict(enumerate(outputs)), "label2id": {name: k for k, name in enumerate(outputs)}}
    network = AutoModelForSequenceClassification.from_pretrained(folder, ignore_mismatched_sizes=True, **labels)
    network.config.problem_type = problem_type
    network.save_pretrained(folder)

    def scores(**options):
        found = pipeline("text-classification", model=str(folder))(TEXTS, top_k=None, **options)
        return pd.DataFrame([{each["label"]: each["score"] for each in row} for row in found])[outputs]

    middle = scores(function_to_apply="none").quantile([0.5, 0.9]).to_numpy() + 1e-4
    network.classifier.out_proj.bias.data -= np.r_[middle[0, 0], middle[1, 1:]].astype(np.float32)
    network.save_pretrained(folder)
    return scores()


@pytest.mark.parametrize(
    ("outputs", "column", "classes", "label_map", "used"),
    [
        (["toxic", "insult", "threat"], "label", ["fine", "toxic"], None, ["toxic"]),
        (["toxic", "insult", "threat"], "label", ["non-toxic", "toxic"], None, ["toxic"]),
        (["toxic", "insult", "threat"], "insult", ["0", "1"], None, ["insult"]),
        (["toxic", "insult", "threat"], "label", ["fine", "rude"], {"rude": ["toxic", "insult"]}, ["toxic", "insult"]),
        (["LABEL_0"], "label", ["0", "1"], None, ["LABEL_0"]),
        (["LABEL_0"], "label", ["ham", "spam"], {"spam": "LABEL_0"}, ["LABEL_0"]),
    ],
)
def test_sigmoid_outputs_are_read_as_the_pipeline_reads_them(tmp_path, outputs, column, classes, label_map, used):
    scores = saved(tmp_path, outputs, "multi_label_classification" if len(outputs) > 1 else None)[used].max(axis=1)
    rows = pd.DataFrame({"text": TEXTS, column: np.array(classes)[TRUTH.astype(int)]})
    model = unshortcut.evaluate(tmp_path, rows, label=column, label_map=label_map).tests["test"].models["baseline"]
    assert 0 < (scores > 0.5).mean() < 1
    assert model.classes[classes[1]].predicted_share.value == pytest.approx((scores > 0.5).mean())
    assert model.accuracy.value == pytest.approx(((scores > 0.5) == TRUTH).mean())
    assert model.auc.value == pytest.approx(roc_auc_score(TRUTH, scores), abs=1e-3)


@pytest.mark.parametrize(
    ("problem_type", "message"),
    [(None, "label_map={'spam': 'LABEL_0'}"), ("regression", "predicts numbers, not classes")],
)
def test_one_output_is_not_guessed_to_be_a_class(tmp_path, problem_type, message):
    saved(tmp_path, ["LABEL_0"], problem_type)
    with pytest.raises(unshortcut.InputError, match=message):
        unshortcut.evaluate(tmp_path, pd.DataFrame({"text": TEXTS, "label": np.where(TRUTH, "spam", "ham")}))


@pytest.mark.parametrize("kind", ["roberta", "gpt2"])
def test_a_pipeline_built_by_hand_needs_no_length_limit_or_pad_id(tmp_path, kind):
    (toys.save_decoder if kind == "gpt2" else toys.save_model)(tmp_path, kind)
    network = AutoModelForSequenceClassification.from_pretrained(tmp_path, id2label={0: "no", 1: "yes"}).eval()
    tokenizer = AutoTokenizer.from_pretrained(tmp_path, model_max_length=int(1e30))
    if kind == "gpt2":
        tokenizer.pad_token = tokenizer.eos_token
    classify = TextClassificationPipeline(model=network, tokenizer=tokenizer)
    texts, truth = [*TEXTS, " ".join(TEXTS * 5)], [*TRUTH, False]
    longest = network.config.max_position_embeddings - (network.config.pad_token_id + 1 if kind == "roberta" else 0)
    assert len(tokenizer(texts[-1])["input_ids"]) > longest
    alone = [classify(text, top_k=None, truncation=True, max_length=longest) for text in texts]
    yes = [next(each["score"] for each in row if each["label"] == "yes") for row in alone]
    results = unshortcut.evaluate(
        classify, {"test": pd.DataFrame({"text": texts, "label": np.where(truth, "yes", "no")})}
    )
    assert results.tests["test"].models["baseline"].auc.value == pytest.approx(roc_auc_score(truth, yes), abs=2e-3)


def test_frames_of_predictions_are_told_apart_by_their_content(tmp_path):
    rows = pd.DataFrame({"text": TEXTS, "label": TRUTH})
    for _ in range(2):
        results = unshortcut.evaluate(rows.assign(prediction=TRUTH), rows, out=tmp_path)
    assert results.tests["test"].models["baseline"].accuracy.value == 1
    with pytest.raises(unshortcut.InputError, match="results of another model"):
        unshortcut.evaluate(rows.assign(prediction=~TRUTH), rows, out=tmp_path)


def test_a_model_that_leans_is_offered_the_training_that_mends_it(tickets):
    test = pd.read_csv(tickets / "shifted.csv")
    by_footer = (
        test["footer"].str.split().str[-1].map({"office": "billing", "phone": "delivery", "laptop": "technical"})
    )
    given = {"train": tickets / "ordinary.csv", "inputs": ["message", "footer"], "shortcuts": "only:footer"}
    leaning, perfect = (
        unshortcut.evaluate(test.assign(prediction=each), tickets / "shifted.csv", **given)
        for each in (by_footer, test["label"])
    )
    assert leaning.command.startswith(f"unshortcut train {tickets / 'ordinary.csv'} --input message --input footer")
    assert ("--shortcut only:footer" in leaning.command, perfect.command) == (True, None)
