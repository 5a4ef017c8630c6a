"""The edits that would prove that a model leans on a suspect, and those that would train it away."""

from typing import NamedTuple

import numpy as np

from unshortcut import edits
from unshortcut.core.errors import code, counted
from unshortcut.core.flags import flag
from unshortcut.core.results.audit import ShortcutResult
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.core.spec import Shortcut
from unshortcut.edits import matching
from unshortcut.shortcuts.base import ShortcutModel
from unshortcut.shortcuts.discovery.signs import Sign
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.kinds.style import TRAITS, Style, sample_of
from unshortcut.shortcuts.kinds.texts import TwoInputs
from unshortcut.shortcuts.stripping import NORMALISERS
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import flattened
from unshortcut.tasks.targets import OneOf

_OF_STYLES = dict.fromkeys(["upper-case", "lower-case", "title-case", "shouting"], "case") | {"markdown": "format"}
_PLACES = {Sign.FOOTER: {"at": "end"}, Sign.OPENING: {"at": "start"}, Sign.BOILERPLATE: {}}
_FEW_ROWS, _FEW_OF_THE_FILE = 100, 0.005
# Of the errors that guessing the commonest class would make.
_FEW_OF_THE_ERRORS = 0.2

_LOSE_PUNCTUATION = ("open-ending", "no-punctuation")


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
        return [*map(str, added), *([str(words).replace("words", "delete", 1)] if words.args else [])]
    style = model.reader
    if isinstance(style, Style):
        if sample := sample_of(style.trait, flattened(data) if data.schema.layout.choices else data, model.columns):
            return [str(Shortcut("insert", sample, **within))]
        return [str(Shortcut(_OF_STYLES[spec.args[0]], **within))] if spec.args[0] in _OF_STYLES else []
    return list(map(str, matching.edits_for(spec, inputs)))


class _Exceptions(NamedTuple):
    """`against` of the `rows` that a shortcut speaks of go against it, and `edits` would make more."""

    against: int
    rows: int
    where: str
    edits: list[str]

    def are_few(self, data: Examples) -> bool:
        by_guessing = self.rows * (1 - data.target.shares.max())
        most = min(max(_FEW_ROWS, _FEW_OF_THE_FILE * len(data)), _FEW_OF_THE_ERRORS * by_guessing)
        return self.rows >= FEWEST_ROWS_TO_TEST and self.against < most


def with_training_edits(probed: Probed, data: Examples) -> Probed:
    is_of_answers = data.schema.layout.ranked and len(data.schema.inputs) > 1
    if probed.result.role == "suspect" and probed.model.spec.kind == "length" and is_of_answers:
        why = (
            f"Training with {flag('--edit', 'mismatch', code=True)} costs less accuracy than removing length: it sets "
            "each prompt's own answers against those to other prompts."
        )
        return probed.with_result(why=why, training_edits=["mismatch"])
    if probed.result.role != "suspect" or data.schema.target is not OneOf:
        return probed
    model = probed.model
    candidates = _at_full_overlap(model, data) if isinstance(model, TwoInputs) else [_in_all_rows(probed)]
    few = next((each for each in candidates if each.are_few(data)), None)
    if few is None:
        return probed
    if is_cured_by_stripping(probed.result):
        return probed.with_result(training_edits=few.edits)
    named = " and ".join(map(code, few.edits))
    cure = (
        f"Training with {flag('--edit', code=True)} makes more: {named}." if few.edits else "Add such rows to the file."
    )
    why = (
        f"Debiasing learns from the rows that contradict a shortcut, and there are few: {few.against:,} of the "
        f"{counted(few.rows, 'row')}{few.where}. {cure}"
    )
    return probed.with_result(why=" ".join(filter(None, [probed.result.why, why])), training_edits=few.edits)


def _in_all_rows(probed: Probed) -> _Exceptions:
    """Nothing says what the label of a changed row is, so only edits that keep the label are offered."""
    result = probed.result
    wrong = round(result.rows * (1 - result.accuracy.value)) if result.accuracy else result.rows
    keeping = [spec for spec in result.edits if edits.KINDS[edits.parse(spec).kind].expects == "same"]
    return _Exceptions(wrong, result.rows, "", keeping)


def _at_full_overlap(model: TwoInputs, data: Examples) -> list[_Exceptions]:
    """Middling overlap has exceptions enough. It is where all the words are shared that a model has never seen one."""
    found, flags = [], list(model.overlaps(data)[1].items())
    # The first flags say that all of one text's words are in the other, in each direction that counts.
    directions = [model.pair[::-1]] if model.config.symmetric else [model.pair, model.pair[::-1]]
    for (part, whole), (name, is_set) in zip(directions, flags, strict=False):
        counts = np.bincount(data.target.labels[is_set], minlength=1)
        options = {"copy-to": whole, "from": data.classes[counts.argmax()]}
        reorder, where = str(Shortcut("reorder", part, **options)), f" in which {name}"
        found.append(_Exceptions(int(counts.sum() - counts.max()), int(counts.sum()), where, [reorder]))
    return sorted(found, key=lambda each: -each.rows)


def is_cured_by_stripping(result: ShortcutResult) -> bool:
    """Whether taking it out of the file loses nothing that a text says."""
    spec = Shortcut.parse(result.name)
    if result.role != "suspect":
        return False
    if spec.kind == "style":
        return (
            spec.args[0] in NORMALISERS
            and not TRAITS[spec.args[0]].is_expressive
            and spec.args[0] not in _LOSE_PUNCTUATION
        )
    return spec.kind == "pattern" or result.about in [sign.value[0] for sign in Sign if sign.is_evidence]
