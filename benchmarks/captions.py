"""Four captioners on COCO, beside copying the caption of the most similar training picture."""

import io
from functools import partial

import pandas as pd
import torch
from common import command, interval_of_gain, main
from PIL import Image
from torch.nn.functional import layer_norm
from transformers import AutoImageProcessor, AutoModel

import unshortcut
from unshortcut.core.results.base import to_plain
from unshortcut.data.captions import load_captioned
from unshortcut.generation.captions.critics import Detector
from unshortcut.generation.captions.model import Captioner
from unshortcut.generation.captions.rows import caption
from unshortcut.generation.captions.score import compare
from unshortcut.generation.decoding import Decoding
from unshortcut.models.features import Backbone

BACKBONE, SIDE = "facebook/dinov2-small", 126
ARMS = ("mle --no-negatives", "mle", "implicit", "explicit")
METRICS = ("cider", "bleu4", "rouge_l", "chair_s", "chair_i", "object_recall", "length")


def captioner(folders, arm):
    """Trains it, or finds it trained. Returns its run and its results."""
    coco, run = folders.data / "coco", folders.runs / f"captioner-{arm.replace(' ', '')}"
    data = [coco / "train.parquet", "--valid", coco / "dev.parquet", "--objects", coco / "object_synonyms.txt"]
    model = ["--model", BACKBONE, "--image-size", SIDE, "--no-rerank"]
    return run, command("captioner", "train", *data, *model, "--method", *arm.split(), "--out", run)[0]


@torch.no_grad()
def whole_picture_vectors(pictures):
    """All have one length, so their products rank as their cosines do."""
    processor, network = (
        AutoImageProcessor.from_pretrained(BACKBONE, backend="pil"),
        AutoModel.from_pretrained(BACKBONE),
    )
    vectors = []
    for content in pictures:
        picture = Image.open(io.BytesIO(content)).convert("RGB")
        square = picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        pixels = processor(images=square, do_resize=False, do_center_crop=False, return_tensors="pt")
        vectors.append(network(**pixels).last_hidden_state[0, 0])
    return layer_norm(torch.stack(vectors), vectors[0].shape)


def nearest(train, test):
    similarities = whole_picture_vectors(test["image"]) @ whole_picture_vectors(train["image"]).T
    return test[["image_id"]].assign(caption=train["captions"].str[0].to_numpy()[similarities.argmax(dim=1).numpy()])


def scored(folders):
    coco = folders.data / "coco"
    train, test = (pd.read_parquet(coco / f"{name}.parquet") for name in ("train", "test"))
    systems = {arm: unshortcut.predict(captioner(folders, arm)[0], test, device="cpu") for arm in ARMS}
    systems = {arm: written[["image_id", "caption"]] for arm, written in systems.items()}
    systems["nearest"] = nearest(train, test)
    results = unshortcut.captioner.score(systems, references=test, objects=coco / "object_synonyms.txt")
    return [figures(name, each) for name, each in results.to_dict()["systems"].items()]


def reranked(folders, split):
    """The two best captioners, with and without a detector. Unlike `predict`, this caches the pictures' features."""
    coco, cpu, backbone = folders.data / "coco", torch.device("cpu"), Backbone(BACKBONE, SIDE)
    reading = {"images": None, "rename": {}, "split": None, "needs_pictures": True}
    train, test = (load_captioned(coco / f"{name}.parquet", **reading) for name in ("train", split))
    objects = train.vocabulary(coco / "object_synonyms.txt")
    detector = Detector.fit(backbone.features(train.pictures, cpu), train.present(objects), objects)
    features, systems = backbone.features(test.pictures, cpu), {}
    for arm in ("mle --no-negatives", "explicit"):
        model = Captioner.load(captioner(folders, arm)[0] / "model")
        for flag, chooser in (("--no-rerank", None), ("--rerank", detector)):
            systems[f"{arm} {flag}"] = caption(model, features, Decoding(5), cpu, chooser)
    scores = compare(systems, test, objects)["systems"]
    return [figures(arm, {name: to_plain(score) for name, score in each.items()}) for arm, each in scores.items()]


def figures(system, scores):
    row = {"system": system}
    for metric in METRICS:
        row |= {metric: scores[metric]["value"], **interval_of_gain(metric, scores[metric])}
    return row


def tables(folders):
    return {
        "captions": {"test": partial(scored, folders)},
        "captions-reranked": {split: partial(reranked, folders, split) for split in ("dev", "test")},
    }


if __name__ == "__main__":
    main(tables, __doc__)
