"""The methods, calibrators and shortcut models side by side, with one seed and a small model."""

import shutil
from functools import partial
from itertools import product

from common import CALIBRATORS, PAPER_LOSSES, SMALL_RERANKER, accuracies, command, main, scores, tested_on, trained

TEXT = ["--model", SMALL_RERANKER, "--epochs", 1]
OPTIONS = {
    "fever": [*TEXT, "--max-rows", 4800, "--prior", "uniform"],
    "snli": [*TEXT, "--max-rows", 8000],
    "mnli": [*TEXT, "--max-rows", 4800],
    "bar": ["--freeze", "--image-size", 128],
}
SHORTCUTS = {"fever": "only:claim", "snli": "only:hypothesis", "mnli": "overlap", "bar": "texture"}
NEURAL_SHORTCUTS = {
    "fever": "only:claim+model=maxpool",
    "snli": "only:hypothesis+model=maxpool",
    "mnli": "overlap+model=mlp",
}
PAPER_SHORTCUTS_OF_MNLI = ("overlap+against-rest=entailment+model=mlp", "only:hypothesis+model=lstm", "shallow")
TEXT_TESTS = {
    "fever": ("fever/dev", "fever/symmetric_v1"),
    "snli": ("snli/dev", "snli/test_hard"),
    "mnli": ("mnli/dev_mismatched", "hans/test"),
}
TEST_ROWS = 2000
HARD_ROWS = [f"hard-rows --strength {strength}" for strength in (0, 0.7, 1)]
POE = ["poe", "poe --strength 0.7"]
NEIGHBOURS = ["confidence-regularisation", "dfr", "example-reweight", "focal", "group-dro", "jtt"]
METHODS = {
    "fever": HARD_ROWS + POE + NEIGHBOURS,
    "snli": HARD_ROWS + POE,
    "mnli": HARD_ROWS + POE,
    "bar": POE + NEIGHBOURS,
}


def screened(folders, data, shortcut, *options):
    """The results of a run, whose tests are `ordinary` and `challenge`. Its models are not kept."""
    run = folders.runs / "-".join(["screen", data, shortcut, *options])
    options = ["--shortcut", shortcut, *OPTIONS[data], *options, "--out", run]
    if data in TEXT_TESTS:
        ordinary, challenge = (folders.sampled(name, TEST_ROWS) for name in TEXT_TESTS[data])
        results = trained(folders.whole(f"{data}/train"), *tested_on(ordinary=ordinary, challenge=challenge), *options)
    else:
        # BAR has no development set, so the run holds rows out, and the challenge is scored afterwards.
        results = trained(folders.data / data / "train.parquet", *options)
        scored, _ = command("evaluate", run, *tested_on(challenge=folders.data / data / "test.parquet"))
        results["tests"] = {"ordinary": results["tests"]["held_out"], **scored["tests"]}
    shutil.rmtree(run)
    return results


def method(folders, data, name):
    results = screened(folders, data, SHORTCUTS[data], "--method", *name.split())
    for model in results["tests"]["ordinary"]["models"]:
        # The other models are the same in every run.
        if model == "debiased" or name == METHODS[data][0]:
            neutral = scores(results, model)["ordinary"]["neutral_accuracy"]["value"]
            yield {"model": name if model == "debiased" else model, **accuracies(results, model), "neutral": neutral}


def stronger_shortcut(folders, data):
    results = screened(folders, data, SHORTCUTS[data], "--shortcut", NEURAL_SHORTCUTS[data])
    [linear] = [each for each in results["shortcuts"] if each["name"] == SHORTCUTS[data]]
    bits = {"linear_bits": linear["bits"]["value"], "combined_bits": results["combined"]["bits"]["value"]}
    yield bits | accuracies(results, "debiased")


def calibrated_on_fever(folders, loss, calibrator):
    results = screened(folders, "fever", NEURAL_SHORTCUTS["fever"], "--method", loss, "--calibrator", calibrator)
    yield {"model": loss, "calibrator": calibrator, **accuracies(results, "debiased")}


def calibrated_on_mnli(folders, shortcut, calibrator):
    results = screened(folders, "mnli", shortcut, "--method", "poe", "--calibrator", calibrator)
    error = results["shortcuts"][0]["classwise_ece"]["calibrated"]
    yield {"shortcut": shortcut, "calibrator": calibrator, "ece": error, **accuracies(results, "debiased")}


def tables(folders):
    return {
        **{
            f"methods-{data}": {name: partial(method, folders, data, name) for name in names}
            for data, names in METHODS.items()
        },
        "stronger-shortcut": {data.upper(): partial(stronger_shortcut, folders, data) for data in NEURAL_SHORTCUTS},
        "calibration-fever": {
            " ".join(cell): partial(calibrated_on_fever, folders, *cell) for cell in product(PAPER_LOSSES, CALIBRATORS)
        },
        "calibration-mnli": {
            " ".join(cell): partial(calibrated_on_mnli, folders, *cell)
            for cell in product(PAPER_SHORTCUTS_OF_MNLI, ("none", "dirichlet"))
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
