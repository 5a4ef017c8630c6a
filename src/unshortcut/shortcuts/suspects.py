"""Which shortcuts to try when the user names none, and what to suggest afterwards."""

from collections.abc import Sequence

from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.pictures import Picture
from unshortcut.errors import InputError, listed
from unshortcut.flags import check_choice
from unshortcut.labelled.examples import Examples
from unshortcut.results import ShortcutResult
from unshortcut.shortcuts import KINDS, probing, suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.probing import Probed
from unshortcut.spec import Shortcut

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


def probe_all(specs: Sequence[str | Shortcut], data: Examples, config: ShortcutConfig, calibrator: str) -> list[Probed]:
    """Probe these shortcuts or, if there are none, the usual ones. Strongest first."""
    models = probing.prepare(specs, data, config) if specs else _usual_models(data, config)
    return probing.strongest_first([probing.probe(model, data, calibrator, len(models)) for model in models])


def removable(probed: Sequence[Probed]) -> list[Probed]:
    """The found shortcuts that a model could lean on."""
    return [each for each in probed if each.result.found and not each.model.is_bookkeeping]


def agreed(
    specs: Sequence[str | Shortcut], data: Examples, config: ShortcutConfig, calibrator: str
) -> list[ShortcutModel]:
    """Nothing is removed without the user's word: a cue that predicts the label may be the real signal."""
    if not specs or "auto" in specs:
        probed = probe_all([], data, config, calibrator)
        if not (specs and (found := removable(probed))):
            raise _question(probed)
        note(f"--shortcut auto chose `{found[0].model.name}`, the strongest suspect.")
        specs = [found[0].model.spec if spec == "auto" else spec for spec in specs]
    return probing.prepare_for_removal(specs, data, config)


def advice(probed: Sequence[Probed]) -> str | None:
    """The strongest suspect. For a single text, a word list that is left to fill in."""
    if suspects := removable(probed):
        return suspects[0].model.name
    return "words:WORD,WORD" if any(each.result.is_task and each.result.cues for each in probed) else None


def _question(probed: Sequence[Probed]) -> ShortcutNeededError:
    if suspects := removable(probed):
        lines = [f"  {each.model.name} ({KINDS[each.model.spec.kind].sees}): {each.result.reason}" for each in suspects]
        opening = (
            "Name what to remove, with --shortcut. Only you can say if a suspect is a shortcut or the real signal:"
        )
        return ShortcutNeededError("\n".join([opening, *lines]), [each.result for each in suspects])
    message = "The audit found no shortcut to remove. If you know of one, name it with --shortcut."
    if cues := [cue.cue for each in probed if each.result.is_task for cue in each.result.cues]:
        message += f" The strongest cues are {listed(cues)}: if some should not decide the label, use words:WORD,WORD."
    return ShortcutNeededError(message)


def _usual_models(data: Examples, config: ShortcutConfig) -> list[ShortcutModel]:
    specs = data.schema.modality.usual_shortcuts(data.schema.inputs)
    # With a folder for each class, the paths and the order give the label away by their nature.
    columns = [column for column in data.metadata_columns if not data.is_by_class and _can_be_probed(data, column)]
    if untried := columns[_MOST_METADATA_COLUMNS:]:
        note(f"Only the first {_MOST_METADATA_COLUMNS} metadata columns were probed, not {listed(untried, 3)}.")
    specs += [Shortcut("column", column) for column in columns[:_MOST_METADATA_COLUMNS]]
    if not data.is_by_class:
        specs.append(Shortcut("order"))
    models = probing.prepare(specs, data, config)
    if config.texture_model and suits("texture", data.schema.modality):
        try:
            models += probing.prepare(["texture"], data, config)
        except InputError as error:
            note(f"`texture` was not probed. {error}")
    return models


def _can_be_probed(data: Examples, column: str) -> bool:
    cells = data.frame[column].dropna()
    if any(names.is_nested(cell) or isinstance(cell, Picture) for cell in cells.head(100).tolist()):
        note(f"The column {column!r} holds nested values or pictures, and was not probed.")
        return False
    return len(set(data.texts(column))) > 1
