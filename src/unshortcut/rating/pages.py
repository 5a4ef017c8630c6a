"""Filling in the templates that raters see."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unshortcut.data.labels import label_key
from unshortcut.rating.design import COMPARISONS, Design
from unshortcut.rating.labels import INFERENCE


def render(template: str, design: Design, example: str | None) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    labels = set(map(label_key, design.definitions))
    return environment.get_template(template).render(
        study=outline(design),
        screens=design.screens,
        definitions=design.definitions,
        example=example,
        inference_labels=labels if labels <= INFERENCE.keys() else set(),
    )


def outline(design: Design) -> dict[str, Any]:
    """What the scripts need for every screen."""
    key = design.key
    return {"id": key.study, "of": key.of, "labels": key.labels, "comparisons": list(COMPARISONS.items())}
