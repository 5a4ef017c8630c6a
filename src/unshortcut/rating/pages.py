"""The rating page, and the same screens as a Mechanical Turk template and batch."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from unshortcut import files
from unshortcut.console import note
from unshortcut.data.labels import label_key
from unshortcut.data.writing import write_table
from unshortcut.errors import InputError, listed
from unshortcut.rating.design import COMPARISONS, Design
from unshortcut.results import to_plain

FILES = {"page": "rate.html", "key": "key.json", "mturk_template": "mturk.html", "mturk_batch": "mturk.csv"}
_INFERENCE = {
    "entailment": "If the first text is true, the second must be true.",
    "contradiction": "If the first text is true, the second cannot be true.",
    "neutral": "The first text leaves it open whether the second is true.",
}


def definitions_for(labels: list[str], given: Mapping[str, str]) -> dict[str, str]:
    if unknown := [name for name in given if label_key(name) not in map(label_key, labels)]:
        raise InputError(f"--define names {listed(unknown)}, but the labels are {listed(labels)}.")
    known = _INFERENCE | {label_key(name): text for name, text in given.items()}
    definitions = {label: known.get(label_key(label), "") for label in labels}
    if bare := [label for label, text in definitions.items() if not text]:
        note(f"Raters get no definition of {listed(bare)}. Give one with --define LABEL=TEXT.")
    return definitions


def write_study(folder: Path, design: Design, definitions: Mapping[str, str], example: str | None) -> None:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    study = {
        "id": design.key.study,
        "of": design.key.of,
        "labels": list(definitions),
        "comparisons": list(COMPARISONS.items()),
    }
    context = {
        "study": study,
        "screens": design.screens,
        "definitions": definitions,
        "example": example,
        "is_inference": set(map(label_key, definitions)) <= set(_INFERENCE),
    }
    for name in (FILES["page"], FILES["mturk_template"]):
        files.write_text(folder / name, environment.get_template(name).render(context))
    rows = [{"screen": each["id"], "content": _packed({"study": study, "screen": each})} for each in design.screens]
    write_table(folder / FILES["mturk_batch"], [pd.DataFrame(rows)])
    files.write_json(folder / FILES["key"], to_plain(design.key))


def _packed(content: Any) -> str:
    """Mechanical Turk pastes a cell into the page as it is. In Base64 it can be neither markup nor a formula."""
    return base64.b64encode(json.dumps(content).encode()).decode()
