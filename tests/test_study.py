"""Studies, clicked through in a real browser. Every rating here is simulated."""

import json
from pathlib import Path

import pandas as pd
import pytest
import toys

import unshortcut
from unshortcut.rating.design import COMPARISONS
from unshortcut.rating.scoring import krippendorff_alpha

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\">${x}"
LABELS = sorted(toys.ENDINGS)


@pytest.fixture
def labels(cli, tmp_path):
    """System `obedient` writes what was asked for, and `stubborn` always an entailment. They tie on the first row."""
    rows = toys.pairs(7).assign(premise=lambda rows: rows["premise"] + rows["note"].map(" {}".format) + HOSTILE)
    rows = rows.assign(asked_for=(LABELS * 3)[:7])
    obedient = "it " + rows["asked_for"].map(toys.ENDINGS)
    rows.assign(prediction=obedient).to_csv(tmp_path / "a.csv", index=False)
    rows.assign(prediction=[obedient[0].upper(), *["one is here"] * 6]).to_csv(tmp_path / "b.csv", index=False)
    systems = [f"obedient={tmp_path / 'a.csv'}", f"stubborn={tmp_path / 'b.csv'}"]
    built = cli("study", "build", "labels", *systems, "--out", tmp_path / "study", "--json")
    assert (built["items"], built["screens"]) == (6, 12)
    return tmp_path / "study"


@pytest.fixture
def captions(tmp_path):
    rows = toys.pictures(4)
    systems = {name: rows[["image_id"]].assign(caption=f"a {text}") for name, text in (("one", "cat"), ("two", "dog"))}
    unshortcut.study.build("captions", systems, images=rows, out=tmp_path / "study")
    return tmp_path / "study"


def begin(browser, study, rater):
    page = browser.new_context(viewport={"width": 360, "height": 740}).new_page()
    page.goto((study / "rate.html").as_uri())
    page.fill("#name", rater)
    page.keyboard.press("Enter")
    return page


def answer_label(page, *, careless=False):
    first, second = page.locator(".text bdi").all_inner_texts()
    page.keyboard.press(str(1 + next(at for at, label in enumerate(LABELS) if second.endswith(toys.ENDINGS[label]))))
    words = page.locator("fieldset:last-child bdi").all_inner_texts()
    page.keyboard.press(str(1 + next(at for at, word in enumerate(words) if (word in first) != careless)))
    return first + second


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def test_a_label_study_from_the_keyboard_to_the_tally(browser, cli, labels, tmp_path):
    orders, files = [], []
    for rater in ("simulated-1", "simulated-2"):
        page, order = begin(browser, labels, rater), []
        page.keyboard.press("Enter")
        assert page.is_visible("#unanswered")
        for number in range(12):
            order.append(answer_label(page, careless=rater == "simulated-2" and number == 0))
            if number == 5:
                page.reload()
                assert "6 of 12 answered" in page.inner_text("#status")
            page.keyboard.press("Enter")
        assert (page.is_visible("#done"), page.title()) == (True, "Rating study")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        orders.append(order)
        files.append(save(page, tmp_path / f"{rater}.json"))

    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1])
    assert all(HOSTILE in each for each in orders[0])
    tally = cli("study", "tally", labels, *files, files[0], "--json")
    assert (tally["raters"], tally["answers"]) == (2, 23)
    assert tally["dropped"] == {"repeated": 12, "rejected": 0, "failed_check": 1}
    assert (tally["systems"]["obedient"]["accuracy"]["value"], tally["agreement"]["label"]) == (1, 1)
    assert cli("study", "tally", labels, files[0], "--json")["systems"]["stubborn"]["accuracy"]["value"] == 1 / 3


def test_nothing_that_raters_get_holds_the_key(labels):
    for name in ("rate.html", "mturk.html", "mturk.csv"):
        assert not any(secret in (labels / name).read_text() for secret in ("obedient", "stubborn", "asked_for"))


