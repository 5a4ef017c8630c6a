"""Which shortcuts to try when the user names none, and what to suggest afterwards."""

import os
import shlex
from collections.abc import Sequence

from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.examples import Examples
from unshortcut.data.pictures import Picture
from unshortcut.data.tables import Source
from unshortcut.errors import InputError, listed
from unshortcut.report.numbers import bits, percent
from unshortcut.results import ShortcutResult
from unshortcut.settings import check_choice
from unshortcut.shortcuts import KINDS, fitted
from unshortcut.shortcuts.base import Context, ShortcutModel
from unshortcut.shortcuts.fitted import Probed
from unshortcut.shortcuts.spec import Shortcut

_MOST_METADATA_COLUMNS = 50


class ShortcutNeededError(InputError):
    """`train` was not told what to remove. `suspects` are the shortcuts that an audit found, strongest first."""

    def __init__(self, message: str, suspects: Sequence[ShortcutResult] = ()) -> None:
        super().__init__(message)
        self.suspects = list(suspects)


class Allowed:
    """The shortcuts that `audit --check` accepts. A kind alone allows all of that kind; options make no difference."""

    def __init__(self, specs: Sequence[str]) -> None:
        self.specs = [Shortcut.parse(spec) for spec in specs]
        for spec in self.specs:
            check_choice("kind of shortcut", spec.kind, list(KINDS))

    def violations(self, results: Sequence[ShortcutResult]) -> list[str]:
        return [each.name for each in results if each.found and not self._allows(Shortcut.parse(each.name))]

    def _allows(self, found: Shortcut) -> bool:
        def arguments(spec: Shortcut) -> set[str]:
            return set(map(names.column_key, spec.args))

        same_kind = [spec for spec in self.specs if spec.kind == found.kind]
        return any(not (spec.args and found.args) or arguments(spec) == arguments(found) for spec in same_kind)


def probe_all(specs: Sequence[str | Shortcut], data: Examples, context: Context, calibrator: str) -> list[Probed]:
    """Probe these shortcuts or, if there are none, the usual ones. Strongest first."""
    models = fitted.prepare(specs, data, context) if specs else _usual_models(data, context)
    return fitted.strongest_first([fitted.probe(model, data, calibrator, len(models)) for model in models])


def removable(probed: Sequence[Probed]) -> list[Probed]:
    """The found shortcuts that a model could lean on."""
    return [each for each in probed if each.result.found and not each.model.is_bookkeeping]


def ask_for_shortcut(probed: Sequence[Probed]) -> ShortcutNeededError:
    suspects = [each.result for each in removable(probed)]
    if suspects:
        lines = [f"  {each.name}: {percent(each.accuracy)} % accuracy, {bits(each.bits)} bits" for each in suspects]
        opening = "Name the shortcut to remove. Only you can say whether a suspect is a shortcut or the real signal:"
        return ShortcutNeededError("\n".join([opening, *lines]), suspects)
    message = "The audit found no shortcut to remove. If you know of one, name it with --shortcut."
    if cues := [cue.cue for each in probed if each.result.is_task for cue in each.result.cues]:
        message += f" The strongest cues are {listed(cues)}: if some should not decide the label, use words:WORD,WORD."
    return ShortcutNeededError(message)


def train_command(source: Source, data: Examples, probed: Sequence[Probed], extra: Sequence[str]) -> str | None:
    """The command that removes the strongest suspect. For a single text, one with the words left to fill in."""
    if suspects := removable(probed):
        spec = suspects[0].model.name
    elif any(each.result.is_task and each.result.cues for each in probed):
        spec = "words:WORD,WORD"
    else:
        return None
    inputs = [word for column in data.schema.inputs for word in ("--input", column)]
    options = [*inputs, "--label", data.schema.label, *extra, "--shortcut", spec, "--out", "runs/debiased"]
    return shlex.join(["unshortcut", "train", *as_arguments(source), *options])


def as_arguments(source: Source) -> list[str]:
    parts = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(part) if isinstance(part, str | os.PathLike) else "DATA" for part in parts]


def _usual_models(data: Examples, context: Context) -> list[ShortcutModel]:
    inputs = data.schema.inputs
    if data.schema.modality == "text":
        specs = [
            *(Shortcut("only", column) for column in inputs),
            *[Shortcut("overlap")] * (len(inputs) - 1),
            Shortcut("length"),
        ]
    else:
        specs = [Shortcut(kind) for kind in ("colour", "border", "size", "brightness")]
    # With a folder for each class, the paths and the order give the label away by their nature.
    columns = [column for column in data.metadata_columns if not data.is_by_class and _can_be_probed(data, column)]
    if untried := columns[_MOST_METADATA_COLUMNS:]:
        note(f"Only the first {_MOST_METADATA_COLUMNS} metadata columns were probed, not {listed(untried, 3)}.")
    specs += [Shortcut("column", column) for column in columns[:_MOST_METADATA_COLUMNS]]
    if not data.is_by_class:
        specs.append(Shortcut("order"))
    models = fitted.prepare(specs, data, context)
    if data.schema.modality == "image" and context.texture_model:
        try:
            models += fitted.prepare(["texture"], data, context)
        except InputError as error:
            note(f"`texture` was not probed. {error}")
    return models


def _can_be_probed(data: Examples, column: str) -> bool:
    cells = data.frame[column].dropna()
    if any(names.is_nested(cell) or isinstance(cell, Picture) for cell in cells.head(100).tolist()):
        note(f"The column {column!r} holds nested values or pictures, and was not probed.")
        return False
    return len(set(data.texts(column))) > 1
