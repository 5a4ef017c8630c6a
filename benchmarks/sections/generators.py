"""Generators, in a simulation and on SNLI."""

import statistics

import numpy as np
from common import AUGMENTATIONS, TEST_ROWS

from sections.cells import both_accuracies, gain, percent, read, table
from unshortcut.metrics.bootstrap import Bootstrap, estimate
from unshortcut.results import to_plain

OBJECTIVES, NLI = ("mle", "implicit", "explicit"), ("entailment", "neutral", "contradiction")
TARGETS = ("hypothesis", "premise")
CLASSIFIERS = ("plain", *(f"hypothesis-{name}" for name in OBJECTIVES), "premise-explicit")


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


def paired_gain(right, other, groups):
    return gain({"gain": to_plain(estimate(Bootstrap(groups).mean(right - other)))})


def strongest_habit(judged):
    def elsewhere(habit):
        return max(habit["real_share"], habit["other_share"])

    habit = max(judged["habits"].values(), key=lambda habit: habit["share"] - elsewhere(habit))
    return f'"{habit["word"]}", {habit["share"]:.0%} against {elsewhere(habit):.0%}'


def agreement(target):
    runs = {name: read(f"generators/{target}-{name}") for name in OBJECTIVES}
    agrees = {name: np.array(list(run["agrees"]), dtype=int) for name, run in runs.items()}
    inputs = np.arange(len(agrees["mle"])) // len(NLI)

    def row(name, judged):
        return [
            name,
            percent(judged["agreement"]["overall"]["value"]),
            "" if name == "mle" else paired_gain(agrees[name], agrees["mle"], inputs),
            " / ".join(percent(judged["by_treatment"][each]["overall"]["value"]) for each in NLI),
            percent(judged["agreement"]["not_suggested"]["value"]),
            f"{judged['perplexity']['value']:.2f}",
            strongest_habit(judged),
        ]

    header = [f"Writing the {target}", "agreement", "gain over MLE", " / ".join(NLI), "not suggested", "perplexity"]
    return table([*header, "strongest habit"], [row(name, run["judged"]) for name, run in runs.items()])


def augmentations():
    def row(sources, candidates):
        run = read(f"generators/our-direction-{sources}-{candidates}")
        return [
            f"{sources:,}",
            candidates,
            f"{run['kept']:,}",
            " / ".join(f"{run['by_label'][label]['kept']:,}" for label in NLI),
            percent(run["judge_agrees"]),
            *(" → ".join(percent(file[column]) for file in run["alone"].values()) for column in TARGETS),
        ]

    header = [
        "Real rows",
        "candidates",
        "kept",
        " / ".join(NLI),
        "judge agrees",
        *(f"{each} alone" for each in TARGETS),
    ]
    return table(header, [row(*each) for each in AUGMENTATIONS])


def classifiers():
    runs = {name: read(f"generators/table-{name}") for name in CLASSIFIERS}
    tests = runs["plain"]["right"]

    def right(run, test):
        return np.unpackbits(np.frombuffer(bytes.fromhex(run["right"][test]), np.uint8), count=TEST_ROWS).astype(int)

    def cell(run, test):
        if run is runs["plain"]:
            return percent(right(run, test).mean())
        return paired_gain(right(run, test), right(runs["plain"], test), np.arange(TEST_ROWS))

    rows = [
        [name.replace("-", ", "), f"{run['rows']:,}", *(cell(run, test) for test in tests)]
        for name, run in runs.items()
    ]
    return table(["New rows", "rows in all", *tests], rows)


def with_ensemble():
    runs = {name: read(f"generators/with-ensemble-{name}") for name in ("plain", "augmented")}
    rows = [[name, both_accuracies(run, "baseline"), both_accuracies(run)] for name, run in runs.items()]
    return table(["File", "baseline", "debiased"], rows)


def simulation_section():
    return f"""\
## Generators in a simulation

From `simulation.py`, where p(y | x, t) is known. Confounding is the share of rows in which a cue in x dictates t. The
figure is the KL divergence from the truth under the treatments that a row did not get, in nats, over five seeds.
Explicit has α = 0.3, chosen on other seeds. Its second column has a critic that is not shown the cue.

{simulation("continuous")}

{simulation("discrete")}

Under strong confounding Implicit beats MLE by far. The paper's Explicit beats MLE where y is discrete, and **is worse than
MLE where y is continuous**. Its critic can read t from the cue in x, so the generator must exaggerate y to overrule it.
A critic that is not shown the cue mends that, but needs the cue to be known.
"""


def snli_section():
    memory = max(read(f"generators/{target}-{name}")["peak_memory_gb"] for target in TARGETS for name in OBJECTIVES)
    return f"""\
## Generators on SNLI

From `generators.py`: flan-t5-small on 5,000 rows for one epoch, with one seed and the default α. It wrote all three labels
for 200 dev inputs, greedily, and `facebook/bart-large-mnli` judged them. That model was trained on MNLI, and the T5 models
saw SNLI's and MNLI's training pairs. A habit is a word's share of one label's texts, against its share of the real ones or
the other labels', whichever is larger. The largest run took {memory:.1f} GB with its judge, under an allocator set never to
return memory.

{agreement("hypothesis")}

{agreement("premise")}

Plain MLE all but ignores the label that it is asked for, and Implicit at this α changes nothing. Explicit obeys
clearly more often, at about the same perplexity, and its hypotheses read as sentences. Its premises are still poor:
they pad a contradiction with "in a white shirt", and that run raises `habit`.
"""


def augmenting_section():
    return f"""\
### Augmenting

The Explicit generator of premises wrote two texts for each real row, and its critic checked them. The judge read 200 of
the kept rows. The last two columns are the out-of-fold accuracy of `only:` models, on the real rows → on the new file.

{augmentations()}

With one greedy candidate the critic keeps mostly entailments, so the hypothesis gives away only a little less than before,
and the premise more. Three candidates keep nearly twice the rows, more evenly, and neither text gives away as much.

CMLE's table of classifiers: MiniLM on 3,000 real rows and the rows generated from them with one candidate, always for 200
updates, with one seed. Each test is a sample of {TEST_ROWS:,} rows. The first line is accuracy, and the others are
gains over it. Their intervals leave out the variation between seeds.

{classifiers()}

**At this scale generated rows do not help on SNLI**, and generated hypotheses lower the accuracy on its hard rows. ANLI
stays at chance. Three of the four arms gain on MNLI, and there Explicit is no better than MLE.

Nor do they add to debiasing. This is the default method with the hypothesis-only shortcut and the two-layer cross-encoder,
for 200 updates with one seed, on 5,000 real rows with and without new premises. Each cell is dev / test_hard, on 2,000 rows.

{with_ensemble()}
"""
