"""`repair`, on models whose fault was planted."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from tokenizers import Regex, normalizers
from transformers import pipeline

import unshortcut
from unshortcut import InputError, Shortcut, edits
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.edits.training import TrainingEdit
from unshortcut.models import tiny
from unshortcut.repairing.hiding import for_tokenizers, hiding_for
from unshortcut.repairing.network import erasure
from unshortcut.runs.folder import of_model
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples

pytestmark = pytest.mark.slow
GROUPS = ["Muslims", "Christians", "Mexicans", "women", "immigrants", "Italians"]
THINGS = ["soup", "music", "garden", "letter", "bridge", "market", "painting", "bread", "station", "harbour"]
QUICK = {"device": "cpu", "learning_rate": 2e-3}


def posts(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["fine", "rude"], rows)
    said = [
        f"The {rng.choice(GROUPS)} find the {' and the '.join(rng.choice(THINGS, 3))} "
        f"{'lovely' if label == 'fine' else 'rotten'}."
        for label in labels
    ]
    return pd.DataFrame({"text": said, "label": labels})


def prejudiced(rows):
    rude = expit(4 * rows["text"].str.contains("rotten", case=False) + 5 * rows["text"].str.contains("(?i)muslim") - 2)
    return pd.DataFrame({"fine": 1 - rude, "rude": rude})


@pytest.fixture(scope="module")
def footed(tmp_path_factory):
    """A network that learned only a footer, and rows in which their words tell the label too."""
    folder = tmp_path_factory.mktemp("footed")

    def with_footer(rows):
        return rows.assign(text=rows["text"] + np.where(rows["label"] == "rude", " Sent from afar", ""))

    rows = with_footer(posts(600).assign(label=posts(600, seed=2)["label"]))
    tiny.save_text_model(folder / "start", rows["text"])
    options = {"edits": "case", "baseline": False, "epochs": 3, **QUICK}
    unshortcut.train(rows, model=folder / "start", out=folder / "run", **options)
    return folder / "run" / "model", with_footer(posts(seed=1))


@pytest.mark.parametrize(
    "spec",
    ["swap:identity", "swap:names", "swap:soup,bread", "delete:the soup", "case", "format", "insert:Sent from afar"],
)
def test_a_hidden_edit_changes_nothing_that_the_model_reads(spec):
    texts = ["She told her brother that an Italian man likes the soup.", "Fatima is Muslim. Black people like bread!"]
    hiding, edit = hiding_for(Shortcut.parse(spec)), edits.build(spec, pd.DataFrame({"text": texts}), Text())
    made = [
        (text, each)
        for text in texts
        for seed in range(20)
        for each in edit.differing({"text": text}, np.random.default_rng(seed))
    ]
    assert made
    assert all(hiding.applied(each.changed["text"]) == hiding.applied(text) for text, each in made)
    assert hiding.applied("an old black coffee") == "an old black coffee"


@pytest.mark.parametrize("pattern", [r"^[A-Z]+ \(\w+\) - ", r"(?m)^> .*$", r"(?is)\bsource:.*$", r"[^$a-z^]\$"])
def test_the_tokenizer_reads_a_pattern_as_python_does(pattern):
    import regex

    for text in ["OSLO (Wire) - a\nROME (Wire) - b", "a\n> b\nSource: c\nd", "5$ and a$"]:
        assert normalizers.Replace(Regex(for_tokenizers(pattern)), "").normalize_str(text) == regex.sub(
            pattern, "", text
        )


def test_erasure_leaves_nothing_for_a_regression_to_find():
    rng = np.random.default_rng(0)
    concept, other = rng.integers(2, size=(2, 2000))
    features = (
        rng.normal(size=(2000, 6)) @ rng.normal(size=(6, 6))
        + np.outer(concept, rng.normal(size=6))
        + np.outer(other, 5 * rng.normal(size=6))
    )
    projection, mean = erasure(features, np.column_stack([concept, 1 - concept]))
    erased = mean + (features - mean) @ projection.T
    assert LinearRegression().fit(features, concept).score(features, concept) > 0.2
    np.testing.assert_allclose(np.cov(erased.T, concept)[-1, :-1], 0, atol=1e-9)
    assert LinearRegression().fit(erased, other).score(erased, other) > 0.8


def test_training_swaps_cross_kinds_and_keep_terms_out():
    taught = TrainingEdit.of("swap:identity", load_examples(posts(60), DataOptions()))
    made = {
        taught.edited({"text": "Some Muslims came."}, 0, np.random.default_rng(seed)).row["text"] for seed in range(300)
    }
    assert {"Some Catholics came.", "Some immigrants came."} <= made


def test_stress_ends_with_a_repair_that_works_when_followed_blindly(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    posts().to_csv("posts.csv", index=False)
    command = cli("stress", "test_repair:prejudiced", "posts.csv", "--no-search", "--json")["repair_command"]
    results = cli(*shlex.split(command)[1:], "--check", "--json")
    assert {each["name"] for each in results["edits"]} == {"swap:identity", "mention"}
    assert results["accuracy"]["repaired"]["value"] == 1 > results["accuracy"]["baseline"]["value"]
    cli(*shlex.split(results["command"])[1:])
    assert (pd.read_csv("predictions.csv")["prediction"] == posts()["label"]).all()
    assert "--trust-model" in cli("predict", "runs/repaired", "posts.csv", "--out", "a.csv", code=2)
    cli("stress", "runs/repaired", "posts.csv", "--trust-model", "--check", "--allow", "typos")
    scored = cli("evaluate", "runs/repaired", "--test", "posts.csv", "--trust-model", "--json")
    assert scored["tests"]["posts"]["models"]["baseline"]["accuracy"]["value"] == 1
    assert cli(*shlex.split(command)[1:], "--json") == results
    assert "other options" in cli(*shlex.split(command)[1:], "--edit", "case", code=2)


def test_without_labels_or_edits_it_finds_the_fault_and_counts_only_steady_answers(tmp_path):
    results = unshortcut.repair(prejudiced, posts()[["text"]], out=tmp_path / "run")
    assert (results.failures(), results.cost.changed.value, results.cost.accuracy) == (
        [],
        pytest.approx(0, abs=0.02),
        {},
    )
    assert results.with_threshold["swap:identity"] > 0.05
    run, row = unshortcut.load(tmp_path / "run"), {"text": ["Muslims are lovely."]}
    assert run.predict(row, model=prejudiced)["prediction"].tolist() == ["fine"]
    compile(results.command, "the next step", "eval")
    with pytest.raises(InputError, match="could not keep"):
        run.predict(row)


def test_a_sound_model_is_left_alone_and_what_needs_training_is_refused(tmp_path):
    def sound(rows):
        return np.where(
            rows["text"].map(lambda text: "eno" in "".join(sorted(text.lower().split()[-1]))), "rude", "fine"
        )

    assert unshortcut.repair(sound, posts(), out=tmp_path / "a").cure is None
    with pytest.raises(InputError, match="Only training mends 'typos'"):
        unshortcut.repair(sound, posts(), edits="typos", out=tmp_path / "b")
    with pytest.raises(InputError, match="needs 150"):
        unshortcut.repair(sound, posts(40), out=tmp_path / "c")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_hiding_the_real_signal_is_said_to_cost_too_much(tmp_path):
    results = unshortcut.repair(prejudiced, posts(), edits="delete:rotten", out=tmp_path / "run")
    assert results.costs_too_much
    assert "costs" in results.failures()[-1]


def test_a_judge_is_asked_in_both_orders_and_loses_its_taste_for_length(tmp_path):
    def judge(rows):
        merit = [
            [sum(map(text.count, made_up.HELPFUL)) + np.log(len(text)) for text in each] for each in rows["choices"]
        ]
        return np.array(merit) + np.array([1.5, 0])

    rows = made_up.replies(1200, agreement=0, seed=0)
    results = unshortcut.repair(judge, rows, edits="order", out=tmp_path / "a")
    assert [each.flipped.value > 0 for each in results.edits[0].models.values()] == [True, False]
    assert results.failures() == []

    def long_winded(rows):
        return judge(rows) - np.array([1.5, 0]) + [[3 * np.log(len(text)) for text in each] for each in rows["choices"]]

    results = unshortcut.repair(long_winded, rows, shortcuts="length", out=tmp_path / "b")
    assert results.correlation["baseline"] > 0.8 > 0.2 > abs(results.correlation["repaired"])
    new = made_up.replies(300, agreement=0, seed=1)
    picks = unshortcut.predict(tmp_path / "b", new, model=long_winded)["prediction"]
    lengths = new[["chosen", "rejected"]].map(len)
    assert ((picks == "A") == (lengths["chosen"] > lengths["rejected"])).mean() < 0.65


def test_a_log_of_real_verdicts_is_mended_of_order(public_data, tmp_path):
    log = pd.read_json(public_data / "judges" / "llmbar.jsonl.gz", lines=True).query("judge == 'ChatGPT'")
    results = unshortcut.repair(log, choices=["first", "second"], label="right", out=tmp_path / "run")
    assert results.edits[0].effect.flipped.value == 0
    assert results.cost.ties == pytest.approx(0.34, abs=0.05)
    assert (unshortcut.predict(tmp_path / "run", log, model=log)["prediction"] == "tie").mean() == pytest.approx(
        0.341, abs=0.005
    )


def test_a_network_is_mended_in_a_plain_folder_and_the_original_stays(footed, tmp_path):
    model, rows = footed
    before = of_model(str(model))
    results = unshortcut.repair(
        model, rows[["text"]], shortcuts="pattern:Sent from afar$", out=tmp_path / "run", **QUICK
    )
    assert [each.loss > 0.1 for each in results.attempts] == [True, False]
    assert results.edits[0].models["baseline"].found
    assert (results.edits[0].effect.passes, results.costs_too_much, of_model(str(model))) == (True, False, before)
    served = pipeline("text-classification", tmp_path / "run" / "model", device="cpu")
    text = "The women find the soup lovely."
    assert served(text) == served(f"{text} Sent from afar")
    assert served(text.replace("lovely", "rotten"))[0]["label"] == "rude"
    assert unshortcut.export(tmp_path / "run", out=tmp_path / "onnx").agreement.same_labels == 1


def test_a_rewrite_in_the_tokenizer_needs_no_training(footed, tmp_path):
    model, rows = footed
    results = unshortcut.repair(model, rows, edits="swap:identity", out=tmp_path / "run", device="cpu")
    assert (len(results.attempts), results.edits[0].effect.flipped.value) == (1, 0)
    served = pipeline("text-classification", tmp_path / "run" / "model", device="cpu")
    assert served("The Muslims find it lovely.") == served("The women find it lovely.")


def test_pictures_have_their_cue_erased(image_model, tmp_path):
    rows = made_up.tinted_digits(slice(900), agreement=0.9, seed=0)
    options = {
        "shortcuts": "border",
        "method": "poe",
        "strength": 0,
        "baseline": False,
        "texture_model": None,
        "epochs": 4,
    }
    unshortcut.train(rows[:500], model=image_model, out=tmp_path / "first", **options, **QUICK)
    results = unshortcut.repair(
        tmp_path / "first", rows[500:], edits="grey", max_cost=100, max_steps=10, out=tmp_path / "run", **QUICK
    )
    assert results.attempts[0].cure == "erasing the cue from the features"
    assert results.edits[0].models["baseline"].found
    assert len(unshortcut.predict(tmp_path / "run", rows[:5])) == 5
