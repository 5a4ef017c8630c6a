"""Which edits are tried, and on which rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from unshortcut import edits
from unshortcut.core.console import progress
from unshortcut.edits.base import Edit, Edited
from unshortcut.evaluation.stress.asking import Budget
from unshortcut.evaluation.stress.sample import Sample

Origin = Literal["named", "usual", "search"]


class Chosen(NamedTuple):
    edit: Edit
    origin: Origin


@dataclass(frozen=True)
class Trial:
    """An edit's new rows. Their sources are positions in the sample."""

    name: str
    expects: Literal["same", "change"]
    origin: Origin
    checked: bool
    edited: Edited

    @property
    def starts_from_controls(self) -> bool:
        """Such an edit builds a new row, so the answer that should change is its control's and not its source's."""
        return self.expects == "change" and bool(self.edited.controls)

    @property
    def may_harm(self) -> bool:
        kind = edits.KINDS.get(re.split("[:+]", self.name)[0])
        return bool(kind and kind.may_harm)


def choose_edits(
    named: Sequence[Any], sample: Sample, *, symmetric: bool = False, also: Iterable[Any] = ()
) -> list[Chosen]:
    """Those that are `named` or, if none are, the usual ones for these inputs and those that are `also` called for."""
    modality = sample.schema.modality
    specs = named or [*also, *modality.usual_edits(sample.schema.inputs), *(["order"] if symmetric else [])]
    chosen: dict[str, Chosen] = {}
    for spec in dict.fromkeys(spec if callable(spec) else edits.parse(spec) for spec in specs):
        edit = edits.build(spec, sample.pool, modality)
        # Every lambda has the same name.
        edit.name += f" {len(chosen) + 1}" if edit.name in chosen else ""
        chosen[edit.name] = Chosen(edit, "named" if named else "usual")
    return list(chosen.values())


def plan(chosen: Sequence[Chosen], sample: Sample, budget: Budget, calls: int, seed: int) -> list[Trial]:
    """The edits share these calls evenly. What one leaves goes to those after it."""
    trials, reserved = [], budget.left - calls
    with progress("Editing", len(chosen)) as advance:
        for done, (edit, origin) in enumerate(chosen):
            edited = edit.apply(sample.rows, seed, budget.share((budget.left - reserved) // (len(chosen) - done)))
            trials.append(Trial(edit.name, edit.expects, origin, origin == "named" or edit.is_harmless, edited))
            advance(1)
    return trials
