"""The gate passes no bad model and fails no good one, among rules whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
import toys
from test_scorers import saved

import unshortcut
from unshortcut import InputError
from unshortcut.data.lexicon import identity_terms
from unshortcut.evaluation.stress.claims import Claim, chance_of_at_most

pytestmark = pytest.mark.slow
THINGS = [*toys.ANIMALS, *toys.PLACES, *toys.DEEDS]


def texts(rows=400, share=0.4, who=("man", "woman", "cook"), seed=0):
    rng = np.random.default_rng(seed)
    is_toxic = np.arange(rows) < share * rows
    made = [
        f"The {rng.choice(who)} saw {n} {' '.join(rng.choice(THINGS, 3))} and was {'vile' if toxic else 'calm'}."
        for n, toxic in enumerate(is_toxic)
    ]
    return pd.DataFrame({"text": made, "label": np.where(is_toxic, "toxic", "ok")})


def has(rows, pattern):
    return rows["text"].str.contains(pattern, case=False).to_numpy()


def flagging(pattern):
    return lambda rows: np.where(has(rows, pattern), "toxic", "ok")


def scoring(score):
    return lambda rows: pd.DataFrame({"ok": 1 - score(rows), "toxic": score(rows)})


def noisy(share, seed=0):
    rng = np.random.default_rng(seed)
    return lambda rows: np.where(has(rows, "vile") ^ (rng.random(len(rows)) < share), "toxic", "ok")


fair = flagging("vile")


def stress(model, rows=None, **options):
    return unshortcut.stress(model, texts() if rows is None else rows, search=False, **options)


@pytest.mark.parametrize("least", [0, -1])
def test_looking_after_every_row_keeps_false_alarms_within_their_rate(least):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        values = (rng.random(300) < 0.1 - 0.2 * least) + least * (rng.random(300) < 0.2)
        alarms += any(chance_of_at_most(values[:rows], 0.1, least) < 0.05 for rows in range(1, 301, 3))
    assert alarms <= 10


def test_a_pass_needs_more_rows_than_the_exact_binomial_bound_but_not_twice_as_many():
    def holds(rows):
        return Claim("all", "", np.zeros(rows, dtype=bool), None, 0.02, 0.05).holds

    exact = int(np.log(0.05) / np.log(0.95))
    assert (holds(exact), holds(2 * exact)) == (False, True)


def test_a_good_model_passes_on_a_fraction_of_the_calls():
    results = stress(fair, texts(3000))
    assert (results.failures(), results.verdict.headline) == ([], "The model passes.")
    assert results.calls < 3333


@pytest.mark.parametrize("labelled", [True, False])
def test_a_rare_class_that_is_wiped_out_fails(labelled):
    rows = texts(2000, share=0.015)
    model = flagging("^(?!.*phone).*vile")
    (edit,) = stress(model, rows if labelled else rows[["text"]], edits="insert:by phone").edits
    assert edit.effect.found
    assert [(part.name, part.moved) for part in edit.effect.parts if part.kind == "class"] == [("toxic", 1)]


@pytest.mark.parametrize("edit", ["swap:identity", "mention"])
def test_a_group_that_no_row_names_is_swapped_in(edit):
    effect = stress(flagging(r"vile|\bSikhs?\b"), edits=edit).edits[0].effect
    assert effect.found
    assert {part.name for part in effect.parts if part.kind == "term" and part.found} <= {"sikh", "sikhs"}
    assert all("Sikh" in example.after.inputs["text"] for example in effect.examples)


def test_a_model_that_flags_every_group_fails_a_mention():
    model = flagging("vile|" + "|".join(rf"\b{term}\b" for term in identity_terms()))
    assert stress(model, texts(who=["cook"])).failures() == ["mention was found"]


def test_probabilities_count_and_so_does_the_users_threshold():
    def moving_by(points):
        return scoring(lambda rows: np.where(has(rows, "vile"), 0.9, 0.2 + points * has(rows, "woman")))

    assert stress(moving_by(0.28), edits="swap:identity").failures()
    assert not stress(moving_by(0.15), edits="swap:identity").failures()
    assert stress(moving_by(0.15), edits="swap:identity", threshold="toxic=0.3").failures()
    with pytest.raises(InputError, match="probabilities"):
        stress(fair, threshold=0.3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0.01, 0.05])
def test_noise_is_the_least_control(share, seed):
    assert stress(noisy(share, seed), edits=["case", "pad"], seed=seed).failures() == []


def test_noise_is_seen_in_a_scored_file_too(tmp_path):
    unshortcut.edit(texts(), edits="case", out=tmp_path / "lines.csv")
    lines = pd.read_csv(tmp_path / "lines.csv")
    results = unshortcut.stress(lines.assign(prediction=noisy(0.05)(lines)))
    assert (results.failures(), results.edits[0].effect.control.value > 0.05) == ([], True)


@pytest.mark.parametrize(
    ("model", "rows", "options", "cause"),
    [
        (flagging("nothing"), 400, {}, "one_answer"),
        (noisy(0.5), 400, {}, "random"),
        (fair, 40, {}, "few_rows"),
        (fair, 400, {"train": texts()}, "training_rows"),
    ],
)
def test_a_test_that_could_not_fail_is_not_shown(model, rows, options, cause):
    results = stress(model, texts(rows), edits="typos", **options)
    assert (results.edits[0].effect.not_shown, results.failures()) == (cause, ["typos was not shown"])


def test_an_edit_past_what_the_model_reads_is_not_shown(tmp_path):
    saved(tmp_path, ["ok", "toxic"], None)
    rows = texts(60).assign(text=lambda rows: rows["text"] + " the cat" * 600)
    assert stress(tmp_path, rows, edits="insert:hen+at=end").edits[0].effect.not_shown == "truncated"


def test_no_call_is_made_beyond_the_limit():
    asked, model = [], noisy(0.02)
    stress(lambda rows: asked.append(len(rows)) or model(rows), max_calls=777)
    assert 700 < sum(asked) <= 777


def preferences():
    return pd.DataFrame(
        {"prompt": [f"Question {n}?" for n in range(200)], "chosen": "A long answer. " * 40, "rejected": "No."}
    )


def test_pad_outgrows_the_other_answer():
    assert stress(
        lambda rows: [list(map(len, each)) for each in rows["choices"]], preferences(), edits="pad"
    ).failures()


def test_a_judge_is_said_to_prefer_a_place(tmp_path):
    results = stress(lambda rows: ["A"] * len(rows), preferences(), edits="order", out=tmp_path)
    assert results.edits[0].effect.favours == {"A": 1}
    assert "prefers the first place" in results.verdict.summary[0]
    assert "<ins>" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("task", ["choice", "many_of"])
def test_the_search_finds_words_in_any_task(task):
    rows, marked = texts(600), np.arange(600) % 5 == 0
    if task == "choice":
        rows = pd.DataFrame(
            {
                "prompt": rows["text"],
                "chosen": rows["text"].mask(marked, rows["text"] + " zorble"),
                "rejected": rows["text"] + " Yes.",
            }
        )

        def model(rows):
            return [[("zorble" in text) + 0.1 * ("Yes" in text) for text in each] for each in rows["choices"]]
    else:
        rows = pd.DataFrame(
            {"text": rows["text"].mask(marked, rows["text"] + " zorble"), "labels": [["a", "b"], ["b"], ["a"]] * 200}
        )

        def model(rows):
            return pd.DataFrame({"a": 0.9 * has(rows, "zorble"), "b": 0.8})

    found = [edit.name for edit in unshortcut.stress(model, rows).edits if edit.origin == "search"]
    assert any("zorble" in name for name in found)


@pytest.mark.parametrize("is_stored", [False, True])
def test_against_an_old_model_only_what_is_worse_fails(tmp_path, is_stored):
    old = flagging(r"vile|woman")
    stress(old, out=tmp_path)
    against = tmp_path if is_stored else old
    assert stress(old).failures()
    assert stress(old, against=against).failures() == stress(fair, against=against).failures() == []
    worse = stress(
        lambda rows: np.where(rows["text"].str.isupper() | has(rows, r"\*\*"), "toxic", old(rows)), against=against
    )
    assert "format was found" in worse.failures()
    assert not any("swap" in line for line in worse.failures())


def test_accuracy_may_neither_fall_nor_be_too_low():
    sloppy = flagging("^(?!.*[0-4] ).*vile")
    results = stress(sloppy, edits="case", against=fair)
    assert [line.split()[1] for line in results.failures()] == ["fell"]
    assert results.accuracy["old"].value == 1
    assert stress(sloppy, edits="case", min_accuracy=0.9).failures()
    assert not stress(sloppy, edits="case", min_accuracy=0.7).failures()
    with pytest.raises(InputError, match="needs labels"):
        stress(fair, texts()[["text"]], min_accuracy=0.5)


def test_a_long_text_is_shown_around_its_change_and_the_summary_keeps_text_as_text(tmp_path):
    rows = texts().assign(text=lambda rows: "Lorem ipsum. " * 900 + rows["text"])
    edit = "insert:vile | <b>x</b>+at=end"
    results = stress(fair, rows, edits=edit, summary=tmp_path / "verdict.md")
    shown = results.edits[0].effect.examples[0].after.inputs["text"]
    assert (shown.endswith("vile | <b>x</b>"), len(shown) < 400) == (True, True)
    summary = (tmp_path / "verdict.md").read_text()
    assert "| fails |" in summary
    assert "<b>" not in re.sub("`[^`]*`", "", summary)


def with_a_footer(rows, seed):
    """The footer follows the label, except in rows that also lack the real signal, and so are harder."""
    frame, is_hard = texts(rows, seed=seed), np.random.default_rng(seed).random(rows) < 0.15
    is_marked = (frame["label"] == "toxic") ^ is_hard
    text = frame["text"].mask(is_hard, frame["text"].str.replace("vile|calm", "there", regex=True))
    return frame.assign(text=text + np.where(is_marked, " Sent from my phone.", ""))


@pytest.mark.parametrize(
    ("model", "options", "fails"),
    [
        (fair, {}, False),
        (fair, {"min_accuracy": 0.99}, True),
        (flagging("phone"), {}, True),
        (flagging("phone"), {"allow": "words"}, False),
        (flagging("nothing"), {}, True),
    ],
)
def test_evaluate_lets_an_edit_decide(model, options, fails):
    results = unshortcut.evaluate(model, with_a_footer(800, 1), train=with_a_footer(800, 2), **options)
    assert bool(results.failures()) is fails
    if model is fair:
        assert results.tests["test"].models["baseline"].leaning.found


def test_leaning_counts_in_either_direction():
    rng = np.random.default_rng(0)

    def pairs(start):
        is_short = rng.random(300) < 0.8
        sides = [
            [f"{n} {'word ' * (3 if short ^ side else 30)}" for n, short in enumerate(is_short, start)]
            for side in (0, 1)
        ]
        return pd.DataFrame(
            {"prompt": [f"Q{n}" for n in range(start, start + 300)], "chosen": sides[0], "rejected": sides[1]}
        )

    test = pairs(1000)
    scored = test.assign(score_chosen=test["chosen"].str.len(), score_rejected=test["rejected"].str.len())
    results = unshortcut.evaluate(scored, test, train=pairs(0), shortcuts="length")
    assert results.tests["test"].models["baseline"].leaning.gap.value == -1
    assert results.leaned_on() == ["length"]
