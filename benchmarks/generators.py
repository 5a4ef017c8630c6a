"""Generators on SNLI: each objective in each direction, and what their rows do for a classifier."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import MINILM, command, main
from transformers import pipeline

import unshortcut
from unshortcut.generation.options import DEFAULT_GENERATOR

JUDGE = "facebook/bart-large-mnli"
TARGETS, METHODS = ("hypothesis", "premise"), ("mle", "implicit", "explicit")
TESTS = {"snli": "snli/test", "snli_hard": "snli/test_hard", "mnli": "mnli/dev_matched", "anli": "anli/dev"}
SOURCES_OF_NEW_ROWS = [*(("hypothesis", method) for method in METHODS), ("premise", "explicit")]
REAL_ROWS, TEST_ROWS, CLASSIFIER_STEPS = 3000, 1500, 200


def paired_gain(name, differences):
    """The mean of independent differences, with its 95 % percentile interval from 1,000 resamples."""
    means = np.random.default_rng(0).choice(differences, (1000, len(differences))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return {f"{name}_gain": np.mean(differences), f"{name}_low": low, f"{name}_high": high}


def generator(folders, target, method, *, knows=False):
    """Trains it, or finds it trained. Returns its run, its judgement and, if it was new, its peak memory."""
    run = folders.runs / f"generator-{target}-{method}{'-knowing' if knows else ''}"
    own_encoder = [] if knows else ["--critic", DEFAULT_GENERATOR]
    recipe = [
        *own_encoder,
        "--target",
        target,
        "--method",
        method,
        "--max-rows",
        3000 if knows else 5000,
        "--epochs",
        1,
        "--beams",
        1,
    ]
    judging = ["--test", folders.whole("snli/dev"), "--judge", JUDGE]
    is_new = not run.exists()
    results, cost = command("generator", "train", folders.whole("snli/train"), *recipe, *judging, "--out", run)
    return run, results["judged"], cost["peak_gb"] if is_new else None


def agreement_by_input(run, labels):
    written = pd.read_parquet(run / "written.parquet")
    return (written["judged"] == written["asked_for"]).to_numpy().reshape(-1, labels).mean(axis=1)


def obedience(folders, target, method):
    run, judged, peak_gb = generator(folders, target, method)
    row = {"target": target, "method": method, **figures(judged), "peak_gb": peak_gb}
    if method != "mle":
        plain, labels = generator(folders, target, "mle")[0], len(judged["by_treatment"])
        row |= paired_gain("agreement", agreement_by_input(run, labels) - agreement_by_input(plain, labels))
    yield row


def figures(judged):
    def elsewhere(habit):
        return max(habit["real_share"], habit["other_share"])

    habit = max(filter(None, judged["habits"].values()), key=lambda habit: habit["share"] - elsewhere(habit))
    return {
        "agreement": judged["agreement"]["overall"]["value"],
        **{label: each["overall"]["value"] for label, each in judged["by_treatment"].items()},
        "not_suggested": judged["agreement"]["not_suggested"]["value"],
        "perplexity": judged["perplexity"]["value"],
        "habit": habit["word"],
        "habit_share": habit["share"],
        "habit_elsewhere": elsewhere(habit),
    }


def augmented(folders, target, method, rows):
    """The same random real rows for every arm, and their new ones."""
    path = folders.runs / f"augmented-{target}-{method}-{rows}.jsonl"
    run, real = generator(folders, target, method)[0], folders.sampled("snli/train", rows)
    command("generator", "augment", run, real, "--beams", 1, "--out", path)
    return path


def classifier(folders, name, rows):
    """Whether it is right, for each row of each test. The updates are fixed, so more rows are not more training."""
    run, valid = folders.runs / f"classifier-{name}", folders.frame("snli/dev").sample(300, random_state=0)
    # At a strength of 0 this is plain training, and with so long an ease-in it keeps its last weights.
    plainly = {"shortcuts": "length", "method": "poe", "strength": 0, "ease_in": CLASSIFIER_STEPS, "baseline": False}
    schedule = {"max_steps": CLASSIFIER_STEPS, "epochs": 3, "learning_rate": 1e-4, "dropout": False, "device": "cpu"}
    unshortcut.train(rows, valid=valid, tests=valid, model=MINILM, out=run, **plainly, **schedule)
    tests = {test: folders.frame(file).sample(TEST_ROWS, random_state=0) for test, file in TESTS.items()}
    written = {test: unshortcut.predict(run, frame, device="cpu") for test, frame in tests.items()}
    return {test: (frame["prediction"] == frame["label"]).to_numpy(dtype=int) for test, frame in written.items()}


def on_real_rows(folders):
    return classifier(folders, "plain", pd.read_json(folders.sampled("snli/train", REAL_ROWS), lines=True))


def without_new_rows(folders):
    yield {"rows": REAL_ROWS, **{test: right.mean() for test, right in on_real_rows(folders).items()}}


def with_new_rows(folders, target, method):
    rows = pd.read_json(augmented(folders, target, method, 5000 if target == "premise" else REAL_ROWS), lines=True)
    rows = rows[rows["source_row"] < REAL_ROWS]
    plain, row = on_real_rows(folders), {"rows": len(rows)}
    for test, right in classifier(folders, f"{target}-{method}", rows).items():
        row |= paired_gain(test, right - plain[test])
    yield row


def with_the_default_critic(folders):
    """The filter is the critic's check, which `augment` makes of every text."""
    run, judged, _ = generator(folders, "hypothesis", "explicit", knows=True)
    written = pd.read_parquet(run / "written.parquet")
    pairs = [{"text": row.input, "text_pair": row.text} for row in written.itertuples()]
    is_kept = written["asked_for"] == [
        each["label"] for each in pipeline("text-classification", str(run / "critic"), device="cpu")(pairs)
    ]
    is_kept &= written["text"].str.lower().str.strip(". ") != written["input"].str.lower().str.strip(". ")
    filtered = {"kept": is_kept.mean(), "filtered": (written["judged"] == written["asked_for"])[is_kept].mean()}
    yield {
        name: value for name, value in figures(judged).items() if name in ("agreement", *written["asked_for"])
    } | filtered


def tables(folders):
    return {
        "generators": {" ".join(arm): partial(obedience, folders, *arm) for arm in product(TARGETS, METHODS)},
        "knowing-critic": {"hypothesis": partial(with_the_default_critic, folders)},
        "augmented-classifiers": {
            "none": partial(without_new_rows, folders),
            **{", ".join(arm): partial(with_new_rows, folders, *arm) for arm in SOURCES_OF_NEW_ROWS},
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
