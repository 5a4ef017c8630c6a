"""Generators on SNLI: each objective in each direction, and what their rows do for a classifier."""

import numpy as np
import pandas as pd
from common import (
    AUGMENTATIONS,
    MINILM,
    SMALL_RERANKER,
    TEST_ROWS,
    arguments,
    record,
    sampled,
    tested_on,
    trained,
    unshortcut,
)

from unshortcut import shortcut_probabilities
from unshortcut.data.examples import load_examples, load_matching
from unshortcut.generation.readers import load_reader
from unshortcut.models import new_classifier
from unshortcut.models.devices import choose_device
from unshortcut.settings import ModelChoice, Reading, Schedule
from unshortcut.training.fit import Session, fit
from unshortcut.training.objective import Objective
from unshortcut.training.validation import Validation

args = arguments(__doc__)
SNLI, JUDGE = args.data / "snli", "facebook/bart-large-mnli"
METHODS = ("mle", "implicit", "explicit")
TESTS = {
    "SNLI test": SNLI / "test.jsonl.gz",
    "SNLI hard": SNLI / "test_hard.jsonl.gz",
    "MNLI dev": args.data / "mnli" / "dev_matched.jsonl.gz",
    "ANLI dev": args.data / "anli" / "dev.jsonl.gz",
}
# The samples quote SNLI, which is not ours to pass on.
NOT_KEPT = ("test", "tests_hash", "samples")
CLASSIFIER_STEPS = 200


def generator(target, method):
    run = args.runs / f"generator-{target}-{method}"
    recipe = ["--target", target, "--method", method, "--max-rows", 5000, "--epochs", 1, "--beams", 1]
    judging = ["--test", SNLI / "dev.jsonl.gz", "--judge", JUDGE]
    results, _, memory = unshortcut("generator", "train", SNLI / "train.jsonl.gz", *recipe, *judging, "--out", run)
    written = pd.read_parquet(run / "written.parquet")
    return {
        "settings": results["settings"],
        "peak_memory_gb": memory,
        "judged": {name: value for name, value in results["judged"].items() if name not in NOT_KEPT},
        "agrees": "".join(map(str, (written["judged"] == written["asked_for"]).astype(int))),
        "warnings": [caveat["code"] for caveat in results["verdict"]["warnings"]],
    }


def real_rows(rows):
    """The same random rows for every arm; the first 3,000 are those of the paper's table."""
    return sampled(args, "snli/train", rows)


def augmented_file(target, method, rows, candidates=1):
    return args.runs / f"augmented-{target}-{method}-{rows}-{candidates}.jsonl"


def augmented(target, method, rows, candidates=1):
    run, path = args.runs / f"generator-{target}-{method}", augmented_file(target, method, rows, candidates)
    if not (run / "model").exists():
        generator(target, method)
    decoding = ["--beams", 1, "--candidates", candidates]
    summary, _, _ = unshortcut("generator", "augment", run, real_rows(rows), *decoding, "--out", path)
    return path, {name: summary[name] for name in ("asked", "kept", "dropped", "by_label")}


def our_direction(sources, candidates):
    path, summary = augmented("premise", "explicit", sources, candidates)
    rows = pd.read_json(path, lines=True)
    sample = load_examples(rows[rows["generated"]].sample(200, random_state=0), Reading())
    judged = load_reader(JUDGE, sample.classes).logits(sample.inputs, choose_device("cpu")).argmax(axis=1)

    def alone(frame, column):
        return float((shortcut_probabilities(frame, f"only:{column}").idxmax(axis=1) == frame["label"]).mean())

    files = {"plain": rows[~rows["generated"]], "augmented": rows}
    return summary | {
        "judge_agrees": float((judged == sample.labels).mean()),
        "alone": {
            name: {each: alone(frame, each) for each in ("hypothesis", "premise")} for name, frame in files.items()
        },
    }


def classifier(target, method):
    """MiniLM for a fixed number of updates, so that more rows do not also mean more training."""
    rows = pd.read_json(real_rows(3000), lines=True)
    if method:
        rows = pd.read_json(augmented(target, method, 5000 if target == "premise" else 3000)[0], lines=True)
        rows = rows[rows["source_row"] < 3000]
    train, device = load_examples(rows, Reading()), choose_device("cpu")

    def sample(path, size):
        frame = pd.read_json(path, lines=True).sample(size, random_state=0)
        return load_matching(frame, train.schema, train.classes, Reading(), "test")

    model, valid = (
        new_classifier(ModelChoice(name=MINILM), "text", train.classes, 0),
        sample(SNLI / "dev.jsonl.gz", 300),
    )
    encoded = model.encode(train.inputs, device)
    model.scale_new_head(encoded, device)
    fit(
        model.network,
        encoded,
        train.labels,
        objective=Objective(),
        validation=Validation(model.encode(valid.inputs, device), valid.labels, after_step=CLASSIFIER_STEPS),
        schedule=Schedule(epochs=3, max_steps=CLASSIFIER_STEPS, learning_rate=1e-4, dropout=False),
        seed=0,
        session=Session(device=device),
    )
    tests = {name: sample(path, TEST_ROWS) for name, path in TESTS.items()}
    right = {name: model.logits(test.inputs, device).argmax(axis=1) == test.labels for name, test in tests.items()}
    return {"rows": len(train), "right": {name: np.packbits(each).tobytes().hex() for name, each in right.items()}}


def with_ensemble(name):
    """Plain and debiased training on 5,000 real rows, with or without their counterfactuals, for as many updates."""
    if name == "plain":
        path = real_rows(5000)
    elif not (path := augmented_file("premise", "explicit", 5000)).exists():
        augmented("premise", "explicit", 5000)
    columns = ["--input", "premise", "--input", "hypothesis", "--label", "label"]
    recipe = ["--model", SMALL_RERANKER, "--shortcut", "only:hypothesis", "--max-steps", CLASSIFIER_STEPS]
    valid = ["--valid", sampled(args, "snli/dev", 500, skip=2000)]
    tests = tested_on(dev=sampled(args, "snli/dev", 2000), test_hard=sampled(args, "snli/test_hard", 2000))
    return trained(path, *columns, *recipe, *valid, *tests, "--out", args.runs / f"with-ensemble-{name}")


for target in ("hypothesis", "premise"):
    for method in METHODS:
        record(args, f"generators/{target}-{method}", lambda: generator(target, method))  # noqa: B023
for sources, candidates in AUGMENTATIONS:
    record(args, f"generators/our-direction-{sources}-{candidates}", lambda: our_direction(sources, candidates))  # noqa: B023
record(args, "generators/table-plain", lambda: classifier(None, None))
for target, method in [*(("hypothesis", each) for each in METHODS), ("premise", "explicit")]:
    record(args, f"generators/table-{target}-{method}", lambda: classifier(target, method))  # noqa: B023
for name in ("plain", "augmented"):
    record(args, f"generators/with-ensemble-{name}", lambda: with_ensemble(name))  # noqa: B023
