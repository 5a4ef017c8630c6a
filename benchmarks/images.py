"""Pictures: each loss with each calibrator on frozen features, and a small network trained from scratch."""

import shutil
from functools import partial
from itertools import product

import pandas as pd
from common import CALIBRATORS, PAPER_LOSSES, SEEDS, main, scores, tested_on, trained, with_spread
from transformers import AutoImageProcessor, ResNetConfig

RESNET = "microsoft/resnet-50"
SIDES = {"bar": 128, "animals": 64}
GRID = list(product(PAPER_LOSSES, CALIBRATORS))


def files_of(folders, data):
    """The training file and the tests. BAR's test set is the challenge, so a fifth of its rows is the ordinary one."""
    folder = folders.data / data
    if data == "animals":
        return [folder / "train.parquet", *tested_on(ordinary=folder / "test.parquet")]
    rows = pd.read_parquet(folder / "train.parquet")
    ordinary = rows.groupby("label").sample(frac=0.2, random_state=0)
    ordinary.to_parquet(folders.runs / "bar-ordinary.parquet")
    rows.drop(ordinary.index).to_parquet(folders.runs / "bar-train.parquet")
    tests = tested_on(ordinary=folders.runs / "bar-ordinary.parquet", challenge=folder / "test.parquet")
    return [folders.runs / "bar-train.parquet", *tests]


def trained_on(folders, data, name, *options):
    run = folders.runs / f"{data}-{name}"
    results = trained(*files_of(folders, data), *options, *SEEDS, "--out", run)
    shutil.rmtree(run)
    return results


def figures(results, model):
    by_test = scores(results, model)
    row = with_spread("unbiased", by_test["ordinary"]["unbiased_accuracy"])
    for test, scored in by_test.items():
        row |= with_spread(test, scored["accuracy"])
    return row


def frozen(folders, data, loss, calibrator):
    model = ["--model", RESNET, "--freeze", "--image-size", SIDES[data]]
    method = ["--shortcut", "texture", "--method", loss, "--calibrator", calibrator]
    results = trained_on(folders, data, f"{loss}-{calibrator}", *model, *method)
    if (loss, calibrator) == GRID[0]:
        yield {"model": "baseline", **figures(results, "baseline")}
    yield {"model": loss, "calibrator": calibrator, **figures(results, "debiased")}


def small_resnet(folder):
    sizes = {"embedding_size": 32, "hidden_sizes": [32, 64, 128, 256], "depths": [1] * 4, "layer_type": "basic"}
    ResNetConfig(**sizes).save_pretrained(folder)
    AutoImageProcessor.from_pretrained(RESNET, backend="pil").save_pretrained(folder)
    return folder


def from_scratch(folders):
    model = ["--model", small_resnet(folders.runs / "resnet-10"), "--from-scratch", "--image-size", 48]
    method = ["--shortcut", "texture+model=bagnet+size=32+folds=3", "--method", "poe"]
    results = trained_on(folders, "bar", "scratch", *model, *method, "--epochs", 15, "--batch-size", 64)
    return [{"model": name, **figures(results, name)} for name in ("baseline", "debiased")]


def tables(folders):
    return {
        **{
            f"calibration-{data}": {" ".join(cell): partial(frozen, folders, data, *cell) for cell in GRID}
            for data in SIDES
        },
        "from-scratch": {"bar": partial(from_scratch, folders)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
