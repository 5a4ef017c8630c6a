import shlex

import numpy as np
import pandas as pd
import pytest

import unshortcut
from unshortcut import InputError, Shortcut

pytestmark = pytest.mark.slow


def noise(rows, seed=0, shares=(0.5, 0.5)):
    """Pairs of random words with random labels."""
    rng = np.random.default_rng(seed)
    texts = [
        [" ".join(f"w{word}" for word in rng.zipf(1.3, rng.integers(5, 12)) % 800) for _ in range(rows)] for _ in "ph"
    ]
    return pd.DataFrame(
        {"premise": texts[0], "hypothesis": texts[1], "label": rng.choice(["no", "yes"], rows, p=shares)}
    )


def found(results):
    return [each.name for each in results.shortcuts if each.found]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.95, 0.05)])
def test_noise_has_no_shortcut(shares):
    assert [found(unshortcut.audit(noise(300, seed, shares))) for seed in range(5)] == [[]] * 5


def test_a_cue_in_a_twentieth_of_the_rows_is_found_and_named():
    frame = noise(5000)
    frame.loc[:249, ["hypothesis", "label"]] = np.c_[frame["hypothesis"][:250] + " nobody", ["no"] * 250]
    results = unshortcut.audit(frame.sample(frac=1, random_state=0))
    cue = results.shortcuts[0].cues[0]
    assert found(results) == ["only:hypothesis"]
    assert (cue.cue, cue.label, cue.rows, cue.share) == ("nobody", "no", 250, 1)
    assert "nobody" in cue.examples[0].inputs["hypothesis"]


def test_bits_match_the_information_of_a_noisy_channel():
    frame = noise(6000)
    flipped = np.random.default_rng(1).random(6000) < 0.2
    frame["source"] = np.where((frame["label"] == "yes") ^ flipped, "web", "books")
    bits = unshortcut.audit(frame, shortcuts="column:source").shortcuts[0].bits
    assert bits.interval[0] < 1 + 0.2 * np.log2(0.2) + 0.8 * np.log2(0.8) < bits.interval[1] < bits.interval[0] + 0.06


def test_an_effect_can_be_real_and_too_small_to_matter():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=40_000)
    frame = pd.DataFrame({"text": range(40_000), "label": labels, "source": labels ^ (rng.random(40_000) < 0.45)})
    result = unshortcut.audit(frame, shortcuts="column:source").shortcuts[0]
    assert not result.found
    assert result.reason.startswith("real, but under")


@pytest.mark.parametrize("labels", [["a", "b", "c"], ["a", "a", "a"]], ids=["repeats differ", "repeats agree"])
def test_repeated_premises_make_no_false_shortcut(labels):
    frame = noise(900)
    frame["premise"] = np.repeat(frame["premise"][:300].to_numpy(), 3)
    frame["label"] = labels * 300 if labels[1] == "b" else np.repeat(frame["label"][:300].to_numpy(), 3)
    result = unshortcut.audit(frame, shortcuts="only:premise").shortcuts[0]
    assert not result.found
    assert result.accuracy.value < result.majority + 0.05


def test_overlap_and_length():
    frame = noise(600)
    yes = frame["label"] == "yes"
    frame.loc[yes, "hypothesis"] = frame["premise"][yes].str.split().str[:4].str.join(" ")
    by_name = {each.name: each for each in unshortcut.audit(frame).shortcuts}
    assert by_name["overlap"].accuracy.value > 0.97
    assert by_name["length"].cues[0].cue == "words in hypothesis < 5"
    assert not by_name["only:premise"].found


