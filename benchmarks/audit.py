"""The audit: what it finds in real data, its false alarms and its power, and the neural shortcut models."""

from functools import partial

import numpy as np
from common import CALIBRATORS, MINILM, main

import unshortcut
from unshortcut.metrics import classwise_ece

TRIALS = 100
NEURAL_MODELS = {
    "only:claim+model=maxpool": "fever",
    "only:hypothesis+model=lstm": "mnli",
    "overlap+model=mlp+against-rest=entailment": "mnli",
    "shallow": "mnli",
}


def real(folders, data):
    for each in unshortcut.audit(folders.whole(f"{data}/train"), device="cpu").shortcuts:
        figures = {"accuracy": each.accuracy.value, "bits": each.bits.value, **each.classwise_ece}
        yield {"shortcut": each.name, "found": "yes" if each.found else "no", **figures}


def with_random_labels(snli, rows, rare_share, rng):
    """Real pairs, whole premise groups at a time, with labels that have nothing to do with them."""
    start = rng.integers(len(snli) - rows)
    pairs = snli[start : start + rows].sample(frac=1, random_state=rng)
    return pairs.assign(label=rng.permutation(np.where(np.arange(rows) < rare_share * rows, "rare", "common")))


def false_alarms(folders, rare_share):
    snli, rng = folders.frame("snli/train").sort_values("premise"), np.random.default_rng(0)
    sizes = np.geomspace(200, 5000, TRIALS).astype(int).tolist()
    audits = (unshortcut.audit(with_random_labels(snli, rows, rare_share, rng)) for rows in sizes)
    yield {"audits": TRIALS, "found": sum(any(each.found for each in audit.shortcuts) for audit in audits)}


def planted_cue(folders):
    snli, rng, hits = folders.frame("snli/train").sort_values("premise"), np.random.default_rng(1), 0
    for _ in range(TRIALS):
        frame = with_random_labels(snli, 5000, 0.5, rng)
        planted = rng.choice(frame.index[frame["label"] == "rare"], 250, replace=False)
        frame.loc[planted, "hypothesis"] = [with_word(text, "zorble", rng) for text in frame.loc[planted, "hypothesis"]]
        probe = next(each for each in unshortcut.audit(frame).shortcuts if each.name == "only:hypothesis")
        hits += probe.found and "zorble" in [cue.cue for cue in probe.cues[:3]]
    yield {"audits": TRIALS, "found": hits}


def with_word(text, word, rng):
    words = text.split()
    words.insert(rng.integers(len(words) + 1), word)
    return " ".join(words)


def neural_model(folders, spec):
    frame = folders.frame(f"{NEURAL_MODELS[spec]}/train").sample(10_000, random_state=0)
    row = {"data": NEURAL_MODELS[spec].upper(), "majority": frame["label"].value_counts(normalize=True).max()}
    for calibrator in CALIBRATORS:
        table = unshortcut.shortcut_probabilities(frame, spec, calibrator=calibrator, model=MINILM)
        row[calibrator] = (table.idxmax(axis=1).to_numpy() == frame["label"].to_numpy()).mean()
        row[f"{calibrator}_ece"] = classwise_ece(table, table.columns.get_indexer(frame["label"]))
        if calibrator == "none":
            row["confidence"] = float(table.max(axis=1).mean())
    yield row


def tables(folders):
    return {
        "audit": {data.upper(): partial(real, folders, data) for data in ("snli", "fever", "mnli")},
        "audit-trials": {
            "random, 50:50": partial(false_alarms, folders, 0.5),
            "random, 95:5": partial(false_alarms, folders, 0.05),
            "random, with a planted word": partial(planted_cue, folders),
        },
        "neural-shortcuts": {spec: partial(neural_model, folders, spec) for spec in NEURAL_MODELS},
    }


if __name__ == "__main__":
    main(tables, __doc__)
