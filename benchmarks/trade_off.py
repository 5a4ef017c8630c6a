"""Draw the methods' ordinary accuracy against their accuracy on the challenge set, into docs/trade-off.png."""

from pathlib import Path

import store
from layout import TABLES
from matplotlib.figure import Figure

PANELS = ("methods-fever", "methods-snli", "methods-mnli", "methods-bar")
SHADES = {"baseline": "0", "rebalanced": "0.45", "adjusted": "0.75"}
MARKERS = "oDv^<>Pp*X+x"
LEAST_SPAN = 6
GUIDE = {"color": "0.6", "linestyle": "--", "linewidth": 0.8, "zorder": 0}

screens = {table: store.read(table) for table in PANELS}
methods = dict.fromkeys(row["model"] for rows in screens.values() for row in rows if row["model"] not in SHADES)
styles = {name: {"marker": "s", "color": shade} for name, shade in SHADES.items()}
styles |= {name: {"marker": MARKERS[at % len(MARKERS)], "color": f"C{at}"} for at, name in enumerate(methods)}
figure, lines = Figure(figsize=(9, 6.6), layout="constrained"), {}
for axes, (table, rows) in zip(figure.subplots(2, 2).flat, screens.items(), strict=True):
    for row in rows:
        ordinary, challenge = (100 * float(row[test]) for test in ("ordinary", "challenge"))
        [lines[row["model"]]] = axes.plot(ordinary, challenge, linestyle="", alpha=0.85, **styles[row["model"]])
        if row["model"] == "baseline":
            axes.axvline(ordinary, **GUIDE)
            axes.axhline(challenge, **GUIDE)
    data, ordinary_title, _, challenge_title = TABLES[table].columns
    axes.set(title=data, xlabel=f"{ordinary_title} (%)", ylabel=f"{challenge_title} (%)")
    # Differences of a few rows must not fill a panel.
    low, high = axes.get_ylim()
    margin = max(0, LEAST_SPAN - (high - low)) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.spines[["top", "right"]].set_visible(False)
shown = [name for name in styles if name in lines]
figure.legend([lines[name] for name in shown], shown, loc="outside right center", frameon=False, fontsize=8)
figure.savefig(Path(__file__).parents[1] / "docs" / "trade-off.png", dpi=110)
