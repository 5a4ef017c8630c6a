"""Draw MoCaD's two theorems, by simulation, into docs/theory.png."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from unshortcut.theory import simulate

TRUTH = 0.8
reported = np.linspace(0.3, 0.99, 70)
figure = Figure(figsize=(9, 3.4), layout="constrained")
errors, flips = figure.subplots(1, 2)
for certainty, colour in ((0.5, "#2166ac"), (0.7, "#c8500a"), (0.9, "#14683c")):
    rates = [simulate(truth=TRUTH, reported=each, certainty=certainty) for each in reported]
    line = {"color": colour, "label": f"α = {certainty}"}
    errors.plot(reported, [100 * (each.false_reversal + each.false_agreement) for each in rates], **line)
    flips.plot(reported, [100 * each.flipped for each in rates], **line)

errors.set(title="Theorem 1", ylabel="false reversals + false agreements (%)")
flips.set(title="Theorem 2", ylabel="predictions flipped (%)")
for axes in (errors, flips):
    axes.axvline(TRUTH, color="grey", linestyle="--", linewidth=1, label="calibrated")
    axes.set_xlabel("probability that the shortcut model reports")
    axes.spines[["top", "right"]].set_visible(False)
flips.legend(frameon=False)
figure.savefig(Path(__file__).parents[1] / "docs" / "theory.png", dpi=110)
