"""A model's answers mean the same however they are given, and are refused where they could mean two things."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import unshortcut
from unshortcut import InputError

RNG = np.random.default_rng(0)
# More rows than go into one call.
IS_SPAM = RNG.random(300) < 0.4
P_SPAM = (0.3 * IS_SPAM + 0.7 * RNG.random(300)).round(4)
MAIL = pd.DataFrame({"text": [f"letter number {n}" for n in range(300)], "label": np.where(IS_SPAM, "spam", "ham")})


def scores(model, rows, **options):
    return unshortcut.evaluate(model, rows, **options).tests["test"].models["baseline"]


def p_spam(rows):
    return P_SPAM[rows["text"].str.extract(r"(\d+)")[0].astype(int)]


def top_pair(p):
    return {"label": "spam" if p > 0.5 else "ham", "score": max(p, 1 - p)}


FORMS = {
    "pair": top_pair,
    "top_k=1": lambda p: [top_pair(p)],
    "top_k=None": lambda p: sorted([{"label": "spam", "score": p}, {"label": "ham", "score": 1 - p}], key=str),
    "one output": lambda p: {"label": "spam", "score": p},
    "by class": lambda p: {"spam": p, "ham": 1 - p},
    "as predict": lambda p: {"prediction": top_pair(p)["label"], "probability_ham": 1 - p, "probability_spam": p},
}


def assert_is_the_spam_filter(found):
    assert found.accuracy.value == pytest.approx(((P_SPAM > 0.5) == IS_SPAM).mean())
    assert found.auc.value == pytest.approx(roc_auc_score(IS_SPAM, P_SPAM), abs=1e-4)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_function_and_a_file_are_read_alike(form, tmp_path):
    def model(rows):
        return [form(float(p)) for p in p_spam(rows)]

    assert_is_the_spam_filter(scores(model, MAIL))
    cells = pd.DataFrame({"prediction": list(map(json.dumps, model(MAIL)))})
    for answers in [cells] if isinstance(form(0.5), list) else [cells, pd.DataFrame(model(MAIL))]:
        if form is not FORMS["as predict"] or answers is not cells:
            MAIL[["text"]].join(answers)[::-1].to_csv(tmp_path / "answers.csv", index=False)
            assert_is_the_spam_filter(scores(tmp_path / "answers.csv", MAIL))


def test_the_top_score_of_three_classes_gives_only_the_label():
    rows = MAIL.assign(label=["a", "b", "c"] * 100)
    truth = dict(zip(rows["text"], rows["label"], strict=True))
    found = scores(lambda some: [{"label": truth[text], "score": 0.4} for text in some["text"]], rows)
    assert (found.accuracy.value, found.auc) == (1, None)


@pytest.mark.parametrize(
    ("score", "message"), [(P_SPAM, "too low for the likeliest"), (P_SPAM.clip(min=0.5), "may be the true label")]
)
def test_true_labels_beside_a_score_are_not_taken_for_a_perfect_model(score, message):
    with pytest.raises(InputError, match=message):
        scores(MAIL.assign(score=score), MAIL)


@pytest.mark.parametrize("columns", [["text"], ["text", "label"]], ids=["added", "written over"])
def test_a_sheet_with_label_and_score_is_read_as_the_pipeline_meant_it(tmp_path, columns):
    def model(rows):
        spam = np.where(rows["text"].str.contains("win"), 0.9, 0.8 * p_spam(rows))
        return pd.DataFrame({"ham": 1 - spam, "spam": spam})

    unshortcut.edit(MAIL[columns], edits="insert:win", max_rows=130, out=tmp_path / "lines.csv")
    lines = pd.read_csv(tmp_path / "lines.csv")
    lines[["label", "score"]] = pd.DataFrame(map(top_pair, model(lines)["spam"]))
    there = unshortcut.stress(lines).edits[0].effect
    here = unshortcut.stress(model, MAIL[columns], edits="insert:win", max_rows=130).edits[0].effect
    assert there.flipped.value == here.flipped.value > 0.5
    assert there.shift["spam"].value == pytest.approx(here.shift["spam"].value)


def test_a_sheet_of_confidences_without_their_labels_is_refused(tmp_path):
    unshortcut.edit(MAIL, edits="case", out=tmp_path / "lines.csv")
    with pytest.raises(InputError, match="may be the confidence"):
        unshortcut.stress(pd.read_csv(tmp_path / "lines.csv").assign(score=0.9))


def test_a_model_may_not_change_its_way_of_answering():
    def model(rows):
        return [FORMS["by class"](p) if len(rows) > 100 else "spam" for p in p_spam(rows)]

    with pytest.raises(InputError, match="Answer all rows alike"):
        scores(model, MAIL)


def test_finer_labels_count_as_the_class_that_negates_another():
    rows = MAIL.assign(label=np.where(IS_SPAM, "spam", "non-spam"))
    finer = dict(zip(rows["text"], np.where(IS_SPAM, "spam", ["work", "family"] * 150), strict=True))
    for model in (lambda some: some["text"].map(finer), rows[["text"]].assign(prediction=list(finer.values()))):
        assert scores(model, rows).accuracy.value == 1


LABELS = ["billing", "delivery", "VPN"]
SETS = [list(each) for size in (1, 2) for each in itertools.combinations(LABELS, size)] * 15
TICKETS = pd.DataFrame({"text": [f"Ticket {n} on {' and '.join(own)}" for n, own in enumerate(SETS)], "labels": SETS})


def fitted(estimator, order=None):
    truth = MultiLabelBinarizer(classes=order).fit_transform(SETS)
    return make_pipeline(CountVectorizer(), estimator).fit(TICKETS["text"], truth)


@pytest.mark.parametrize(
    "estimator",
    [
        OneVsRestClassifier(LogisticRegression(C=100)),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression(C=100)),
        RandomForestClassifier(20, max_features=None, random_state=0),
    ],
    ids=["one against the rest", "no probabilities", "an array for each label", "forest"],
)
def test_scikit_learns_columns_are_in_the_order_of_its_binarizer(estimator):
    model = fitted(estimator)
    assert scores(model, TICKETS).accuracy.value == 1
    effect = unshortcut.stress(model, TICKETS, edits="delete:VPN").edits[0].effect
    assert (effect.flipped.value, min(LABELS, key=lambda label: effect.shift[label].value)) == (1, "VPN")


def test_nameless_columns_in_another_order_are_refused_unless_it_is_the_files():
    model = fitted(OneVsRestClassifier(LogisticRegression(C=100)), LABELS)
    with pytest.raises(InputError, match="have no names"):
        scores(model, TICKETS)
    flags = pd.DataFrame(MultiLabelBinarizer(classes=LABELS).fit_transform(SETS), columns=LABELS)
    assert scores(model, TICKETS[["text"]].join(flags), label=LABELS).accuracy.value == 1


@pytest.mark.parametrize(
    "form",
    [list, ", ".join, lambda own: [{"label": each, "score": 0.9} for each in own]],
    ids=["lists", "joined", "pairs"],
)
def test_several_labels_may_be_named(form):
    truth = dict(zip(TICKETS["text"], SETS, strict=True))
    assert scores(lambda rows: [form(truth[text]) for text in rows["text"]], TICKETS).accuracy.value == 1


def test_a_table_of_several_labels_is_decided_by_its_prediction_and_ranked_by_its_probabilities():
    truth = MultiLabelBinarizer(classes=LABELS).fit_transform(SETS)
    low = pd.DataFrame(0.05 + 0.2 * truth, columns=LABELS).add_prefix("probability_").assign(text=TICKETS["text"])
    found = scores(low.assign(prediction=SETS), TICKETS)
    assert (found.accuracy.value, found.auc.value, scores(low, TICKETS).accuracy.value) == (1, 1, 0)


QUIZ = {"choices": "choices", "label": "answer", "answer_is": "letter"}


def quiz(texts):
    rng = np.random.default_rng(1)
    choices = [rng.choice(texts, 4, replace=False).tolist() for _ in range(260)]
    rows = pd.DataFrame({"question": [f"Crate {n}?" for n in range(260)], "choices": choices})
    right = rng.integers(4, size=260)
    return rows.assign(answer=["ABCD"[at] for at in right]), right


def solver(rows, right, spell):
    known = {question: spell(own, at) for question, own, at in zip(rows.question, rows.choices, right, strict=True)}
    return lambda some: [known[question] for question in some["question"]]


SPELLINGS = {
    "text": lambda own, at: own[at],
    "number": lambda own, at: int(at),
    "letter": lambda own, at: "ABCD"[at],
    "scores by text": lambda own, at: {text: float(text == own[at]) for text in sorted(own)},
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("texts", ["01234567", "ABCDEFGH", ["ab", "Ab", "aB", "AB"], ["[1]", "[2]", "[1, 2]", "[]"]])
def test_a_pick_is_read_in_the_one_way_that_fits_all_rows(texts, spell):
    rows, right = quiz(list(texts))
    assert scores(solver(rows, right, spell), rows, **QUIZ).accuracy.value == 1


def test_picks_that_fit_two_ways_or_none_are_refused():
    rows, right = quiz(list("0123"))
    with pytest.raises(InputError, match="number from 0 or its text"):
        scores(solver(rows, right, SPELLINGS["text"]), rows, **QUIZ)
    with pytest.raises(InputError, match="in the same way for all rows"):
        scores(solver(rows, right, lambda own, at: [0, "B", 2, "D"][at]), rows, **QUIZ)


def test_a_table_of_picks_may_list_the_choices_in_another_order():
    rows, right = quiz(list("01234567"))
    picks = [own[at] for own, at in zip(rows["choices"], right, strict=True)]
    table = rows[["question"]].assign(choices=rows["choices"].map(sorted), prediction=picks)
    assert scores(table, rows).accuracy.value == 1
