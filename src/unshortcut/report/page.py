"""`report.html`: one file, with no scripts and no requests."""

import json
import re
import statistics

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unshortcut.console import printable
from unshortcut.report import numbers, plots
from unshortcut.results import Results


def render(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": numbers.percent,
        "signed": numbers.signed,
        "bits": numbers.bits,
        "grouped": "{:,}".format,
        "spread": statistics.stdev,
        "printable": printable,
        "with_code": _with_code,
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    environment.globals |= {"plots": plots, "metric_titles": numbers.METRIC_TITLES}
    return environment.get_template("audit.html" if results.kind == "audit" else "models.html").render(results=results)


def _with_code(sentence: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))
