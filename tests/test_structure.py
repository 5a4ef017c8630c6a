"""Structure that a source added to its texts: finding it, showing it, and stripping it with `clean`."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from test_discovery import FILLER, audit, planted, reviews

import unshortcut
from unshortcut import InputError, Shortcut
from unshortcut.data import made_up
from unshortcut.shortcuts.stripping import stripper_for

pytestmark = pytest.mark.slow
CITIES = ["OSLO", "LA PAZ", "NEW DELHI, India", "ACCRA"]
SITES = ["Daily Bugle", "The Planet", "Channel 9"]
# What is added before and after a text. It differs from row to row.
STRUCTURES = {
    "a dateline": lambda n: (f"{CITIES[n % 4]} (Wire) - ", ""),
    "a credit at the end": lambda n: ("", f" Source{'s' * (n % 2)}: {FILLER[n % 36]} {n}"),
    "a header of fields": lambda n: (f"From: u{n}@host.example\nLines: {n}\n\n", ""),
    "quoted replies": lambda n: (f"User {n} wrote:\n> {FILLER[n % 36]}\n> {n}\n", ""),
    "a signature": lambda n: ("", f"\n-- \n{FILLER[n % 36]}, room {n}"),
    "placeholders, such as @NAME1": lambda n: (f"@PERSON{n % 3} ", ""),
    "a tag at the start": lambda n: (f"[{'Bug' if n % 2 else 'Crash'}] ", ""),
    "a suffix": lambda n: ("", f" | {SITES[n % 3]}"),
}


def with_structure(about, rows=200):
    return planted(lambda text, n: text.join(STRUCTURES[about](n)), rows=rows)


def read(folder, part, suffix="jsonl"):
    return pd.read_json(folder / f"{part}.{suffix}", lines=True, dtype=False)


@pytest.mark.parametrize("about", STRUCTURES)
def test_a_structure_is_the_first_suspect_once_and_its_advice_restores_the_texts(about, tmp_path, monkeypatch):
    data = with_structure(about).rename_axis("id").reset_index().set_index(np.arange(600) * 7)
    results = audit(data)
    first, *others = results.with_role("suspect")
    assert first.about == about
    assert not [each.name for each in others if each.name.startswith(("words", "pattern"))]
    original = reviews()["text"]
    assert results.matches()[first.name].equals((data["text"] != original[data["id"]].to_numpy()).rename(first.name))
    assert all(example.marks for example in first.examples)

    monkeypatch.chdir(tmp_path)
    assert eval(results.clean_command).with_role("suspect") == []
    cleaned = pd.concat(pd.read_parquet(f"cleaned/{part}.parquet") for part in ("train", "valid", "test"))
    assert cleaned["text"].tolist() == original[cleaned["id"]].tolist()


def test_a_header_in_every_row_is_found_by_what_fills_it():
    rows = reviews()
    rows["text"] = (
        "From: someone\nGroup: " + rows["label"].map({"pos": "alt.fans", "neg": "rec.rants"}) + "\n\n" + rows["text"]
    )
    first = audit(rows).shortcuts[0]
    assert (first.about, first.role, round(first.share, 1)) == ("a header of fields", "suspect", 1)


@pytest.mark.parametrize("stop", [".", ""])
def test_a_footer_that_decides_every_label_is_a_suspect_and_fails_the_check(stop, cli, tmp_path):
    rows = reviews()
    footers = rows["label"].map({"pos": " Sent from my phone", "neg": " Sent from my laptop"})
    rows.assign(text=rows["text"].str.replace(r"was \w+|\.$", "", regex=True) + stop + footers).to_csv(
        tmp_path / "a.csv", index=False
    )
    first = cli("audit", tmp_path / "a.csv", "--check", "--json", code=3)["shortcuts"][0]
    assert (first["about"], first["role"]) == ("a footer", "suspect")


def test_a_pattern_is_taken_as_it_stands_by_every_option():
    pattern = r"^\w+\+\w+=\d{1,3}\, "
    rows = planted(lambda text, n: f"a+b={n}, {text}", rows=200)
    spec = f"pattern:{pattern}"
    assert (Shortcut.parse(spec).args, str(Shortcut.parse(spec))) == ((pattern,), spec)
    assert audit(rows, shortcuts=spec).shortcuts[0].rows == 200
    assert unshortcut.stress(lambda rows: rows["text"].str.contains("="), rows[["text"]], edits=spec).failures()
    with pytest.raises(InputError, match="regular expression"):
        audit(rows, shortcuts="pattern:(")


def test_a_cue_far_into_a_long_text_is_shown_marked(tmp_path):
    rows = planted(
        lambda text, n: f"{text} Source: <b>{n}",
        reviews().assign(text=lambda rows: (rows["text"] + " ") * 20),
        rows=200,
    )
    results = audit(rows, out=tmp_path)
    assert (tmp_path / "report.html").read_text().count("<mark>Source: &lt;b&gt;") >= 4
    assert unshortcut.load(tmp_path).results.matches().sum().equals(results.matches().sum())


def test_names_are_unsure_and_only_in_english():
    def rows(words):
        rng = np.random.default_rng(0)
        places = ["Lisbon" if n % 4 == 0 else rng.choice(FILLER) for n in range(600)]
        texts = [
            f"{' '.join(rng.choice(words.split(), 5))} {place} {' '.join(rng.choice(FILLER, 3))}." for place in places
        ]
        return pd.DataFrame({"text": texts, "label": ["a", "b"] * 300}).sample(frac=1, random_state=0)

    english = audit(rows("we were in to from about"))
    assert [each.about for each in english.with_role("unsure")] == ["names"]
    assert "Lisbon" not in f"{english.command} {english.clean_command}"
    assert not any(each.about == "names" for each in audit(rows("wir gingen nach aus über bei")).shortcuts)


def copies(seed):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(FILLER, 20)) for _ in range(60)]
    labels = rng.choice(["a", "b"], 60)
    rows = [(f"{text} {FILLER[n]}", label) for text, label in zip(texts, labels, strict=True) for n in range(10)]
    return pd.DataFrame(rows, columns=["text", "label"]).sample(frac=1, random_state=0).reset_index(drop=True)


def test_near_copies_raise_no_shortcut_and_are_named():
    rows = copies(0)
    test = pd.concat([rows[:5].assign(text=lambda rows: "Well " + rows["text"]), copies(1)[:40]])
    results = audit(rows, tests=test)
    assert not any(each.found for each in results.shortcuts)
    assert (results.repeats.near_copy_rows, results.repeats.test_near_overlap) == (540, {"test": [0, 1, 2, 3, 4]})
    assert all(rows["text"][group].str[:40].nunique() == 1 for group in results.repeats.near_copies)


def test_clean_accounts_for_every_row_and_lets_no_copy_cross(cli, tmp_path):
    rows = copies(0)
    rows = pd.concat([rows, rows[:3], rows[3:5].assign(label="c"), rows[5:6].assign(label=None)]).assign(
        id=range(606), extra=1
    )
    rows.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    done = cli("clean", tmp_path / "a.jsonl", "--out", tmp_path / "out", "--json")["cleaning"]
    parts = {part: read(tmp_path / "out", part) for part in ("train", "valid", "test", "set-aside")}
    assert sorted(pd.concat(parts.values())["id"]) == list(range(606))
    assert done["set_aside"] == {"conflicting labels": 4, "copy": 3, "no label": 1}
    assert list(parts["train"].columns) == list(rows.columns)
    starts = [set(parts[part]["text"].str[:40]) for part in ("train", "valid", "test")]
    assert sum(map(len, starts)) == len(set.union(*starts)) == 60
    assert unshortcut.load(tmp_path / "out").results.cleaning.rows == 606


def test_what_remains_does_not_help_on_the_hard_set(cli, tmp_path):
    rng, rows = np.random.default_rng(1), reviews(3000)
    is_long = (rows["label"] == "pos") ^ (rng.random(3000) < 0.2)
    rows.assign(text=rows["text"].mask(is_long, rows["text"] + " " + rows["text"][::-1].to_numpy())).to_csv(
        tmp_path / "a.csv", index=False
    )
    results = cli("clean", tmp_path / "a.csv", "--out", tmp_path / "out", "--test-share", 0.3, "--json")
    hard = pd.read_csv(tmp_path / "out" / "hard.csv")
    assert len(hard) > 200
    assert ((hard["text"].str.split().str.len() > 20) == (hard["label"] == "pos")).mean() == pytest.approx(
        0.5, abs=0.05
    )
    assert {"--challenge", "--valid", "length"} <= set(shlex.split(results["command"]))
    assert "cannot be stripped" in cli(
        "clean", tmp_path / "a.csv", "--out", tmp_path / "b", "--strip", "length", code=2
    )
    assert "changes no row" in cli("clean", tmp_path / "a.csv", "--out", tmp_path / "b", "--strip", "zzz", code=2)


def chat(text):
    return [{"role": "user", "content": "Help"}, {"role": "assistant", "content": text}]


@pytest.mark.parametrize(
    "layout",
    [
        lambda n, text: {"data": {"text": text, "note": "keep AD"}, "label": n % 2},
        lambda n, text: {"text": text, "labels": [["a"], ["a", "b"], ["b"]][n % 3]},
        lambda n, text: {"prompt": f"Q{n} AD", "chosen": text, "rejected": f"no {n} {FILLER[n % 36]}"},
        lambda n, text: {"chosen": chat(text), "rejected": chat(f"no {n}")},
        lambda n, text: {"question": f"Q{n}", "choices": [text, f"no {n}"], "answer": text},
    ],
    ids=["nested", "labels", "preference", "chats", "answer as text"],
)
def test_clean_changes_the_texts_where_the_file_keeps_them_and_nothing_else(layout, tmp_path):
    texts = reviews(100)["text"]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(layout(n, f"{text} AD")) + "\n" for n, text in texts.items()))
    unshortcut.clean(tmp_path / "a.jsonl", strip=r"\bAD\b", out=tmp_path / "out")
    lines = [
        line
        for part in ("train", "valid", "test")
        for line in (tmp_path / "out" / f"{part}.jsonl").read_text().splitlines()
    ]
    assert sorted(lines) == sorted(json.dumps(layout(n, text)) for n, text in texts.items())


def test_clean_keeps_pictures(tmp_path):
    rows = made_up.tinted_digits(slice(300), agreement=0.8, seed=0)
    unshortcut.clean(rows, out=tmp_path)
    written = pd.concat(pd.read_parquet(tmp_path / f"{part}.parquet") for part in ("train", "valid", "test"))
    assert sorted(cell["bytes"] for cell in written["image"]) == sorted(rows["image"])


@pytest.mark.parametrize(
    ("style", "given", "plain"),
    [
        ("curly-quotes", "“It’s”", '"It\'s"'),
        ("treebank", "It is n't -LRB- yet -RRB- , no .", "It isn't (yet), no."),
        ("pdf", "the ﬁrst exam-\nple", "the first example"),
        ("tags", "a<br />b &amp; c", "a b & c"),
        ("mentions", "hi,@sam there", "hi, there"),
        ("links", "See www.a.com, then go", "See then go"),
        ("hashtags", "so #tired", "so tired"),
    ],
)
def test_a_style_is_normalised(style, given, plain):
    assert stripper_for(Shortcut("style", style))(given) == plain
