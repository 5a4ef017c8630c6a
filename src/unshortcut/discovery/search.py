"""Probing what the user named or, if nothing, the usual shortcuts and then those that the data suggests."""

from collections.abc import Iterator, Mapping, Sequence

from unshortcut.console import note
from unshortcut.data import names
from unshortcut.data.pictures import Picture
from unshortcut.discovery import elsewhere, proposals
from unshortcut.discovery.clues import find_clues
from unshortcut.discovery.proofs import edits_for
from unshortcut.discovery.proposals import Proposal
from unshortcut.discovery.roles import doubted, with_roles
from unshortcut.discovery.through_length import behind_length
from unshortcut.errors import InputError, listed
from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts import probing, suits
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.probing import Probed
from unshortcut.spec import Shortcut
from unshortcut.targets import OneOf

_MOST_METADATA_COLUMNS = 50
_ROLES_IN_ORDER = ("suspect", "leak", "task", None)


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
    models, tests = probing.prepare(specs, data, config) if specs else _usual_models(data, config), tests or {}
    probed = with_roles(
        [probing.probe(each, data, calibrator, len(models)) for each in models], data, named=bool(specs)
    )
    probed = [each.with_result(edits=edits_for(each.model, data)) if each.result.found else each for each in probed]

    # A model of a few yes-or-no features is all but calibrated, and a Dirichlet map would take most of the time.
    light = "temperature" if calibrator == "dirichlet" else calibrator
    proposed = _themes(data, config) if themes else []
    if not specs and suits("words", data.schema.modality):
        proposed = [*(_proposals(probed, data, tests) if data.schema.target is OneOf else ()), *proposed]
        probed.append(_probe(proposals.IDENTITY, data, config, light, probes=len(models) + 1))
    for proposal in proposed:
        is_new = not any(_is_the_same(proposal.spec, each.model.spec) for each in probed)
        # Its search has allowed for all that was tried. If it fails this second test, it was a false lead.
        if is_new and (each := _probe(proposal, data, config, light, probes=1)).result.found:
            probed.append(each)
    return behind_length(sorted((doubted(elsewhere.with_tests(each, data, tests)) for each in probed), key=_rank), data)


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
    parts = dict(elsewhere.parts_of(data, probed))
    for column in (column for column in data.schema.inputs if column not in whole):
        clues = find_clues(data, column)
        yield from proposals.incidental(clues, data, column)
        yield from proposals.that_break(clues, data, column, tests, parts)


def _themes(data: Examples, config: ShortcutConfig) -> list[Proposal]:
    from unshortcut.discovery.themes import themes

    return [proposal for column in data.schema.inputs for proposal in themes(data, column, config)]


def _probe(proposal: Proposal, data: Examples, config: ShortcutConfig, calibrator: str, probes: int) -> Probed:
    (model,) = probing.prepare([proposal.spec], data, config)
    probed = probing.probe(model, data, calibrator, probes).with_result(
        discovered=True, about=proposal.about, too_rare=[]
    )
    if not probed.result.found:
        return probed
    return probed.with_result(role=proposal.role, why=proposal.why, edits=edits_for(model, data, proposal.sign))


def _is_the_same(one: Shortcut, other: Shortcut) -> bool:
    first, second = ((each.kind, set(map(names.fold, each.args)), each.options) for each in (one, other))
    return first == second


def _usual_models(data: Examples, config: ShortcutConfig) -> list[ShortcutModel]:
    specs = data.schema.modality.usual_shortcuts(data.schema.inputs)
    if (layout := data.schema.layout).choices:
        # A row's other columns are the same for all of its choices.
        return probing.prepare([*specs, *["position"] * (not layout.ranked)], data, config)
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