def test_symmetric_overlap_does_not_depend_on_the_order_of_a_pair():
    frame = noise(300)
    frame.loc[frame["label"] == "yes", "hypothesis"] = frame["premise"] + " w1 w2"
    swapped = frame.copy()
    swapped.loc[::2, ["premise", "hypothesis"]] = frame.loc[::2, ["hypothesis", "premise"]].to_numpy()
    one, other = (unshortcut.shortcut_probabilities(each, "overlap", symmetric=True) for each in (frame, swapped))
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize(
    "leak",
    [
        lambda yes, u: np.where(yes, "Mail", "chat"),
        lambda yes, u: np.where(yes, 1 + u, np.where(u < 0.5, u, 2 + u)),
        lambda yes, u: [f"{value:.3f}".replace(".", ",") for value in yes + u],
        lambda yes, u: (pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * (yes + u), unit="D")).strftime("%d/%m/%Y"),
        lambda yes, u: [f"{int(value * 1e9):x}#{'e' if is_yes else 'c'}" for is_yes, value in zip(yes, u, strict=True)],
        lambda yes, u: [f"ticket-{int(value * 1e6)}" for value in yes + u],
    ],
    ids=["category", "number", "decimal comma", "date", "id suffix", "id range"],
)
def test_metadata_that_gives_the_label_away(leak):
    frame, rng = noise(400), np.random.default_rng(0)
    frame["meta"], frame["idle"] = leak((frame["label"] == "yes").to_numpy(), rng.random(400)), rng.random(400)
    results = unshortcut.audit(frame)
    assert found(results) == ["column:meta"]
    assert results.shortcuts[0].accuracy.value > 0.93


def test_a_sorted_file_is_named_but_not_offered_for_removal():
    results = unshortcut.audit(noise(300).sort_values("label").assign(id=range(300)))
    assert (set(found(results)), results.command) == ({"order", "column:id"}, None)
    assert {each.role for each in results.shortcuts if each.found} == {"leak"}
    assert "sorted by label" in " ".join(results.verdict.sections["Leaks"])


def test_a_sentinel_date_is_only_a_date():
    dates = [*pd.date_range("2020-01-01", periods=99).astype(str), "9999-12-31"]
    assert found(unshortcut.audit(noise(100).assign(until=dates), shortcuts="column:until")) == []


def test_a_word_list_is_judged_on_the_rows_that_match(tmp_path):
    frame = noise(4000, shares=(0.9, 0.1))
    frame.loc[:59, ["premise", "label"]] = np.c_[frame["premise"][:60] + " New Yorker!", ["yes"] * 50 + ["no"] * 10]
    frame.loc[60:64, "premise"] += " martian"
    frame.loc[65:200, "premise"] += " new yorkers"
    (tmp_path / "words.txt").write_text("new yorker\nMartian\nunseen\n")
    result = unshortcut.audit(frame, shortcuts=f"words:@{tmp_path / 'words.txt'}").shortcuts[0]
    assert (result.found, result.rows, result.too_rare) == (True, 65, ["martian", "unseen"])


def test_a_single_text_is_the_task_not_a_shortcut():
    frame = noise(500).drop(columns="premise").rename(columns={"hypothesis": "text"})
    frame["text"] += np.where(frame["label"] == "yes", " great", " awful")
    results = unshortcut.audit(frame)
    task = next(each for each in results.shortcuts if each.is_task)
    assert found(results) == []
    assert {cue.cue for cue in task.cues} == {"great", "awful"}
    assert (task.role, results.command) == ("task", None)


def test_duplicates_conflicts_and_test_overlap():
    frame = noise(100)
    other = frame[:2].assign(label=np.where(frame["label"][:2] == "yes", "no", "yes"))
    tests = {"dev": pd.concat([frame[10:17], noise(20, seed=1)])}
    repeats = unshortcut.audit(pd.concat([frame, other, frame[5:6]]), shortcuts="length", tests=tests).repeats
    assert (repeats.duplicate_rows, repeats.conflicting_rows, repeats.test_overlap) == (3, 4, {"dev": 7})


def test_exported_rows_come_back_as_a_file_shortcut_in_any_order(tmp_path, tickets):
    columns = {"inputs": ["message", "footer"], "label": "label"}
    data = pd.read_csv(tickets / "train.csv")[:600]
    unshortcut.audit(data, shortcuts="only:footer", export=tmp_path / "rows.csv", **columns)
    rows = pd.read_csv(tmp_path / "rows.csv")
    given = rows.filter(like="shortcut_")
    assert (rows["hard"] == (given.idxmax(axis=1) != "shortcut_" + rows["label"])).all()

    for kept in (["footer", "message"], ["row", "label"]):
        rows[[*kept, *given.columns[::-1]]].sample(frac=1, random_state=0).to_csv(tmp_path / "mine.csv", index=False)
        back = unshortcut.shortcut_probabilities(data, f"file:{tmp_path / 'mine.csv'}", calibrator="none", **columns)
        np.testing.assert_allclose(back, given, atol=1e-9)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[["no", "yes"]], "order is not trusted"),
        (lambda rows: rows[1:], "lacks 1 rows"),
        (lambda rows: rows.rename(columns={"yes": "maybe"}), "no probabilities for 'yes'"),
        (lambda rows: rows.assign(yes=-1.2), "not probabilities"),
    ],
)
def test_a_file_of_probabilities_is_checked(tmp_path, spoil, message):
    frame = noise(50)
    spoil(frame.assign(no=0.4, yes=0.6)).to_csv(tmp_path / "mine.csv", index=False)
    with pytest.raises(InputError, match=message):
        unshortcut.audit(frame, shortcuts=f"file:{tmp_path / 'mine.csv'}")


