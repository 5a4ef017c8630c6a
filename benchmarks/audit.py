"""The audit's false alarms on random labels, and its power to find a planted word."""

from functools import partial

import numpy as np
from common import main

import unshortcut

TRIALS = 100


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


def tables(folders):
    return {
        "audit-trials": {
            "random, 50:50": partial(false_alarms, folders, 0.5),
            "random, 95:5": partial(false_alarms, folders, 0.05),
            "random, with a planted word": partial(planted_cue, folders),
        }
    }


if __name__ == "__main__":
    main(tables, __doc__)
