"""For each kind of suspect, the edits with which `stress` would show that a model leans on it."""

from unshortcut.discovery.signs import Sign
from unshortcut.edits import matching
from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.base import ShortcutModel
from unshortcut.shortcuts.over_choices import flattened
from unshortcut.shortcuts.style import Style, sample_of
from unshortcut.spec import Shortcut

_OF_STYLES = dict.fromkeys(["upper-case", "lower-case", "title-case", "shouting"], "case") | {"markdown": "format"}
_PLACES = {Sign.FOOTER: {"at": "end"}, Sign.OPENING: {"at": "start"}, Sign.BOILERPLATE: {}}


def edits_for(model: ShortcutModel, data: Examples, sign: Sign | None = None) -> list[str]:
    """Empty if no edit changes just this."""
    spec, inputs = model.spec, data.schema.inputs
    within = {"column": spec.options["column"]} if "column" in spec.options else {}
    if spec.kind == "words":
        # Taking a footer away changes nothing where the text agrees with it. Adding it to any row is the harder test.
        added = (
            [Shortcut("insert", spec.args[0].removeprefix("\\"), **within, **_PLACES[sign])] if sign in _PLACES else []
        )
        words = Shortcut("words", *(word for word in spec.args if not word.startswith("\\@")), **within)
        return [*map(str, added), *[str(words).replace("words", "delete", 1)] * bool(words.args)]
    if isinstance(style := model.reader, Style):
        if sample := sample_of(style.trait, flattened(data) if data.schema.layout.choices else data, model.columns):
            return [str(Shortcut("insert", sample, **within))]
        return [str(Shortcut(_OF_STYLES[spec.args[0]], **within))] if spec.args[0] in _OF_STYLES else []
    return list(map(str, matching.edits_for(spec, inputs)))
