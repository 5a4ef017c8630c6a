"""The audit: what it finds in real data, its false alarms and its power, its speed, and MoCaD's own shortcut models."""

import time

import numpy as np
import pandas as pd
from common import MINILM, arguments, empty_cache, many_rows, record, shortcut_figures
from common import unshortcut as command
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

import unshortcut
from unshortcut.metrics import classwise_ece

args = arguments(__doc__)
TRIALS = 100
PAPER_MODELS = {
    "maxpool": ("fever", "only:claim+model=maxpool"),
    "lstm": ("mnli", "only:hypothesis+model=lstm"),
    "overlap": ("mnli", "overlap+model=mlp+against-rest=entailment"),
    "shallow": ("mnli", "shallow"),
}


def training_file(name):
    return args.data / name / "train.jsonl.gz"


def rows_of(name):
    return pd.read_json(training_file(name), lines=True, dtype=False)


def real(name):
    return {
        "shortcuts": [shortcut_figures(each) for each in unshortcut.audit(training_file(name)).to_dict()["shortcuts"]]
    }


def with_random_labels(snli, rows, rare_share, rng):
    """Real pairs, whole premise groups at a time, with labels that have nothing to do with them."""
    start = rng.integers(len(snli) - rows)
    pairs = snli[start : start + rows].sample(frac=1, random_state=rng)
    return pairs.assign(label=rng.permutation(np.where(np.arange(rows) < rare_share * rows, "rare", "common")))


def false_alarms(rare_share):
    snli, rng = rows_of("snli").sort_values("premise"), np.random.default_rng(0)
    sizes = np.geomspace(200, 5000, TRIALS).astype(int).tolist()
    audits = (unshortcut.audit(with_random_labels(snli, rows, rare_share, rng)) for rows in sizes)
    return {"audits": TRIALS, "found_anything": sum(any(each.found for each in audit.shortcuts) for audit in audits)}


def planted_cue():
    snli, rng, hits = rows_of("snli").sort_values("premise"), np.random.default_rng(1), 0
    for _ in range(TRIALS):
        frame = with_random_labels(snli, 5000, 0.5, rng)
        planted = rng.choice(frame.index[frame["label"] == "rare"], 250, replace=False)
        frame.loc[planted, "hypothesis"] = [with_word(text, "zorble", rng) for text in frame.loc[planted, "hypothesis"]]
        probe = next(each for each in unshortcut.audit(frame).shortcuts if each.name == "only:hypothesis")
        hits += probe.found and "zorble" in [cue.cue for cue in probe.cues[:3]]
    return {"audits": TRIALS, "found_and_named": hits}


def with_word(text, word, rng):
    words = text.split()
    words.insert(rng.integers(len(words) + 1), word)
    return " ".join(words)


def against_scikit_learn():
    with empty_cache() as env:
        _, seconds, _ = command("audit", training_file("snli"), env=env)
    snli, theirs, started = rows_of("snli"), {}, time.perf_counter()
    for column in ("premise", "hypothesis"):
        features = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(snli[column])
        folds = {"cv": GroupKFold(5), "groups": snli[column], "method": "predict_proba"}
        theirs[column] = log_loss(
            snli["label"], cross_val_predict(LogisticRegression(), features, snli["label"], **folds)
        )
    ratio = seconds / (time.perf_counter() - started)
    ours = {
        column: log_loss(snli["label"], unshortcut.shortcut_probabilities(snli, f"only:{column}")) for column in theirs
    }
    return {"seconds": seconds, "time_over_scikit_learn": ratio, "log_loss": ours, "scikit_learn_log_loss": theirs}


def scale():
    measured = {}
    for rows in (100_000, 1_000_000):
        with empty_cache() as env:
            path = f"{env['UNSHORTCUT_CACHE']}/rows.jsonl"
            many_rows(args, rows).to_json(path, orient="records", lines=True)
            _, seconds, memory = command("audit", path, env=env)
        measured[str(rows)] = {"seconds": seconds, "peak_memory_gb": memory}
    return measured


def paper_model(name, spec):
    frame, figures = rows_of(name).sample(10_000, random_state=0), {}
    for calibrator in ("none", "temperature", "dirichlet"):
        table = unshortcut.shortcut_probabilities(frame, spec, calibrator=calibrator, model=MINILM)
        labels = table.columns.get_indexer(frame["label"])
        accuracy = float(np.mean(table.to_numpy().argmax(axis=1) == labels))
        confidence = float(table.max(axis=1).mean())
        figures[calibrator] = {
            "accuracy": accuracy,
            "confidence": confidence,
            "classwise_ece": classwise_ece(table, labels),
        }
    return {"data": name, "shortcut": spec, "majority": frame["label"].value_counts(normalize=True).max(), **figures}


for name in ("snli", "fever", "mnli"):
    record(args, f"audit/real-{name}", lambda name=name: real(name))
record(args, "audit/noise-balanced", lambda: false_alarms(0.5))
record(args, "audit/noise-95-5", lambda: false_alarms(0.05))
record(args, "audit/planted", planted_cue)
for model, (name, spec) in PAPER_MODELS.items():
    record(args, f"audit/paper-{model}", lambda name=name, spec=spec: paper_model(name, spec))
record(args, "audit/speed-snli", against_scikit_learn)
record(args, "audit/speed-scale", scale)
