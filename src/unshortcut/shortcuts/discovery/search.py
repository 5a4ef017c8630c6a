"""Probing what the user named or, if nothing, the usual shortcuts and then those that the data suggests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.core.console import muted_notes, note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.data.layouts import Layout
from unshortcut.data.pictures import Picture
from unshortcut.shortcuts import suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.calibration import rescale
from unshortcut.shortcuts.discovery import other_data, proposals
from unshortcut.shortcuts.discovery.advice import edits_for
from unshortcut.shortcuts.discovery.clues import find_clues
from unshortcut.shortcuts.discovery.proposals import Proposal
from unshortcut.shortcuts.discovery.roles import doubted, with_roles
from unshortcut.shortcuts.fitting import Probed, prepare, probe, probe_each
from unshortcut.shortcuts.kinds.texts import Length, OneInput, Overlap
from unshortcut.shortcuts.kinds.word_lists import OnMatches
from unshortcut.shortcuts.stripping import stripper_for
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import one_class_each, telling_inputs
from unshortcut.tasks.splits import sample_rows, without_near_copies

_MOST_METADATA_COLUMNS = 50
# A cue must be in one row of 200 to be proposed, and that is 300 of these. It is then counted and judged on all rows.
_ROWS_SEARCHED = 60_000
_ROLES_IN_ORDER = ("suspect", "leak", "unsure", "task", None)
_STRICTNESS = 10
_OF_LENGTH = 0.75
_SHARE_OF_ITS_OWN = 1 / 3
_OF_KINDS = {"only": "words and word pairs", "column": "the other columns", "order": "the order of the rows"}
_IN_TEXT = [
    "datelines, credits, headers and placeholders",
    "identity terms",
    "boilerplate",
    "names",
    "links and markup",
    "letter case",
    "punctuation",
    "script",
]


def probe_all(
    specs: Sequence[str | Shortcut],
    data: Examples,
    config: ShortcutConfig,
    calibrator: str,
    tests: Mapping[str, Examples] | None = None,
    *,
    themes: bool = False,
) -> list[Probed]:
    """The suspects come first, then the leaks and the task, each strongest first."""
    models, tests = prepare(specs, data, config) if specs else _usual_models(data, config), tests or {}
    probed = with_roles(probe_each(models, data, calibrator), data, named=bool(specs))
    probed = [each.with_result(edits=edits_for(each.model, data)) if each.result.found else each for each in probed]

    # A model of a few yes-or-no features is all but calibrated, and a Dirichlet map would take most of the time.
    light = "temperature" if calibrator == "dirichlet" else calibrator
    if not specs and suits("words", data.schema.modality):
        structures = _structures(data, config, light)
        proposed = [*_proposals(probed, structures, data, tests), proposals.IDENTITY]
        probed += structures
    else:
        proposed = []
    for proposal in [*proposed, *(_themes(data, config) if themes else ())]:
        if not any(_is_the_same(proposal.spec, each.model.spec) for each in probed):
            is_always_shown = proposal is proposals.IDENTITY
            # A search has allowed for all that it tried. What fails this second test was a false lead.
            each = _probe(proposal, data, config, light, probes=len(models) + 1 if is_always_shown else 1)
            if each.result.found or is_always_shown:
                probed.append(each)
    tested = [doubted(other_data.with_tests(_on_different_answers(each, data), data, tests)) for each in probed]
    return behind_length(sorted(tested, key=_rank), data)


def _rank(probed: Probed) -> tuple[bool, int, float]:
    """By what a model could gain from it. Whatever is added to texts also lengthens them, so length yields a tie."""
    result, is_length = probed.result, isinstance(probed.model.reader, Length)
    return not result.found, _ROLES_IN_ORDER.index(result.role), -(result.share or 0) * (_OF_LENGTH if is_length else 1)


def _structures(data: Examples, config: ShortcutConfig, calibrator: str) -> list[Probed]:
    """They were found without the labels, so each is one more try at a false alarm."""
    proposed = [each for column in telling_inputs(data) for each in proposals.structures(one_class_each(data), column)]
    probed = [_probe(each, data, config, calibrator, probes=_STRICTNESS * len(proposed)) for each in proposed]
    return [each for each in probed if each.result.found]


def _on_different_answers(probed: Probed, data: Examples) -> Probed:
    """Many pairs may be made of a few answers. Then what is in an answer has only as much evidence as they are."""
    if not (
        data.schema.layout.choices
        and probed.result.found
        and isinstance(probed.model.reader, OnMatches | OneInput | Overlap)
    ):
        return probed
    answers = one_class_each(data)
    answers = replace(answers, schema=replace(answers.schema, layout=Layout()))
    if len(answers) > len(data) or len(set(answers.target.labels)) < 2:
        return probed
    spec, config = (
        probed.model.reader.spec,
        replace(probed.model.config, schema=answers.schema, classes=answers.classes),
    )
    with muted_notes():
        (alone,) = probe_each(prepare([spec], answers, config), answers, "none")
    if alone.result.found:
        return probed
    reason = f"no more than chance could give with {len(answers):,} different answers"
    return probed.with_result(found=False, role=None, why=None, edits=[], reason=reason)


def _proposals(
    probed: Sequence[Probed], structures: Sequence[Probed], data: Examples, tests: Mapping[str, Examples]
) -> Iterator[Proposal]:
    # Where a whole input is a suspect, its phrases would only say so again.
    whole = {
        each.model.columns[0] for each in probed if (each.model.spec.kind, each.result.role) == ("only", "suspect")
    }
    asked = one_class_each(data)
    # A cue is followed into other rows by its class, which there must mean the same.
    parts, tests = (dict(other_data.parts_of(data, probed)), tests) if asked is data else ({}, {})
    searched = asked if data.schema.layout.choices else without_near_copies(asked)
    if len(searched) > _ROWS_SEARCHED:
        searched = searched.take(sample_rows(searched.target.strata, _ROWS_SEARCHED))
    parts = {name: part[asked.frame.index.get_indexer(searched.frame.index)] for name, part in parts.items()}
    asked = searched
    # So that a header is shown once, and not again as the words and links in it.
    for each in structures:
        stripped = {column: asked.frame[column].map(stripper_for(each.model.spec)) for column in each.model.columns}
        asked = replace(asked, frame=asked.frame.assign(**stripped))
    for column in telling_inputs(data):
        if column not in whole:
            clues = find_clues(asked, column)
            yield from proposals.incidental(clues, asked, column)
            yield from proposals.that_break(clues, asked, column, tests, parts)


def _themes(data: Examples, config: ShortcutConfig) -> list[Proposal]:
    from unshortcut.shortcuts.discovery.themes import themes

    return [proposal for column in telling_inputs(data) for proposal in themes(one_class_each(data), column, config)]


def _probe(proposal: Proposal, data: Examples, config: ShortcutConfig, calibrator: str, probes: int) -> Probed:
    (model,) = prepare([proposal.spec], data, config)
    probed = probe(model, data, calibrator, probes).with_result(discovered=True, about=proposal.about, too_rare=[])
    if not probed.result.found:
        return probed
    return probed.with_result(
        role=proposal.role, why=proposal.why, edits=list(proposal.edits) or edits_for(model, data, proposal.sign)
    )


def _is_the_same(one: Shortcut, other: Shortcut) -> bool:
    first, second = ((each.kind, set(map(names.fold, each.args)), each.options) for each in (one, other))
    return first == second


def _usual_models(data: Examples, config: ShortcutConfig) -> list[ShortcutModel]:
    specs = data.schema.modality.usual_shortcuts(data.schema.inputs)
    layout = data.schema.layout
    if layout.choices:
        # A row's other columns are the same for all of its choices.
        return prepare(specs if layout.ranked else [*specs, "position"], data, config)
    # With a folder for each class, the paths and the order give the label away by their nature.
    columns = [column for column in data.metadata_columns if not data.is_by_class and _can_be_probed(data, column)]
    if untried := columns[_MOST_METADATA_COLUMNS:]:
        note(f"Only the first {_MOST_METADATA_COLUMNS} metadata columns were probed, not {listed(untried, 3)}.")
    specs += [Shortcut("column", column) for column in columns[:_MOST_METADATA_COLUMNS]]
    if not data.is_by_class:
        specs.append(Shortcut("order"))
    models = prepare(specs, data, config)
    if config.texture_model and suits("texture", data.schema.modality):
        try:
            models += prepare(["texture"], data, config)
        except InputError as error:
            note(f"`texture` was not probed. {error}")
    return models


def _can_be_probed(data: Examples, column: str) -> bool:
    cells = data.frame[column].dropna()
    if any(names.is_nested(cell) or isinstance(cell, Picture) for cell in cells.head(100).tolist()):
        note(f"The column {column!r} holds nested values or pictures, and was not probed.")
        return False
    return len(set(data.texts(column))) > 1


def behind_length(ranked: Sequence[Probed], data: Examples) -> list[Probed]:
    """Among choices, suspects that add little to a suspect `length` are said to, and come after the other suspects."""
    suspects = [each for each in ranked if each.result.role == "suspect"]
    length = next((each for each in suspects if each.model.spec.kind == "length"), None)
    if length is None or not data.schema.layout.choices:
        return list(ranked)
    alone, own, echoes = _bits([length], data), [], []
    for each in suspects:
        if each is length or _bits([length, each], data) - alone >= _SHARE_OF_ITS_OWN * _bits([each], data):
            own.append(each)
        else:
            echoes.append(each.with_result(why="Most of what it says comes from length."))
    return [*own, *echoes, *ranked[len(suspects) :]]


def _bits(together: Sequence[Probed], data: Examples) -> float:
    joint, _ = rescale([each.raw for each in together], data.target, np.zeros(len(data)))
    return float(np.log2(data.target.lift(joint).clip(min=FLOOR)).mean())


def coverage(
    probed: Sequence[Probed], data: Examples, *, named: bool, by_meaning: bool, has_tests: bool
) -> tuple[list[str], list[str]]:
    """`by_meaning` is whether an encoder grouped the words or the pictures."""
    kinds = sorted({each.model.spec.kind for each in probed if not each.result.discovered})
    looked_for, missing = [_OF_KINDS.get(kind, kind) for kind in kinds], []
    if suits("words", data.schema.modality):
        looked_for += _IN_TEXT
        grouping, option, beyond = "themes such as genres", "--themes", "grammar and tone"
    else:
        grouping, option, beyond = "unusual pictures", "--find-groups", "single objects and small marks"
    if named:
        looked_for, missing = ["what you named"], [f"other kinds (leave out {flag('--shortcut', code=True)})"]
    if by_meaning:
        looked_for.append(grouping)
    else:
        missing.append(f"{grouping} ({flag(option, code=True)})")
    if not has_tests:
        missing.append(f"cues that break in other data ({flag('--test', 'FILE', code=True)})")
    return looked_for, [*missing, beyond]
