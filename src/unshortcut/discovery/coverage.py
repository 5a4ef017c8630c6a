"""What an audit looked for and what it did not, so that finding nothing is never taken for proof."""

from collections.abc import Sequence

from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.probing import Probed
from unshortcut.targets import OneOf

_OF_KINDS = {"only": "words and word pairs", "column": "the other columns", "order": "the order of the rows"}
_IN_TEXT = ["identity terms", "boilerplate", "names", "links and markup", "letter case", "punctuation", "script"]


def coverage(
    probed: Sequence[Probed], data: Examples, *, named: bool, by_meaning: bool, has_tests: bool
) -> tuple[list[str], list[str]]:
    """`by_meaning` is whether an encoder grouped the words or the pictures."""
    kinds = sorted({each.model.spec.kind for each in probed if not each.result.discovered})
    looked_for, missing = [_OF_KINDS.get(kind, kind) for kind in kinds], []
    if data.schema.target is not OneOf:
        missing = ["boilerplate, ways of writing and themes (name them with `--shortcut words:A,B` or `style:NAME`)"]
        if not suits("words", data.schema.modality):
            return looked_for, ["unusual pictures", "single objects and small marks"]
        return ["what you named"] if named else [*looked_for, "identity terms"], [*missing, "grammar and tone"]
    if suits("words", data.schema.modality):
        looked_for += _IN_TEXT
        grouping, flag, beyond = "themes such as genres", "--themes", "grammar and tone"
    else:
        grouping, flag, beyond = "unusual pictures", "--find-groups", "single objects and small marks"
    if named:
        looked_for, missing = ["what you named"], ["other kinds (leave out `--shortcut`)"]
    if by_meaning:
        looked_for.append(grouping)
    else:
        missing.append(f"{grouping} (`{flag}`)")
    if not has_tests:
        missing.append("cues that break in other data (`--test FILE`)")
    return looked_for, [*missing, beyond]
