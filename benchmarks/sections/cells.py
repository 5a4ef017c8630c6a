"""Reading result files, and writing their figures into tables."""

import json
import statistics

from common import RESULTS

CALIBRATORS = ("none", "temperature", "dirichlet")
LOSSES = {"poe": "PoE and DRiFt", "inverse-reweight": "Inverse-Reweight", "learned-mixin": "Learned-Mixin"}


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def percent(share):
    return f"{100 * share:.1f}"


def spread(score):
    if not score:
        return "–"
    deviation = f" ± {percent(statistics.stdev(score['by_seed']))}" if len(score["by_seed"]) > 1 else ""
    return percent(score["value"]) + deviation


def gain(score):
    if not score["gain"]:
        return ""
    value, low, high = (100 * each for each in (score["gain"]["value"], *score["gain"]["interval"]))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})".replace("-", "−")


def figures(run, model="debiased"):
    """Ordinary accuracy, shortcut-neutral accuracy on the same rows, and accuracy on the challenge set."""
    ordinary, challenge = (test["models"][model] for test in run["tests"].values())
    return [score["value"] for score in (ordinary["accuracy"], ordinary["neutral_accuracy"], challenge["accuracy"])]


def both_accuracies(run, model="debiased"):
    ordinary, _, challenge = figures(run, model)
    return f"{percent(ordinary)} / {percent(challenge)}"


def models_table(run):
    tests = run["tests"]
    header = ["Model", *(title for name in tests for title in (name, f"gain over {run['compared_with']}"))]
    rows = [
        [
            f"{name}, s = {model['strength']}" if "strength" in model else name,
            *(show(test["models"][name]["accuracy"]) for test in tests.values() for show in (spread, gain)),
        ]
        for name, model in next(iter(tests.values()))["models"].items()
    ]
    return table(header, rows)
