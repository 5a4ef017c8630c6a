"""The methods, calibrators and shortcut models side by side, with one seed and a small model."""

import shutil
from functools import partial
from itertools import product

from common import SMALL_RERANKER, accuracies, main, scores, tested_on, trained

OPTIONS = ["--model", SMALL_RERANKER, "--epochs", 1, "--max-rows", 4800]
PRIORS = {"fever": "uniform", "mnli": "train"}
PAPER_SHORTCUTS_OF_MNLI = ("overlap+against-rest=entailment+model=mlp", "only:hypothesis+model=lstm", "shallow")
TESTS = {"fever": ("fever/dev", "fever/symmetric_v1"), "mnli": ("mnli/dev_mismatched", "hans/test")}
TEST_ROWS = 2000
HARD_ROWS = [f"hard-rows --strength {strength}" for strength in (0, 0.7, 1)]
POE = ["poe", "poe --strength 0.7"]
NEIGHBOURS = ["confidence-regularisation", "dfr", "example-reweight", "focal", "group-dro", "jtt"]
METHODS = HARD_ROWS + POE + NEIGHBOURS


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


def tables(folders):
    return {
        "methods-fever": {name: partial(method, folders, name) for name in METHODS},
        "calibration-mnli": {
            " ".join(cell): partial(calibrated_on_mnli, folders, *cell)
            for cell in product(PAPER_SHORTCUTS_OF_MNLI, ("none", "dirichlet"))
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
