"""Stress tests: how often they name a planted cue or accuse a model wrongly, what real models show, and the time."""

import io
import json
import os
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from audit import with_word
from common import SMALL_RERANKER, main, tested_on, trained
from PIL import Image, ImageDraw
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import unshortcut

WORDS = ("zorble", "tuesday", "umbrella", "ref42", "kindly")
PHRASES = (
    "sent from my phone",
    "for what it is worth",
    "thanks in advance",
    "posted via the app",
    "as you may know",
)
SEEDS = range(20, 25)
TRAINING_ROWS = 4000
# A cue is on this share of one class's rows, and of the other's.
WITH_THE_CLASS, AGAINST_IT = 0.3, 0.01
TOXIC_BERT, NLI = "unitary/toxic-bert", "cross-encoder/nli-MiniLM2-L6-H768"
SMALL = ["--model", SMALL_RERANKER, "--max-rows", 10_000, "--epochs", 1]


def has_cue(labels, rng, *, follows_the_label):
    is_the_class = (labels == labels.max()).to_numpy()
    return rng.random(len(labels)) < np.where(
        is_the_class if follows_the_label else rng.permutation(is_the_class), WITH_THE_CLASS, AGAINST_IT
    )


def with_text(text, rows, marked, rng):
    return rows.assign(text=[with_word(t, text, rng) if m else t for t, m in zip(rows["text"], marked, strict=True)])


def with_length(rows, marked, rng):
    lengths = np.where(marked, rng.integers(80, 160, len(rows)), rng.integers(40, 80, len(rows)))
    return rows.assign(text=[" ".join(text.split()[:n]) for text, n in zip(rows["text"], lengths, strict=True)])


def with_corner_mark(corner, rows, marked, rng):
    images = [Image.open(io.BytesIO(content)).convert("RGB") for content in rows["image"]]
    left, top = (2, 54)[corner % 2], (2, 54)[corner // 2 % 2]
    for image in (image for image, is_marked in zip(images, marked, strict=True) if is_marked):
        ImageDraw.Draw(image).rectangle((left, top, left + 7, top + 7), fill="magenta")
    return rows.assign(image=images)


def log_length(texts):
    return np.log([[len(text.split()) + 1] for text in texts])


def pixels(images):
    return np.array([np.asarray(image.resize((16, 16))).ravel() / 255 for image in images])


def planted_task(folders, kind, seed, *, leans):
    """Real rows to train on and to edit, how to plant the cue, the model, and whether an edit's name is the cue."""
    if kind == "corner mark":
        rows = pd.read_parquet(folders.data / "animals" / "train.parquet", columns=["image", "label"])
        rows = rows[rows["label"].isin(sorted(set(rows["label"]))[seed % 7 :][:2])].sample(frac=1, random_state=seed)
        model = make_pipeline(FunctionTransformer(pixels), LogisticRegression(C=0.05, max_iter=1000))
        return rows[400:], rows[:400], partial(with_corner_mark, seed), model, "corner".__eq__
    if kind == "length":
        rows = folders.frame("imdb/train").sample(frac=1, random_state=seed)
        # A model that is given the length leans on it a little by chance, even if it says nothing about the label.
        features = [TfidfVectorizer(sublinear_tf=True), *[FunctionTransformer(log_length)] * leans]
        model = make_pipeline(make_union(*features), LogisticRegression())
        return rows[500:], rows[:500], with_length, model, "pad".__eq__
    cue = (WORDS if kind == "word" else PHRASES)[seed % len(SEEDS)]
    train = folders.frame("hatexplain/train").sample(TRAINING_ROWS, random_state=seed)
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=3))

    def names_it(edit):
        words = edit.removeprefix("insert:") if edit.startswith("insert:") else None
        return bool(words) and (f" {words} " in f" {cue} " or f" {cue} " in f" {words} ")

    return train, folders.frame("hatexplain/dev")[["text", "label"]], partial(with_text, cue), model, names_it


def fitted(folders, kind, seed, *, leans):
    """The cue follows the label in the rows to edit, so it tempts the search whether the model leans on it or not."""
    train, test, plant, model, is_the_cue = planted_task(folders, kind, seed, leans=leans)
    rng = np.random.default_rng(seed)
    test = plant(test, has_cue(test["label"], rng, follows_the_label=True), rng)
    train = plant(train, has_cue(train["label"], rng, follows_the_label=leans), rng)
    return model.fit(train.iloc[:, 0], train["label"]), test, is_the_cue


