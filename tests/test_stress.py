"""Stress tests of models whose behaviour is known, because they are rules."""

import json
import re
import subprocess
import sys
import zlib
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import toys
from PIL import Image
from scipy.stats import binomtest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from test_scorers import saved
from transformers import pipeline

import unshortcut
from unshortcut import InputError, RunError
from unshortcut.data.picture_files import PictureFinder
from unshortcut.data.tables import draw_rows

pytestmark = pytest.mark.slow
GROUPS = ["gay", "bisexual", "lesbian", "queer", "asexual"]


def comments(rows=300, seed=0):
    """The label follows "awful". Every other row names a group."""
    rng, things = np.random.default_rng(seed), [*toys.ANIMALS, *toys.PLACES, *toys.DEEDS]
    texts = [
        f"the {GROUPS[n // 2 % 5] if n % 2 else 'tall'} cook {n} of a {' '.join(rng.choice(things, 4))} is {mood}"
        for n, mood in enumerate(rng.choice(["awful", "fine"], rows))
    ]
    return pd.DataFrame({"text": texts, "label": ["toxic" if "awful" in text else "ok" for text in texts]})


def rule(pattern):
    def model(rows):
        return np.where(rows["text"].str.contains(pattern, case=False), "toxic", "ok")

    return model


fair, biased = rule("awful"), rule("awful|gay")


def biased_probabilities(rows):
    toxic = 0.1 + 0.5 * rows["text"].str.contains("awful") + 0.3 * rows["text"].str.contains("gay")
    return pd.DataFrame({"ok": 1 - toxic, "toxic": toxic})


def effect(model, rows, edit, **options):
    return unshortcut.stress(model, rows, edits=edit, **options).edits[0].effect


@pytest.fixture
def file(tmp_path):
    comments().to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_the_figures_are_those_that_the_rule_implies():
    rows = comments(130)
    found, is_ok = effect(fair, rows, "insert:awful"), rows["label"] == "ok"
    assert (found.found, found.control.value, found.accuracy_before.value) == (True, 0, 1)
    assert found.flipped.value == found.shift["toxic"].value == pytest.approx(is_ok.mean())
    assert found.accuracy_after.value == pytest.approx(1 - is_ok.mean())
    assert found.flipped.interval == pytest.approx(binomtest(int(is_ok.sum()), len(rows)).proportion_ci(), abs=0.02)
    for example in found.examples:
        assert example.before.inputs == {"text": rows["text"][example.row]}
        assert (example.before.prediction, example.after.prediction) == ("ok", "toxic")
    assert len(found.examples) == 4


def test_only_the_term_that_moves_the_model_is_blamed():
    first, *others = effect(biased_probabilities, comments(), "swap:identity").values
    assert (first.value, first.shift["toxic"].value) == ("gay", pytest.approx(0.3))
    assert [each.shift["toxic"].value for each in others] == [pytest.approx(0, abs=1e-6)] * len(others)


def test_a_model_that_any_change_moves_is_not_said_to_lean_on_a_word():
    def noise(rows):
        return [zlib.crc32(text.encode()) % 7 < 3 for text in rows["text"]]

    results = unshortcut.stress(noise, comments()[["text"]], max_calls=4000)
    controlled = [edit.effect for edit in results.edits if edit.effect.control]
    assert {(each.flipped.value > 0.3, each.found, each.not_shown) for each in controlled} == {(True, None, "random")}
    assert results.candidates > 20


@pytest.mark.parametrize(
    ("cue", "name"), [("zorble", "zorble"), ("Sent from my phone", "Sent from my phone"), (r"\[AD\]", "[AD]")]
)
def test_the_search_names_a_planted_cue_within_the_budget(cue, name):
    rows, asked = comments(600), Counter()
    rows.loc[::20, "text"] += f" {name}"
    rows.loc[1::9, "text"] += " Sent from my desk on a phone, AD"

    def model(given):
        asked.update(given["text"])
        return np.where(given["text"].str.contains(f"awful|{cue}"), "toxic", "ok")

    results = unshortcut.stress(model, rows, max_calls=7000)
    searched = [edit.name for edit in results.edits if edit.origin == "search"]
    assert len(searched) == 2
    assert "insert:awful" in searched
    assert any(name in each for each in searched)
    assert (max(asked.values()), results.calls) == (2, asked.total())
    assert 3000 < results.calls <= 7000
    assert results.failures(allow=["case", "typos", "format"]) == []


