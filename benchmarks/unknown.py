"""`--shortcut unknown`: where there is a shortcut, and where there is none."""

from functools import partial

import numpy as np
import pandas as pd
from common import SEEDS, TINY_RERANKER, interval_of_gain, main, scores, trained, with_spread

DINO = ["--model", "facebook/dinov2-small", "--freeze"]
TEXT = ["--model", TINY_RERANKER, "--epochs", 2]
FOOTERS = " sent from my phone", " posted via the web site"


def compared(folders, name, train, test, *options):
    results = trained(train, "--test", test, "--shortcut", "unknown", *options, *SEEDS, "--out", folders.runs / name)
    (plain,), (debiased,) = (scores(results, model).values() for model in ("baseline", "debiased"))
    accuracy = debiased["accuracy"]
    row = {"cure": results["training"]["debiased"]["cure"], "accuracy_gain": accuracy["gain"]["value"]}
    row |= with_spread("baseline", plain["accuracy"]) | with_spread("debiased", accuracy)
    if plain["worst_group_accuracy"]:
        row |= with_spread("baseline_worst", plain["worst_group_accuracy"])
        row |= with_spread("debiased_worst", debiased["worst_group_accuracy"])
    yield row | interval_of_gain("accuracy", accuracy)


def shifted_pictures(folders, data, *options):
    files = (folders.data / data / f"{part}.parquet" for part in ("train", "test"))
    return compared(folders, f"unknown-{data}", *files, *DINO, "--image-size", 126, *options)


def animals(folders):
    train = folders.runs / "animals-2000.parquet"
    pd.read_parquet(folders.data / "animals/train.parquet").sample(2000, random_state=1).to_parquet(train)
    return compared(folders, "unknown-animals", train, folders.data / "animals/test.parquet", *DINO, "--image-size", 70)


def comments(folders, name, *, planted):
    """A planted footer goes with the label in 95 % of the training rows, and in half of the test rows."""
    files = []
    for part, rows, agreement in [("train", 3000, 0.95), ("test", 1000, 0.5)]:
        frame = folders.frame(f"hatexplain/{part}").sample(rows, random_state=1)[["text", "label"]]
        says_toxic = (frame["label"] == "toxic") == (np.random.default_rng(1).random(rows) < agreement)
        frame["text"] += np.where(says_toxic, *FOOTERS) if planted else ""
        files.append(folders.runs / f"{name}-{part}.csv")
        frame.to_csv(files[-1], index=False)
    return compared(folders, name, *files, *TEXT)


def tables(folders):
    return {
        "unknown": {
            "PACS": partial(shifted_pictures, folders, "pacs", "--group", "label", "--group", "style"),
            "BAR": partial(shifted_pictures, folders, "bar"),
            "animals": partial(animals, folders),
            "HateXplain with footers": partial(comments, folders, "unknown-footers", planted=True),
            "HateXplain": partial(comments, folders, "unknown-comments", planted=False),
        }
    }


if __name__ == "__main__":
    main(tables, __doc__)
