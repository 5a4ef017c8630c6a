"""Fill in the tables of docs/results.md from the result files. The prose around them is written by hand."""

import re
import string
from pathlib import Path

import store
from layout import TABLES

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
MARKED = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Figures(string.Formatter):
    """Formats the text of a stored cell. A field without a format stays text."""

    def format_field(self, value, format_spec):
        if not format_spec:
            return value
        scale, form = {"pct": (100, ".1f"), "gain": (100, "+.1f"), "n": (1, ",.0f")}.get(format_spec, (1, format_spec))
        return format(scale * float(value), form).replace("-", "−")


def templates_of(column):
    return [column] if isinstance(column, str) else column


def fields(template):
    return {name for _, name, _, _ in Figures().parse(template) if name}


def cell(column, row):
    return "".join(Figures().format(each, **row) for each in templates_of(column) if fields(each) <= row.keys())


def markdown(name):
    (script, columns), rows = TABLES[name], store.read(name)
    lines = [columns, ["---"] * len(columns), *([cell(column, row) for column in columns.values()] for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    machines = " or ".join(sorted({row["machine"] for row in rows}))
    return f"{table}\n<sub>`python benchmarks/{script}.py DATA {name}` on {machines}</sub>\n"


def filled(page):
    return MARKED.sub(lambda marked: marked[1] + markdown(marked[2]) + marked[3], page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
