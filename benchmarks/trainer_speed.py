"""A whole `train` of the default model, beside transformers' own Trainer. Needs an idle machine."""

import tempfile
from functools import partial

import pandas as pd
import torch
import transformers
from common import START, command, empty_cache, main, timed

from unshortcut.models import devices

ROWS, HELD_OUT = 960, 96
CLASSES = ["refutes", "supports"]


def files_of(folders):
    return [folders.sampled("fever/train", ROWS), *(folders.sampled("fever/dev", HELD_OUT, skip) for skip in (0, 100))]


def ours(folders, *options):
    """The shortcut model, the choice of a head, both models, a stress test of each and the report."""
    train, valid, test = files_of(folders)
    recipe = ["--shortcut", "only:claim", "--epochs", 1, "--valid", valid, "--test", test, *options]
    with empty_cache() as (folder, environment):
        results, cost = command("train", train, *recipe, "--out", folder / "run", env=environment)
    fitting = sum(seed["seconds"] for each in results["training"].values() for seed in each["by_seed"])
    return {"seconds": cost["seconds"], "fitting": fitting}


def stock(folders, **tuning):
    """One model: loading, an epoch, validating, testing and saving."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(START)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        START, num_labels=len(CLASSES), ignore_mismatched_sizes=True
    )
    train, valid, test = (
        [
            {**tokenizer(row.evidence, row.claim, truncation=True), "label": CLASSES.index(row.label)}
            for row in pd.read_json(path, lines=True).itertuples()
        ]
        for path in files_of(folders)
    )
    with tempfile.TemporaryDirectory() as folder:
        options = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=32,
            num_train_epochs=1,
            learning_rate=3e-5,
            warmup_steps=0.1,
            weight_decay=0.01,
            eval_strategy="epoch",
            save_strategy="no",
            use_cpu=True,
            **tuning,
        )
        trainer = transformers.Trainer(network, options, None, train, valid, processing_class=tokenizer)
        trainer.train()
        trainer.predict(test)
        trainer.save_model()


def training(folders):
    """A Trainer is timed once and counted twice, since `train` makes two models."""
    usual = ours(folders)
    yield {"side": "`unshortcut train`", **usual}
    has_bf16 = devices.has_bf16(torch.device("cpu"))
    if has_bf16:
        plain = ours(folders, "--precision", "fp32")
        yield {"side": "the same in fp32", **plain, "ratio": plain["seconds"] / usual["seconds"]}
    for side, tuning in (
        ("two Trainers, as they come", {}),
        ("two Trainers, at their best", {"train_sampling_strategy": "group_by_length", "bf16": has_bf16}),
    ):
        seconds = {}
        with timed(seconds, side):
            stock(folders, **tuning)
        yield {"side": side, "seconds": 2 * seconds[side], "ratio": 2 * seconds[side] / usual["seconds"]}


def tables(folders):
    return {"training-speed": {"fever": partial(training, folders)}}


if __name__ == "__main__":
    main(tables, __doc__)
