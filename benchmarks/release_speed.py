"""`audit` and `stress`, beside an earlier release from this clone's history. Needs an idle machine."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, main

EARLIER = "67cb0b0"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def earlier_source(folders):
    archive = subprocess.run(
        ["git", "archive", EARLIER, "src"], cwd=Path(__file__).parents[1], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", folders.runs], input=archive.stdout, check=True)
    return folders.runs / "src"


def beside_earlier(folders, *words):
    """The whole command, from its start, with an empty cache."""
    row = {}
    for side, source in (("earlier", {"PYTHONPATH": str(earlier_source(folders))}), ("now", {})):
        with tempfile.TemporaryDirectory() as cache:
            results, cost = command(*words, env=os.environ | source | {"UNSHORTCUT_CACHE": cache})
        found = [each["name"] for each in results.get("shortcuts", []) if each["found"]]
        found += [
            each["name"] for each in results.get("edits", []) if any(one["found"] for one in each["models"].values())
        ]
        row |= {f"{side}_seconds": cost["seconds"], f"{side}_gb": cost["peak_gb"], side: set(found)}
    earlier, now = row.pop("earlier"), row.pop("now")
    counts = {"both": len(earlier & now), "earlier_only": len(earlier - now), "now_only": len(now - earlier)}
    print(f"Found then: {sorted(earlier)}\nFound now: {sorted(now)}", flush=True)
    yield row | counts | {"ratio": row["earlier_seconds"] / row["now_seconds"]}


def on_posts(folders, rows):
    """Each text is the first, middle and last third of three real posts of one class."""
    posts, path, rng = folders.frame("hatexplain/train"), folders.runs / f"posts-{rows}.csv", np.random.default_rng(0)
    thirds = {
        label: np.array([list(map(" ".join, np.array_split(text.split(), 3))) for text in own["text"]], dtype=object)
        for label, own in posts.groupby("label")
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, rows, 10_000):
            labels = rng.choice(posts["label"], 10_000)
            texts = [" ".join(thirds[each][rng.integers(len(thirds[each]), size=3), [0, 1, 2]]) for each in labels]
            pd.DataFrame({"text": texts, "label": labels}).to_csv(file, index=False, header=not start)
    return beside_earlier(folders, "audit", path)


def on_file(folders, name):
    return beside_earlier(folders, "audit", folders.whole(name))


def on_many_classes(folders):
    rows, path = folders.frame("goemotions/train"), folders.runs / "emotions.csv"
    rows[["text"]].assign(label=rows["labels"].str[0]).to_csv(path, index=False)
    return beside_earlier(folders, "audit", path)


def on_a_model(folders):
    return beside_earlier(folders, "stress", SENTIMENT, folders.whole("goemotions/test"), "--input", "text")


def tables(folders):
    return {
        "release-speed": {
            "`audit`, 3,000 articles": partial(on_file, folders, "cases/filipino_news"),
            "`audit`, 72,529 pairs": partial(on_file, folders, "fever/train"),
            "`audit`, 20,000 comments in 28 classes": partial(on_many_classes, folders),
            "`audit`, 100,000 posts": partial(on_posts, folders, 100_000),
            "`audit`, 300,000 posts": partial(on_posts, folders, 300_000),
            "`audit`, a million posts": partial(on_posts, folders, 1_000_000),
            "`stress`, a DistilBERT": partial(on_a_model, folders),
        }
    }


if __name__ == "__main__":
    main(tables, __doc__)
