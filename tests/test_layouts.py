"""Files as other tools and public data sets lay them out."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from readers import labels_of, load, notes_on

import unshortcut
from unshortcut import InputError
from unshortcut.data.choices import Choices, shuffled

TOPICS = ["billing", "delivery", "repair"]
TEXTS = [f"Ticket {n} is about the {TOPICS[n % 3]} of my lamp." for n in range(30)]
ONE = [TOPICS[n % 3] for n in range(30)]
SEVERAL = [[TOPICS[n % 3], *([TOPICS[(n + 1) % 3]] if n % 5 == 0 else [])] for n in range(30)]
QUESTIONS = [f"How much is {n} and one more?" for n in range(30)]
CHOICES = [[str(n + 1 + (k - n) % 4) for k in range(4)] for n in range(30)]
RIGHT = [str(n + 1) for n in range(30)]


def rows(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def flags(labels):
    return [float(topic in labels) for topic in TOPICS]


def chat(**turns):
    return [{"role": role, "content": content} for role, content in turns.items()]


def right_choices(data):
    return [cell[label] for cell, label in zip(data.inputs[-1], data.target.labels, strict=True)]


@pytest.mark.parametrize(
    "spell",
    [
        "#".join,
        lambda own: own[0] if len(own) == 1 else json.dumps({"choices": own}),
        lambda own: str(np.array(flags(own))),
        lambda own: str(np.array(flags(own), dtype=bool)),
        lambda own: str(tuple(map(int, flags(own)))),
        lambda own: str(list(np.array(flags(own), dtype=int))),
        lambda own: str(dict(zip(TOPICS, flags(own), strict=True))),
    ],
    ids=["hashes", "mixed", "floats", "booleans", "tuple", "numpy-scalars", "mapping"],
)
def test_several_labels_however_a_cell_spells_them(spell):
    data = load({"text": TEXTS, "labels": list(map(spell, SEVERAL))})
    assert data.target.labels.tolist() == list(map(flags, SEVERAL))


@pytest.mark.parametrize("spell", [flags, lambda own: str(flags(own)), lambda own: dict(zip(TOPICS, flags(own)))])  # noqa: B905
def test_flags_with_one_set_in_each_row_are_one_class(spell):
    data = load({"text": TEXTS, "cats": [spell([each]) for each in ONE]})
    assert data.target.labels.tolist() == [n % 3 for n in range(30)]
    assert data.metadata_columns == []


def test_a_row_with_no_flag_set_is_kept():
    data = load({"text": TEXTS, "label": [flags([]), *(flags([each]) for each in ONE[1:])]})
    assert (data.target.name, len(data)) == ("many_of", 30)


def test_scores_are_not_taken_for_flags():
    with pytest.raises(InputError, match=r"--label COLUMN\.FIELD"):
        load({"text": TEXTS, "cats": [{"a": 0.7, "b": 0.3}] * 30})


def test_a_hash_may_be_part_of_a_class():
    assert load({"text": TEXTS, "label": ["C", "C#", "F#"] * 10}).classes == ("C", "C#", "F#")


def test_labels_that_never_stand_alone_are_divided_on_request():
    table = {"text": TEXTS, "labels": ["bug, login", "bug, cart", "idea, cart"] * 10}
    assert "--label-separator ," in notes_on(table)
    assert load(table, label_separator=",").classes == ("bug", "cart", "idea", "login")


def test_fasttext_lines(saved):
    lines = [" ".join([*(f"__label__{each}" for each in own), text]) for own, text in zip(SEVERAL, TEXTS, strict=True)]
    data = load(saved("\n".join(lines), "tickets.train"))
    assert (data.inputs, data.target.labels.tolist()) == ([TEXTS], list(map(flags, SEVERAL)))


def annotation(label, **more):
    return {"result": [{"type": "choices", "from_name": "topic", "value": {"choices": [label]}}], **more}


def test_label_studio_counts_finished_annotations():
    annotations = [[annotation(each)] for each in ONE]
    annotations[0] = [annotation("repair", was_cancelled=True), annotation("billing")]
    annotations[1] = [annotation("repair"), annotation("delivery"), annotation("delivery")]
    annotations[2] = [annotation("billing"), annotation("billing"), annotation("repair", ground_truth=True)]
    annotations[28:] = [[annotation("billing"), annotation("repair")], []]
    data = load(rows(data=[{"text": text} for text in TEXTS], annotations=annotations))
    assert (data.inputs, labels_of(data), data.rows_skipped) == ([TEXTS[:28]], ONE[:28], 2)


def test_prodigy_labels_only_what_was_accepted():
    answers = ["accept"] * 20 + ["reject", "ignore"] * 5
    assert labels_of(load(rows(text=TEXTS, label=ONE, answer=answers))) == ONE[:20]
    assert labels_of(load(rows(text=TEXTS, accept=[[each] for each in ONE], answer=answers))) == ONE[:20]
    assert labels_of(load(rows(text=TEXTS, label=["X"] * 30, answer=answers))) == ["X"] * 20 + ["not X"] * 5
    assert labels_of(load(rows(text=TEXTS, label=ONE, answer=answers), label="answer")) == answers


@pytest.mark.parametrize("spell", [lambda cell: cell, json.dumps], ids=["nested", "as-text"])
def test_conversations(spell):
    talks = [
        spell(chat(system="Sort these.", user=text, assistant=each)) for text, each in zip(TEXTS, ONE, strict=True)
    ]
    tuning = load({"messages": talks})
    assert (tuning.inputs, labels_of(tuning)) == ([TEXTS], ONE)
    judged = load({"messages": talks, "label": [True, False] * 15})
    assert judged.inputs[0][0] == f"Sort these.\n\n{TEXTS[0]}\n\nbilling"


def test_a_nested_field_can_be_named_and_is_exported_as_it_came(tmp_path):
    table = rows(doc=[{"body": {"en": text, "fr": "Un ticket"}} for text in TEXTS], meta=[{"kind": x} for x in ONE])
    columns = {"inputs": "doc.body.en", "label": "meta.kind"}
    assert load(table, **columns).inputs == [TEXTS]
    unshortcut.audit(table, shortcuts="length", export=tmp_path / "rows.jsonl", **columns)
    written = pd.read_json(tmp_path / "rows.jsonl", lines=True)
    assert written[["doc", "meta"]].to_dict("records") == table
    assert "doc.body.en" not in written


def test_a_tool_call_is_an_answer():
    def call(name):
        return [{"role": "assistant", "content": None, "tool_calls": [{"function": {"name": name, "arguments": "{}"}}]}]

    data = load(rows(prompt=TEXTS, chosen=list(map(call, ONE)), rejected=[call("wait")] * 30))
    assert right_choices(data) == [f"{each}({{}})" for each in ONE]


def _columns(stem, first=0):
    return {f"{stem}{first + k}": [own[k] for own in CHOICES] for k in range(4)}


_PLACES = [own.index(right) for own, right in zip(CHOICES, RIGHT, strict=True)]
QUIZZES = {
    "short names": rows(question=QUESTIONS, **_columns("ans"), label=_PLACES),
    "a list of one": rows(query=QUESTIONS, choices=CHOICES, gold=[[at] for at in _PLACES]),
    "flags": rows(question=QUESTIONS, choices=CHOICES, labels=[np.eye(4)[at].tolist() for at in _PLACES]),
    "scores": rows(
        input=QUESTIONS,
        target_scores=[{text: int(text == right) for text in own} for own, right in zip(CHOICES, RIGHT, strict=True)],
    ),
    "inside the question": rows(
        question=[
            {"stem": stem, "choices": [{"label": "ABCD"[k], "text": text} for k, text in enumerate(own)]}
            for stem, own in zip(QUESTIONS, CHOICES, strict=True)
        ],
        answerKey=["ABCD"[at] for at in _PLACES],
    ),
    "distractors": rows(
        question=QUESTIONS,
        correct_answer=RIGHT,
        **{f"distractor{k}": [str(n + 1 + k) for n in range(30)] for k in (1, 2, 3)},
    ),
}


@pytest.mark.parametrize("table", QUIZZES.values(), ids=QUIZZES)
def test_layouts_of_a_quiz(table):
    data = load(table)
    assert (data.inputs[0], right_choices(data)) == (QUESTIONS, RIGHT)
    assert [sorted(cell) for cell in data.inputs[1]] == list(map(sorted, CHOICES))
    assert len(set(data.target.labels)) == 4


def test_shuffling_favours_no_place_and_remembers_the_files_order():
    rng, letters = random.Random(0), []
    for n in range(1200):
        given = Choices(str(rng.random()) for _ in range(3))
        cell, letter = shuffled(given, str(n))
        assert tuple(cell[at] for at in cell.places) == given
        letters.append(letter)
    assert all(350 < letters.count(letter) < 450 for letter in "ABC")


def test_choices_may_differ_only_in_case():
    table = rows(question=QUESTIONS, choices=[[f"TT {n}", f"Tt {n}", f"tt {n}"] for n in range(30)], answer=RIGHT)
    table = [row | {"answer": row["choices"][n % 3]} for n, row in enumerate(table)]
    assert load(table).target.labels.tolist() == [n % 3 for n in range(30)]


def test_a_signed_preference_is_read_only_on_request():
    first, second = ([f"The {side} answer, number {n}" for n in range(30)] for side in ("first", "second"))
    table = rows(prompt=TEXTS, response1=first, response2=second, label=[-3, 2, 0, -1, 1] * 6)
    with pytest.raises(InputError, match="--answer-is signed"):
        load(table)
    assert load(table, answer_is="signed").target.labels.tolist() == [0, 1, 0, 1] * 6


def test_a_file_with_no_header_keeps_its_first_row(saved):
    quiz = [[stem, *own, "ABCD"[at]] for stem, own, at in zip(QUESTIONS, CHOICES, _PLACES, strict=True)]
    assert right_choices(load(saved(pd.DataFrame(quiz).to_csv(header=False, index=False)))) == RIGHT
    data = load(saved("".join(f"{label}\t{text}\n" for label, text in zip(ONE, TEXTS, strict=True)), "messages"))
    assert (data.inputs, labels_of(data)) == ([TEXTS], ONE)


def test_a_doubtful_header_is_asked_about(saved):
    path = saved("Hello,billing\n" + "".join(f"{text},{label}\n" for label, text in zip(ONE, TEXTS, strict=True)))
    with pytest.raises(InputError, match="--header no"):
        load(path)
    assert [unshortcut.audit(path, header=told, shortcuts="length").rows for told in ("no", "yes")] == [31, 30]


def test_a_few_rows_that_spill_over_make_no_input(saved):
    lines = [
        f"{label},{text},{'and some more words' * (n == 7)}"
        for n, (label, text) in enumerate(zip(ONE, TEXTS, strict=True))
    ]
    assert load(saved("\n".join(["v1,v2,", *lines]))).inputs == [TEXTS]
