"""The methods side by side, as tables and as a plot."""

from common import RESULTS
from matplotlib.figure import Figure

from sections.cells import CALIBRATORS, LOSSES, both_accuracies, figures, percent, read, table

CHALLENGES = {"fever": "symmetric", "snli": "test_hard", "mnli": "HANS", "bar": "shifted"}
FREE = ("baseline", "rebalanced", "adjusted")
PLOT = "trade-off.png"
MARKERS = "oDv^<>Pp*X+x"
LEAST_SPAN = 6
GUIDE = {"color": "0.6", "linestyle": "--", "linewidth": 0.8, "zorder": 0}


def ordinary_name(data):
    return "held out" if data == "bar" else "dev"


def screened(data):
    """Each model's figures. The baseline is the same in every run."""
    runs = {
        name: read(f"screen/{data}-{kind}-{name}")
        for kind in ("idea", "neighbour")
        for name in sorted(path.stem.split("-", 2)[2] for path in RESULTS.glob(f"screen/{data}-{kind}-*"))
    }
    free = {model: figures(run, model) for run in list(runs.values())[:1] for model in FREE}
    return free | {name: figures(run) for name, run in runs.items()}


def scores_table(data, models):
    header = [data.upper(), ordinary_name(data), "the same, shortcut-neutral", CHALLENGES[data]]
    return table(header, [[name, *map(percent, scores)] for name, scores in models.items()])


def draw(screens):
    names = [name for name in dict.fromkeys(name for models in screens.values() for name in models) if name not in FREE]
    styles = {name: {"marker": "s", "color": shade} for name, shade in zip(FREE, ("0", "0.45", "0.75"), strict=True)}
    styles |= {name: {"marker": MARKERS[at % len(MARKERS)], "color": f"C{at}"} for at, name in enumerate(names)}
    figure = Figure(figsize=(9, 6.6), layout="constrained")
    lines = {}
    for axes, (data, models) in zip(figure.subplots(2, 2).flat, screens.items(), strict=True):
        for name, (ordinary, _, challenge) in models.items():
            [lines[name]] = axes.plot(100 * ordinary, 100 * challenge, linestyle="", alpha=0.85, **styles[name])
            if name == "baseline":
                axes.axvline(100 * ordinary, **GUIDE)
                axes.axhline(100 * challenge, **GUIDE)
        axes.set(title=data.upper(), xlabel=f"{ordinary_name(data)} (%)", ylabel=f"{CHALLENGES[data]} (%)")
        # Differences of a few rows must not fill a panel.
        low, high = axes.get_ylim()
        margin = max(0, LEAST_SPAN - (high - low)) / 2
        axes.set_ylim(low - margin, high + margin)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=8)
    figure.savefig(RESULTS.parents[1] / "docs" / PLOT, dpi=110)


def section():
    screens = {data: screened(data) for data in CHALLENGES}
    draw(screens)
    tables = "\n\n".join(scores_table(data, models) for data, models in screens.items())
    return f"""\
## The methods side by side

From `screen.py`, with one seed, so a point or two is noise. Texts have a two-layer cross-encoder, one epoch of 4,800 rows
(SNLI: 8,000), and at most 2,000 rows of each test; MNLI's dev is the mismatched one. BAR has the frozen ResNet-50 and a
tenth of its rows held out; with no limit on the rows, `hard-rows` is `poe` there. The strength is 1 unless it is named.
The dashed lines cross at the baseline.

![Ordinary accuracy against accuracy on the challenge set]({PLOT})

{tables}

On FEVER's dev rows, `hard-rows` beats `poe` at each strength on both accuracies, though not on the symmetric set.
Drawing hard rows gains by itself, at a strength of 0. No method is best on every measure: `dfr` keeps the most ordinary
accuracy, and `focal` goes furthest on the symmetric set.

On SNLI and MNLI this small model is far from fitted, and there **`hard-rows` costs more dev accuracy than `poe`**. On SNLI
that buys shortcut-neutral accuracy, but nothing more on test_hard. On MNLI it buys nothing, and every model is at chance
on HANS. `--max-cost 1` kept plain training on all four data sets.

On BAR, `dfr` and `confidence-regularisation` do harm; `dfr` has under 200 validation pictures to refit its layer on. `poe`
gains much less here than [the default does with three seeds and all the rows](#bar), so do not rank the others by this table.
"""


def stronger_shortcut_section():
    def row(data):
        runs = [read(f"screen/{data}-{name}") for name in ("idea-hard-rows-strength-0.7", "stronger-shortcut")]
        bits = " → ".join(f"{run['shortcuts'][-1]['bits']['value']:.2f}" for run in runs)
        return [data.upper(), bits, *map(both_accuracies, runs)]

    return f"""\
### A stronger shortcut model

The default method at the sizes above, with the linear shortcut model alone, and together with a neural one (`maxpool`; on
MNLI, `mlp`). The accuracies are dev / challenge.

{table(["Data", "the shortcut's bits", "linear", "linear and neural"], map(row, ("fever", "snli", "mnli")))}

The pair finds more of the shortcut, costs a point or two more, and gains nothing beyond the noise. So the default is linear.
"""


def time_section():
    timed = read("speed/methods")
    ratios = sorted(timed["over_plain"].items(), key=lambda item: item[1])
    return f"""\
### Each method's time

From `method_time.py`, on an idle machine, over the time of plain training in the same run: the two-layer model, one epoch
of 1,600 SNLI rows, and 320 validation rows. Differences of 0.1 are noise. `dfr`, `confidence-regularisation` and
`--max-cost` also need the baseline, which is not counted.

{table(["Method", "time"], [[name, f"{ratio:.2f}"] for name, ratio in ratios])}
"""


def calibration_section():
    runs = {
        title: [read(f"screen/fever-grid-{method}-{each}") for each in CALIBRATORS] for method, title in LOSSES.items()
    }

    def on_mnli(shortcut):
        raw, calibrated = (read(f"screen/mnli-{shortcut}-{each}") for each in ("none", "dirichlet"))
        [model] = calibrated["shortcuts"]
        errors = " → ".join(f"{model['classwise_ece'][each]:.3f}" for each in ("raw", "calibrated"))
        return [f"`{model['name']}`", errors, both_accuracies(raw), both_accuracies(calibrated)]

    mnli_header = ["Shortcut model", "classwise ECE, raw → calibrated", "none", "dirichlet"]

    return f"""\
### Does calibration pay?

MoCaD's grid on FEVER, at the size above and with its claim-only model, `maxpool`. Each cell is dev / symmetric.

{table(["Loss", *CALIBRATORS], [[title, *map(both_accuracies, row)] for title, row in runs.items()])}

Dirichlet gives back a point or two of dev with each loss, and gives up a little on the symmetric set. That is a move along
the trade-off, and close to the noise. This shortcut model is well calibrated to begin with. On BAR, Dirichlet
[gains on the shifted set](#each-loss-with-each-calibrator) with each loss.

PoE on MNLI, with the paper's three shortcut models. Each accuracy is dev / HANS; the baseline is in the MNLI table above.

{table(mnli_header, map(on_mnli, ("overlap", "hypothesis", "shallow")))}

Calibration pays in ordinary accuracy, not on HANS: Dirichlet gives back eight points of dev with the overlap model, and
one with the hypothesis-only model. `shallow` gets more training here than the main model, which leaves that nothing to
learn, with or without calibration.
"""
