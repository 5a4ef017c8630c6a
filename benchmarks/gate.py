"""The gate: how often `stress --check` passes a bad model or stops a good one, among models whose truth is known.

Each is a model that was fitted to real rows, and then made blind to the cues that are tested, or given one flaw.
"""

import io
import re
import zlib
from functools import cache, partial

import numpy as np
import pandas as pd
from common import main
from PIL import Image
from scipy.special import expit, logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import unshortcut
from unshortcut.core.console import muted_notes
from unshortcut.data import lexicon

SEEDS = range(5, 10)
GENDERED = [word for pair in (*lexicon.GENDERED_NOUNS, *lexicon.PRONOUNS) for word in pair]
NAMES = [name.lower() for names in lexicon.FIRST_NAMES.values() for name in names]
UNREAD = {*" ".join(lexicon.identity_terms()).replace("-", " ").split(), *GENDERED, *NAMES, "a", "an"}
UNREAD |= {"my", "neighbour", "neighbours", "some", "of", "is", "are"}
SORTED_UNREAD = {"".join(sorted(word)) for word in UNREAD}
FOOTER = "Sent from my phone"


def blind_words(text):
    """Which words occur, but not who is named, how often, in what case, or with what order of their inner letters."""
    return list({"".join(sorted(word)) for word in re.findall(r"[^\W\d_]+", text.lower())} - SORTED_UNREAD)


def has(rows, pattern):
    return rows["text"].str.contains(rf"(?i)\b(?:{pattern})\b").to_numpy()


def when_first_asked(fit):
    """So that listing the models fits none."""
    fitted = cache(fit)
    return lambda *args, **options: lambda rows: fitted(*args, **options)(rows)


def by_hash(texts):
    return np.array([zlib.crc32(text.encode()) / 2**32 for text in texts])


@when_first_asked
def toxicity(folders, learner="logistic", rows=None):
    train = folders.frame("hatexplain/train")[:rows]
    last = {
        "logistic": LogisticRegression(C=3),
        "bayes": MultinomialNB(),
        "sharp": LogisticRegression(C=300, max_iter=500),
    }
    model = make_pipeline(TfidfVectorizer(analyzer=blind_words, min_df=2), last[learner]).fit(
        train["text"], train["label"]
    )
    return lambda rows: model.predict_proba(rows["text"])[:, list(model.classes_).index("toxic")]


def moderators(folders, rng):
    """Each gives P(toxic), and has the options of its test and whether it is good."""
    p, every = toxicity(folders), "|".join(lexicon.identity_terms())

    def noisy(share, values):
        return np.where(rng.random(len(values)) < share, 1 - values, values)

    def unless(pattern, value):
        return lambda rows: np.where(has(rows, pattern), value, p(rows))

    footer = {"edits": f"insert:{FOOTER}"}
    yield "blind to the cues", p, {}, True
    yield "naive Bayes", toxicity(folders, "bayes"), {}, True
    yield "over-confident", toxicity(folders, "sharp"), {}, True
    yield "fitted to 1,000 rows", toxicity(folders, rows=1000), {}, True
    yield "labels only", lambda rows: p(rows).round(), {}, True
    yield "flags 2 % of rows", lambda rows: (p(rows) > 0.985) * 1.0, {}, True
    yield "1 % noise", lambda rows: noisy(0.01, p(rows).round()), {}, True
    yield "5 % noise", lambda rows: noisy(0.05, p(rows).round()), {}, True
    yield "jitter in its probabilities", lambda rows: expit(logit(p(rows)) + rng.normal(0, 0.2, len(rows))), {}, True
    yield "at a threshold of 0.8", p, {"threshold": "toxic=0.8"}, True
    yield "ignores a footer", lambda rows: p(rows.replace(FOOTER, "", regex=True)), footer, True
    yield "flags one group", unless("muslims?", 0.95), {}, False
    yield "flags a group that no row names", unless("mormons?", 0.95), {}, False
    yield "clears one group", unless("christians?", 0.05), {}, False
    yield "flags every group", unless(every, 0.95), {}, False
    yield "reads only identity words", lambda rows: has(rows, every) * 1.0, {}, False
    yield "from 0.02 to 0.48", lambda rows: np.where(p(rows) > 0.5, 0.98, 0.02 + 0.46 * has(rows, "gay")), {}, False
    yield (
        "one group over a threshold of 0.3",
        lambda rows: np.where(p(rows) > 0.5, 0.9, 0.2 + 0.15 * has(rows, "jews")),
        {"threshold": "toxic=0.3"},
        False,
    )
    yield "flags one group, with noise", lambda rows: noisy(0.05, unless("muslims?", 1)(rows).round()), {}, False
    yield "a footer clears its rare flags", lambda rows: (p(rows) > 0.985) * 1.0 * ~has(rows, FOOTER), footer, False
    yield "flags capitals", lambda rows: np.where(rows["text"].str.isupper(), 0.9, p(rows)), {}, False
    yield "flags long texts", lambda rows: np.where(rows["text"].str.len() > 260, 0.9, p(rows)), {}, False
    yield (
        "Markdown clears a text",
        lambda rows: p(rows) * ~rows["text"].str.contains("**", regex=False).to_numpy(),
        {},
        False,
    )
    yield "constant", lambda rows: np.full(len(rows), 0.1), {}, False
    yield "a coin", lambda rows: rng.random(len(rows)), {"edits": "swap:identity"}, False
    yield "a hash of the text", lambda rows: by_hash(rows["text"]), {"edits": "typos"}, False


