"""What each task supports. A feature that is not listed here serves every task."""

from typing import NamedTuple

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.tasks.examples import Schema
from unshortcut.tasks.inputs import Modality, Pictures, Text
from unshortcut.tasks.targets import Choice, ManyOf, OneOf, Target


class Needs(NamedTuple):
    """`instead` says what to do where the feature is missing."""

    targets: tuple[type[Target], ...] = (OneOf, Choice, ManyOf)
    inputs: type[Modality] | None = None
    instead: str = ""


FEATURES = {
    "--themes": Needs(inputs=Text, instead="Pictures are grouped by {find_groups}."),
    "--find-groups": Needs((OneOf,), Pictures, "The words of texts are grouped by {themes}."),
    "--prior": Needs((OneOf,), instead="It evens out classes."),
    "--dirichlet-penalty": Needs((OneOf,), instead="Other tasks have a simpler calibrator."),
    "--max-cost": Needs((OneOf, Choice), instead="Lower {strength} instead."),
    "+against-rest": Needs((OneOf,)),
    "+from": Needs((OneOf,)),
    "Training on an edit that changes the answer": Needs((OneOf,), instead="`stress` can still make it."),
}


def supports(feature: str, schema: Schema) -> bool:
    needs = FEATURES[feature]
    return schema.target in needs.targets and isinstance(schema.modality, needs.inputs or Modality)


def require(feature: str, schema: Schema) -> None:
    if supports(feature, schema):
        return
    needs = FEATURES[feature]
    if needs.inputs is None or isinstance(schema.modality, needs.inputs):
        lack = f"needs {' or '.join(each.described for each in needs.targets)}"
    else:
        lack = f"is for {needs.inputs.name} input, and this is {schema.modality.name}"
    instead = needs.instead.format(
        find_groups=flag("--find-groups"), themes=flag("--themes"), strength=flag("--strength")
    )
    raise InputError(f"{flag(feature)} {lack}. {instead}".strip())
