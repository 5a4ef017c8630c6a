"""The time and memory of whole jobs, and their speed beside other libraries'. Needs an idle machine."""

import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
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


def brief_training(folders, out, rows=640):
    few = folders.sampled("snli/dev", 20)
    given = ["--valid", few, "--test", few, "--epochs", 1, "--no-baseline", "--out", out]
    return "train", folders.sampled("snli/train", rows), "--shortcut", "only:hypothesis", *given


def side_by_side(folders):
    """The time of the training itself, since one core does all that comes before it."""
    with empty_cache() as (scratch, env), ThreadPoolExecutor(2) as pool:

        def seconds(name):
            results, _ = command(*brief_training(folders, scratch / name), env=env)
            return results["training"]["debiased"]["seconds"]

        in_turn = 2 * seconds("alone")
        at_once = max(pool.map(seconds, ["one", "other"]))
    yield {"in_turn": in_turn, "at_once": at_once, "ratio": at_once / in_turn}


def long_texts(folders, times):
    """Film reviews, many of which fill the 512 tokens."""
    reviews = pd.concat([folders.frame("imdb/train")] * times, ignore_index=True)
    reviews["text"] = reviews.index.astype(str) + " " + reviews["text"]
    with empty_cache() as (scratch, env):
        few = folders.sampled("imdb/dev", 20)
        brief = ["--max-steps", 8, "--no-baseline", "--valid", few, "--test", few, "--out", scratch / "run"]
        data = saved(reviews, scratch / "rows.jsonl")
        return [{"peak_gb": command("train", data, "--shortcut", "length", *brief, env=env)[1]["peak_gb"]}]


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
        "side-by-side": {"snli": partial(side_by_side, folders)},
        "memory": {f"{1707 * times:,}": partial(long_texts, folders, times) for times in (1, 10)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