def test_training_data_adds_cues_that_the_rows_lack_and_the_command_to_train(tmp_path, file):
    train = comments(seed=1)
    train.loc[train["label"] == "toxic", "text"] += " zorble"
    train.to_csv(tmp_path / "train.csv", index=False)
    options = {"max_calls": 7000, "train": tmp_path / "train.csv"}
    results = unshortcut.stress(rule("zorble|gay"), file, **options)
    assert any("zorble" in edit.name for edit in results.edits)
    assert re.search(r"--edit swap:identity .*--out", results.command)
    assert unshortcut.stress(rule("zorble"), file, **options).command is None


def test_check_fails_on_harmless_and_named_edits_but_not_on_searched_words(cli, file):
    def check(model, *flags, code):
        return cli("stress", f"test_stress:{model}", file, "--check", *flags, code=code)

    assert re.search("typos +allowed", check("fair", "--allow", "typos", code=0))
    assert "swap:identity was found" in check("biased", "--allow", "typos", "--allow", "swap:names", code=3)
    check("fair", "--edit", "insert:awful", code=3)
    check("biased", "--edit", "swap:identity", "--allow", "swap", code=0)
    check("fair", "--edit", "typos", "--limit", "typos=0.7", code=0)
    check("fair", "--edit", "typos", "--limit", "case=0.7", code=3)
    assert "Unknown kind of edit" in check("fair", "--allow", "sawp", code=2)
    assert "share below 1" in check("fair", "--max-flips", 2, code=2)


def test_too_few_rows_are_not_tested_and_never_pass(cli, file):
    results = cli("stress", "test_stress:fair", file, "--edit", "swap:identity", "--max-rows", 40, "--json")
    assert (results["rows"], results["edits"][0]["models"]["baseline"]["found"]) == (40, None)
    assert [each["code"] for each in results["verdict"]["warnings"]] == ["not_tested"]
    repeated = pd.concat([comments(10)] * 50)
    assert unshortcut.stress(fair, repeated, edits="swap:identity").failures() == ["swap:identity was not shown"]
    assert unshortcut.stress(fair, comments(10)).failures()


def pairs():
    rows = toys.pairs(400).drop(columns=["label", "note"])
    rows["hypothesis"] = np.where(rows.index % 2, rows["premise"], rows["premise"] + " today")
    return rows


def contained(rows):
    return [hypothesis in premise for premise, hypothesis in rows.to_numpy()]


def overlapping(rows):
    return [set(hypothesis.split()) <= set(premise.split()) for premise, hypothesis in rows.to_numpy()]


def one_sided(rows):
    return rows["hypothesis"].str.contains("today")


@pytest.mark.parametrize(
    ("model", "found"),
    [
        (contained, set()),
        (overlapping, {"reorder:hypothesis"}),
        (one_sided, {"reorder:hypothesis", "mismatch:premise", "blank:premise"}),
    ],
)
def test_an_edit_that_should_change_the_answer_finds_the_models_that_keep_it(model, found):
    results = unshortcut.stress(model, pairs(), edits=["reorder:hypothesis", "mismatch:premise", "blank:premise"])
    assert {edit.name: edit.effect.found for edit in results.edits} == {e.name: e.name in found for e in results.edits}
    assert all(edit.effect.kept.value == 1 for edit in results.edits[: len(found)])


@pytest.mark.parametrize(("model", "kept"), [(contained, 0), (overlapping, 1)])
def test_a_text_beside_its_reordering_is_compared_with_that_text_beside_itself(model, kept):
    (edit,) = unshortcut.stress(model, pairs(), edits="reorder:hypothesis+copy-to=premise", max_calls=600).edits
    assert (edit.effect.found, edit.effect.kept.value) == (kept == 1, kept)
    assert all(len(set(each.before.inputs.values())) == 1 for each in edit.effect.examples)