@pytest.mark.parametrize("model", ["maxpool", "lstm"])
def test_the_papers_sentence_models_find_the_planted_shortcut(tickets, text_model, model):
    spec = Shortcut("only", "footer", model=model, folds=2, epochs=3)
    result = unshortcut.audit(
        tickets / "ordinary.csv", inputs=["message", "footer"], shortcuts=spec, model=text_model
    ).shortcuts[0]
    assert result.accuracy.value > 0.85


def test_the_papers_overlap_model_splits_the_rest_equally(text_model):
    frame = noise(600).assign(label=["entailment", "neutral", "contradiction"] * 200)
    frame.loc[::3, "hypothesis"] = frame["premise"]
    spec = "overlap+model=mlp+against-rest=entailment+folds=2"
    probabilities = unshortcut.shortcut_probabilities(frame, spec, calibrator="none", model=text_model)
    assert (probabilities["neutral"] == probabilities["contradiction"]).all()
    assert probabilities["entailment"][::3].min() > probabilities["entailment"][1::3].mean() + 0.3


def test_the_shallow_model_never_predicts_its_own_rows(tickets, text_model, monkeypatch):
    from unshortcut.shortcuts.kinds.shallow import Shallow

    trained_on, predicted = {}, []
    train, predict = Shallow._trained, Shallow._probabilities

    def spy_on_training(self, rows, valid):
        assert self.schedule.batch_size == 12
        model = train(self, rows, valid)
        trained_on[model] = set(rows.frame.index)
        return model

    def spy_on_predicting(self, model, rows):
        assert not trained_on[model] & set(rows.frame.index)
        predicted.extend(rows.frame.index)
        return predict(self, model, rows)

    monkeypatch.setattr(Shallow, "_trained", spy_on_training)
    monkeypatch.setattr(Shallow, "_probabilities", spy_on_predicting)
    spec = "shallow+rows=60+epochs=1+batch-size=12"
    unshortcut.audit(tickets / "ordinary.csv", inputs="message", shortcuts=spec, model=text_model)
    assert sorted(predicted) == list(range(400))


@pytest.mark.parametrize(
    "spec", [Shortcut("only", "a+b=c, d: e"), Shortcut("words", "c++", "a,b", column="x+y=z"), Shortcut("length")]
)
def test_any_name_can_be_written_in_a_spec(spec):
    parsed = Shortcut.parse(str(spec))
    assert (parsed.kind, parsed.args, parsed.options) == (spec.kind, spec.args, spec.options)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("magic", "Unknown kind of shortcut"),
        ("only", "only:COLUMN"),
        ("only:claim", "'claim' is not an input"),
        ("length:claim", "'claim' is not an input"),
        ("only:premise+model=cnn", "Unknown model"),
        ("only:premise+fold=2", "no option 'fold'"),
        ("column:label", "no such metadata column"),
        ("texture", "is for image input"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(InputError, match=message):
        unshortcut.audit(noise(30), shortcuts=spec)


def test_check_and_the_command_to_paste(cli, tickets, tmp_path, flags):
    command = ["audit", tickets / "ordinary.csv", "--input", "message", "--input", "footer", "--check", "--json"]
    results = cli(*command, "--allow", "only:message", "--out", tmp_path / "audit", code=3)
    cli(*command, "--allow", "only", "--allow", "overlap", "--allow", "length")

    assert results["shortcuts"][0]["name"] == "only:footer"
    assert results["stress_command"].endswith("--edit mismatch:message")
    assert all(
        results[key] in (tmp_path / "audit" / "report.html").read_text() for key in ("command", "stress_command")
    )
    trained = cli(*shlex.split(results["command"])[1:], *flags[6:], "--out", tmp_path / "run", "--json")
    assert trained["settings"]["shortcuts"] == ["only:footer"]
