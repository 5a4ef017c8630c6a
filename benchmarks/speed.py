"""Speed against plain transformers, each side in the same run, and growth with the rows. Needs an idle machine."""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import torch
import transformers
from common import MINILM, arguments, empty_cache, many_rows, record, timed
from common import unshortcut as command

import unshortcut
from unshortcut.data.examples import load_examples
from unshortcut.generation.critic import TextCritic
from unshortcut.generation.objectives import objective_for
from unshortcut.generation.readers import load_reader
from unshortcut.generation.text import TextGenerator
from unshortcut.models import new_classifier
from unshortcut.models.encoded import Subset, predict_logits
from unshortcut.settings import DEFAULT_GENERATOR, Counterfactual, ModelChoice, Reading, Schedule
from unshortcut.training.batching import Batches
from unshortcut.training.fit import Session, fit
from unshortcut.training.objective import Objective
from unshortcut.training.validation import Validation

args = arguments(__doc__)
CPU, BATCH, RATE, TRAINING_ROWS = torch.device("cpu"), 32, 1e-4, 3200


def snli(name, rows):
    return pd.read_json(args.data / "snli" / f"{name}.jsonl.gz", lines=True).sample(rows, random_state=0)


def matrix_multiply_rate():
    """The best of a few products of large matrices, in FLOP/s."""
    matrix, seconds = torch.randn(2048, 2048), {}
    for attempt in range(5):
        with timed(seconds, attempt):
            matrix @ matrix
    return 2 * 2048**3 / min(seconds.values())


def training():
    """One epoch with dropout, in float32, from the same first weights. Tokenising is timed too."""
    train, dev = (load_examples(snli(*each), Reading()) for each in (("train", TRAINING_ROWS), ("dev", 1000)))
    seconds, accuracy = {}, {}
    for side in ("ours", "stock", "stock, grouped by length"):
        model = new_classifier(ModelChoice(name=MINILM), "text", train.classes, 0)
        encoded, network = model.encode(train.inputs, CPU, keep=False), model.network
        model.scale_new_head(encoded, CPU)
        if side != "ours":
            network = transformers.AutoModelForSequenceClassification.from_config(model.config)
            network.load_state_dict(model.network.state_dict())
        with timed(seconds, side):
            ours(model, train) if side == "ours" else stock(network, model.preprocessor, train, "grouped" in side)
        predicted = predict_logits(network, model.encode(dev.inputs, CPU), CPU).argmax(axis=1)
        accuracy[side] = float((predicted == dev.labels).mean())

    weights = sum(each.numel() for each in model.network.base_model.encoder.parameters() if each.ndim == 2)
    last = sum(each.numel() for each in model.network.base_model.encoder.layer[-1].parameters() if each.ndim == 2)
    skipped = last - 3 * model.config.hidden_size**2
    # Real tokens times the weights that they pass. Of the last layer, most is passed by the first token alone.
    useful = 6 * (int(encoded.lengths.sum()) * (weights - skipped) + len(train) * skipped)
    return {
        "rows_a_second": {side: len(train) / each for side, each in seconds.items()},
        "accuracy": accuracy,
        "share_of_matrix_multiply_rate": useful / seconds["ours"] / matrix_multiply_rate(),
    }


def ours(model, train):
    encoded = model.encode(train.inputs, CPU, keep=False)
    validation = Validation(Subset(encoded, np.arange(1)), train.labels[:1])
    recipe = {"schedule": Schedule(epochs=1, learning_rate=RATE, batch_size=BATCH), "seed": 0}
    fit(
        model.network,
        encoded,
        train.labels,
        objective=Objective(),
        validation=validation,
        **recipe,
        session=Session(device=CPU),
    )


def stock(network, tokenizer, train, grouped):
    tokens = tokenizer(*train.inputs, truncation=True)
    rows = [
        {**{name: each[at] for name, each in tokens.items()}, "label": label} for at, label in enumerate(train.labels)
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
            train_sampling_strategy="group_by_length" if grouped else "random",
        )
        transformers.Trainer(network, options, train_dataset=rows, processing_class=tokenizer).train()


