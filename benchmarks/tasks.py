"""Preferences, multiple choice and several labels, with the two-layer model."""

from functools import partial

import numpy as np
from common import SEEDS, SMALL_RERANKER, main, scores, tested_on, trained, with_spread

import unshortcut

MEASURES = ("accuracy", "longer_wins_accuracy", "shorter_wins_accuracy", "length_correlation")
SHUFFLES, ROWS_TO_SHUFFLE = 20, 1000
LABELS_RECIPE = {"epochs": 2, "learning_rate": 3e-4, "batch_size": 32}


def against_length(folders, data, rows, tokens, strength, **tests):
    recipe = ["--model", SMALL_RERANKER, "--epochs", 1, "--batch-size", 16, "--max-rows", rows, "--max-length", tokens]
    method = ["--shortcut", "length", "--strength", strength]
    files = tested_on(**{name: folders.whole(file) for name, file in tests.items()})
    out = folders.runs / f"length-{data}-{strength}"
    results = trained(folders.whole(f"{data}/train"), *method, *recipe, *SEEDS, *files, "--out", out)
    for model in ("baseline", "adjusted", "debiased") if strength == 1 else ("debiased",):
        own, row = scores(results, model), {"model": model}
        row["strength"] = own["test"]["strength"] if model == "adjusted" else strength if model == "debiased" else None
        for measure in MEASURES:
            row |= with_spread(measure, own["test"][measure])
        row["mean_of_both"] = (row["longer_wins_accuracy"] + row["shorter_wins_accuracy"]) / 2
        for name in tests.keys() - {"test"}:
            row |= with_spread(name, own[name]["accuracy"])
        yield row


def audited(folders, data):
    """The file itself, and samples of it in which the right answer is drawn at random."""
    frame = folders.frame(f"{data}/train")
    first, *others = unshortcut.audit(frame).with_role("suspect")
    alarms = 0
    for seed in range(SHUFFLES):
        rows, rng = frame.sample(ROWS_TO_SHUFFLE, random_state=seed), np.random.default_rng(seed)
        if "label" in rows:
            rows["label"] = rng.integers(rows["label"].max() + 1, size=len(rows))
        else:
            turned = rng.random(len(rows)) < 0.5
            rows.loc[turned, ["chosen", "rejected"]] = rows.loc[turned, ["rejected", "chosen"]].to_numpy()
        alarms += any(each.found for each in unshortcut.audit(rows).shortcuts)
    cue = first.cues[0]
    found = {"first": first.name, "accuracy": first.accuracy.value, "guessing": first.majority, "cue": cue.cue}
    yield found | {"others": ", ".join(each.name for each in others) or "none", "alarms": alarms, "shuffles": SHUFFLES}


def several_labels(folders):
    files = {name: folders.whole(f"goemotions/{name}") for name in ("train", "dev", "test")}
    results = unshortcut.train(
        files["train"],
        shortcuts="words:thank,thanks",
        valid=files["dev"],
        tests={"test": files["test"]},
        model=SMALL_RERANKER,
        out=folders.runs / "goemotions",
        device="cpu",
        **LABELS_RECIPE,
    )
    for name in ("baseline", "debiased"):
        model = results.tests["test"].models[name]
        figures = {"micro_f1": model.micro_f1, "macro_f1": model.macro_f1, "gratitude": model.classes["gratitude"].f1}
        yield {"model": f"unshortcut's {name}", **{key: each.value for key, each in figures.items()}}


def stock_trainer(folders):
    """Its thresholds are chosen on dev by the same rule as ours, so that only the training differs."""
    import datasets
    import transformers
    from sklearn.metrics import f1_score
    from sklearn.preprocessing import MultiLabelBinarizer

    from unshortcut.tasks.targets import ManyOf

    frames = {name: folders.frame(f"goemotions/{name}") for name in ("train", "dev", "test")}
    binarizer, tokenizer = MultiLabelBinarizer(), transformers.AutoTokenizer.from_pretrained(SMALL_RERANKER)
    classes = list(binarizer.fit(frames["train"]["labels"]).classes_)
    labels = {name: binarizer.transform(frame["labels"]) for name, frame in frames.items()}
    sets = {
        name: datasets.Dataset.from_dict(
            {**tokenizer(frame["text"].tolist(), truncation=True), "labels": labels[name].astype("float32")}
        )
        for name, frame in frames.items()
    }
    transformers.set_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        SMALL_RERANKER, num_labels=len(classes), problem_type=ManyOf.problem_type, ignore_mismatched_sizes=True
    )
    arguments = transformers.TrainingArguments(
        folders.runs / "goemotions-stock",
        num_train_epochs=LABELS_RECIPE["epochs"],
        learning_rate=LABELS_RECIPE["learning_rate"],
        per_device_train_batch_size=LABELS_RECIPE["batch_size"],
        warmup_steps=0.1,
        save_strategy="no",
        use_cpu=True,
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=sets["train"], processing_class=tokenizer)
    trainer.train()
    dev, test = (trainer.predict(sets[name]).predictions for name in ("dev", "test"))
    for name, thresholds in (("at 0.5", 0), ("with our thresholds", ManyOf.of(classes, labels["dev"]).thresholds(dev))):
        f1 = partial(f1_score, labels["test"], test > thresholds, zero_division=0)
        by_label = {"gratitude": f1(average=None)[classes.index("gratitude")]}
        yield {
            "model": f"Trainer, {name}",
            "micro_f1": f1(average="micro"),
            "macro_f1": f1(average="macro"),
            **by_label,
        }


def tables(folders):
    convarg = partial(against_length, folders, "convarg", 1600, 128, test="convarg/test")
    alpacaeval = partial(
        against_length, folders, "alpacaeval", 1600, 256, test="alpacaeval/test", llmbar="llmbar/adversarial"
    )
    return {
        "convarg": {"1": partial(convarg, 1)},
        "alpacaeval": {str(strength): partial(alpacaeval, strength) for strength in (1, 1.25)},
        "goemotions": {"ours": partial(several_labels, folders), "stock": partial(stock_trainer, folders)},
        "choice-audits": {
            name: partial(audited, folders, name) for name in ("alpacaeval", "convarg", "arct", "openbookqa")
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
