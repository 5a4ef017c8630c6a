"""The paper's four captioners on COCO, beside copying the nearest training picture's caption."""

import numpy as np
import pandas as pd
import torch
from common import arguments, record, unshortcut

from unshortcut import captioner
from unshortcut.data.captioned import load_captioned
from unshortcut.models.patches import Backbone
from unshortcut.settings import DEFAULT_BACKBONE

args = arguments(__doc__)
COCO, SIDE = args.data / "coco", 126
OBJECTS = COCO / "object_synonyms.txt"
ARMS = {
    "mle": ["--method", "mle", "--no-negatives"],
    "mle-with-negatives": ["--method", "mle"],
    "implicit": ["--method", "implicit"],
    "explicit": ["--method", "explicit"],
}


def arm(name):
    run, written = args.runs / f"captioner-{name}", args.runs / f"captions-{name}.jsonl"
    data = [COCO / "train.parquet", "--valid", COCO / "dev.parquet", "--objects", OBJECTS, "--image-size", SIDE]
    is_resumed = run.exists()
    results, _, memory = unshortcut("captioner", "train", *data, *ARMS[name], "--out", run)
    unshortcut("predict", run, COCO / "test.parquet", "--out", written)
    return pd.read_json(written, lines=True)[["image_id", "caption"]], {
        "settings": results["settings"],
        "seconds": results["training"]["captioner"]["seconds"],
        "peak_memory_gb": None if is_resumed else memory,
        "captions": results["captions"],
        "critics": results["critics"],
    }


def nearest():
    """By the cosine of the backbone's vector for the whole picture."""
    backbone, reading = Backbone(DEFAULT_BACKBONE, SIDE), {"images": None, "rename": {}, "needs_pictures": True}
    train, test = (load_captioned(COCO / f"{name}.parquet", **reading) for name in ("train", "test"))
    known, new = (
        backbone.features(each.pictures, torch.device("cpu"))[:, 0].astype(np.float32) for each in (train, test)
    )
    return pd.DataFrame(
        {"image_id": test.frame.index, "caption": [train.captions[at][0] for at in (new @ known.T).argmax(1)]}
    )


def table():
    arms = {name: arm(name) for name in ARMS}
    systems = {name: written for name, (written, _) in arms.items()} | {"nearest": nearest()}
    scored = captioner.score(systems, references=COCO / "test.parquet", objects=OBJECTS, out=args.runs / "captions")
    return {"arms": {name: figures for name, (_, figures) in arms.items()}, "systems": scored.to_dict()["systems"]}


record(args, "captions", table)