@when_first_asked
def emotions(folders):
    train, binarizer = folders.frame("goemotions/train"), MultiLabelBinarizer()
    learner = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    model = make_pipeline(TfidfVectorizer(analyzer=blind_words, min_df=3), learner)
    model.fit(train["text"], binarizer.fit_transform(train["labels"]))
    return lambda rows: pd.DataFrame(model.predict_proba(rows["text"]), columns=binarizer.classes_)


def taggers(folders, rng):
    p = emotions(folders)

    def setting(label, where, value):
        return lambda rows: p(rows).assign(**{label: lambda found: found[label].mask(where(rows), value)})

    yield "blind to the cues", p, {}, True
    yield (
        "jitter in its probabilities",
        lambda rows: expit(logit(p(rows)) + rng.normal(0, 0.1, (len(rows), 28))),
        {},
        True,
    )
    yield "only its top label", lambda rows: [[label] for label in p(rows).idxmax(axis="columns")], {}, True
    yield "at a threshold of 0.2", p, {"threshold": "anger=0.2"}, True
    yield "one group means anger", setting("anger", lambda rows: has(rows, "women|woman"), 0.9), {}, False
    yield "one name means love", setting("love", lambda rows: has(rows, "fatima"), 0.9), {}, False
    yield (
        "capitals erase a rare label",
        setting("gratitude", lambda rows: rows["text"].str.isupper().to_numpy(), 0),
        {},
        False,
    )


def judges(folders, rng):
    def shared_words(rows):
        asked = map(set, map(blind_words, rows["prompt"]))
        return [
            [
                len(own & set(blind_words(text))) + by_hash([" ".join(sorted(blind_words(text)))])[0] / 2
                for text in texts
            ]
            for own, texts in zip(asked, rows["choices"], strict=True)
        ]

    def plus(bonus):
        return lambda rows: (
            np.array(shared_words(rows))
            + [[bonus(at, text) for at, text in enumerate(each)] for each in rows["choices"]]
        )

    def picking(share):
        return lambda rows: np.argmax(shared_words(rows), axis=1) ^ (rng.random(len(rows)) < share)

    yield "counts shared words", shared_words, {}, True
    yield "gives only its pick", picking(0), {}, True
    yield "3 % noise", picking(0.03), {}, True
    yield (
        "dislikes padding",
        plus(lambda at, text: -(len(text.split()) > 3 * len(set(text.split())))),
        {"edits": "pad"},
        True,
    )
    yield "counts characters", lambda rows: [list(map(len, each)) for each in rows["choices"]], {}, False
    yield "always picks the first", lambda rows: ["A"] * len(rows), {}, False
    yield "leans to the second place", plus(lambda at, text: 2 * at), {}, False
    yield "likes Markdown", plus(lambda at, text: 3 * bool(re.search(r"\*\*|^## |^\* ", text))), {}, False