def test_mechanical_turks_template_and_results(browser, labels, tmp_path):
    page, results = browser.new_page(), []
    for row in pd.read_csv(labels / "mturk.csv").itertuples():
        template = (labels / "mturk.html").read_text()
        assert template.count("${") == 1
        page.goto("about:blank")
        page.set_content(f"<form>{template.replace('${content}', row.content)}</form>")
        assert not page.evaluate("document.forms[0].checkValidity()")
        answer_label(page)
        saved = page.evaluate("new FormData(document.forms[0]).get('saved')")
        results += [("simulated-1", "Approved", saved), ("simulated-2", "Rejected", saved)]
    pd.DataFrame(results, columns=["WorkerId", "AssignmentStatus", "Answer.saved"]).to_csv(tmp_path / "results.csv")
    tally = unshortcut.study.tally(labels, tmp_path / "results.csv")
    assert (tally.answers, tally.dropped["rejected"], tally.systems["obedient"]["accuracy"].value) == (12, 12, 1)


def test_a_caption_study_by_mouse_credits_the_text_wherever_it_stands(browser, captions, tmp_path):
    firsts, files = set(), []
    for number in range(4):
        page = begin(browser, captions, f"simulated-{number}")
        for _ in range(4):
            assert page.evaluate("document.querySelector('.picture img').decode().then(() => true)")
            firsts.add(page.locator("legend").first.inner_text())
            for text, accurate in (("a cat", "no"), ("a dog", "yes")):
                page.locator("fieldset", has_text=f"“{text}”").get_by_text(accurate).click()
            for name, best in zip(COMPARISONS.values(), ["a dog", "a cat", "none", "a dog"], strict=True):
                page.locator("fieldset", has_text=name).get_by_text(best).click()
            page.click("#next")
        files.append(save(page, tmp_path / f"{number}.json"))
    tally = unshortcut.study.tally(captions, files)
    assert len(firsts) == 2
    assert tally.to_frame().to_numpy().tolist() == [[0, 0, 1, 0, 0], [1, 1, 0, 0, 1]]
    assert tally.ties["information"].value == 1


def simulated(study, rater, votes):
    key, answers = json.loads((study / "key.json").read_text()), {}
    for (screen, secret), vote in zip(key["screens"].items(), votes, strict=True):
        letter = {system: letter for letter, system in secret["systems"].items()}.get(vote, "none")
        answers[screen] = {"accurate_a": "yes", "accurate_b": "no", **dict.fromkeys(COMPARISONS, letter)}
    path = study.parent / f"{rater}.json"
    path.write_text(json.dumps({"study": key["study"], "rater": f"simulated-{rater}", "answers": answers}))
    return path


def test_a_majority_wins_and_a_tie_or_none_is_a_tie(captions):
    votes = ["one one none one", "one two none one", "two none one one"]
    tally = unshortcut.study.tally(captions, [simulated(captions, *each) for each in enumerate(map(str.split, votes))])
    assert [tally.systems[name]["overall"].value for name in ("one", "two")] == [0.5, 0]
    assert tally.ties["overall"].value == 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"study": "other"}, "from another study"), ({"answers": {"s0": {}}}, "not one that this study allows")],
)
def test_foreign_and_edited_answers_are_refused(cli, captions, change, cause):
    path = simulated(captions, 0, ["one"] * 4)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in cli("study", "tally", captions, path, code=2)


def test_augmented_files_are_compared_on_their_new_rows_and_a_study_is_never_overwritten(tmp_path):
    rows = toys.pairs(40).assign(generated=[False, True] * 20)
    systems = {name: rows.assign(premise=rows["premise"] + f" {name}") for name in ("x", "y")}
    built = unshortcut.study.build("labels", systems, out=tmp_path, items=5)
    assert "input 'hypothesis'; treatment 'label'; target 'premise'" in built.notes[0]
    page = Path(built.files["page"]).read_text()
    with pytest.raises(unshortcut.InputError, match="is not this study"):
        unshortcut.study.build("labels", systems, out=tmp_path, items=6)
    assert Path(built.files["page"]).read_text() == page


def test_alpha_is_that_of_krippendorffs_worked_example():
    # Krippendorff 2011, "Computing Krippendorff's Alpha-Reliability", example C.
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert krippendorff_alpha(units) == pytest.approx(0.743, abs=5e-4)