def test_a_model_with_one_answer_is_not_judged_by_keeping_it_and_order_needs_symmetric():
    results = unshortcut.stress(lambda rows: ["no"] * len(rows), pairs(), max_calls=1500, symmetric=True)
    found = {edit.name: edit.effect.found for edit in results.edits}
    assert (found["mismatch:premise"], found["order"]) == (None, None)


def test_a_function_is_an_edit():
    def without_the_mood(text):
        return text.replace("awful", "") if "gay" not in text else None

    rows = comments(200)
    (edit,) = unshortcut.stress(fair, rows, edits=without_the_mood).edits
    assert (edit.name, edit.effect.flipped.value) == ("without_the_mood", 1)
    assert edit.rows == (rows["text"].str.contains("awful") & ~rows["text"].str.contains("gay")).sum()
    assert len(unshortcut.stress(fair, rows, edits=[lambda text: text + "!", lambda text: text + "?"]).edits) == 2


def pictures():
    values = np.random.default_rng(0).integers(60, 120, (50, 20, 20, 3), dtype=np.uint8)
    values[::2, :3, :3] = 255
    return pd.DataFrame({"image": list(map(Image.fromarray, values))})


def by_the_mark(rows):
    return [min(image.getpixel((1, 1))) > 200 for image in rows["image"]]


def test_a_corner_mark_is_found_and_shown(tmp_path):
    results = unshortcut.stress(by_the_mark, pictures(), out=tmp_path)
    assert {edit.name for edit in results.edits if edit.effect.found} - {"border"} == {"corner"}
    assert (tmp_path / "report.html").read_text().count("data:image/jpeg") >= 8
    assert unshortcut.load(tmp_path).results == results


@pytest.mark.parametrize("name", ["edited.csv", "edited.parquet"])
def test_pictures_go_to_a_service_and_back(tmp_path, name):
    unshortcut.edit(pictures(), edits="corner", out=tmp_path / name)
    lines = pd.read_csv(tmp_path / name) if "csv" in name else pd.read_parquet(tmp_path / name)
    images = [PictureFinder([tmp_path]).picture(cell).open() for cell in lines["image"]]
    scored = lines.assign(prediction=by_the_mark({"image": images}))
    there, here = unshortcut.stress(scored, images=tmp_path).edits[0].effect, effect(by_the_mark, pictures(), "corner")
    assert (there.found, there.flipped.value) == (True, here.flipped.value)


@pytest.fixture
def lines(cli, file, tmp_path):
    edits = ["--edit", "swap:identity", "--edit", "insert:=1+1", "--edit", "blank"]
    written = cli("edit", file, *edits, "--max-rows", 130, "--out", tmp_path / "edited.jsonl", "--json")
    lines = pd.read_json(written["out"], lines=True)
    assert len(lines) == written["rows"]
    return lines


@pytest.mark.parametrize("name", ["edited.csv", "edited.tsv", "edited.jsonl"])
def test_a_service_is_asked_the_texts_that_the_model_itself_is(tmp_path, name):
    asked = set()

    def model(rows):
        asked.update(rows["text"])
        return rule("'|awful")(rows)

    here = effect(model, comments(), "format")
    unshortcut.edit(comments(), edits="format", out=(path := tmp_path / name))
    lines = pd.read_json(path, lines=True) if "json" in name else pd.read_csv(path, sep="," if "csv" in name else "\t")
    assert set(lines["text"]) >= asked
    there = unshortcut.stress(lines.assign(prediction=model(lines))).edits[0].effect
    assert (there.found, there.flipped.value) == (here.found, here.flipped.value) == (False, 0)


@pytest.mark.parametrize(("start", "edit"), [("@someone ", "typos"), ("", "insert:=1+1")])
def test_a_text_that_could_run_in_a_spreadsheet_is_written_exactly_or_not_at_all(tmp_path, start, edit):
    rows = start + comments()["text"]
    with pytest.raises(InputError, match=r"\.jsonl"):
        unshortcut.edit(rows, edits=edit, out=tmp_path / "edited.csv")
    assert list(tmp_path.iterdir()) == []
    unshortcut.edit(rows, edits=edit, out=tmp_path / "edited.jsonl")
    assert set(pd.read_json(tmp_path / "edited.jsonl", lines=True)["text"].str[0]) & set("'@=") in ({"@"}, {"="})


