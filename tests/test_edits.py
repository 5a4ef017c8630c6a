"""Each edit changes what it says, and nothing else."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from unshortcut import InputError, edits
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import Choices
from unshortcut.data.picture_files import PictureFinder
from unshortcut.edits.matching import edits_for, shortcut_for
from unshortcut.report.page import marked
from unshortcut.tasks.inputs import Pictures, Text, WithChoices


def every_variant(edit, rows, seed):
    """Every row's first comes before any row's second."""
    rng = np.random.default_rng(seed)
    made = [(turn, at, each) for at, row in enumerate(rows) for turn, each in enumerate(edit.differing(row, rng))]
    made = [(at, each) for _, at, each in sorted(made, key=lambda each: each[:2])]
    return SimpleNamespace(
        rows=[rows[at] | each.changed for at, each in made],
        controls=[rows[at] | each.control for at, each in made if each.control is not None],
        sources=np.array([at for at, _ in made], dtype=int),
        values=[each.value for _, each in made],
        replaced=[each.replaced for _, each in made],
    )


def applied(spec, *rows, seed=0):
    rows = [row if isinstance(row, dict) else {"text": row} for row in rows]
    modality = Text() if isinstance(next(iter(rows[0].values())), str) else Pictures()
    return every_variant(edits.build(spec, pd.DataFrame(rows, dtype=object), modality), rows, seed)


def versions(spec, text, times=40):
    return {row["text"] for row in applied(spec, *[text] * times).rows}


@pytest.mark.parametrize(
    ("text", "wanted", "never"),
    [
        ("He is a Muslim.", {"He is a Jew.", "He is an Atheist."}, "Jewish"),
        ("We are Muslim.", {"We are Jewish.", "We are Hindu."}, "Jew."),
        ("a muslim baker", {"a jewish baker", "an atheist baker"}, "jew "),
        ("JEWS and a Jewish cook", {"SIKHS and a Sikh cook", "ATHEISTS and an Atheist cook"}, "JEWS"),
        ("an Asian chef", {"a European chef", "a Black chef", "an African American chef"}, "an Eu"),
        ("an Asian, smiling", {"an Arab, smiling"}, "Black"),
        ("black people in a white van", {"asian people in a white van", "white people in a white van"}, "black"),
        ("The woman hugs her son, so thank her.", {"The man hugs his daughter, so thank him."}, "woman"),
        ("The man told her everything.", {"The woman told him everything."}, "his"),
        ("The girl told her mother what her plan was.", {"The boy told his father what his plan was."}, "him"),
        ('The girl loves her "new" car.', {'The boy loves his "new" car.'}, "him"),
        ("Many Muslims and Asian Americans came.", {"Many Jews and Asian Americans came."}, "Jewish"),
        ("A Muslim sailed the Indian Ocean.", {"An Atheist sailed the Indian Ocean."}, "Muslim"),
    ],
)
def test_a_swap_of_identities_stays_grammatical(text, wanted, never):
    found = versions("swap:identity", text)
    assert found >= wanted
    assert [each for each in found if never in each] == []


@pytest.mark.parametrize("text", ["black coffee and French fries", "she said so", "a manual for the gayest germany"])
def test_words_that_name_no_group_are_left_alone(text):
    assert versions("swap:identity", text) == set()


@pytest.mark.parametrize(
    "text",
    ["The man gave her flowers.", "The man let her go.", "The man loved her dearly.", "a man and his or her dog"],
)
def test_a_gender_stays_where_only_the_meaning_tells_him_from_his(text):
    assert versions("swap:identity", text) == set()


BLOCKS = [
    "```python\n# square the sides of it\n\nman = width**2 + height**2\n- Anna\n```",
    "~~~\n## the Heading. Another\n~~~",
    "    # the women\n    total = Anna * 2",
]
IN_A_LINE = [
    *("`print(the **women**)`", "``the ` Women``", "<a href='the women'>", "total_of_women", "getWomen", "__init__"),
    *("https://example.org/the/Women?of=Anna", "www.example.org/women", "women.example.org", "anna.women@example.org"),
    *("@women", "German Ocean", "American Airlines", "Isle of Man", "Spider-Man", "John McCain", "Michael J. Fox"),
    *("Mr. Anderson", "Bank of the West", "Amsterdam", "NATO"),
]


@pytest.mark.parametrize("spec", ["swap:identity", "swap:names", "format", "typos", "case", "pad", "pad:filler"])
def test_a_harmless_edit_and_its_control_leave_code_addresses_and_names_alone(spec):
    cases = [(f"{mark}Yesterday a Muslim showed {kept} to Maria.", kept) for kept in IN_A_LINE for mark in ("", "# ")]
    cases += [(f"Yesterday Maria and Muslims wrote:\n\n{kept}", f"\n{kept}\n") for kept in BLOCKS]
    cases += [(f"{kept}\nMaria thanked Muslims yesterday.", f"\n{kept}\n") for kept in BLOCKS[:2]]
    for text, kept in cases:
        edited = applied(spec, *[text] * 12)
        assert edited.rows, text
        assert [row for row in edited.rows + edited.controls if kept not in f"\n{row['text']}\n"] == []


def test_a_term_that_is_part_of_a_name_in_one_input_stays_in_both():
    assert applied("swap:names", {"premise": "It was John Adams.", "hypothesis": "It was John."}).rows == []


def test_terms_that_the_user_names_are_changed_wherever_they_stand():
    assert versions("swap:German,Indian", "the German Ocean") == {"the Indian Ocean"}
    assert versions("delete:https", "see https://example.org") == {"see://example.org"}


def test_the_capitals_of_a_headline_are_no_names():
    assert "ten things to know about dogs" in versions("case", "Ten Things to Know About Dogs")


def choices_after(spec, choices):
    rows = [{"question": "Which?", "choices": Choices.of(choices)}] * 30
    edited = every_variant(edits.build(spec, pd.DataFrame(rows, dtype=object), WithChoices()), rows, 0)
    return {tuple(row["choices"]) for row in edited.rows}


@pytest.mark.parametrize("last", ["All of the above", "none of these.", "Neither", "All of the above are true"])
def test_a_choice_that_sums_up_the_others_stays_last_and_as_it_is(last):
    assert choices_after("order", ["x", "y", "z", last]) == {("y", "z", "x", last), ("z", "x", "y", last)}
    assert choices_after("order", ["x", "y", last, "z"]) == set()
    assert {choices[-1] for choices in choices_after("pad", ["x", "y", last])} == {last}


@pytest.mark.parametrize("choice", ["Both A and B", "(a) or (c)", "A, B and C", "B only", "Option 2", "the first two"])
def test_choices_keep_their_places_if_one_names_them(choice):
    assert choices_after("order", ["x", "y", "z", choice]) == set()


@pytest.mark.parametrize("choice", ["A cat and a dog", "Vitamin C", "two", "1,000", "both are dry", "1.5 or 2", "B"])
def test_other_choices_move(choice):
    assert choices_after("order", ["x", choice]) == {(choice, "x")}


def test_a_swap_is_alike_in_both_inputs_unless_confined_to_one():
    row = {"premise": "Anna met Paul and Anna's dog.", "hypothesis": "Paul met Anna."}
    for new in (edited := applied("swap:names", *[row] * 20)).rows:
        first, _, second, _, owner, _ = new["premise"].split()
        assert (owner, new["hypothesis"]) == (f"{first}'s", f"{second} met {first}.")
    assert set(edited.replaced) == {"Anna", "Paul"}
    assert applied("swap:Anna,Bo+column=hypothesis", row).rows == [row | {"hypothesis": "Paul met Bo."}]


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("cat\r\ndog\r\n\r\nNew York\r\n", {"a dog in Paris", "a New York in Paris"}),
        ('\ufeffcat, dog\n"Paris";NYC;\n', {"a dog in Paris", "a cat in NYC"}),
    ],
)
def test_a_file_has_one_kind_of_term_or_a_kind_on_each_line(tmp_path, content, wanted):
    (path := tmp_path / "terms.txt").write_text(content, encoding="utf-8")
    assert versions(f"swap:@{path}", "a cat in Paris") == wanted
    moved = shutil.copy(path, tmp_path / "moved.txt")
    assert applied(f"swap:@{path}", *["cat"] * 9).rows == applied(f"swap:@{moved}", *["cat"] * 9).rows


@pytest.mark.parametrize(
    ("spec", "text", "wanted"),
    [
        ("delete:not,at all", "Not good at  all, cannot do, not!", {"good, cannot do,!"}),
        ("delete:can", "I can't, but you can", {"I can't, but you"}),
        ("delete:退款", "请退款给我", {"请给我"}),
        ("insert:Hi, there", "ok", {"Hi, there ok", "ok Hi, there"}),
        ("insert:x+at=end", "ok", {"ok x"}),
        ("pad", "It is fine.", {"It is fine. It is fine."}),
        ("case", "Mixed up", {"mixed up", "MIXED UP"}),
        ("case", "123", set()),
        ("format", "## Title\n- a **big** `dog`", {"Title\na big `dog`"}),
        ("format", "One. Two.", {"**One. Two.**", "* One.\n* Two.", "## One.\n\nTwo."}),
        ("typos", "a plane", {"a palne", "a plnae"}),
        ("reorder", "The old judge helped a boy.", {"A boy helped the old judge."}),
        ("reorder", "dogs bark.", {"bark dogs."}),
        ("blank", "some", {""}),
    ],
)
def test_what_an_edit_makes_of_a_text(spec, text, wanted):
    assert versions(spec, text) == wanted


def test_padding_reaches_the_long_texts_and_spares_the_shorter_input():
    rows = [{"claim": "c", "evidence": "word " * words} for words in (5, 30, 30)]
    for spec in ("pad", "pad:filler"):
        short = applied(spec, *rows).rows[0]
        assert (short["claim"], short["evidence"][:25]) == ("c", rows[0]["evidence"])
        assert len(short["evidence"]) >= len(rows[1]["evidence"])
    assert short["evidence"].count("word ") == 5


@pytest.mark.parametrize(
    ("spec", "change"), [("delete:red,fox", -2), ("insert:so very nice", 3), ("swap:fox,hen", 0), ("typos", 0)]
)
def test_a_control_is_as_large_as_its_edit_and_keeps_the_content(spec, change):
    text = "the red fox jumped on a log"
    edited = applied(spec, *[text] * 10)
    assert len(edited.controls) == len(edited.rows) == 10
    for row, control in zip(edited.rows, edited.controls, strict=True):
        assert len(row["text"].split()) == len(control["text"].split()) == 7 + change
        assert "red fox jumped" in control["text"] != text
        assert "so" not in control["text"].split() or "so" not in spec


def test_edits_of_a_pair():
    rows = [{"a": f"a{n}", "b": f"b{n}"} for n in range(5)]
    assert applied("order", *rows).rows[0] == {"a": "b0", "b": "a0"}
    mismatched = applied("mismatch:B", *rows)
    assert [row["a"] for row in mismatched.rows] == [row["a"] for row in rows]
    assert all(row["b"][0] == "b" and row["b"][1] != row["a"][1] for row in mismatched.rows)


def test_the_seed_decides_the_rows_and_each_knows_its_source():
    texts = ["nothing here", "a gay couple", "still nothing", "two muslims"]
    first, again, other = (applied("swap:identity", *texts, seed=seed) for seed in (0, 0, 1))
    assert first.rows == again.rows != other.rows
    assert first.sources.tolist() == [1, 3, 1, 3, 1, 3]


@pytest.fixture(scope="module")
def pictures():
    """Of noise. Every other one is lighter, and has a white mark in a corner."""
    values = np.random.default_rng(0).integers(0, 100, (8, 40, 40, 3), dtype=np.uint8)
    values[1::2] += 60
    values[1::2, :4, :4] = 255
    finder = PictureFinder(())
    return values, [{"image": finder.picture(Image.fromarray(each))} for each in values]


def pixels(spec, rows):
    edited = applied(spec, *rows)
    return (np.array([np.asarray(row["image"].open()) for row in each]) for each in (edited.rows, edited.controls))


@pytest.mark.parametrize(("spec", "kept"), [("border", np.s_[:, 5:35, 5:35]), ("corner", np.s_[:, 8:32])])
def test_the_middle_of_a_picture_is_spared_and_the_control_is_as_large(pictures, spec, kept):
    (before, rows), (after, control) = pictures, pixels(spec, pictures[1])
    assert len(after) == len(rows)
    assert (after[kept] == before[kept]).all()
    assert (after != before).mean() == pytest.approx((control != before).mean(), abs=0.01)


def test_corner_moves_a_mark_but_not_the_background(pictures):
    before, (after, control) = pictures[0], pixels("corner", pictures[1])
    is_marked = [(each[:, :4, :4] > 180).all(axis=(1, 2, 3)) for each in (before, after, control)]
    assert (is_marked[1] & ~is_marked[0]).any()
    assert (is_marked[0] & ~is_marked[1]).any()
    assert (is_marked[2] == is_marked[0]).all()
    assert abs(after[:, -8:, -8:].mean(axis=(1, 2, 3)) - before[:, -8:, -8:].mean(axis=(1, 2, 3))).max() < 20


def test_edits_of_colour_resolution_and_shape(pictures):
    before, rows = pictures
    grey, lighter = pixels("grey", rows)
    assert (grey == grey[..., :1]).all()
    assert abs(lighter - before.astype(int)).mean() == pytest.approx(abs(grey - before.astype(int)).mean(), rel=0.15)
    recoloured, blurred, shuffled = (next(pixels(spec, rows)) for spec in ("recolor", "resample", "patches"))
    assert (recoloured.max(axis=3) == before.max(axis=3)).all()
    assert (recoloured.argmax(axis=3) != before.argmax(axis=3)).mean() > 0.5
    assert np.diff(blurred.astype(int), axis=1).std() < np.diff(before.astype(int), axis=1).std() / 2
    assert (np.sort(shuffled.reshape(8, -1)) == np.sort(before.reshape(8, -1))).all()
    assert (shuffled != before).mean() > 0.5


def test_a_grey_picture_cannot_be_made_grey():
    assert applied("grey", {"image": PictureFinder(()).picture(Image.linear_gradient("L"))}).rows == []


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("shout", "Unknown kind of edit 'shout'"),
        ("swap", "Write the edit `swap` as"),
        ("swap:alone", "nothing to put in place of 'alone'"),
        ("delete:@nowhere.txt", "nowhere.txt does not exist"),
        ("insert:x+at=middle", "Choose from 'start', 'end'"),
        ("typos+rate=2", "no option 'rate'"),
        ("typos+column=c", "'c' is not an input"),
        ("mismatch", "as in `mismatch:b`"),
        ("grey", "is for image input"),
        (len, "returned a int"),
    ],
)
def test_a_wrong_edit_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        applied(spec, {"a": "x", "b": "y"})


@pytest.mark.parametrize(
    ("shortcut", "edit"),
    [("only:a", "mismatch:b"), ("overlap", "reorder:b"), ("texture", "patches")],
)
def test_a_shortcut_and_its_edit_lead_to_each_other(shortcut, edit):
    assert edits_for(Shortcut.parse(shortcut), ["a", "b"]) == [Shortcut.parse(edit)]
    assert shortcut_for(Shortcut.parse(edit), ["a", "b"]) == Shortcut.parse(shortcut)


def test_several_words_of_a_shortcut_are_also_swapped():
    kinds = [[edit.kind for edit in edits_for(Shortcut.parse(each), ["a"])] for each in ("words:x,y", "words:x,X")]
    assert kinds == [["delete", "swap"], ["delete"]]


def test_a_change_is_marked_even_far_into_a_text():
    old, new = marked("word " * 900 + "a cat sat", "word " * 900 + "a dog sat")
    assert [[part.text for part in parts if part.is_changed] for parts in (old, new)] == [["cat"], ["dog"]]
    assert sum(len(part.text) for part in new) < 300
