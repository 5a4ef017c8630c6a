"""The time and memory of whole jobs, and their speed beside other libraries'. Needs an idle machine."""

import statistics
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from common import command, empty_cache, main, timed
from headlines import bar_arguments
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

import unshortcut

SIZES = (100_000, 1_000_000)
TEXTS = ("premise", "hypothesis")


def saved(frame, path):
    frame.to_json(path, orient="records", lines=True)
    return path


def many_rows(folders, rows):
    """SNLI's rows again and again, with two words added to each text so that no row repeats."""
    snli, rng = folders.frame("snli/train"), np.random.default_rng(0)
    words = pd.Series(" ".join(snli["hypothesis"]).split()).drop_duplicates().to_numpy(dtype=object)
    frame = snli.sample(rows, replace=True, random_state=0)
    for column in TEXTS:
        frame[column] += " " + rng.choice(words, rows) + " " + rng.choice(words, rows)
    return frame


def help_time():
    seconds = {}
    for attempt in range(5):
        with timed(seconds, attempt):
            subprocess.run([sys.executable, "-m", "unshortcut", "--help"], capture_output=True, check=True)
    yield {"seconds": statistics.median(seconds.values())}


def large_audit(folders, rows):
    with empty_cache() as (scratch, env):
        return [command("audit", saved(many_rows(folders, rows), scratch / "rows.jsonl"), env=env)[1]]


def one_update(folders, rows):
    """A whole run of one step: an upper bound on reaching the first."""
    with empty_cache() as (scratch, env):
        data = saved(many_rows(folders, rows), scratch / "rows.jsonl")
        few = saved(folders.frame("snli/dev").sample(50, random_state=0), scratch / "few.jsonl")
        brief = ["--max-steps", 1, "--no-baseline", "--valid", few, "--test", few, "--out", scratch / "run"]
        return [command("train", data, "--shortcut", "only:hypothesis", *brief, env=env)[1]]


def three_seeds_on_bar(folders):
    with empty_cache() as (scratch, env):
        return [command("train", *bar_arguments(folders), "--out", scratch / "run", env=env)[1]]


def shortcut_share(folders):
    """The shortcut stage on all of FEVER, against the two trainings of the headline run, from their first steps."""
    path, seconds, rows, steps = folders.whole("fever/train"), {}, 10_000, 20
    with empty_cache() as (scratch, env):
        with timed(seconds, "shortcut"):
            script = "import sys, unshortcut; unshortcut.shortcut_probabilities(sys.argv[1], 'only:claim')"
            subprocess.run([sys.executable, "-c", script, path], env=env, check=True)
        few = saved(folders.frame("fever/train")[:20], scratch / "few.jsonl")
        brief = [
            "--max-rows",
            rows,
            "--epochs",
            1,
            "--max-steps",
            steps,
            "--no-baseline",
            "--valid",
            few,
            "--test",
            few,
        ]
        results, _ = command("train", path, "--shortcut", "only:claim", *brief, "--out", scratch / "run", env=env)
    all_steps = rows / results["settings"]["schedule"]["batch_size"]
    both_trainings = 2 * results["training"]["debiased"]["seconds"] * all_steps / steps
    yield {"seconds": seconds["shortcut"], "share": seconds["shortcut"] / both_trainings}


def against_scikit_learn(folders):
    with empty_cache() as (_, env):
        _, cost = command("audit", folders.whole("snli/train"), env=env)
    snli, theirs, seconds = folders.frame("snli/train"), {}, {}
    with timed(seconds, "theirs"):
        for column in TEXTS:
            features = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(snli[column])
            folds = {"cv": GroupKFold(5), "groups": snli[column], "method": "predict_proba"}
            probabilities = cross_val_predict(LogisticRegression(), features, snli["label"], **folds)
            theirs[column] = log_loss(snli["label"], probabilities)
    ours = {each: log_loss(snli["label"], unshortcut.shortcut_probabilities(snli, f"only:{each}")) for each in TEXTS}
    yield {"side": "unshortcut audit", "seconds": cost["seconds"], "ratio": cost["seconds"] / seconds["theirs"], **ours}
    yield {"side": "scikit-learn", **theirs}


def rates(rows, seconds):
    """Each side's rows a second and, for all but the first, how many times as fast the first is."""
    ours = next(iter(seconds))
    return [
        {"side": side, "rate": rows / taken, "ratio": None if side == ours else taken / seconds[ours]}
        for side, taken in seconds.items()
    ]


def predicting(folders):
    """Each side loads the model and reads the rows within its time."""
    from transformers import pipeline  # here, or its memory would count in the other jobs' peaks

    train = folders.frame("snli/train").sample(300, random_state=0)
    rows, seconds = folders.frame("snli/dev").sample(2000, random_state=0), {}
    pairs = [{"text": row.premise, "text_pair": row.hypothesis} for row in rows.itertuples()]
    with tempfile.TemporaryDirectory() as run:
        unshortcut.train(train, shortcuts="only:hypothesis", max_steps=1, baseline=False, out=run)
        with timed(seconds, "unshortcut"):
            unshortcut.predict(run, rows, device="cpu")
        for side, options in (("pipeline", {}), ("pipeline, batches of 32", {"batch_size": 32})):
            with timed(seconds, side):
                pipeline("text-classification", model=f"{run}/model", device="cpu")(pairs, **options)
    return rates(len(rows), seconds)


def tables(folders):
    return {
        "jobs": {
            "--help": help_time,
            **{f"audit, {rows:,} rows": partial(large_audit, folders, rows) for rows in SIZES},
            **{f"train for one update, {rows:,} rows": partial(one_update, folders, rows) for rows in SIZES},
            "train on BAR, three seeds": partial(three_seeds_on_bar, folders),
        },
        "shortcut-time": {"FEVER": partial(shortcut_share, folders)},
        "audit-speed": {"snli": partial(against_scikit_learn, folders)},
        "predicting-speed": {"snli": partial(predicting, folders)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
