"""Which edits put a shortcut to the test, and which shortcut a failed edit points to."""

from collections.abc import Sequence

from unshortcut.core.spec import Shortcut, files_in
from unshortcut.data import names
from unshortcut.data.choices import CHOICES
from unshortcut.edits.base import key_of

_EDITS_OF_SHORTCUTS = {
    "length": ("pad",),
    "format": ("format",),
    "position": ("order",),
    "texture": ("patches",),
    "colour": ("grey", "recolour"),
    "border": ("border",),
    "size": ("resample",),
}


def edits_for(shortcut: Shortcut, inputs: Sequence[str]) -> list[Shortcut]:
    column = {name: value for name, value in shortcut.options.items() if name == "column"}
    match shortcut.kind:
        case "only":
            return [Shortcut("mismatch", other) for other in _others(shortcut, inputs)]
        case "overlap":
            reordered = names.in_pair_order(shortcut.args or inputs)[-1]
            return [Shortcut("reorder", reordered)] if reordered != CHOICES else []
        case "words":
            # A file may have a single word, which nothing could replace.
            can_swap = len(set(map(key_of, shortcut.args))) > 1 and not files_in(shortcut.args)
            return [
                Shortcut(kind, *shortcut.args, **column) for kind in (("delete", "swap") if can_swap else ("delete",))
            ]
        case "pattern":
            return [Shortcut("strip", *shortcut.args, **column)]
        case "identity":
            return [Shortcut("swap", "identity", **column), Shortcut("mention", **column)]
    return list(map(Shortcut, _EDITS_OF_SHORTCUTS.get(shortcut.kind, ())))


def shortcut_for(edit: Shortcut, inputs: Sequence[str]) -> Shortcut | None:
    """What a model may be reading, if its answer stays under an edit that should change it."""
    match edit.kind:
        case "blank" | "mismatch" if len(inputs) == 2 and edit.args:
            return Shortcut("only", *_others(edit, inputs))
        case "blank" | "mismatch" if inputs[-1] == CHOICES:
            return Shortcut("only", CHOICES)
        case "reorder" if len(inputs) == 2:
            return Shortcut("overlap")
        case "patches":
            return Shortcut("texture")
    return None


def _others(spec: Shortcut, inputs: Sequence[str]) -> list[str]:
    return [column for column in inputs if column != names.find_column(spec.args[0], inputs)]
