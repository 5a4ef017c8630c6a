"""`report.html`: one file, with no scripts and no requests."""

import base64
import io
import json
import re
import statistics
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unshortcut.core.console import printable
from unshortcut.core.errors import shortened
from unshortcut.core.results import Results
from unshortcut.core.results.audit import ReliabilityCurve
from unshortcut.core.results.models import FreeFix, TestResult
from unshortcut.metrics.table import METRICS
from unshortcut.report import wording
from unshortcut.report.tables import own_cues
from unshortcut.report.wording import CODE_SPAN, bits, figure, percent, signed, unbroken

_TEMPLATES = Path(__file__).parent / "templates"
_PAGES = {"audit": "audit.html", "clean": "audit.html", "stress": "stress.html", "repair": "repair.html"}
_MOST_ROWS_IN_A_TABLE = 60
INK, BLUE, ORANGE, GREY = "#1c2330", "#2166ac", "#c8500a", "#7b8494"
_TOKEN = re.compile(r"[\u2e80-\ud7ff]|\s+|(?:(?![\u2e80-\ud7ff])\w)+|.", re.DOTALL)
_CONTEXT = 100
_MOST_CHARACTERS = 700


def render(results: Any, template: Path | None = None) -> str:
    """By default with a classifier's page. Another `template` may build on the same base and parts."""
    template = template or _TEMPLATES / _PAGES.get(results.kind, "models.html")
    return _environment(template.parent).get_template(template.name).render(results=results)


@cache
def _environment(folder: Path) -> Environment:
    """It keeps the compiled templates."""
    environment = Environment(
        loader=FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "signed": signed,
        "bits": bits,
        "figure": figure,
        "grouped": "{:,}".format,
        "spread": statistics.stdev,
        "printable": printable,
        "shortened": lambda text: printable(shortened(text)),
        "with_code": _with_code,
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    plots = {"trade_off": trade_off, "free_fix": free_fix, "reliability": reliability, "loss_part": loss_part}
    environment.globals |= {"plots": plots, "terms": wording, "marked": marked, "own_cues": own_cues}
    environment.globals["most_rows"] = _MOST_ROWS_IN_A_TABLE
    return environment


def _with_code(sentence: str) -> Markup:
    return Markup(CODE_SPAN.sub(r"<code>\g<text></code>", str(escape(unbroken(printable(sentence))))))


def trade_off(test: TestResult) -> str:
    curve = [(point.strength, point.accuracy, point.neutral_accuracy) for point in test.curve]
    models = {name: (model.accuracy, model.neutral_accuracy) for name, model in test.models.items()}
    return _curve_and_models(curve, models, "ordinary accuracy", "shortcut-neutral accuracy")


def free_fix(free: FreeFix, results: Results) -> str:
    ordinary, here = results.tests[free.ordinary_test].models, results.tests[free.test].models
    models = {name: (getattr(ordinary[name], free.ordinary_metric), getattr(here[name], free.metric)) for name in here}
    return _curve_and_models(
        free.curve, models, f"ordinary: {METRICS[free.ordinary_metric].title}", METRICS[free.metric].title
    )


def _curve_and_models(curve: Sequence[tuple[float, float, float]], models: Mapping[str, Any], x: str, y: str) -> str:
    figure, axes = new_plot(4.4, 3.4)
    points = 100 * np.array(curve)[:, 1:]
    axes.plot(*points.T, "o-", color=BLUE, markersize=3.5, linewidth=1.4, label="free fix, by strength")
    for at, offset in ((0, (0, -13)), (-1, (0, 7))):
        axes.annotate(
            f"{curve[at][0]:g}", points[at], xytext=offset, textcoords="offset points", ha="center", color=BLUE
        )
    for name, marker, colour in (("baseline", "s", INK), ("rebalanced", "^", GREY), ("debiased", "D", ORANGE)):
        if name in models and all(models[name]):
            axes.plot(*(100 * score.value for score in models[name]), marker, color=colour, label=name)
    axes.margins(0.15)
    axes.set(xlabel=f"{x} (%)", ylabel=f"{y} (%)")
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


class Part(NamedTuple):
    text: str
    is_changed: bool


def marked(before: str, after: str, is_whole: bool = False) -> tuple[list[Part], list[Part]]:
    """Long stretches are cut in the middle, so that changes show. Texts that were exchanged whole are not compared."""
    if is_whole:
        return _shortened([Part(before, False)]), _shortened([Part(after, False)])
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    # The matcher is slow on a text that repeats itself, as a padded one does, so it is spared their common start.
    same = len(list(takewhile(bool, map(str.__eq__, old, new))))
    opening, old, new = Part("".join(old[:same]), False), old[same:], new[same:]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return (
        _shortened([opening, *(Part("".join(old[start:end]), step != "equal") for step, start, end, _, _ in steps)]),
        _shortened([opening, *(Part("".join(new[start:end]), step != "equal") for step, _, _, start, end in steps)]),
    )


def _shortened(parts: list[Part]) -> list[Part]:
    kept, length = list[Part](), 0
    for text, is_changed in (part for part in parts if part.text):
        if length > _MOST_CHARACTERS:
            return [*kept, Part(" …", False)]
        kept.append(Part(text if len(text) < 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}", is_changed))
        length += len(kept[-1].text)
    return kept