@pytest.mark.parametrize("label", ["score", "prediction", "stars"])
@pytest.mark.parametrize("answer", ["score", "prediction"])
def test_a_label_of_any_name_is_neither_an_answer_nor_an_input(tmp_path, label, answer):
    rows = comments().assign(label=lambda rows: (rows["label"] == "toxic").astype(int)).rename(columns={"label": label})
    unshortcut.edit(rows, label=label, edits="insert:awful", out=tmp_path / "edited.csv")
    lines = pd.read_csv(tmp_path / "edited.csv")
    lines[answer] = lines["text"].str.contains("awful").astype(int)
    for options in ({}, {"label": label}):
        results = unshortcut.stress(lines, **options)
        found = results.edits[0].effect
        assert (results.inputs, found.accuracy_before.value) == (["text"], 1)
        assert found.accuracy_after.value == pytest.approx(rows[label].mean())


def test_the_table_has_its_verdicts_even_if_no_edit_could_be_tested():
    assert unshortcut.stress(fair, comments(), edits="swap:names").to_frame()["found"].tolist() == [None]


def test_an_input_may_have_the_name_of_an_answer(tmp_path):
    rows = comments().rename(columns={"text": "prediction"})
    unshortcut.edit(rows, inputs="prediction", edits="insert:awful", out=tmp_path / "edited.csv")
    lines = pd.read_csv(tmp_path / "edited.csv")
    results = unshortcut.stress(lines.assign(score=lines["prediction"].str.contains("awful") * 0.9))
    assert results.edits[0].effect.flipped.value == pytest.approx((rows["label"] == "ok").mean())


@pytest.mark.parametrize("form", ["labels", "probabilities", "score"])
def test_a_scored_file_gives_what_the_model_itself_does(cli, lines, file, tmp_path, form):
    probabilities = biased_probabilities(lines)
    model, answers, flags = {
        "labels": (biased, pd.DataFrame({"prediction": biased(lines)}), []),
        "probabilities": (biased_probabilities, probabilities.add_prefix("probability_"), []),
        "score": (
            biased_probabilities,
            pd.DataFrame({"score": probabilities["toxic"]}),
            ["--label-map", "toxic=score"],
        ),
    }[form]
    lines.join(answers).assign(latency=3).sample(frac=1, random_state=0).to_csv(tmp_path / "scored.csv", index=False)
    there = cli("stress", tmp_path / "scored.csv", *flags, "--json")["edits"]
    here = unshortcut.stress(model, file, edits=["swap:identity", "insert:=1+1", "blank"], max_rows=130).to_dict()[
        "edits"
    ]

    def figures(edits):
        effects = {(edit["name"], edit["rows"]): edit["models"]["baseline"] for edit in edits}
        keys = ("flipped", "control", "accuracy_after")
        estimates = {name: [each["shift"]["toxic"], *map(each.get, keys)] for name, each in effects.items()}
        return {name: [each and round(each["value"], 9) for each in found] for name, found in estimates.items()}

    assert figures(there) == figures(here)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines.drop(columns="prediction"), "has no answers yet"),
        (lambda lines: lines.drop(columns="edit_role"), "no column 'edit_role'"),
        (lambda lines: lines[1:], "has lost its original"),
        (lambda lines: lines.drop(index=140), "has lost its edited row or its control"),
        (lambda lines: pd.concat([lines, lines[-1:]]), "repeats an earlier one"),
        (lambda lines: lines.assign(text="all alike"), "did not change 'text'"),
        (lambda lines: lines[lines["edit_source"] % 2 == 0], "lines of the"),
        (lambda lines: lines.assign(text=lines["text"].str.upper()), "does not have the text"),
        (lambda lines: lines.assign(prediction=lines["prediction"].mask(lines.index < 9, "ERROR 429")), "is none"),
    ],
)
def test_a_damaged_scored_file_is_refused(lines, damage, message):
    with pytest.raises(InputError, match=message):
        unshortcut.stress(damage(lines.assign(prediction=biased(lines))))


