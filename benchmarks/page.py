"""Write docs/results.md from the result files."""

import json
import statistics
from pathlib import Path

import numpy as np
from common import RESULTS

from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.report.numbers import CAPTION_TITLES, figure
from unshortcut.results import to_plain

OBJECTIVES, NLI = ("mle", "implicit", "explicit"), ("entailment", "neutral", "contradiction")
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


def speeds(name):
    rates = read(f"speed/{name}")["rows_a_second"]
    return [
        [side, f"{rate:.0f}", f"{rates['ours'] / rate:.2f}" if side != "ours" else ""] for side, rate in rates.items()
    ]


def simulation(kind):
    errors = read(f"generators/simulation-{kind}")["error"]
    rows = [
        [
            f"{float(level):.0%}",
            *(f"{statistics.fmean(each):.2f} ± {statistics.stdev(each):.2f}" for each in arms.values()),
        ]
        for level, arms in errors.items()
    ]
    return table([f"Confounding, {kind} y", *next(iter(errors.values()))], rows)


def generators():
    rows = []
    for target in ("hypothesis", "premise"):
        measured = [name for name in OBJECTIVES if (RESULTS / f"generators/{target}-{name}.json").exists()]
        runs = {name: read(f"generators/{target}-{name}") for name in measured}
        agrees = {name: np.array(list(run["agrees"]), dtype=int) for name, run in runs.items()}
        for name, run in runs.items():
            judged, bootstrap = run["judged"], Bootstrap(np.arange(len(agrees[name])) // 3)
            difference = to_plain(estimate(bootstrap.mean(agrees[name] - agrees["mle"])))
            rows.append(
                [
                    f"{target}, {name}",
                    percent(judged["agreement"]["overall"]["value"]),
                    gain({"gain": None if name == "mle" else difference}),
                    " / ".join(percent(judged["by_treatment"][each]["overall"]["value"]) for each in NLI),
                    percent(judged["agreement"]["not_suggested"]["value"]),
                    f"{judged['perplexity']['value']:.2f}",
                    f"{run['peak_memory_gb']:.1f}",
                ]
            )
    header = ["Writes, by", "agreement", "gain over MLE", " / ".join(NLI), "not suggested", "perplexity", "GB"]
    return table(header, rows)


def captions():
    def cell(metric, score):
        change = score["gain"]
        interval = change and " to ".join(figure(each, metric, "+") for each in change["interval"])
        return figure(score["value"], metric) + (f" ({interval})" if change else "")

    systems = read("captions")["systems"]
    rows = [[name, *(cell(metric, scores[metric]) for metric in CAPTION_TITLES)] for name, scores in systems.items()]
    return table(["Arm", *CAPTION_TITLES.values()], rows)


def picture_methods():
    runs = {path.stem.split("-", 2)[2]: read(f"screen/{path.stem}") for path in sorted(RESULTS.glob("screen/bar-*"))}
    first = next(iter(runs.values()))
    models = [("baseline", first, "baseline"), *((name, run, "debiased") for name, run in runs.items())]
    rows = [
        [title, *(percent(test["models"][model]["accuracy"]["value"]) for test in run["tests"].values())]
        for title, run, model in models
    ]
    return table(["Method", "held out", "shifted"], rows)


def opening():
    return """\
# Results

Written by `benchmarks/page.py` from the files in `benchmarks/results/`, which hold every setting. To measure again,
delete a file and run `python benchmarks/SCRIPT.py DATA_FOLDER`. The machine had two x86-64 cores and no GPU.

Accuracies are percentages: the mean of three seeds ± their standard deviation. Gains are in points, with the paired 95 %
interval over rows. No setting, seed or checkpoint was chosen on a test file.
"""


def fever_section():
    fever = read("fever")
    return f"""\
## Debiasing FEVER

`fever.py` runs the [README's command](../README.md#on-real-data): MiniLM, 10,000 rows, one epoch, the claim-only shortcut,
a uniform prior. Peak memory was {fever["peak_memory_gb"]:.1f} GB.

{models_table(fever)}

Debiasing gains on the symmetric set and costs on dev, where the shortcut still holds. Much of the gain over the baseline
is the class shares alone, and the free adjustment goes further than training does, at a higher cost.
"""


def audit_section():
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
            [
                "shuffled, balanced, 200 to 5,000 rows",
                f"{read('audit/noise-balanced')['found_anything']} found anything",
            ],
            ["shuffled, 95:5, 200 to 5,000 rows", f"{read('audit/noise-95-5')['found_anything']} found anything"],
            [
                "shuffled, with a word planted in 5 % of 5,000 rows, all of one class",
                f"{read('audit/planted')['found_and_named']} found it and named it among the top three cues",
            ],
        ],
    )
    return f"""\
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
"""


def pictures_section():
    bar, scratch = read("images/bar"), read("images/scratch-bar")
    return f"""\
## Pictures

From `images.py`. On BAR, with a frozen ResNet-50 at 128 pixels and the `texture` shortcut, all three seeds took
{bar["seconds"]:.0f} s from an empty cache, in {bar["peak_memory_gb"]:.1f} GB.

{models_table(bar)}

### Each loss with each calibrator

MoCaD's Table 2, on frozen features. For BAR, a fifth of the training file is held out as the ordinary test set.

{grid("bar")}

Animals, at their own 64 pixels, have no shifted set. ResNet-50 saw these photographs in its own training.

{grid("animals")}

### The other methods

From `screen.py`: BAR with one seed. The held-out rows are a tenth of the training file. With no limit on the rows,
`hard-rows` is `poe`.

{picture_methods()}

### From scratch

BAR again, with a four-block ResNet at 48 pixels for 15 epochs of AdamP, and PoE with a BagNet at 32 pixels.

{picture_table([picture_row(name, scratch, name) for name in ("baseline", "debiased")])}
"""


