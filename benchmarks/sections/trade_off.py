"""The methods side by side, as tables and as a plot."""

from common import RESULTS
from matplotlib.figure import Figure

from sections.cells import percent, read, table

CHALLENGES = {"fever": "symmetric", "snli": "test_hard", "mnli": "HANS", "bar": "shifted"}
FREE = ("baseline", "rebalanced", "adjusted")
PLOT = "trade-off.png"
MARKERS = "oDv^<>Pp*Xh"
GUIDE = {"color": "0.6", "linestyle": "--", "linewidth": 0.8, "zorder": 0}


def screened(data):
    """Each model's scores on each test. The baseline is the same in every run."""
    paths = [path for kind in ("idea", "neighbour") for path in RESULTS.glob(f"screen/{data}-{kind}-*")]
    runs = sorted((path.stem.split("-", 2)[2], read(f"screen/{path.stem}")["tests"]) for path in paths)

    def scores(tests, model):
        return {name: test["models"][model] for name, test in tests.items()}

    free = {model: scores(tests, model) for _, tests in runs[:1] for model in FREE}
    return free | {name: scores(tests, "debiased") for name, tests in runs}


def scores_table(data, models):
    def row(name, held_out, challenge):
        figures = held_out["accuracy"], held_out["neutral_accuracy"], challenge["accuracy"]
        return [name, *(percent(each["value"]) for each in figures)]

    header = [data.upper(), "held out", "held out, shortcut-neutral", CHALLENGES[data]]
    return table(header, [row(name, **tests) for name, tests in models.items()])


def draw(screens):
    names = [name for name in dict.fromkeys(name for models in screens.values() for name in models) if name not in FREE]
    styles = {name: {"marker": "s", "color": shade} for name, shade in zip(FREE, ("0", "0.45", "0.75"), strict=True)}
    styles |= {name: {"marker": MARKERS[at % len(MARKERS)], "color": f"C{at}"} for at, name in enumerate(names)}
    figure = Figure(figsize=(2.4 + 3.2 * len(screens), 3.6), layout="constrained")
    lines = {}
    for axes, (data, models) in zip(figure.subplots(1, len(screens), squeeze=False)[0], screens.items(), strict=True):
        for name, tests in models.items():
            point = [100 * tests[each]["accuracy"]["value"] for each in ("held_out", "challenge")]
            [lines[name]] = axes.plot(*point, linestyle="", alpha=0.85, **styles[name])
            if name == "baseline":
                axes.axvline(point[0], **GUIDE)
                axes.axhline(point[1], **GUIDE)
        axes.set(title=data.upper(), xlabel="held out (%)", ylabel=f"{CHALLENGES[data]} (%)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=8)
    figure.savefig(RESULTS.parents[1] / "docs" / PLOT, dpi=110)


def section():
    screens = {data: models for data in CHALLENGES if (models := screened(data))}
    draw(screens)
    tables = "\n\n".join(scores_table(data, models) for data, models in screens.items())
    return f"""\
## The methods side by side

From `screen.py`, with one seed, so small differences are noise. The held-out rows are a tenth of the training file. BAR
has the frozen ResNet-50 and no limit on its rows, so `hard-rows` is `poe` there. The script's text data sets have not
been measured. The dashed lines cross at the baseline.

![Accuracy on the held-out rows against accuracy on the challenge set]({PLOT})

{tables}

On BAR, `dfr` and `confidence-regularisation` do harm; `dfr` has under 200 validation pictures to refit its layer on. `poe`
gains much less here than [with three seeds and all the rows](#pictures), so do not rank the others by this table.
"""