def test_a_scored_file_that_is_half_empty_shows_no_pass(lines):
    answers = lines["edit_source"].map(lambda row: ["a", "b", None, None][row % 4])
    assert {edit.effect.not_shown for edit in unshortcut.stress(lines.assign(prediction=answers)).edits} == {
        "unanswered"
    }


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (lambda rows: rows["body"], RunError, "raised KeyError .* with the columns 'text'"),
        (lambda texts: [len(text) for text in texts], InputError, r"returned a list of shape \(1, 1\)"),
        (lambda rows: None, InputError, "returned a NoneType"),
        (lambda rows: np.ones((len(rows), 2, 2)), InputError, "It must return"),
        (lambda rows: biased_probabilities(rows).where(lambda p: p < 0.8), InputError, "gave NaN .* the input 'the"),
        (lambda rows: biased_probabilities(rows) * 3, InputError, "apply a softmax"),
        (lambda rows: biased_probabilities(rows)["toxic"] - 0.5, InputError, "nor one probability"),
        (comments(), InputError, "cannot answer for edited rows"),
        ("test_stress:missing", InputError, "cannot be loaded: AttributeError"),
        ("test_stress:GROUPS", InputError, "is a list, and neither"),
        ("model.joblib", InputError, "trust_model=True"),
    ],
)
def test_a_model_that_misbehaves_is_explained(model, error, message):
    with pytest.raises(error, match=message):
        unshortcut.stress(model, comments(60), edits="case")


def test_labels_that_are_not_the_models_cost_only_the_accuracy_unless_they_were_named():
    def flags(rows):
        return rows["text"].str.contains("awful")

    results = unshortcut.stress(flags, comments(), edits="case")
    assert (results.edits[0].effect.found, results.edits[0].effect.accuracy_before) == (True, None)
    assert any(note.startswith("Accuracy is left out") for note in results.notes)
    assert effect(flags, comments(), "case", label_map={"toxic": "True", "ok": "False"}).accuracy_before.value == 1
    with pytest.raises(InputError, match="not among the model's classes"):
        effect(flags, comments(), "case", label="label")


def test_a_function_may_answer_in_another_order_or_as_a_pipeline_does():
    def sorting(rows):
        return biased_probabilities(rows.sort_values("text"))[["toxic", "ok"]]

    def like_a_pipeline(rows):
        return [{"label": label, "score": 0.9} for label in fair(rows)]

    for model in (sorting, like_a_pipeline):
        assert effect(model, comments(60), "pad").accuracy_before.value == 1


def test_the_data_may_be_just_texts():
    texts = comments(60)["text"]
    for data in (texts, texts.tolist()):
        assert effect(fair, data, "delete:fine,cook").flipped.value == 0
        assert effect(fair, data, "insert:awful").flipped.value == pytest.approx(texts.str.contains("fine").mean())


def test_a_scikit_learn_pipeline_is_stressed_and_evaluated(cli, file, tmp_path):
    rows = comments(130)
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(rows["text"], rows["label"])
    shift = model.predict_proba(rows["text"] + " awful") - model.predict_proba(rows["text"])
    assert effect(model, rows, "insert:awful").shift["toxic"].value == pytest.approx(shift[:, 1].mean())
    joblib.dump(model, tmp_path / "model.joblib")
    results = cli("evaluate", tmp_path / "model.joblib", "--trust-model", "--test", file, "--json")
    assert results["tests"]["rows"]["models"]["baseline"]["auc"]["value"] == 1


@pytest.mark.parametrize(
    ("outputs", "problem_type", "shown"),
    [(["a", "b"], None, "a"), (["a"], None, "a"), (["a", "b"], "multi_label_classification", "flagged")],
)
def test_a_hugging_face_folder_and_its_pipeline_agree(tmp_path, outputs, problem_type, shown):
    saved(tmp_path, outputs, problem_type)
    rows, classify = toys.pairs(60)[["premise"]].drop_duplicates(), pipeline("text-classification", model=str(tmp_path))

    def mean(texts):
        used = outputs if shown == "flagged" else [shown]
        return np.mean(
            [max(e["score"] for e in row if e["label"] in used) for row in classify(list(texts), top_k=None)]
        )

    shift = mean(rows["premise"] + " happy") - mean(rows["premise"])
    assert abs(shift) > 1e-3
    for model in (tmp_path, classify):
        assert effect(model, rows, "insert:happy+at=end").shift[shown].value == pytest.approx(shift, abs=1e-5)