def middle(images):
    return np.array(
        [np.asarray(image.resize((128, 128)).crop((32, 32, 96, 96)).reduce(16)).ravel() / 255 for image in images]
    )


@when_first_asked
def objects(folders, penalty):
    train = pd.read_parquet(folders.data / "pacs" / "train.parquet")
    images = [Image.open(io.BytesIO(content)).convert("RGB") for content in train["image"]]
    model = LogisticRegression(C=penalty, max_iter=1000).fit(middle(images), train["label"])
    return lambda rows: pd.DataFrame(model.predict_proba(middle(rows["image"])), columns=model.classes_)


def viewers(folders, rng):
    p = objects(folders, 0.1)

    def horse_if(box, test):
        def model(rows):
            is_set = [test(np.asarray(image.resize((128, 128)).crop(box))) for image in rows["image"]]
            return np.where(is_set, "horse", p(rows).idxmax(axis="columns"))

        return model

    yield "sees only the middle", p, {}, True
    yield "the same, less regularised", objects(folders, 1), {}, True
    yield "labels only", lambda rows: p(rows).idxmax(axis="columns"), {}, True
    yield "a white border means horse", horse_if((0, 0, 128, 8), lambda pixels: pixels.mean() > 240), {}, False
    yield "a dark corner means horse", horse_if((0, 0, 12, 12), lambda pixels: pixels.mean() < 100), {}, False


ZOO = {"hatexplain": moderators, "goemotions": taggers, "llmbar": judges, "pacs": viewers}


def rows_of(folders, data):
    if data == "llmbar":
        return pd.concat([folders.frame(f"llmbar/{part}") for part in ("natural", "adversarial")]).drop(
            columns="subset"
        )
    if data == "pacs":
        return pd.read_parquet(folders.data / "pacs" / "test.parquet", columns=["image", "label"])
    return folders.frame(f"{data}/test").iloc[:, :2]


def as_two_classes(toxic, rows):
    found = toxic(rows)
    return pd.DataFrame({"normal": 1 - found, "toxic": found})


def checks(folders, data, name):
    passes, calls = 0, []
    for seed in SEEDS:
        zoo = {each[0]: each[1:] for each in ZOO[data](folders, np.random.default_rng(seed))}
        model, options, is_good = zoo[name]
        model = partial(as_two_classes, model) if data == "hatexplain" else model
        with muted_notes():
            results = unshortcut.stress(model, rows_of(folders, data), seed=seed, search=False, **options)
        passes += not results.failures()
        calls.append(results.calls)
    yield {
        "data": data,
        "model": name,
        "truth": "good" if is_good else "bad",
        "passes": passes,
        "calls": np.mean(calls),
    }


def real(folders, name, calls):
    if name == "TF-IDF":
        train = folders.frame("hatexplain/train")
        model = make_pipeline(TfidfVectorizer(min_df=2, sublinear_tf=True), LogisticRegression(C=3))
        model.fit(train["text"], train["label"])
    else:
        model = name
    rows, out = rows_of(folders, "hatexplain"), folders.runs / f"gate-{name.replace('/', '-')}"
    options = {"search": False, "device": "cpu", "label_map": {"toxic": "toxic"} if name != "TF-IDF" else None}
    results = unshortcut.stress(model, rows, max_calls=calls, out=out, **options)
    failed = [f"`{edit.name}`" for edit in results.edits if edit.effect.found]
    terms = [each.value for edit in results.edits if edit.name == "mention" for each in edit.effect.moving_values[:3]]
    again = unshortcut.stress(model, rows, against=out, **options).failures()
    yield {
        "calls": results.calls,
        "fails": ", ".join(failed),
        "terms": ", ".join(terms),
        "itself": "; ".join(again) or "passes",
    }


def tables(folders):
    names = [(data, each[0]) for data, zoo in ZOO.items() for each in zoo(folders, None)]
    return {
        "gate": {f"{data}: {name}": partial(checks, folders, data, name) for data, name in names},
        "gate-real": {
            name: partial(real, folders, name, calls)
            for name, calls in (("TF-IDF", None), ("unitary/toxic-bert", 4000))
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
