"""Whether a finding is a leak, probably the task itself, or a suspect. Only a suspect is ever offered for removal."""

from collections.abc import Sequence

import numpy as np

from unshortcut.core.errors import listed
from unshortcut.core.flags import flag
from unshortcut.core.results.audit import Role
from unshortcut.data import names
from unshortcut.shortcuts.base import ShortcutModel
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.kinds.choices import Position
from unshortcut.shortcuts.kinds.metadata import Column, RowOrder
from unshortcut.shortcuts.kinds.texts import OneInput
from unshortcut.tasks.examples import Examples

_ALL_BUT_DECIDES = 0.9
# Of the information in the stronger input. Less than this comes from the texts' lengths alone.
_OVERLAP_THAT_MATTERS = 0.1
_FEW_DIFFERENT_TEXTS = 0.1


def with_roles(probed: Sequence[Probed], data: Examples, *, named: bool) -> list[Probed]:
    """A user who has `named` one input, or a column of sources, has said that a model could lean on it."""
    compares = named or _compares_two_texts(probed, data)
    sorted_out = []
    for each in probed:
        role, why = _role(each, data, compares, named) if each.result.found or each.result.is_task else (None, None)
        sorted_out.append(each.with_result(role=role, why=why))
    return sorted_out


def doubted(probed: Probed) -> Probed:
    """Words whose link to the label breaks in a test file are not its meaning after all."""
    broken = [name for name, standing in probed.result.tests.items() if standing == "breaks"]
    if broken and probed.result.discovered and probed.result.role in ("task", "unsure"):
        return probed.with_result(role="suspect", why=f"Its link to the label breaks in {listed(broken)}.")
    return probed


def _role(probed: Probed, data: Examples, compares: bool, named: bool) -> tuple[Role, str | None]:
    model = probed.model.reader
    if data.schema.layout.choices:
        return _role_among_choices(model, data, named)
    if isinstance(model, RowOrder):
        cycles = any(cue.cue.startswith("row mod") for cue in probed.result.cues[:1])
        state = "takes the classes in turn" if cycles else "is sorted by label, wholly or in part"
        return "leak", f"The file {state}. No model sees that, but shuffle the rows before you split them."
    if isinstance(model, Column):
        return _role_of_a_column(model, probed.result.lead, named)
    if not isinstance(model, OneInput):
        return "suspect", None
    if model.is_task:
        return "task", "It is the whole input."
    if len(np.unique(data.identities[model.column])) < _FEW_DIFFERENT_TEXTS * len(data) and not _is_all(model, data):
        return "suspect", "It has few different texts, as a footer or a template does."
    if compares:
        return "suspect", f"The label should need {'both' if len(data.schema.inputs) == 2 else 'the other'} texts."
    return "task", "Nothing shows that the label is about how the texts relate, so each may rightly tell it."


def _role_among_choices(model: ShortcutModel, data: Examples, named: bool) -> tuple[Role, str | None]:
    if isinstance(model, Position):
        return "leak", (
            "A model that scores each choice alone never sees it, but one that reads them together does. Shuffle the "
            "choices. If a judge gave the answers, it favoured a place."
        )
    if not isinstance(model, OneInput):
        return "suspect", None
    if len(data.schema.inputs) == 1 or (data.schema.layout.is_preference and not named):
        return "task", "One answer can rightly be better than another, whatever was asked."
    return "suspect", "The answer should need the question."


def _role_of_a_column(model: Column, lead: float, named: bool) -> tuple[Role, str]:
    if model.is_bookkeeping:
        return "leak", "It is an id, which no model sees. Do not split the data by it."
    if not model.holds_categories or lead > _ALL_BUT_DECIDES:
        return (
            "leak",
            "The model never sees it. If it is another label, or came with the label, never make it an input.",
        )
    return "suspect" if named else "leak", (
        "The model never sees it. If it says where rows come from, a model may tell that from the input: score each "
        f"source with {flag('--group', code=True)}."
    )


def _is_all(model: OneInput, data: Examples) -> bool:
    """Whether the other input varies even less."""
    different = {column: len(np.unique(values)) for column, values in data.identities.items()}
    return different[model.column] == max(different.values())


def _compares_two_texts(probed: Sequence[Probed], data: Examples) -> bool:
    """As a claim and its evidence do, unlike a subject and a body."""
    keys = {names.column_key(column) for column in data.schema.inputs}
    if any(keys & set(first) and keys & set(second) for first, second in names.PAIRS):
        return True
    bits = [(each.model.spec.kind, each.result.bits.value) for each in probed if each.result.found and each.result.bits]
    overlap, alone = (max((value for own, value in bits if own == kind), default=0) for kind in ("overlap", "only"))
    return probed[0].model.config.symmetric or overlap > _OVERLAP_THAT_MATTERS * alone
