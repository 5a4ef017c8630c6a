"""`report.html`: one file, with no scripts and no requests."""

import json
import statistics
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from unshortcut.console import printable
from unshortcut.report import numbers, plots, terms
from unshortcut.report.changes import marked
from unshortcut.report.findings import own_cues
from unshortcut.report.quoting import CODE_SPAN, shortened

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_ROWS_IN_A_TABLE = 60


def render(results: Any, template: Path | None = None) -> str:
    """By default with a classifier's page. Another `template` may build on the same base and parts."""
    template = template or _TEMPLATES / f"{results.kind if results.kind in ('audit', 'stress') else 'models'}.html"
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
        "percent": numbers.percent,
        "signed": numbers.signed,
        "bits": numbers.bits,
        "figure": numbers.figure,
        "grouped": "{:,}".format,
        "spread": statistics.stdev,
        "printable": printable,
        "shortened": lambda text: printable(shortened(text)),
        "with_code": _with_code,
        "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    }
    environment.globals |= {"plots": plots, "terms": terms, "marked": marked, "own_cues": own_cues}
    environment.globals["most_rows"] = _MOST_ROWS_IN_A_TABLE
    return environment


def _with_code(sentence: str) -> Markup:
    return Markup(CODE_SPAN.sub(r"<code>\g<text></code>", str(escape(numbers.unbroken(printable(sentence))))))
