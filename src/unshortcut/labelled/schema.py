"""What a job reads of a file."""

from dataclasses import dataclass, field
from typing import Any

from unshortcut.data.layouts import Layout
from unshortcut.modalities import Modality
from unshortcut.targets import OneOf, Target


@dataclass(frozen=True)
class Schema:
    """The `inputs` and the `label` are columns of the table once it is gathered, as its `layout` says."""

    inputs: tuple[str, ...]
    label: str
    modality: Modality
    target: type[Target] = OneOf
    layout: Layout = field(default_factory=Layout)

    def as_options(self) -> dict[str, Any]:
        """The options that name these columns."""
        layout = self.layout
        if not layout.choices:
            return {"inputs": list(self.inputs), "label": list(layout.labels) or self.label}
        asking = {"inputs": [] if layout.implicit else list(self.inputs[:-1])}
        if layout.ranked:
            return asking | {"chosen": layout.choices[0], "rejected": list(layout.choices[1:])}
        return asking | {"choices": list(layout.choices), "label": self.label}
