"""The time of training alone: beside transformers' own. Needs an idle machine.

A whole job would hide these times among its other stages, so this script alone imports the package's internals.
"""

import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import transformers
from common import MINILM, main, timed

from unshortcut.core.options import DataOptions
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.models import new_classifier
from unshortcut.models.devices import has_bf16
from unshortcut.models.encoded import Subset, predict_logits
from unshortcut.models.speed import faster
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.training.fit import FitEnvironment, fit
from unshortcut.training.objective import Objective
from unshortcut.training.optimisers import suited
from unshortcut.training.validation import ByAccuracy

CPU, BATCH, RATE, TRAINING_ROWS = torch.device("cpu"), 32, 1e-4, 3200


def snli(folders, name, rows):
    return load_examples(folders.frame(f"snli/{name}").sample(rows, random_state=0), DataOptions())


def rates(rows, seconds):
    """Each side's rows a second and, for all but the first, how many times as fast the first is."""
    ours = next(iter(seconds))
    return [
        {"side": side, "rate": rows / taken, "ratio": None if side == ours else taken / seconds[ours]}
        for side, taken in seconds.items()
    ]


def matrix_multiply_rate(precision):
    """The best of a few products of large matrices, by the faster library, in FLOP/s."""
    matrix, seconds = torch.randn(2048, 2048), {}
    matrix = matrix.bfloat16() if precision == "bf16" else matrix
    for attempt in range(10):
        with timed(seconds, attempt), faster(CPU):
            torch.nn.functional.linear(matrix, matrix)
    return 2 * 2048**3 / min(seconds.values())


def started(name, train, seed=0):
    model = new_classifier(ModelChoice(name=name), Text(), train.classes, seed)
    model.scale_new_head(model.encode(train.inputs, CPU, keep=False), CPU)
    return model


def accuracy_of(network, model, dev):
    return float(
        (predict_logits(network, model.encode(dev.inputs, CPU), CPU).argmax(axis=1) == dev.target.labels).mean()
    )


def training(folders):
    """One epoch with dropout, from the same first weights. Tokenising is timed too."""
    train, dev = snli(folders, "train", TRAINING_ROWS), snli(folders, "dev", 1000)
    for precision in ["fp32", *["bf16"] * has_bf16(CPU)]:
        seconds, accuracy = {}, {}
        for side in (f"unshortcut, {precision}", "Trainer, defaults", f"Trainer, grouped by length, {precision}"):
            model = started(MINILM, train)
            network, is_ours = model.network, side.startswith("unshortcut")
            if not is_ours:
                network = transformers.AutoModelForSequenceClassification.from_config(model.config)
                network.load_state_dict(model.network.state_dict())
            with timed(seconds, side):
                if is_ours:
                    ours(model, train, precision=precision)
                else:
                    stock(network, model.preprocessor, train, "grouped" in side, "bf16" in side)
            accuracy[side] = accuracy_of(network, model, dev)
        rows = [row | {"accuracy": accuracy[row["side"]]} for row in rates(len(train), seconds)]
        rate = useful_operations(model, train) / seconds[rows[0]["side"]]
        yield rows[0] | {"share_of_peak": rate / matrix_multiply_rate(precision)}
        yield from rows[1:]


def useful_operations(model, train):
    """Real tokens times the weights that they pass. The last layer is passed by the first token alone."""
    layers = model.network.base_model.encoder.layer
    weights = sum(each.numel() for each in layers[0].parameters() if each.ndim == 2)
    tokens = int(model.encode(train.inputs, CPU, keep=False).lengths.sum())
    return 6 * weights * (tokens * (len(layers) - 1) + len(train))


def ours(model, train, seed=0, **changes):
    encoded = model.encode(train.inputs, CPU, keep=False)
    schedule = suited(Schedule(epochs=1, learning_rate=RATE, batch_size=BATCH), model.network, CPU)
    fit(
        model.network,
        encoded,
        train.target.labels,
        objective=Objective(),
        validation=ByAccuracy(Subset(encoded, np.arange(1)), train.target.take(np.arange(1))),
        schedule=replace(schedule, **changes),
        seed=seed,
        environment=FitEnvironment(device=CPU),
    )


def stock(network, tokenizer, train, grouped, bf16):
    tokens = tokenizer(*train.inputs, truncation=True)
    rows = [
        {**{name: each[at] for name, each in tokens.items()}, "label": label}
        for at, label in enumerate(train.target.labels)
    ]
    with tempfile.TemporaryDirectory() as folder:
        options = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            num_train_epochs=1,
            learning_rate=RATE,
            warmup_steps=0.1,
            weight_decay=0.01,
            save_strategy="no",
            use_cpu=True,
            bf16=bf16,
            train_sampling_strategy="group_by_length" if grouped else "random",
        )
        transformers.Trainer(network, options, train_dataset=rows, processing_class=tokenizer).train()


def tables(folders):
    return {"training-speed": {"snli": partial(training, folders)}}


if __name__ == "__main__":
    main(tables, __doc__)
