"""An edit as training uses it: which rows it is made on, how often, and what their label becomes."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from unshortcut import edits
from unshortcut.core.errors import InputError, listed
from unshortcut.core.spec import Shortcut
from unshortcut.data.labels import ClassNames
from unshortcut.edits.base import Edit, Row, Variant, pick
from unshortcut.edits.choices import Foreign, Shuffle
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.features import require

_TERMS_TRIED = 6
_OPTIONS = ("label", "from", "share", "weight")
# Rows with a new label also move the class shares, so there are fewer of them.
_USUAL_SHARE = {"same": 1.0, "change": 0.1, "foreign": 0.5}
_USUAL_WEIGHT = {"same": 5.0, "change": 1.0, "foreign": 1.0}


class Copy(NamedTuple):
    """A `control` keeps the old label, and differs from `row` only in what should change the answer."""

    row: Row
    control: Row | None


@dataclass(frozen=True)
class TrainingEdit:
    """`source` is the only class whose rows are edited, and `label` the class that they get. Either may be open."""

    name: str
    edit: Edit
    share: float
    weight: float
    source: int | None
    label: int | None
    # Terms that are kept out of training, to test on.
    avoided: frozenset[str] = frozenset()

    @classmethod
    def of(cls, spec: str | Shortcut | Callable[[Any], Any], data: Examples) -> "TrainingEdit":
        pool, modality = data.frame[list(data.schema.inputs)], data.schema.modality
        edit = edits.build(spec if callable(spec) else for_stress_test(spec), pool, modality)
        name, options = edit.name, {}
        if not callable(spec):
            parsed = edits.parse(spec)
            name, options = str(parsed), parsed.options
        if "label" in options and edit.expects == "same":
            raise InputError(f"`{name}` expects the answer to stay the same, so it takes no +label.")
        if edit.expects == "change":
            require("Training on an edit that changes the answer", data.schema)
        if "from" in options:
            require("+from", data.schema)
        if isinstance(edit, Shuffle):
            raise InputError(f"The model scores each choice alone, so `{name}` has nothing to teach it.")
        if "copy-to" in options and "from" not in options:
            raise InputError(f"`{name}` needs +from=CLASS: the label of a pair whose two texts are the same.")
        source, label = (_class(name, options.get(option), data) for option in ("from", "label"))
        kind = "foreign" if isinstance(edit, Foreign) else edit.expects
        share = _number(name, "share", options.get("share", _USUAL_SHARE[kind]), most=1)
        weight = _number(name, "weight", options.get("weight", _USUAL_WEIGHT[kind]))
        return cls(name, edit, share, weight, source, label)

    @property
    def makes_new_rows(self) -> bool:
        """They have their source's label, and are no copy that should be scored alike."""
        return isinstance(self.edit, Foreign)

    def edited(self, row: Row, label: int, rng: Generator) -> Copy | None:
        """None if it does not apply to the row."""
        if isinstance(self.edit, Foreign):
            made = self.edit.against_own(row, label, rng)
            return Copy(made, None) if made else None
        is_from_another_class = self.source is not None and self.source != label
        variant = None if is_from_another_class else self._variant(row, rng)
        if variant is None or {variant.value, variant.replaced} & self.avoided:
            return None
        control = variant.control if self.edit.expects == "change" else None
        return Copy(row | variant.changed, control and row | control)

    def _variant(self, row: Row, rng: Generator) -> Variant | None:
        """Half of the swaps draw from all the terms, so that a model also learns to treat kinds of group alike."""
        if self.edit.terms and rng.random() < 0.5:
            drawn = (self.edit.with_term(row, pick(self.edit.terms, rng), rng) for _ in range(_TERMS_TRIED))
            if variant := next(filter(None, drawn), None):
                return variant
        return next(self.edit.differing(row, rng), None)


def for_stress_test(spec: str | Shortcut) -> Shortcut:
    """The edit alone, as a stress test makes it."""
    parsed = edits.parse(spec)
    alone = Shortcut(parsed.kind, *parsed.args)
    alone.options = {name: value for name, value in parsed.options.items() if name not in _OPTIONS}
    return alone


def _class(spec: str, name: str | None, data: Examples) -> int | None:
    if name is not None and (found := ClassNames(data.classes).find(name)) is None:
        raise InputError(f"`{spec}`: {name!r} is not one of the classes, {listed(data.classes)}.")
    return None if name is None else found


def _number(spec: str, option: str, value: str | float, most: float = math.inf) -> float:
    with suppress(ValueError):
        if 0 < float(value) <= most and math.isfinite(float(value)):
            return float(value)
    raise InputError(
        f"`{spec}`: +{option} must be a number above 0{f' and at most {most}' if most < math.inf else ''}."
    )
