"""The defaults on each text data set with three seeds; with one, larger runs on MNLI and the choice of the model."""

import re
from functools import partial

import pandas as pd
from common import LARGE_RERANKER, MINILM, RERANKER, SEEDS, arguments, record, sampled, tested_on, trained

args = arguments(__doc__)
OPTIONS = {
    "fever": ["--shortcut", "only:claim", "--prior", "uniform", "--max-rows", 10_000],
    "snli": ["--shortcut", "only:hypothesis", "--max-rows", 20_000],
    "mnli": ["--shortcut", "overlap", "--max-rows", 20_000],
}
MAIN_MODELS = {"sentence-encoder": MINILM, "cross-encoder": RERANKER}
ROWS_TO_CHOOSE_ON = {"fever": 3000, "snli": 4000}


def whole(name):
    return args.data / f"{name}.jsonl.gz"


def tests_of(data):
    if data == "fever":
        dev = sampled(args, "fever/dev", 5000, skip=ROWS_TO_CHOOSE_ON["fever"])
        return {"dev": dev, "symmetric": whole("fever/symmetric_v1")}
    if data == "snli":
        return {"test": whole("snli/test"), "test_hard": whole("snli/test_hard")}
    return {"dev": sampled(args, "mnli/dev_matched", 5000), "HANS": sampled(args, "hans/test", 6000)}


def trained_on(data, run, tests, *options, epochs=1):
    options = [*OPTIONS[data], "--epochs", epochs, *tested_on(**tests), *options]
    return trained(whole(f"{data}/train"), *options, "--out", args.runs / run)


def main_model(data, name):
    dev = sampled(args, f"{data}/dev", ROWS_TO_CHOOSE_ON[data])
    return trained_on(data, f"{data}-{name}", {"dev": dev}, "--model", MAIN_MODELS[name])


def headline(data):
    return trained_on(data, data, tests_of(data), *SEEDS)


def deeper_on_mnli(epochs=1):
    return trained_on("mnli", f"mnli-deeper-{epochs}", tests_of("mnli"), "--model", LARGE_RERANKER, epochs=epochs)


def full_overlap():
    """The training rows that are like HANS's: each word of the hypothesis is in the premise."""
    rows = pd.read_json(whole("mnli/train"), lines=True, dtype=False)
    words = rows[["premise", "hypothesis"]].map(lambda text: set(re.findall(r"\w+", text.lower())))
    labels = rows["label"][words["hypothesis"] <= words["premise"]]
    return {"rows": len(rows), "full_overlap": len(labels), "not_entailed": int((labels != "entailment").sum())}


for data in ROWS_TO_CHOOSE_ON:
    for name in MAIN_MODELS:
        record(args, f"main-model/{data}-{name}", partial(main_model, data, name))
for data in OPTIONS:
    record(args, f"headlines/{data}", partial(headline, data))
record(args, "headlines/deeper-mnli", deeper_on_mnli)
record(args, "headlines/longer-mnli", partial(deeper_on_mnli, epochs=3))
record(args, "headlines/full-overlap", full_overlap)
