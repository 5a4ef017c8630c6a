"""Write docs/results.md from the result files."""

import json
import statistics
from pathlib import Path

from common import RESULTS

CALIBRATORS = ("none", "temperature", "dirichlet")
METHODS = {"poe": "PoE and DRiFt", "inverse-reweight": "Inverse-Reweight", "learned-mixin": "Learned-Mixin"}


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def percent(share):
    return f"{100 * share:.1f}"


def spread(score):
    return f"{percent(score['value'])} ± {percent(statistics.stdev(score['by_seed']))}" if score else "–"


def gain(score):
    if not score["gain"]:
        return ""
    value, low, high = (100 * each for each in (score["gain"]["value"], *score["gain"]["interval"]))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})".replace("-", "−")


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


def picture_row(title, run, model):
    ordinary, shifted = (run["tests"].get(name, {}).get("models", {}).get(model) for name in ("ordinary", "shifted"))
    cells = [title, spread(ordinary["accuracy"]), spread(ordinary.get("unbiased_accuracy"))]
    return [*cells, spread(shifted["accuracy"])] if shifted else cells


def picture_table(rows):
    return table(["Model", "ordinary", "unbiased", "shifted"][: len(rows[0])], rows)


def grid(name):
    runs = {
        f"{title}, {each}": read(f"images/grid-{name}-{method}-{each}")
        for method, title in METHODS.items()
        for each in CALIBRATORS
    }
    baseline = picture_row("baseline", next(iter(runs.values())), "baseline")
    return picture_table([baseline, *(picture_row(title, run, "debiased") for title, run in runs.items())])


def audits():
    rows = [
        [
            name.upper(),
            f"`{each['name']}`",
            "yes" if each["found"] else "no",
            percent(each["accuracy"]["value"]),
            f"{each['bits']['value']:z.3f}",
            "{raw:.3f} → {calibrated:.3f}".format(**each["classwise_ece"]),
        ]
        for name in ("snli", "fever", "mnli")
        for each in read(f"audit/real-{name}")["shortcuts"]
    ]
    return table(["Data", "Shortcut", "found", "accuracy", "bits", "classwise ECE, raw → calibrated"], rows)


def paper_models():
    rows = [
        [
            run["data"].upper(),
            f"`{run['shortcut']}`",
            percent(run["majority"]),
            percent(run["none"]["confidence"]),
            *(f"{percent(run[each]['accuracy'])} / {run[each]['classwise_ece']:.3f}" for each in CALIBRATORS),
        ]
        for run in (read(f"audit/paper-{name}") for name in ("maxpool", "lstm", "overlap", "shallow"))
    ]
    return table(["Data", "Model", "commonest class", "raw confidence", "raw", "temperature", "Dirichlet"], rows)


fever, bar, scratch = read("fever"), read("images/bar"), read("images/scratch-bar")
speed, scale = read("audit/speed-snli"), read("audit/speed-scale")
small, large = scale["100000"], scale["1000000"]
log_losses = table(
    ["Log loss", "the audit", "scikit-learn"],
    [
        [column, f"{ours:.3f}", f"{speed['scikit_learn_log_loss'][column]:.3f}"]
        for column, ours in speed["log_loss"].items()
    ],
)
trials = table(
    ["Labels", "Audits, of 100"],
    [
        ["shuffled, balanced, 200 to 5,000 rows", f"{read('audit/noise-balanced')['found_anything']} found anything"],
        ["shuffled, 95:5, 200 to 5,000 rows", f"{read('audit/noise-95-5')['found_anything']} found anything"],
        [
            "shuffled, with a word planted in 5 % of 5,000 rows, all of one class",
            f"{read('audit/planted')['found_and_named']} found it and named it among the top three cues",
        ],
    ],
)

page = f"""\
# Results

Written by `benchmarks/page.py` from the files in `benchmarks/results/`, which hold every setting. To measure again,
delete a file and run `python benchmarks/SCRIPT.py DATA_FOLDER`. The machine had two x86-64 cores and no GPU.

Accuracies are percentages: the mean of three seeds ± their standard deviation. Gains are in points, with the paired 95 %
interval over rows. No setting, seed or checkpoint was chosen on a test file.

## Debiasing FEVER

`fever.py` runs the [README's command](../README.md#on-real-data): MiniLM, 10,000 rows, one epoch, the claim-only shortcut,
a uniform prior. Peak memory was {fever["peak_memory_gb"]:.1f} GB.

{models_table(fever)}

## The audit

From `audit.py`, on the whole training files:

{audits()}

False alarms and power, on SNLI's texts:

{trials}

The whole audit of SNLI, from an empty cache and with start-up, took {speed["seconds"]:.0f} s. That is \
{speed["time_over_scikit_learn"]:.2f} of the time that
scikit-learn's TF-IDF of 1- and 2-grams with 5-fold logistic regression took, in the same run, for the two single-column
probes. Its folds were grouped by the probed column.

{log_losses}

On SNLI's rows repeated with two random words added to each text, a million rows took \
{large["seconds"] / small["seconds"]:.1f} times as long as 100,000
({large["seconds"]:.0f} s), in {large["peak_memory_gb"]:.1f} GB.

### MoCaD's shortcut models

Out-of-fold accuracy / classwise ECE on 10,000 rows, one seed. The word vectors and the shallow model are MiniLM's, which
saw MNLI's training pairs in its own training.

{paper_models()}

## Pictures

From `images.py`. On BAR, with a frozen ResNet-50 at 128 pixels and the `texture` shortcut, all three seeds took
{bar["seconds"]:.0f} s from an empty cache, in {bar["peak_memory_gb"]:.1f} GB.

{models_table(bar)}

### Each loss with each calibrator

MoCaD's Table 2, on frozen features. For BAR, a fifth of the training file is held out as the ordinary test set.

{grid("bar")}

Animals, at their own 64 pixels, have no shifted set. ResNet-50 saw these photographs in its own training.

{grid("animals")}

### From scratch

BAR again, with a four-block ResNet at 48 pixels for 15 epochs of AdamP, and PoE with a BagNet at 32 pixels.

{picture_table([picture_row(name, scratch, name) for name in ("baseline", "debiased")])}

## Data

The data is not part of this project, and its labels are its authors'. Each folder has `train` and the test files that
the scripts name, as gzipped JSON Lines or, for pictures, Parquet with `id`, `image` and `label`.

| Folder | Source | This copy |
|---|---|---|
| `fever` | Thorne et al. 2018; Schuster et al. 2019 | `claim`, `evidence`, `label`. Two classes; 72,529 claims with one gold sentence, which is not the papers' training file. `symmetric_v1` is built from `dev`. |
| `snli` | Bowman et al. 2015 | `premise`, `hypothesis`, `label`. A balanced tenth: 56,370 rows. |
| `mnli` | Williams et al. 2018 | The same columns. A tenth: 38,286 rows. |
| `bar` | Nam et al. 2020 | Six actions: 1,941 pictures in their usual places, and 654 elsewhere. |
| `animals` | Deng et al. 2009, as Tiny ImageNet | Eight classes: 7,505 and 1,000 pictures. |
"""
(Path(__file__).parents[1] / "docs" / "results.md").write_text(page)
