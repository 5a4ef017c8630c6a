"""Preferences and multiple choice, in each way that people save them."""

import json

import numpy as np
import pandas as pd
import pytest

import unshortcut
from unshortcut.core.errors import InputError
from unshortcut.core.options import DataOptions
from unshortcut.tasks.loading import load_examples

ROWS = 24
PROMPTS = [f"Where did parcel number {n} end up?" for n in range(ROWS)]
GOOD = [f"{n} is at the depot, and leaves it today." for n in range(ROWS)]
BAD = [f"Nobody knows where {n} is." for n in range(ROWS)]
OTHER = [f"Ask about {n} some other time." for n in range(ROWS)]
FIRST_WINS = np.arange(ROWS) % 3 == 0
A, B = np.where(FIRST_WINS, GOOD, BAD).tolist(), np.where(FIRST_WINS, BAD, GOOD).tolist()
PLACES = [n % 3 for n in range(ROWS)]
THREE = [[*rest[:at], good, *rest[at:]] for good, *rest, at in zip(GOOD, BAD, OTHER, PLACES, strict=True)]


def load(source, **options):
    return load_examples(source, DataOptions(**options))


def read(source, **options):
    """The prompts, and the right answers."""
    data = load(source, **options)
    return data.inputs[0], [cell[at] for cell, at in zip(data.inputs[-1], data.target.labels, strict=True)]


def said(role, texts):
    return [[{"role": role, "content": text}] for text in texts]


def chats(answers):
    return [asked + answer for asked, answer in zip(said("user", PROMPTS), said("assistant", answers), strict=True)]


def joined(pattern, answers):
    return list(map(pattern.format, PROMPTS, answers))


def winners(first, second):
    return [first if wins else second for wins in FIRST_WINS]


def in_columns(names):
    return {"question": PROMPTS} | dict(zip(names, map(list, zip(*THREE, strict=True)), strict=True))


PAIRS = {"prompt": PROMPTS, "response_a": A, "response_b": B}
LISTED = {"question": PROMPTS, "choices": THREE}
LAYOUTS = {
    "texts": {"prompt": PROMPTS, "chosen": GOOD, "rejected": BAD},
    "texts with scores": {"prompt": PROMPTS, "chosen": GOOD, "rejected": BAD, "chosen_rating": list(range(ROWS))},
    "implicit texts": {"chosen": joined("{} {}", GOOD), "rejected": joined("{} {}", BAD)},
    "chats": {"prompt": said("user", PROMPTS), "chosen": said("assistant", GOOD), "rejected": said("assistant", BAD)},
    "implicit chats": {"chosen": chats(GOOD), "rejected": chats(BAD)},
    "chats that repeat the prompt": {"prompt": PROMPTS, "chosen": chats(GOOD), "rejected": chats(BAD)},
    "winner by letter": PAIRS | {"winner": winners("A", "B")},
    "winner by model": PAIRS | {"winner": winners("model_a", "model_b")},
    "winner by column": PAIRS | {"label": winners("response_a", "response_b")},
    "winner in 0/1 columns": PAIRS
    | {"winner_model_a": winners(1, 0), "winner_model_b": winners(0, 1), "winner_tie": [0] * ROWS},
    "list, from 0": LISTED | {"label": PLACES},
    "list, from 1": LISTED | {"label": [at + 1 for at in PLACES]},
    "list, letter": LISTED | {"answer": ["abc"[at] for at in PLACES]},
    "list, text": LISTED | {"answer": GOOD},
    "list with its own names": {
        "question": PROMPTS,
        "choices": [{"text": texts, "label": ["X", "Y", "Z"]} for texts in THREE],
        "answerKey": ["XYZ"[at] for at in PLACES],
    },
    "lettered columns": in_columns("ABC") | {"answer": [f"({'ABC'[at]})" for at in PLACES]},
    "numbered columns": in_columns(["ending0", "ending1", "ending2"]) | {"label": PLACES},
}


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_prompts_and_right_answers(tmp_path, layout, suffix):
    frame, path = pd.DataFrame(LAYOUTS[layout]), tmp_path / f"rows.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path)
    assert read(path) == (PROMPTS, GOOD)


