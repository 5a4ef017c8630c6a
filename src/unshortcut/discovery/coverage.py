"""What an audit looked for and what it did not, so that finding nothing is never taken for proof."""

from collections.abc import Sequence

from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.probing import Probed

_OF_KINDS = {"only": "single words and pairs of them", "column": "the other columns", "order": "the rows' order"}
_IN_TEXT = ["identity terms", "boilerplate", "names", "links and markup", "letter case", "punctuation", "script"]


def coverage(
    probed: Sequence[Probed], data: Examples, *, named: bool, by_meaning: bool, has_tests: bool
) -> dict[str, list[str]]:
    """The two fields of `Results`. `by_meaning` is whether an encoder grouped the words or the pictures."""
    is_text = suits("words", data.schema.modality)
    kinds = (each.model.spec.kind for each in probed if not each.result.discovered)
    usual = [*sorted({_OF_KINDS.get(kind, kind) for kind in kinds}), *_IN_TEXT * is_text]
    grouping, flag = (
        ("themes, such as genres or places", "--themes") if is_text else ("unusual pictures", "--find-groups")
    )
    missing = [
        *["other kinds (leave out `--shortcut`)"] * named,
        *[f"{grouping} (`{flag}`)"] * (not by_meaning),
        *["cues that break in other data (`--test FILE`)"] * (not has_tests),
        "grammar and tone" if is_text else "single objects and small marks",
    ]
    return {
        "looked_for": [*(["what you named"] if named else usual), *[grouping] * by_meaning],
        "not_looked_for": missing,
    }
