"""Probing what the user named or, if nothing, the usual shortcuts and then those that the data suggests."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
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
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import one_class_each, telling_inputs

_MOST_METADATA_COLUMNS = 50
_ROLES_IN_ORDER = ("suspect", "leak", "task", None)
_SHARE_OF_ITS_OWN = 1 / 3
_OF_KINDS = {"only": "words and word pairs", "column": "the other columns", "order": "the order of the rows"}
_IN_TEXT = ["identity terms", "boilerplate", "names", "links and markup", "letter case", "punctuation", "script"]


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
    proposed = _themes(data, config) if themes else []
    if not specs and suits("words", data.schema.modality):
        proposed = [*_proposals(probed, data, tests), *proposed]
        probed.append(_probe(proposals.IDENTITY, data, config, light, probes=len(models) + 1))
    for proposal in proposed:
        is_new = not any(_is_the_same(proposal.spec, each.model.spec) for each in probed)
        # Its search has allowed for all that was tried. If it fails this second test, it was a false lead.
        if is_new and (each := _probe(proposal, data, config, light, probes=1)).result.found:
            probed.append(each)
    return behind_length(
        sorted((doubted(other_data.with_tests(each, data, tests)) for each in probed), key=_rank), data
    )


def _rank(probed: Probed) -> tuple[bool, int, float]:
    """The bits count twice, since a cue that settles a few rows is likelier to be learned than one that tilts many."""
    result = probed.result
    bits = result.bits.value if result.bits else 0
    return not result.found, _ROLES_IN_ORDER.index(result.role), -bits * abs(bits) * result.rows


def _proposals(probed: Sequence[Probed], data: Examples, tests: Mapping[str, Examples]) -> Iterator[Proposal]:
    # Where a whole input is a suspect, its phrases would only say so again.
    whole = {
        each.model.columns[0] for each in probed if (each.model.spec.kind, each.result.role) == ("only", "suspect")
    }
    asked = one_class_each(data)
    # A cue is followed into other rows by its class, which there must mean the same.
    parts, tests = (dict(other_data.parts_of(data, probed)), tests) if asked is data else ({}, {})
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
    return probed.with_result(role=proposal.role, why=proposal.why, edits=edits_for(model, data, proposal.sign))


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