def test_lists_that_went_from_parquet_to_csv_have_no_commas_and_are_still_read(tmp_path):
    pd.DataFrame(LAYOUTS["list, from 0"]).to_parquet(tmp_path / "rows.parquet")
    pd.read_parquet(tmp_path / "rows.parquet").to_csv(tmp_path / "rows.csv", index=False)
    assert read(tmp_path / "rows.csv") == (PROMPTS, GOOD)


def test_a_transcript_is_divided_at_the_assistants_last_turn():
    pattern = "\n\nHuman: {}\n\nAssistant: Well, {}"
    prompts, answers = read({"chosen": joined(pattern, GOOD), "rejected": joined(pattern, BAD)})
    assert (prompts[0], answers[0]) == (f"Human: {PROMPTS[0]}\n\nAssistant:", f"Well, {GOOD[0]}")


def test_the_chosen_answers_place_does_not_depend_on_which_one_is_chosen():
    one, other = (load({"prompt": PROMPTS, "chosen": a, "rejected": b}) for a, b in [(GOOD, BAD), (BAD, GOOD)])
    assert one.inputs == other.inputs
    assert one.target.labels.tolist() == (1 - other.target.labels).tolist()
    assert 0.2 < one.target.labels.mean() < 0.8


def test_ties_are_skipped_and_counted():
    data = load(PAIRS | {"winner": ["tie", "tie (bothbad)", "N/A", *winners("model_a", "model_b")[3:]]})
    assert (len(data), data.rows_skipped) == (ROWS - 3, 3)
    data = load(LAYOUTS["winner in 0/1 columns"] | {"winner_model_b": [0] * 3 + winners(0, 1)[3:]})
    assert (len(data), data.rows_skipped) == (ROWS - 2, 2)


def test_an_empty_answer_is_kept_and_noted():
    results = unshortcut.audit({"prompt": PROMPTS, "chosen": GOOD, "rejected": ["", *BAD[1:]]}, shortcuts="length")
    assert results.rows == ROWS
    assert any("a choice is empty in 1 row" in note for note in results.notes)


def test_the_number_of_choices_may_vary():
    data = load({"question": PROMPTS, "choices": [THREE[0][:2], *THREE[1:]], "label": PLACES})
    assert data.target.blind[:2].round(2).tolist() == [[0.5, 0.5, 0], [0.33, 0.33, 0.33]]


def test_numbers_that_could_count_from_0_or_1_need_a_flag(cli, tmp_path):
    pd.DataFrame(LISTED | {"label": [1, 2] * (ROWS // 2)}).to_json(path := tmp_path / "rows.json", orient="records")
    assert "'from-0', 'from-1'" in cli("audit", path, code=2)
    assert read(path, answer_is="from-1")[1][:2] == [THREE[0][0], THREE[1][1]]
    words = ["--choices", "choices", "--answer-is", "from-0", "--shortcut", "position", "--json"]
    assert cli("audit", path, *words)["task"] == "choice"


def test_columns_with_other_names_are_named_by_flags(cli, tmp_path):
    pd.DataFrame({"q": PROMPTS, "better": GOOD, "worse": BAD}).to_csv(path := tmp_path / "rows.csv", index=False)
    results = cli("audit", path, "--chosen", "better", "--rejected", "worse", "--shortcut", "length", "--json")
    assert (results["task"], results["rows"]) == ("choice", ROWS)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (LISTED | {"label": [*PLACES[:-1], 7]}, {}, "row 24: '7' names none of its 3 choices"),
        (LISTED | {"choices": [["alone"], *THREE[1:]], "label": PLACES}, {}, "row 1: .* at least two choices"),
        (LISTED | {"choices": [list(map(str, range(27))), *THREE[1:]], "label": PLACES}, {}, "the limit is 26"),
        ({"chosen": [[{"content": text}] for text in GOOD], "rejected": BAD}, {}, "neither text nor chat messages"),
        (PAIRS, {}, "which column .* says which of"),
        (LAYOUTS["texts"], {"chosen": "chosen"}, "both --chosen and --rejected"),
    ],
)
def test_bad_choices_are_refused_with_their_cause(columns, options, message):
    with pytest.raises(InputError, match=message):
        load(json.loads(json.dumps(columns)), **options)
