"""The results: one CSV file for each table of docs/results.md. Each row names its `run` and its `machine`."""

import csv
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def read(table, folder=RESULTS):
    """The rows, without their empty cells. A table that was never measured has none."""
    if not (path := folder / f"{table}.csv").exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def write(table, rows, folder=RESULTS):
    """Replace the file at once, so that an interruption loses no earlier run."""
    folder.mkdir(parents=True, exist_ok=True)
    columns = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "machine")
    with (scratch := folder / f"{table}.partial").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: _rounded(value) for name, value in row.items()} for row in rows)
    scratch.replace(folder / f"{table}.csv")


def _rounded(value):
    return round(value, 6) if isinstance(value, float) else value