def simulation_section():
    return f"""\
## Generators in a simulation

From `simulation.py`, where p(y | x, t) is known. Confounding is the share of rows in which a cue in x dictates t. The
figure is the KL divergence from the truth under the treatments that a row did not get, in nats, over five seeds.
Explicit has α = 0.3, chosen on other seeds. Its second column has a critic that is not shown the cue.

{simulation("continuous")}

{simulation("discrete")}
"""


def snli_section():
    if not (RESULTS / "generators/hypothesis-mle.json").exists():
        return (
            "## Generators on SNLI\n\n`generators.py` has not been run, so no figure shows what the objectives gain.\n"
        )
    return f"""\
## Generators on SNLI

From `generators.py`: flan-t5-small on 5,000 rows for one epoch, one seed, greedy decoding. It wrote all three labels for
200 dev inputs, and `facebook/bart-large-mnli` judged them. That model was trained on MNLI, and the T5 models saw SNLI's
and MNLI's training pairs. The arms that are not in the table have not been measured, nor has the effect of generated
rows on a classifier.

{generators()}
"""


def captions_section():
    arms = read("captions")["arms"]
    critics = {name: percent(each["value"]) for name, each in arms["explicit"]["critics"].items()}
    return f"""\
## Captions

From `captions.py`, on COCO's 736 test pictures, with DINOv2-small at 126 pixels and one seed. `nearest` copies the
caption of the most similar training picture. In brackets is the paired 95 % interval of the difference from `mle`, which
has no hallucinated captions and so half the updates of the other arms.

{captions()}

Hallucinated captions alone make the captioner worse, and Implicit does not mend that: every picture has both kinds, so it
has nothing to balance. Explicit does, and ends a little below plain MLE in invented objects, but also in recall.

Explicit's critic scored {critics["image_and_text"]} % on the dev pictures, and {critics["text_only"]} % when trained on blank ones. \
On one thread the slowest arm trained for
{max(arm["seconds"] for arm in arms.values()) / 60:.0f} minutes, after the backbone's features were cached.
"""


def speed_section():
    stock, start, steps = read("speed/training"), read("speed/start-up"), read("speed/objectives")["over_mle"]
    step_times = ", ".join(f"{name} {ratio:.2f}" for name, ratio in steps.items() if name != "mle")
    return f"""\
## Speed

From `speed.py`, on an idle machine, each comparison within one run. Training is MiniLM on 3,200 SNLI rows in batches of
32, with dropout, in float32, from the same weights. Accuracy is on 1,000 dev rows, with one seed.

{table(["Training", "rows a second", "ours over it", "accuracy"], [[*row, percent(stock["accuracy"][row[0]])] for row in speeds("training")])}

Counting only the products of real tokens with the layers' weights, ours runs at {stock["share_of_matrix_multiply_rate"]:.0%} of the machine's rate on large matrices.

{table(["Predicting 2,000 rows", "rows a second", "ours over it"], speeds("predicting"))}

- `--help` takes {read("speed/help-time")["seconds"]:.2f} s.
- The shortcut model and its calibration on all of FEVER take {read("speed/shortcut-share")["share_of_training"]:.1%} of the time of the README's two trainings,
  which was extrapolated from 20 updates.
- A run of one update on a million rows, from an empty cache, takes {start["1000000"]["seconds"]:.0f} s, which is \
{start["1000000"]["seconds"] / start["100000"]["seconds"]:.1f} times as long as on 100,000, and at most {start["1000000"]["peak_memory_gb"]:.2f} GB.
- A generator's update takes this many times as long as with MLE: {step_times}.
"""


def data_section():
    return """\
## Data

The data is not part of this project, and its labels are its authors'. Each folder has `train` and the test files that
the scripts name, as gzipped JSON Lines or, for pictures, Parquet with `id`, `image` and `label`.

| Folder | Source | This copy |
|---|---|---|
| `fever` | Thorne et al. 2018; Schuster et al. 2019 | `claim`, `evidence`, `label`. Two classes; 72,529 claims with one gold sentence, which is not the papers' training file. `symmetric_v1` is built from `dev`. |
| `snli` | Bowman et al. 2015 | `premise`, `hypothesis`, `label`. A balanced tenth: 56,370 rows. |
| `mnli` | Williams et al. 2018 | The same columns. A tenth: 38,286 rows. |
| `hans`, `anli` | McCoy et al. 2019; Nie et al. 2020 | The same columns. ANLI is for non-commercial use. |
| `coco` | Lin et al. 2014; Chen et al. 2015; Rohrbach et al. 2018 | `image_id`, `image`, `captions`, `objects`, at 128 pixels: 6,750 training pictures with one caption, 168 and 736 with five. Not Karpathy's split. With `object_synonyms.txt`. |
| `bar` | Nam et al. 2020 | Six actions: 1,941 pictures in their usual places, and 654 elsewhere. |
| `animals` | Deng et al. 2009, as Tiny ImageNet | Eight classes: 7,505 and 1,000 pictures. |
"""


sections = []
for section in (
    opening,
    fever_section,
    audit_section,
    pictures_section,
    simulation_section,
    snli_section,
    captions_section,
    speed_section,
    data_section,
):
    try:
        sections.append(section())
    except FileNotFoundError as missing:
        print(f"Left out {section.__name__}: there is no {missing.filename}.")
(Path(__file__).parents[1] / "docs" / "results.md").write_text("\n".join(sections))