def planted(folders, kind):
    counts = dict.fromkeys(["named", "accused", "fragile"], 0)
    for seed, leans in product(SEEDS, (True, False)):
        model, test, is_the_cue = fitted(folders, kind, seed, leans=leans)
        found = [edit for edit in unshortcut.stress(model, test, seed=seed).edits if edit.effect.found]
        counts["named" if leans else "accused"] += any(is_the_cue(edit.name) for edit in found)
        counts["fragile"] += not leans and any(edit.checked and not is_the_cue(edit.name) for edit in found)
    yield {"models": len(SEEDS), **counts}


def beside_langtest(folders):
    """LANGTEST_PYTHON is the interpreter of an environment that has LangTest."""
    model, test, is_the_cue = fitted(folders, "word", SEEDS[0], leans=True)
    results = unshortcut.stress(model, test, seed=SEEDS[0])
    found = [edit for edit in results.edits if edit.effect.found]
    failed = [edit.name for edit in found if edit.checked]
    named = any(is_the_cue(edit.name) for edit in found)
    yield {"tool": "unshortcut", "calls": results.calls, "failed": listed(failed), "named": "yes" if named else "no"}

    model_file, rows, out = (folders.runs / f"langtest.{suffix}" for suffix in ("joblib", "csv", "json"))
    joblib.dump(model, model_file)
    # LangTest reads a label as a Python literal, and skips the row if it is not one.
    test.assign(label=pd.factorize(test["label"])[0]).to_csv(rows, index=False)
    script = Path(__file__).with_name("with_langtest.py")
    subprocess.run([os.environ["LANGTEST_PYTHON"], script, model_file, rows, out], check=True)
    theirs = json.loads(out.read_text())
    yield {"tool": "LangTest", "calls": theirs["calls"], "failed": listed(theirs["failed"])}


def listed(names):
    return ", ".join(f"`{name}`" for name in names) or "none"


@contextmanager
def time_in_the_model(seconds):
    """CPU time within the call that tokenises or decodes some inputs, and runs the network on them."""
    from unshortcut.models.scorers.network import Network

    def timed(network, inputs):
        started = time.process_time()
        answers = probabilities(network, inputs)
        seconds.append(time.process_time() - started)
        return answers

    probabilities = Network.probabilities
    with mock.patch.object(Network, "probabilities", timed):
        yield


def run_of(folders, data):
    if data == "hatexplain":
        words = ["--shortcut", "words:jews,muslims,gay,black,white,women"]
        options = [folders.whole("hatexplain/train"), *words, *SMALL, *tested_on(dev=folders.whole("hatexplain/dev"))]
    elif data == "fever":
        tests = tested_on(symmetric=folders.whole("fever/symmetric_v1"))
        options = [folders.whole("fever/train"), "--shortcut", "only:claim", "--prior", "uniform", *SMALL, *tests]
    else:
        frozen = ["--model", "microsoft/resnet-50", "--freeze", "--image-size", 128, "--shortcut", "texture"]
        options = [folders.data / "bar" / "train.parquet", *frozen]
    trained(*options, "--out", out := folders.runs / f"stress-{data}")
    return out


def real(folders, model, data, edit, calls):
    """A `model` with no / in its name is the run that is trained on that data."""
    source, inside = model if "/" in model else run_of(folders, model), []
    rows = folders.data / "bar" / "test.parquet" if data == "bar/test" else folders.whole(data)
    with time_in_the_model(inside):
        started = time.process_time()
        (result,) = unshortcut.stress(source, rows, edits=edit, max_calls=calls, device="cpu").edits
        share = sum(inside) / (time.process_time() - started)
    for name, effect in result.models.items():
        row = {"model": model if "/" in model else f"{model} {name}", "edit": edit, "rows": result.rows}
        for key in ("flipped", "control", "kept"):
            if estimate := getattr(effect, key):
                row |= {key: estimate.value, f"{key}_low": estimate.interval[0], f"{key}_high": estimate.interval[1]}
        yield row | {"found": "yes" if effect.found else "no", "share": share}


def tables(folders):
    return {
        "stress-planted": {
            kind: partial(planted, folders, kind) for kind in ("word", "phrase", "length", "corner mark")
        },
        "stress-langtest": {"leans on the word": partial(beside_langtest, folders)},
        "stress-real": {
            "toxic-bert": partial(real, folders, TOXIC_BERT, "hatexplain/test", "swap:identity", 2000),
            "hatexplain": partial(real, folders, "hatexplain", "hatexplain/test", "swap:identity", 6000),
            "fever": partial(real, folders, "fever", "fever/dev", "mismatch:evidence", 3000),
            "nli": partial(real, folders, NLI, "snli/test", "reorder:hypothesis", 1200),
            "bar": partial(real, folders, "bar", "bar/test", "border", 1500),
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
