"""`report.html`: one file, with no scripts and no requests."""

import json
import re
import statistics
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unshortcut.console import printable
from unshortcut.report import numbers, plots

_TEMPLATES = {"audit": "audit", "generator": "generator", "captioner": "captions", "captions": "captions"}


def render(results: Any) -> str:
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
        "figure": numbers.figure,
        "grouped": "{:,}".format,
        "spread": statistics.stdev,
        "printable": printable,
        "with_code": _with_code,
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    environment.globals |= {
        "plots": plots,
        "metric_titles": numbers.METRIC_TITLES,
        "caption_titles": numbers.CAPTION_TITLES,
        "loss_titles": numbers.LOSS_TITLES,
    }
    return environment.get_template(f"{_TEMPLATES.get(results.kind, 'models')}.html").render(results=results)


def _with_code(sentence: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))
