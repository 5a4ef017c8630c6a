"""The time of training alone: beside transformers' own, and for each method and objective. Needs an idle machine.

A whole job would hide these times among its other stages, so this script alone imports the package's internals.
"""

import os
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
import transformers
from common import MINILM, SMALL_RERANKER, empty_cache, main, timed
from generators import generator as trained_generator

import unshortcut
from unshortcut.core.options import METHODS, DataOptions
from unshortcut.core.settings import Counterfactual, ModelChoice, Schedule
from unshortcut.debiasing import find_method
from unshortcut.debiasing.base import DebiasingProblem
from unshortcut.debiasing.blend import within_cost
from unshortcut.debiasing.setup import TrainingSetup
from unshortcut.generation.objectives import TextCritic, objective_for
from unshortcut.generation.options import DEFAULT_GENERATOR
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader
from unshortcut.models import new_classifier
from unshortcut.models.devices import has_bf16
from unshortcut.models.encoded import Subset, predict_logits
from unshortcut.models.speed import faster
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples
from unshortcut.training.fit import Batches, FitEnvironment, fit
from unshortcut.training.objective import Objective
from unshortcut.training.optimisers import suited
from unshortcut.training.validation import ByAccuracy

CPU, BATCH, RATE, TRAINING_ROWS = torch.device("cpu"), 32, 1e-4, 3200
METHOD_ROWS, VALIDATION_ROWS = 1600, 320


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


def accuracy_by_seed(folders, **changes):
    train, dev, scores = snli(folders, "train", 2 * TRAINING_ROWS), snli(folders, "dev", 3000), []
    for seed in range(3):
        ours(model := started(SMALL_RERANKER, train, seed), train, seed, **changes)
        scores.append(accuracy_of(model.network, model, dev))
    yield {"accuracy": np.mean(scores), "accuracy_sd": np.std(scores, ddof=1)}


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


def prepared(folders, folder):
    """A setup whose baseline is trained, and the problem for its rows."""
    rows = pd.read_json(folders.sampled("snli/train", METHOD_ROWS + VALIDATION_ROWS), lines=True, dtype=False)
    shortcut = unshortcut.shortcut_probabilities(rows, "only:hypothesis").to_numpy()
    parts = rows[:METHOD_ROWS], rows[METHOD_ROWS:]
    options = {"shortcuts": "only:hypothesis", "model": SMALL_RERANKER, "epochs": 1, "device": "cpu"}
    unshortcut.train(parts[0], valid=parts[1], tests=parts[1], max_steps=1, out=folder.path, **options)
    _, settings = folder.trained()
    train, valid = (load_examples(part, DataOptions()) for part in parts)
    setup = TrainingSetup(
        train=train,
        valid=valid,
        settings=replace(settings, schedule=replace(settings.schedule, max_steps=None)),
        seed=0,
        environment=FitEnvironment(device=torch.device("cpu")),
        baseline_folder=folder.model("baseline", 0, settings),
        valid_shortcut=shortcut[METHOD_ROWS:],
    )
    return setup, DebiasingProblem(shortcut[:METHOD_ROWS], train.target, "train", Text())


def methods(folders):
    """Each on the same rows, over the mean of a plain training before and one after."""
    with empty_cache() as (scratch, env):
        os.environ.update(env)
        setup, problem = prepared(folders, RunFolder(scratch / "run"))
        names = [name for name in METHODS if name not in ("drift", "cautious")]
        recipes = {name: partial(find_method(name).run, problem, setup) for name in names}
        recipes["poe --max-cost 1"] = lambda: within_cost(recipes["poe"](), setup, problem, 1)
        plainly, taken = setup.fit_plainly, {}
        for name, recipe in {"before": plainly, **recipes, "after": plainly}.items():
            with timed(taken, name):
                recipe()
    plain = np.mean([taken.pop("before"), taken.pop("after")])
    return [{"method": name, "ratio": taken[name] / plain} for name in sorted(taken, key=taken.get)]


def objectives(folders):
    """The objectives take turns on each batch, and the median ratio counts."""
    rows = snli(folders, "train", TRAINING_ROWS)
    premises, hypotheses = rows.inputs
    generator = TextGenerator.load(trained_generator(folders, "hypothesis", "mle")[0] / "model")
    reader = load_reader(DEFAULT_GENERATOR, rows.classes)
    reader.network.requires_grad_(False)
    critic, optimiser = (
        TextCritic(reader, generator, premises, 1),
        torch.optim.AdamW(generator.parameters(), 0, fused=True),
    )
    batches = Batches(generator.triples(premises, rows.target.labels, hypotheses), rows.target.labels, BATCH, 0)
    arms = {"mle": ("mle", "gumbel"), "implicit": ("implicit", "gumbel")}
    arms |= {f"explicit --estimator {estimator}": ("explicit", estimator) for estimator in ("reinforce", "gumbel")}

    def update(method, estimator, chosen):
        settings = Counterfactual(method=method, alpha=1, estimator=estimator, warm_up=0, balanced=False)
        objective, batch = objective_for(settings, rows.target.labels, critic), batches.collate(chosen)
        objective.prepare(generator.eval(), len(rows))
        objective.begin_update([batch])
        labels = batch.pop("labels")
        objective(generator, batch, labels, torch.tensor(chosen)).mean().backward()
        optimiser.step()
        optimiser.zero_grad()

    ratios = []
    for turn, chosen in enumerate(np.reshape(list(batches), (-1, BATCH))[:7].tolist()):
        seconds = {}
        for name in list(arms)[:: (-1) ** turn]:
            with timed(seconds, name):
                update(*arms[name], chosen)
        ratios.append({name: seconds[name] / seconds["mle"] for name in arms if name != "mle"})
    return [{"method": name, "ratio": ratio} for name, ratio in pd.DataFrame(ratios[1:]).median().items()]


def tables(folders):
    return {
        "training-speed": {"snli": partial(training, folders)},
        "optimiser": {
            name: partial(accuracy_by_seed, folders, optimizer=name, precision="fp32")
            for name in ("adamw", "sparse-adamw")
        },
        "method-time": {"snli": partial(methods, folders)},
        "objective-time": {"snli": partial(objectives, folders)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
