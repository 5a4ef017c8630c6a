"""The page that raters see."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from unshortcut.data.labels import label_key
from unshortcut.rating.design import COMPARISONS, Design
from unshortcut.rating.labels import INFERENCE


def render_page(design: Design, example: str | None) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    labels = set(map(label_key, design.definitions))
    key = design.key
    return environment.get_template("rate.html").render(
        study={"id": key.study, "of": key.of, "labels": key.labels, "comparisons": list(COMPARISONS.items())},
        screens=design.screens,
        definitions=design.definitions,
        example=example,
        inference_labels=labels if labels <= INFERENCE.keys() else set(),
    )
