"""Plots as SVG data URIs. No text from the data is drawn in them."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshortcut.results.models import TestResult
from unshortcut.results.shortcuts import ReliabilityCurve

INK, BLUE, ORANGE, GREY = "#1c2330", "#2166ac", "#c8500a", "#7b8494"


def trade_off(test: TestResult) -> str:
    figure, axes = new_plot(4.4, 3.4)
    points = 100 * np.array([(point.accuracy, point.neutral_accuracy) for point in test.curve])
    axes.plot(*points.T, "o-", color=BLUE, markersize=3.5, linewidth=1.4, label="adjusted, by strength")
    for at, offset in ((0, (0, -13)), (-1, (0, 7))):
        axes.annotate(
            f"{test.curve[at].strength:g}",
            points[at],
            xytext=offset,
            textcoords="offset points",
            ha="center",
            color=BLUE,
        )
    for name, marker, colour in (("baseline", "s", INK), ("rebalanced", "^", GREY), ("debiased", "D", ORANGE)):
        if (model := test.models.get(name)) and model.neutral_accuracy:
            axes.plot(100 * model.accuracy.value, 100 * model.neutral_accuracy.value, marker, color=colour, label=name)
    axes.margins(0.15)
    axes.set(xlabel="ordinary accuracy (%)", ylabel="shortcut-neutral accuracy (%)")
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return _data_uri(figure)


def reliability(curve: ReliabilityCurve) -> str:
    """Accuracy against confidence. A point's area is its share of the rows, and its stem is the gap."""
    figure, axes = new_plot(3.2, 3.0)
    confidence, accuracy = 100 * np.array([curve.confidence, curve.accuracy])
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=1, linestyle="--")
    axes.vlines(confidence, confidence, accuracy, color=ORANGE, linewidth=2)
    axes.scatter(
        confidence, accuracy, s=8 + 220 * np.array(curve.rows) / sum(curve.rows), color=BLUE, zorder=3, clip_on=False
    )
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="confidence (%)", ylabel="accuracy (%)")
    return _data_uri(figure)


def loss_part(losses: list[dict[str, float]], name: str) -> str:
    figure, axes = new_plot(3.2, 2.2)
    steps, values = np.array([(entry["step"], entry[name]) for entry in losses if name in entry]).T
    axes.plot(steps, values, ".-", color=BLUE, markersize=3, linewidth=1.2)
    axes.set(xlabel="update", xlim=(0, None))
    return _data_uri(figure)


def new_plot(width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ee", linewidth=0.8)
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes


def _data_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "unshortcut", "svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None}, transparent=True)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