def predicting():
    """Each side loads the model and reads the rows within its time."""
    rows, seconds = snli("dev", 2000), {}
    pairs = [{"text": row.premise, "text_pair": row.hypothesis} for row in rows.itertuples()]
    with tempfile.TemporaryDirectory() as run:
        unshortcut.train(snli("train", 300), shortcuts="only:hypothesis", max_steps=1, baseline=False, out=run)
        with timed(seconds, "ours"):
            unshortcut.predict(run, rows, device="cpu")
        for side, options in (("pipeline", {}), ("pipeline, batches of 32", {"batch_size": 32})):
            with timed(seconds, side):
                transformers.pipeline("text-classification", model=f"{run}/model", device="cpu")(pairs, **options)
    return {"rows_a_second": {side: len(rows) / each for side, each in seconds.items()}}


def shortcut_share():
    """The shortcut stage on all of FEVER, against the two trainings of the README's run, from their first 20 steps."""
    path, seconds = args.data / "fever" / "train.jsonl.gz", {}
    with empty_cache() as env:
        with timed(seconds, "shortcut"):
            script = "import sys, unshortcut; unshortcut.shortcut_probabilities(sys.argv[1], 'only:claim')"
            subprocess.run([sys.executable, "-c", script, path], env=env, check=True)
        tested = f"{env['UNSHORTCUT_CACHE']}/test.jsonl"
        pd.read_json(path, lines=True)[:20].to_json(tested, orient="records", lines=True)
        brief = [
            "--max-rows",
            10_000,
            "--epochs",
            1,
            "--max-steps",
            20,
            "--no-baseline",
            "--valid",
            tested,
            "--test",
            tested,
        ]
        run = f"{env['UNSHORTCUT_CACHE']}/run"
        results, _, _ = command("train", path, "--shortcut", "only:claim", *brief, "--out", run, env=env)
    both_trainings = 2 * results["training"]["debiased"]["seconds"] * (10_000 / BATCH) / 20
    return {"seconds": seconds["shortcut"], "share_of_training": seconds["shortcut"] / both_trainings}


def help_time():
    seconds = {}
    for attempt in range(5):
        with timed(seconds, attempt):
            subprocess.run([sys.executable, "-m", "unshortcut", "--help"], capture_output=True, check=True)
    return {"seconds": float(np.median(list(seconds.values())))}


def start_up():
    """A whole run of one step, from an empty cache: an upper bound on reaching the first."""
    measured = {}
    for rows in (100_000, 1_000_000):
        with empty_cache() as env:
            folder = env["UNSHORTCUT_CACHE"]
            many_rows(args, rows).to_json(f"{folder}/rows.jsonl", orient="records", lines=True)
            snli("dev", 50).to_json(few := f"{folder}/few.jsonl", orient="records", lines=True)
            brief = ["--max-steps", 1, "--no-baseline", "--valid", few, "--test", few, "--out", f"{folder}/run"]
            _, seconds, memory = command(
                "train", f"{folder}/rows.jsonl", "--shortcut", "only:hypothesis", *brief, env=env
            )
        measured[str(rows)] = {"seconds": seconds, "peak_memory_gb": memory}
    return measured


def objectives():
    """The objectives take turns on each batch, and the median ratio counts. It needs `generators.py`'s first run."""
    rows = load_examples(snli("train", 3200), Reading())
    premises, hypotheses = rows.inputs
    generator = TextGenerator.load(args.runs / "generator-hypothesis-mle" / "model")
    reader = load_reader(DEFAULT_GENERATOR, rows.classes)
    reader.network.requires_grad_(False)
    critic, optimiser = (
        TextCritic(reader, generator, premises, 1),
        torch.optim.AdamW(generator.parameters(), 0, fused=True),
    )
    batches = Batches(generator.triples(premises, rows.labels, hypotheses), rows.labels, BATCH, 0)
    arms = {"mle": ("mle", "gumbel"), "implicit": ("implicit", "gumbel")}
    arms |= {f"explicit by {estimator}": ("explicit", estimator) for estimator in ("reinforce", "gumbel")}

    def update(method, estimator, chosen):
        settings = Counterfactual(method=method, alpha=1, estimator=estimator, warm_up=0, balanced=False)
        objective, batch = objective_for(settings, rows.labels, critic), batches.collate(chosen)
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
        ratios.append({name: seconds[name] / seconds["mle"] for name in arms})
    return {"over_mle": pd.DataFrame(ratios[1:]).median().to_dict()}


for measure in (help_time, start_up, training, predicting, shortcut_share, objectives):
    record(args, f"speed/{measure.__name__.replace('_', '-')}", measure)
