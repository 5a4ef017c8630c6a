"""The defaults on each data set; on MNLI also a deeper model; and the choice of the default model for pairs."""

import re
from functools import partial
from itertools import product

from common import (
    LARGE_RERANKER,
    MINILM,
    RERANKER,
    SEEDS,
    TINY_RERANKER,
    interval_of_gain,
    main,
    scores,
    tested_on,
    trained,
    with_spread,
)

SHORTCUTS = {"fever": "only:claim", "snli": "only:hypothesis", "mnli": "overlap"}
OPTIONS = {
    "fever": ["--shortcut", SHORTCUTS["fever"], "--prior", "uniform", "--max-rows", 10_000],
    "snli": ["--shortcut", SHORTCUTS["snli"], "--max-rows", 20_000],
    "mnli": ["--shortcut", SHORTCUTS["mnli"], "--max-rows", 20_000],
}
PAIR_MODELS = {"sentence-encoder": MINILM, "cross-encoder": RERANKER}
ROWS_TO_CHOOSE_ON = {"fever": 3000, "snli": 4000}


def tests_of(folders, data):
    if data == "fever":
        dev = folders.sampled("fever/dev", 5000, skip=ROWS_TO_CHOOSE_ON["fever"])
        return {"ordinary": dev, "challenge": folders.whole("fever/symmetric_v1")}
    if data == "snli":
        return {"ordinary": folders.whole("snli/test"), "challenge": folders.whole("snli/test_hard")}
    return {"ordinary": folders.sampled("mnli/dev_matched", 5000), "challenge": folders.sampled("hans/test", 6000)}


def trained_on(folders, data, run, tests, *options, epochs=1):
    options = [*OPTIONS[data], "--epochs", epochs, *tested_on(**tests), *options]
    return trained(folders.whole(f"{data}/train"), *options, "--out", folders.runs / run)


def each_model(results):
    for name, model in results["tests"]["challenge"]["models"].items():
        row = {"model": name, "strength": model["strength"]}
        for test, scored in scores(results, name).items():
            accuracy = scored["accuracy"]
            row |= with_spread(test, accuracy) | {f"{test}_gain": accuracy["gain"] and accuracy["gain"]["value"]}
            row |= interval_of_gain(test, accuracy)
        yield row


def on_texts(folders, data):
    return each_model(trained_on(folders, data, data, tests_of(folders, data), *SEEDS))


def on_whole_file(folders, data, run, *options):
    options = ["--shortcut", SHORTCUTS[data], "--model", TINY_RERANKER, "--epochs", 1, *options]
    places = [*tested_on(**tests_of(folders, data)), "--out", folders.runs / f"{data}-{run}"]
    return trained(folders.whole(f"{data}/train"), *options, *places)


def headline(folders, data):
    return each_model(on_whole_file(folders, data, "whole", *SEEDS))


def within_a_point(folders, data):
    results = on_whole_file(folders, data, "max-cost", "--max-cost", 1)
    (row,) = (each for each in each_model(results) if each["model"] == "debiased")
    gains = {name: value for name, value in row.items() if name.endswith(("_gain", "_low", "_high"))}
    yield {"blend": results["training"]["debiased"]["blend"], **gains}


def bar_arguments(folders):
    bar = folders.data / "bar"
    frozen = ["--model", "microsoft/resnet-50", "--freeze", "--image-size", 128]
    return [bar / "train.parquet", *frozen, "--shortcut", "texture", *SEEDS, *tested_on(challenge=bar / "test.parquet")]


def on_bar(folders):
    return each_model(trained(*bar_arguments(folders), "--out", folders.runs / "bar"))


def deeper_on_mnli(folders, epochs):
    tests, model = tests_of(folders, "mnli"), ["--model", LARGE_RERANKER]
    return each_model(trained_on(folders, "mnli", f"mnli-deeper-{epochs}", tests, *model, epochs=epochs))


def full_overlap(folders):
    """The training rows that are like HANS's: each word of the hypothesis is in the premise."""
    rows = folders.frame("mnli/train")
    words = rows[["premise", "hypothesis"]].map(lambda text: set(re.findall(r"\w+", text.lower())))
    labels = rows["label"][words["hypothesis"] <= words["premise"]]
    yield {"rows": len(rows), "full_overlap": len(labels), "not_entailed": int((labels != "entailment").sum())}


def pair_model(folders, data, name):
    tests = {"dev": folders.sampled(f"{data}/dev", ROWS_TO_CHOOSE_ON[data])}
    results = trained_on(folders, data, f"{data}-{name}", tests, "--model", PAIR_MODELS[name])
    row = {"data": data.upper(), "model": PAIR_MODELS[name]}
    for model in ("baseline", "debiased"):
        dev = scores(results, model)["dev"]
        row |= {model: dev["accuracy"]["value"], f"{model}_neutral": dev["neutral_accuracy"]["value"]}
    yield row


def tables(folders):
    return {
        **{f"{data}-whole": {"defaults": partial(headline, folders, data)} for data in ("fever", "snli")},
        **{data: {"defaults": partial(on_texts, folders, data)} for data in OPTIONS},
        "max-cost": {"SNLI": partial(within_a_point, folders, "snli")},
        "bar": {"defaults": partial(on_bar, folders)},
        "mnli-deeper": {str(epochs): partial(deeper_on_mnli, folders, epochs) for epochs in (1, 3)},
        "mnli-overlap": {"train": partial(full_overlap, folders)},
        "pair-models": {
            f"{data}-{name}": partial(pair_model, folders, data, name)
            for data, name in product(ROWS_TO_CHOOSE_ON, PAIR_MODELS)
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
