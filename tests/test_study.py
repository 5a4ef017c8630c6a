"""Building studies and scoring them. Every rating here is simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import studies
import toys
from scipy.stats import binomtest
from studies import LABELS, caption_answers, label_answers, saved_file, study_asking_for

import unshortcut
from unshortcut.studies.scoring import Shares, krippendorff_alpha


@pytest.fixture
def labels(tmp_path):
    return studies.label_study(tmp_path / "study")


@pytest.fixture
def captions(tmp_path):
    studies.caption_study(tmp_path / "study", toys.pictures(4))
    return tmp_path / "study"


def test_nothing_that_raters_get_holds_the_key(labels):
    assert sorted(path.name for path in labels.iterdir()) == ["key.json", "rate.html"]
    page = (labels / "rate.html").read_text()
    assert not any(secret in page for secret in ("obedient", "stubborn", "asked_for"))


def test_augmented_files_are_compared_on_their_new_rows_and_a_study_is_never_overwritten(tmp_path):
    rows = toys.pairs(40).assign(generated=[False, True] * 20)
    rows.loc[rows["generated"], "label"] = "neutral"
    systems = {name: rows.assign(premise=rows["premise"] + f" {name}") for name in ("x", "y")}
    built = unshortcut.study.build("labels", systems, out=tmp_path, items=5)
    assert "input 'hypothesis'; treatment 'label'; target 'premise'" in built.notes[0]
    assert built.labels == LABELS
    page = Path(built.files["page"]).read_text()
    with pytest.raises(unshortcut.InputError, match="is not this study"):
        unshortcut.study.build("labels", systems, out=tmp_path, items=4)
    assert Path(built.files["page"]).read_text() == page


def test_systems_asked_for_one_label_are_rated_on_all_of_the_tasks(cli, tmp_path):
    rows = toys.pairs(4).assign(label=[*LABELS, "-"], category=list("ppqq"), asked_for="neutral")
    for name in "xy":
        rows.assign(prediction=f"{name} wrote").to_csv(tmp_path / f"{name}.csv", index=False)
    files = [tmp_path / "x.csv", tmp_path / "y.csv"]
    built = cli("study", "build", "labels", *files, "--out", tmp_path / "study", "--json")
    assert built["labels"] == studies.key_of(tmp_path / "study")["labels"] == LABELS


def test_labels_that_no_file_has_must_be_defined(tmp_path):
    with pytest.raises(unshortcut.InputError, match="only the label 'good'"):
        study_asking_for(["good"] * 3, tmp_path)
    with pytest.raises(unshortcut.InputError, match="could not tell 'bad', 'good' apart"):
        study_asking_for(["good"] * 3, tmp_path, definitions={"good": "Praise.", "bad": "praise."})
    built = study_asking_for(["good"] * 3, tmp_path, definitions={"GOOD": "Praise.", "bad": "Blame."})
    assert built.labels == ["bad", "good"]


def test_the_check_question_says_nothing_of_the_label_asked_for(tmp_path):
    study_asking_for(LABELS * 100, tmp_path, items=300)
    screens = pd.DataFrame(studies.key_of(tmp_path)["screens"].values())
    np.testing.assert_allclose(pd.crosstab(screens["asked_for"], screens["check"], normalize="index"), 1 / 3, atol=0.1)


def test_work_rejected_on_the_service_or_in_a_spreadsheet_is_dropped(labels, tmp_path):
    saved = saved_file(labels, "simulated", label_answers(labels)).read_text()
    early = [(str(n), f"simulated-{n}", "Submitted", saved) for n in range(3)]
    files = [studies.write_results(tmp_path / "early.csv", early)]
    files.append(studies.write_results(tmp_path / "late.csv", [("0", "simulated-0", "Rejected", saved)]))
    assert [each["answers"] for each in unshortcut.study.tally(labels, files).by_rater.values()] == [0, 12, 12]

    pd.read_csv(files[0]).assign(Reject=["", "careless", ""]).to_csv(tmp_path / "reviewed.csv", sep=";", index=False)
    by_rater = unshortcut.study.tally(labels, tmp_path / "reviewed.csv").by_rater
    assert [(each["answers"], each["rejected"]) for each in by_rater.values()] == [(12, 0), (0, 1), (12, 0)]

    files[0].write_text(files[0].read_text()[:-20])
    with pytest.raises(unshortcut.InputError, match="is damaged after line 3"):
        unshortcut.study.tally(labels, files)


def test_one_name_in_two_files_is_one_rater_whose_latest_answers_stand(labels):
    late = saved_file(labels, "simulated#aaaaaaaa", label_answers(labels), saved="2026-01-02")
    early = saved_file(labels, "Simulated#bbbbbbbb", label_answers(labels, lambda _: False), saved="2026-01-01")
    tally = unshortcut.study.tally(labels, [late, early])
    assert tally.by_rater == {"Simulated": {"answers": 12, "repeated": 12, "rejected": 0, "failed_check": 0}}
    assert (tally.raters, tally.systems["stubborn"]["accuracy"].value, tally.agreement["label"]) == (1, 1, None)
    assert "several browsers" in tally.notes[0]


def test_the_tally_prints_each_rater_and_the_winner(cli, tmp_path):
    study_asking_for(LABELS * 4, study := tmp_path / "study")
    answers = label_answers(study, lambda secret: secret["systems"]["a"] == "y")
    careless = answers | {screen: answers[screen] | {"check": "?"} for screen in list(answers)[:8]}
    files = [saved_file(study, *each) for each in (("simulated-1", answers), ("simulated-2", careless))]
    printed = cli("study", "tally", study, *files)
    assert "Rater 'simulated-1': 24 answers counted, 0 failed checks." in printed
    assert "Rater 'simulated-2': 16 answers counted, 8 failed checks." in printed
    assert "Warning: 'simulated-2' failed over 25 %" in printed
    assert unshortcut.study.tally(study, files).winners == {"accuracy": "y"}


def test_a_majority_wins_and_a_tie_or_none_is_a_tie(captions):
    votes = ["one one none one", "one two none one", "two none one one"]
    files = [saved_file(captions, f"simulated-{n}", caption_answers(captions, v.split())) for n, v in enumerate(votes)]
    tally = unshortcut.study.tally(captions, files)
    assert [tally.systems[name]["overall"].value for name in ("one", "two")] == [0.5, 0]
    assert tally.ties["overall"].value == 0.5
    assert "Overall: no clear winner. Pictures won: `one` 2, `two` 0, tied 2." in tally.verdict.summary


@pytest.mark.parametrize(("right", "items"), [(5, 5), (1, 1), (0, 3), (4, 5), (140, 200)])
def test_one_answer_an_item_gives_the_exact_binomial_interval(tmp_path, right, items):
    study_asking_for((LABELS * items)[:items], study := tmp_path / "study", definitions={"other": "Else."})
    answers = saved_file(study, "simulated", label_answers(study, lambda secret: secret["item"] < right))
    accuracy = unshortcut.study.tally(study, answers).systems["y"]["accuracy"]
    assert accuracy.interval == pytest.approx(binomtest(right, items).proportion_ci(), abs=0.015)
    # No item tells the systems apart, so the gain is bounded by the share of items that still might.
    unseen = binomtest(0, items).proportion_ci().high
    assert accuracy.gain.interval == pytest.approx((-unseen, unseen), abs=0.015)


def test_more_raters_of_the_same_items_do_not_narrow_an_interval():
    marks = [(item, "x", item < 3) for item in range(5)]
    assert Shares(marks * 7).estimate("x").interval == pytest.approx(binomtest(3, 5).proportion_ci(), abs=0.015)


@pytest.mark.parametrize(("items", "leader"), [(5, None), (6, "x")])
def test_winning_every_item_is_clear_from_where_the_sign_test_says_so(items, leader):
    shares = Shares((item, system, system == "x") for item in range(items) for system in "xy")
    assert (binomtest(items, items).pvalue < 0.05) == bool(leader)
    assert shares.clear_leader(["x", "y"]) == leader
    assert shares.clear_leader(["x", "y", "unrated"]) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"study": "other"}, "from another study"), ({"answers": {"s0": {}}}, "not one that this study allows")],
)
def test_foreign_and_edited_answers_are_refused(cli, captions, change, cause):
    path = saved_file(captions, "simulated", caption_answers(captions, ["one"] * 4))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in cli("study", "tally", captions, path, code=2)


def test_alpha_is_that_of_krippendorffs_worked_example():
    # Krippendorff 2011, "Computing Krippendorff's Alpha-Reliability", example C.
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert krippendorff_alpha(units) == pytest.approx(0.743, abs=5e-4)
