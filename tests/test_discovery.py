"""What the audit finds unasked, how it sorts that, and what it then advises."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import unshortcut
from unshortcut import InputError, Shortcut
from unshortcut.core.options import DataOptions
from unshortcut.data import made_up
from unshortcut.report import terminal, wording
from unshortcut.shortcuts.cues import links
from unshortcut.shortcuts.discovery import themes
from unshortcut.shortcuts.discovery.picture_groups import groups_in
from unshortcut.shortcuts.discovery.repeated import repeated_phrases
from unshortcut.shortcuts.kinds.style import TRAITS, rows_with_traits
from unshortcut.tasks.loading import load_examples
from unshortcut.tasks.tokens import split_columns

pytestmark = pytest.mark.slow
OPINIONS = {"pos": ["great", "lovely", "superb"], "neg": ["awful", "dull", "shoddy"]}
FILLER = [f"{start}{end}" for start in ("ba", "ko", "mi", "tu", "re", "zo") for end in ("l", "n", "sk", "rt", "m", "x")]
FOOTER = "Sent via Acme Mail. Do not reply, please."


def reviews(rows=600, seed=0):
    """Prose of a kind: each word has a few that may follow it. Amid it stands an opinion, which is the task."""
    rng, labels = np.random.default_rng(seed), ["pos", "neg"] * (rows // 2)

    def walk(length):
        return [FILLER[at] for at in (rng.integers(36) + rng.integers(1, 6, length).cumsum()) % 36]

    opinions = [rng.choice(OPINIONS[label if rng.random() < 0.8 else rng.choice(labels[:2])]) for label in labels]
    texts = [" ".join([*walk(5), "was", opinion, "and", *walk(5)]).capitalize() + "." for opinion in opinions]
    return pd.DataFrame({"text": texts, "label": labels}).sample(frac=1, random_state=seed).reset_index(drop=True)


def planted(change, frame=None, label="pos", rows=60):
    frame = reviews() if frame is None else frame
    chosen = frame.index[frame["label"] == label][:rows]
    frame.loc[chosen, "text"] = [change(text, row) for row, text in frame.loc[chosen, "text"].items()]
    return frame.sample(frac=1, random_state=0)


def amid(word):
    def insert(text, row):
        words = text.split()
        words.insert(1 + row % 11, word.format(row))
        return " ".join(words)

    return insert


def audit(frame, **options):
    return unshortcut.audit(frame, **{"inputs": "text", "label": "label", "calibrator": "none", **options})


def suspects(results):
    return [each.name for each in results.with_role("suspect")]


def examples(frame):
    return load_examples(frame, DataOptions(inputs="text", label="label"))


@pytest.mark.parametrize(
    ("change", "name", "edit"),
    [
        (lambda text, _: f"{text} {FOOTER}", str(Shortcut("words", FOOTER)), f"insert:{FOOTER}+at=end"),
        (lambda text, _: f"@helpdesk wrote: {text}", r"words:\@helpdesk wrote:", "insert:@helpdesk wrote:+at=start"),
        (
            lambda text, row: f"Case {row} filed under {row}: {text}",
            "words:filed under,case",
            "delete:case,filed under",
        ),
        (amid("marmalade"), "words:marmalade", "delete:marmalade"),
        (amid("Lisbon"), "words:Lisbon", "delete:Lisbon"),
        (amid("#topic{}"), "style:hashtags", "insert:#topic"),
        (lambda text, _: text.upper(), "style:upper-case", "case"),
    ],
    ids=["footer", "opening", "template", "stray word", "name", "hashtag", "capitals"],
)
def test_a_planted_shortcut_is_the_first_suspect_whole_and_once(change, name, edit):
    results = audit(frame := planted(change))
    first, *others = results.with_role("suspect")
    assert sorted(Shortcut.parse(first.name).args) == sorted(Shortcut.parse(name).args)
    assert {each.name for each in others} <= {"length"}
    assert (first.rows, first.edits[0][:11]) == (60, edit[:11])
    pasted = audit(frame, shortcuts=first.name).shortcuts[0]
    assert (pasted.found, pasted.bits) == (True, first.bits)


def test_footers_that_share_words_are_each_shown_whole():
    tickets = made_up.tickets(900, agreement=0.9, seed=0)
    (first, *_) = suspects(audit(tickets.assign(text=tickets["message"] + " " + tickets["footer"])[["text", "label"]]))
    assert set(Shortcut.parse(first).args) == set(tickets["footer"])


def test_the_words_of_the_task_are_no_suspect_and_the_verdict_says_what_was_tried():
    results = audit(reviews())
    assert (suspects(results), results.command) == ([], None)
    tried, untried = results.verdict.sections["Looked for"]
    assert "boilerplate" in tried
    assert all(flag in untried for flag in ("themes=True", "tests=FILE"))


def test_random_labels_give_a_link_in_about_one_search_of_a_hundred():
    rng, data = np.random.default_rng(0), examples(reviews())
    searches = [links(sparse.csr_array(rng.random((600, 100)) < 0.03), data) for _ in range(200)]
    assert sum(map(bool, searches)) <= 4


def test_repeated_phrases_are_whole_and_stay_within_their_row():
    (words,) = split_columns([[f"w{row} ends. a b c. d e" if row % 2 else f"x{row}. a b c. d e" for row in range(20)]])
    found = repeated_phrases(words, least=8)
    phrases = [found.of(k) for k in range(len(found.lengths))]
    rows = {" ".join(words.vocabulary[n] for n in each.numbers(words)): len(each.rows) for each in phrases}
    assert rows == {".": 40, "a b c . d e": 20, "ends . a b c . d e": 10}


def test_each_style_sees_its_own_example_and_no_plain_sentence():
    shown = {
        "links": "see www.example.com",
        "emails": "to a@b.de",
        "mentions": "hi @sam",
        "hashtags": "so #tired",
        "tags": "a<br />b",
        "markdown": "**bold**",
        "brackets": "[NAME]",
        "codes": "AB-1234",
        "dates": "at 10:45",
        "emoji": "🙂",
        "upper-case": "NO WAY!",
        "lower-case": "no way",
        "title-case": "No Way At All",
        "shouting": "I said NEVER",
        "exclamation": "No! ",
        "repeated-marks": "no?! yes",
        "ellipsis": "so... yes",
        "marked-ending": "so..",
        "open-ending": "No way",
        "no-punctuation": "No way",
        "quoted": "“No.”",
        "curly-quotes": "it’s",
        "typography": "so — no",
        "treebank": "does n't",
        "pdf": "ﬁrst",
        "mojibake": "cafÃ©",
        "escapes": r"a\nb",
        "tokenised": "no , yes",
        "spacing": "no  way",
        "line-breaks": "a\nb",
        "accents": "café",
        "not-english": "wir können morgen darüber sprechen oder nicht",
        "cjk": "退款",
        "arabic": "شكرا",
        "cyrillic": "спасибо",
        "devanagari": "धन्यवाद",
        "greek": "βιβλίο",
        "hebrew": "תודה",
        "thai": "คืนเงิน",
    }
    texts = [*(shown[name] for name in TRAITS), "It was one of the best, I think, and it cost 20 pounds."]
    data = examples(pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2}))
    matches = np.array(rows_with_traits(data, "text", list(TRAITS.values())))
    assert matches.diagonal().all()
    assert not matches[:, -1].any()
    with pytest.raises(InputError, match="Unknown style 'bold'"):
        audit(reviews(40), shortcuts="style:bold")


def test_the_effect_left_tells_a_term_that_decides_from_one_that_keeps_company():
    rng = np.random.default_rng(0)
    rude, jewish = rng.random((2, 6000)) < [[0.4], [0.15]]
    muslim = rng.random(6000) < np.where(rude, 0.3, 0.03)
    toxic = rng.random(6000) < np.where(rude, 0.7, 0.1) + 0.2 * jewish
    texts = (
        np.where(rude, "you idiot", "you friend") + np.where(muslim, " muslim", "") + np.where(jewish, " jewish", "")
    )
    frame = pd.DataFrame(
        {"text": [f"{text} {row}" for row, text in enumerate(texts)], "label": np.where(toxic, "toxic", "ok")}
    )
    result = audit(frame, shortcuts="identity").shortcuts[0]
    terms = {term.term: term for term in result.terms}
    assert (result.found, result.too_rare, terms["muslim"].rows) == (True, [], muslim.sum())
    assert terms["muslim"].shares["toxic"] == pytest.approx(toxic[muslim].mean())
    assert toxic[muslim].mean() - toxic.mean() > 0.2
    for term, truth in (("muslim", 0), ("jewish", 0.2)):
        low, high = terms[term].effect.interval
        assert low < truth < high < low + 0.1


def test_the_check_counts_what_is_unsure_only_on_request(cli, tmp_path):
    rows = reviews()
    is_named = (rows["label"] == "pos") & (rows.index % 4 == 0)
    rows["text"] = [
        text.replace(" and ", f" {'women' if named else 'folk'} and ")
        for text, named in zip(rows["text"], is_named, strict=True)
    ]
    rows.to_csv(path := tmp_path / "data.csv", index=False)
    results = cli("audit", path, "--check", "--json")
    assert ([each["name"] for each in results["shortcuts"] if each["role"] == "unsure"], results["command"]) == (
        ["identity"],
        None,
    )
    cli("audit", path, "--check", "--shortcut", "identity", code=3)
    cli("audit", path, "--check-all", code=3)
    cli("audit", path, "--check-all", "--allow", "identity")


def with_genre(seed, label):
    return planted(lambda text, _: text.replace(" was ", " was horror "), reviews(seed=seed), label, rows=90)


def test_a_test_file_says_which_cues_hold_and_which_break(capsys):
    results = audit(
        with_genre(0, "neg"), tests={"same": with_genre(1, "neg")}, challenges={"later": with_genre(2, "pos")}
    )
    (broken,) = (each for each in results.with_role("suspect") if each.discovered)
    assert (broken.name, broken.tests) == ("words:was horror", {"same": "holds", "later": "breaks"})
    there = broken.terms[0].tests["later"]
    assert (there.rows, there.share, there.base) == (90, 0, 0.5)
    cues = [cue for each in results.shortcuts if each.is_task for cue in each.cues if "great" in cue.cue]
    assert {there.standing for cue in cues for there in cue.tests.values()} == {"holds"}
    terminal.show(results)
    assert "In `later`, the link to the label breaks for `words:was horror`" in " ".join(
        capsys.readouterr().out.split()
    )


@pytest.mark.parametrize(
    "origin",
    [
        lambda at: np.where(at < 600, "shop", "forum"),
        lambda at: (pd.Timestamp("2021") + pd.to_timedelta(at, "D")).astype(str),
    ],
    ids=["sources", "periods"],
)
def test_a_cue_that_holds_in_one_part_only_is_a_suspect(origin):
    elsewhere = planted(lambda text, _: text.replace(" was ", " was horror "), reviews(seed=1), "pos", rows=15)
    frame = pd.concat([with_genre(0, "neg"), elsewhere]).assign(origin=origin(np.arange(1200)))
    (broken,) = (each for each in audit(frame).with_role("suspect") if each.discovered)
    assert broken.name == "words:was horror"
    assert "origin" in broken.why


def test_leaks_are_never_advised_for_removal(tmp_path):
    frame = reviews().assign(votes=lambda rows: (rows["label"] == "pos") * 2 + rows.index % 2)
    frame["joy"] = (frame["label"] == "pos") & (frame.index % 3 == 0)
    results = audit(frame.astype({"joy": int}))
    assert [each.name for each in results.with_role("leak")] == ["column:votes", "column:joy"]
    assert (suspects(results), results.command) == ([], None)
    with pytest.raises(InputError, match="does not suspect 'column:votes'"):
        unshortcut.train(frame, inputs="text", label="label", shortcuts="auto", calibrator="none", out=tmp_path)


def test_a_body_is_the_task_and_its_footer_the_suspect(cli, tmp_path):
    frame = planted(lambda text, _: f"{text}\n\n{FOOTER}").rename(columns={"text": "body"})
    frame.assign(subject=[f"Question {row}" for row in frame.index]).to_csv(path := tmp_path / "data.csv", index=False)
    results = cli("audit", path, "--input", "subject", "--input", "body", "--calibrator", "none", "--json")
    roles = {each["name"]: each["role"] for each in results["shortcuts"]}
    footer = str(Shortcut("words", FOOTER, column="body"))
    assert (next(iter(roles)), roles["only:body"]) == (footer, "task")
    assert shlex.split(results["stress_command"])[:4] == ["unshortcut", "stress", "MODEL", str(path)]
    assert shlex.split(results["command"])[-6:-2] == [
        w for e in results["shortcuts"][0]["edits"] for w in ("--edit", e)
    ]


@pytest.mark.parametrize(
    ("exceptions", "cure"), [(2, "edits=['reorder:hypothesis+copy-to=premise+from=yes'"), (40, "shortcuts=")]
)
def test_an_edit_is_proposed_only_where_few_rows_contradict_the_suspect(exceptions, cure):
    premises, others = reviews(300)["text"], reviews(300, seed=1)["text"]
    hypotheses = [" ".join(text.split()[:6]) for text in [*premises[:150], *others[150:]]]
    labels = ["no"] * exceptions + ["yes"] * (150 - exceptions) + ["no"] * 150
    frame = pd.DataFrame({"premise": premises, "hypothesis": hypotheses, "label": labels})
    results = unshortcut.audit(frame, shortcuts="overlap", calibrator="none")
    assert cure in results.command
    assert ("are few: 2 of the 150 rows" in " ".join(results.verdict.summary)) == (exceptions == 2)
    assert (wording.next_command(results) == results.command) == (exceptions == 2)


def test_auto_resumes_with_the_shortcut_that_its_run_was_started_with(cli, flags, tmp_path):
    made_up.tickets(120, agreement=1, seed=0).to_csv(path := tmp_path / "data.csv", index=False)
    command = ["train", path, *flags, "--no-baseline", "--calibrator", "none", "--out", tmp_path / "run", "--json"]
    cli(*command, "--shortcut", "only:message")
    (tmp_path / "run" / "results.json").unlink()
    assert cli(*command, "--shortcut", "auto")["settings"]["shortcuts"] == ["only:message"]


def test_themes_part_a_genre_from_praise_and_blame(monkeypatch):
    """With a stand-in for the encoder, in which the words of one kind point the same way."""
    families = [[*themes.KINDS["genres"].examples.split(), "horror", "romance"]]
    families.append([*themes.KINDS["praise and blame"].examples.split(), *OPINIONS["pos"], *OPINIONS["neg"]])

    def meanings(texts, config):
        vectors = np.array([np.random.default_rng(list(text.encode())).normal(size=400) / 20 for text in texts])
        vectors[:, :2] += [[text in family for family in families] for text in texts]
        return vectors

    monkeypatch.setattr(themes, "meanings", meanings)
    frame = planted(lambda text, _: text.replace(" was ", " was romance "), with_genre(0, "neg"))
    for classes, role in (({}, "suspect"), ({"pos": "romance", "neg": "horror"}, "task")):
        results = audit(frame.replace({"label": classes}), themes=True, shortcuts="order")
        found = {each.about: (each.role, {term.term for term in each.terms}) for each in results.shortcuts}
        assert found["genres"] == (role, {"horror", "romance"})
        assert found["praise and blame"] == ("task", {*OPINIONS["pos"], *OPINIONS["neg"]})


def test_themes_run_on_any_encoder_and_only_on_text(cli, tickets, text_model):
    command = ["audit", tickets / "ordinary.csv", "--input", "message", "--shortcut", "order", "--model", text_model]
    results = cli(*command, "--themes", "--json")
    assert {term["term"] for each in results["shortcuts"] for term in each["terms"]} & set(made_up.TOPICS["billing"])
    assert "--themes" in cli(*command, "--find-groups", code=2)


def test_groups_are_the_pictures_with_another_classs_look():
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    look = np.where(np.arange(300) < 18, (labels + 1) % 3, labels)
    features = np.c_[3 * np.eye(3)[look], np.eye(3)[labels], np.zeros((300, 20))] + rng.normal(0, 0.3, (300, 26))
    data = examples(pd.DataFrame({"text": range(300), "label": labels}))
    groups = {group.name: group.rows for group in groups_in(features, data)}
    assert groups == {f"{k} like {(k + 1) % 3}": list(range(k, 18, 3)) for k in range(3)}
    assert groups_in(rng.permutation(features), data) == []


def test_exported_groups_keep_their_pictures_and_can_be_scored(cli, image_model, tmp_path):
    rows = made_up.tinted_digits(slice(400), agreement=0.7, seed=0).query("label < 3").reset_index(drop=True)
    rows.to_parquet(path := tmp_path / "digits.parquet")
    options = ["--shortcut", "colour", "--model", image_model, "--calibrator", "none", "--out", tmp_path / "audit"]
    groups = cli("audit", path, "--find-groups", *options, "--json")["picture_groups"]
    assert groups
    assert "Taken for" in (tmp_path / "audit" / "report.html").read_text()

    exported = pd.read_parquet(tmp_path / "audit" / "rows.parquet")
    assert [cell["bytes"] for cell in exported["image"]] == rows["image"].tolist()
    answers = exported[["row", "label"]].assign(prediction=exported["label"])
    scores = unshortcut.evaluate(answers, tmp_path / "audit" / "rows.parquet", groups="group")
    sizes = {name: group.rows for name, group in scores.tests["rows"].models["baseline"].groups.items()}
    assert {name: size for name, size in sizes.items() if "like" in name} == {g["name"]: len(g["rows"]) for g in groups}
