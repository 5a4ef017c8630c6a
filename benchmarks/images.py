"""Pictures: the headline on BAR, MoCaD's Table 2 on frozen features, and one row with a BagNet, from scratch."""

import shutil

from common import SEEDS, arguments, empty_cache, record, tested_on, trained, unshortcut

args = arguments(__doc__)
FROZEN = ["--model", "microsoft/resnet-50", "--freeze", "--shortcut", "texture", *SEEDS]


def bar_command(out):
    bar = args.data / "bar"
    tests = tested_on(shifted=bar / "test.parquet")
    return [bar / "train.parquet", *FROZEN, "--image-size", 128, *tests, "--out", out]


def first_run():
    """From an empty cache, so that the time is a first user's."""
    with empty_cache() as env:
        _, seconds, memory = unshortcut("train", *bar_command(f"{env['UNSHORTCUT_CACHE']}/run"), env=env)
    return {"seconds": seconds, "peak_memory_gb": memory}


def files_of(name):
    """The training file and the tests. BAR's test set is shifted, so a fifth of its training rows is the ordinary."""
    folder = args.data / name
    if name == "animals":
        return [folder / "train.parquet", *tested_on(ordinary=folder / "test.parquet")]
    import pandas as pd

    rows = pd.read_parquet(folder / "train.parquet")
    ordinary = rows.groupby("label").sample(frac=0.2, random_state=0)
    args.runs.mkdir(parents=True, exist_ok=True)
    ordinary.to_parquet(args.runs / "bar-ordinary.parquet")
    rows.drop(ordinary.index).to_parquet(args.runs / "bar-train.parquet")
    tests = tested_on(ordinary=args.runs / "bar-ordinary.parquet", shifted=folder / "test.parquet")
    return [args.runs / "bar-train.parquet", *tests]


def cell(name, *options):
    run = args.runs / "-".join(map(str, [name, *options[-4:]]))
    figures = trained(*files_of(name), *options, "--out", run)
    shutil.rmtree(run)
    return figures


def small_resnet():
    from transformers import AutoImageProcessor, ResNetConfig

    folder = args.runs / "resnet-10"
    ResNetConfig(
        embedding_size=32, hidden_sizes=[32, 64, 128, 256], depths=[1] * 4, layer_type="basic"
    ).save_pretrained(folder)
    AutoImageProcessor.from_pretrained("microsoft/resnet-50", backend="pil").save_pretrained(folder)
    return folder


record(args, "headlines/bar", lambda: trained(*bar_command(args.runs / "bar")))
record(args, "images/first-run", first_run)
for name, side in (("bar", 128), ("animals", 64)):
    for method in ("poe", "inverse-reweight", "learned-mixin"):
        for calibrator in ("none", "temperature", "dirichlet"):
            options = [*FROZEN, "--image-size", side, "--method", method, "--calibrator", calibrator]
            record(args, f"images/grid-{name}-{method}-{calibrator}", lambda: cell(name, *options))  # noqa: B023
scratch = ["--from-scratch", "--image-size", 48, "--shortcut", "texture+model=bagnet+size=32+folds=3", *SEEDS]
record(
    args,
    "images/scratch-bar",
    lambda: cell("bar", "--model", small_resnet(), "--method", "poe", *scratch, "--epochs", 15, "--batch-size", 64),
)
