"""Pictures: each loss with each calibrator on frozen features."""

import shutil
from functools import partial
from itertools import product

import pandas as pd
from common import CALIBRATORS, PAPER_LOSSES, SEEDS, main, scores, tested_on, trained, with_spread

RESNET = "microsoft/resnet-50"
GRID = list(product(PAPER_LOSSES, CALIBRATORS))


def files_of(folders):
    """The training file and the tests. BAR's test set is the challenge, so a fifth of its rows is the ordinary one."""
    folder = folders.data / "bar"
    rows = pd.read_parquet(folder / "train.parquet")
    ordinary = rows.groupby("label").sample(frac=0.2, random_state=0)
    ordinary.to_parquet(folders.runs / "bar-ordinary.parquet")
    rows.drop(ordinary.index).to_parquet(folders.runs / "bar-train.parquet")
    tests = tested_on(ordinary=folders.runs / "bar-ordinary.parquet", challenge=folder / "test.parquet")
    return [folders.runs / "bar-train.parquet", *tests]


def trained_on(folders, name, *options):
    run = folders.runs / f"bar-{name}"
    results = trained(*files_of(folders), *options, *SEEDS, "--out", run)
    shutil.rmtree(run)
    return results


def figures(results, model):
    by_test = scores(results, model)
    row = with_spread("unbiased", by_test["ordinary"]["unbiased_accuracy"])
    for test, scored in by_test.items():
        row |= with_spread(test, scored["accuracy"])
    return row


def frozen(folders, loss, calibrator):
    model = ["--model", RESNET, "--freeze", "--image-size", 128]
    method = ["--shortcut", "texture", "--method", loss, "--calibrator", calibrator]
    results = trained_on(folders, f"{loss}-{calibrator}", *model, *method)
    if (loss, calibrator) == GRID[0]:
        yield {"model": "baseline", **figures(results, "baseline")}
    yield {"model": loss, "calibrator": calibrator, **figures(results, "debiased")}


def tables(folders):
    return {"calibration-bar": {" ".join(cell): partial(frozen, folders, *cell) for cell in GRID}}


if __name__ == "__main__":
    main(tables, __doc__)
