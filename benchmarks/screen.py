"""The methods, calibrators and shortcut models side by side, with one seed and a small model."""

import shutil
from functools import partial
from itertools import product

import numpy as np
from common import MINILM, PLAINLY, RERANKER, SMALL_RERANKER, START, accuracies, main, scores, tested_on, trained
from sklearn.feature_extraction.text import TfidfVectorizer

OPTIONS = ["--model", SMALL_RERANKER, "--epochs", 1, "--max-rows", 4800]
PRIORS = {"fever": "uniform", "mnli": "train"}
PAPER_SHORTCUTS_OF_MNLI = ("overlap+against-rest=entailment+model=mlp", "only:hypothesis+model=lstm", "shallow")
TESTS = {"fever": ("fever/dev", "fever/symmetric_v1"), "mnli": ("mnli/dev_mismatched", "hans/test")}
TEST_ROWS = 2000
HARD_ROWS = [f"hard-rows --strength {strength}" for strength in (0, 0.7, 1)]
POE = ["poe", "poe --strength 0.7"]
NEIGHBOURS = ["confidence-regularisation", "dfr", "example-reweight", "focal", "group-dro", "jtt"]
METHODS = HARD_ROWS + POE + NEIGHBOURS
STARTS = (MINILM, RERANKER, "mixedbread-ai/mxbai-rerank-xsmall-v1", START)


def screened(folders, data, shortcut, *options):
    """The results of a run, whose tests are `ordinary` and `challenge`. Its models are not kept."""
    run = folders.runs / "-".join(["screen", data, shortcut, *options])
    ordinary, challenge = (folders.sampled(name, TEST_ROWS) for name in TESTS[data])
    options = ["--shortcut", shortcut, "--prior", PRIORS[data], *OPTIONS, *options, "--out", run]
    results = trained(folders.whole(f"{data}/train"), *tested_on(ordinary=ordinary, challenge=challenge), *options)
    shutil.rmtree(run)
    return results


def method(folders, name):
    results = screened(folders, "fever", "only:claim", "--method", *name.split())
    # The other models are the same in every run.
    for model in ("baseline", "rebalanced", "debiased") if name == METHODS[0] else ("debiased",):
        neutral = scores(results, model)["ordinary"]["neutral_accuracy"]["value"]
        yield {"model": name if model == "debiased" else model, **accuracies(results, model), "neutral": neutral}


def calibrated_on_mnli(folders, shortcut, calibrator):
    results = screened(folders, "mnli", shortcut, "--method", "poe", "--calibrator", calibrator)
    error = results["shortcuts"][0]["classwise_ece"]["calibrated"]
    yield {"shortcut": shortcut, "calibrator": calibrator, "ece": error, **accuracies(results, "debiased")}


def off_topic(pairs):
    """Each prompt's better answer, against the answer to the most similar other prompt that is longer."""
    words = TfidfVectorizer().fit_transform(pairs["prompt"])
    lengths, prompts = pairs["chosen"].str.len().to_numpy(), pairs["prompt"].to_numpy()
    may_stand_in = (lengths > lengths[:, None]) & (prompts != prompts[:, None])
    nearest = np.where(may_stand_in, (words @ words.T).toarray(), -1).argmax(axis=1)
    return pairs.assign(rejected=pairs["chosen"].to_numpy()[nearest])[may_stand_in.any(axis=1)]


def start_for_choices(folders, model):
    """AlpacaEval has no dev file, so a quarter of its training prompts stand in."""
    pairs = folders.frame("alpacaeval/train").sample(frac=1, random_state=0)
    is_dev = pairs["prompt"].isin(pairs["prompt"].unique()[::4])
    dev = pairs[is_dev][:240]
    parts = {"train": pairs[~is_dev][:600], "valid": pairs[is_dev][-48:], "dev": dev, "off_topic": off_topic(dev)}
    files = {name: folders.runs / f"starts-{name}.jsonl" for name in parts}
    for name, rows in parts.items():
        rows.to_json(files[name], orient="records", lines=True)

    def measured(name, train, *options):
        recipe = ["--model", model, "--epochs", 1, "--batch-size", 16, "--max-length", 128]
        out = folders.runs / f"starts-{name}-{model.replace('/', '-')}"
        return accuracies(trained(train, *options, *recipe, "--out", out), "debiased")

    tests = tested_on(dev=files["dev"], off_topic=files["off_topic"])
    mismatch = ["--edit", "mismatch", "--no-baseline", "--valid", files["valid"]]
    preferences = measured("preferences", files["train"], *mismatch, *tests)
    plainly = ["--shortcut", "length", *PLAINLY, "--valid", folders.sampled("openbookqa/train", 48, skip=1200)]
    questions, tests = folders.sampled("openbookqa/train", 1200), tested_on(questions=folders.whole("openbookqa/dev"))
    yield preferences | measured("questions", questions, *plainly, *tests)


def tables(folders):
    return {
        "starts-choices": {model: partial(start_for_choices, folders, model) for model in STARTS},
        "methods-fever": {name: partial(method, folders, name) for name in METHODS},
        "calibration-mnli": {
            " ".join(cell): partial(calibrated_on_mnli, folders, *cell)
            for cell in product(PAPER_SHORTCUTS_OF_MNLI, ("none", "dirichlet"))
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