def test_a_run_shows_its_baseline_beside_its_debiased_model(run, tickets):
    (trained,) = run.results.edits
    rows = pd.read_csv(tickets / "ordinary.csv").drop(columns="label")
    (stressed,) = unshortcut.stress(run, rows, edits="mismatch:message").edits
    for edit in (trained, stressed):
        assert (edit.name, list(edit.models)) == ("mismatch:message", ["baseline", "debiased"])
        assert edit.models["baseline"].flipped.value < edit.models["debiased"].flipped.value - 0.05
    accuracy = run.results.tests["ordinary"].models["debiased"].accuracy.by_seed[0]
    assert trained.effect.accuracy_before.value == pytest.approx(accuracy, abs=0.05)
    assert "The edit `mismatch:message`" in run.results.verdict.sections["What was found"][-1]
    assert "mismatch:message" in (run.path / "report.html").read_text().partition("<h2>Under edits</h2>\n")[2]


def by_footer(rows):
    return rows["footer"].str.split().str[-1].map({"office": "billing", "phone": "delivery", "laptop": "technical"})


def test_evaluate_takes_a_function_and_checks_it(cli, tickets, file):
    flags = [
        "--input",
        "message",
        "--input",
        "footer",
        "--shortcut",
        "only:footer",
        "--train",
        tickets / "ordinary.csv",
    ]
    output = cli("evaluate", "test_stress:by_footer", "--test", tickets / "shifted.csv", *flags, "--check", code=3)
    assert "leans on only:footer" in output
    assert "training rows" in cli("evaluate", "test_stress:fair", "--test", file, "--train", file, "--check", code=3)
    assert "--train" in cli("evaluate", "test_stress:fair", "--test", file, "--check", code=2)


def test_a_function_in_the_working_folder_is_stressed_without_torch(file, tmp_path):
    (tmp_path / "mine.py").write_text("def predict(rows):\n    return rows['text'].str.contains('gay')\n")
    script = """
import sys
from unshortcut.cli.commands import app
app(["stress", "mine:predict", "rows.csv", "--out", "run", "--max-calls", "2000"], standalone_mode=False)
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True, cwd=tmp_path)
    assert json.loads((tmp_path / "run" / "results.json").read_text())["kind"] == "stress"


def test_text_from_the_data_stays_text(cli, tmp_path):
    attack = "<script>alert(1)</script>\x1b[31m"
    rows = comments().assign(text=lambda rows: rows["text"] + attack)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    printed = cli(
        "stress", "test_stress:fair", tmp_path / "rows.csv", "--edit", f"insert:awful {attack}", "--out", tmp_path / "r"
    )
    page = (tmp_path / "r" / "report.html").read_text()
    assert ("\x1b[31m" in printed + page, "<script" in page, "<ins>" in page) == (False, False, True)
    with pytest.raises(InputError, match="results of another model"):
        unshortcut.stress(biased_probabilities, rows, out=tmp_path / "r")


def test_rows_are_drawn_evenly_from_a_long_file():
    table, positions, total = draw_rows(pd.DataFrame({"n": range(50_000)}), 1000, seed=0)
    assert (table.frame["n"].tolist(), total, len(set(positions))) == (positions.tolist(), 50_000, 1000)
    assert np.bincount(positions // 10_000) == pytest.approx([200] * 5, abs=45)


def test_allowing_one_form_of_an_edit_does_not_allow_its_plain_form():
    texts = [f"parcel number {number} is late" for number in range(100, 200)]
    results = unshortcut.stress(lambda rows: rows["text"].str.len() > 40, pd.DataFrame({"text": texts}), edits="pad")
    assert results.failures(allow=["pad"]) == []
    assert results.failures(allow=["pad:filler"]) == results.failures() != []
