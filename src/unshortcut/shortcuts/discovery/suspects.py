"""What may be done about the suspects: failing a check, and removal with the user's consent."""

from collections.abc import Sequence

from unshortcut.core.console import note
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import check_choice, flag
from unshortcut.core.results.audit import ShortcutResult
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.shortcuts import KINDS, build
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.shortcuts.discovery.search import probe_all
from unshortcut.shortcuts.fitting import Probed, prepare_for_removal
from unshortcut.tasks.examples import Examples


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

    def violations(self, results: Sequence[ShortcutResult], *, with_unsure: bool = False) -> list[str]:
        roles = ("suspect", "leak", "unsure") if with_unsure else ("suspect", "leak")
        return [each.name for each in results if each.role in roles and not self.allows(each.name)]

    def allows(self, found: str) -> bool:
        """Either way round, since a finding leaves out the columns that it has by default."""
        as_spec, key = Shortcut.parse(found), names.column_key
        return any(spec.covers(found, key) or as_spec.covers(str(spec), key) for spec in self.specs)


def among(probed: Sequence[Probed]) -> list[Probed]:
    """The findings that are neither a leak nor probably the task."""
    return [each for each in probed if each.result.role == "suspect"]


def agreed(
    specs: Sequence[str | Shortcut],
    data: Examples,
    config: ShortcutConfig,
    calibrator: str,
    earlier: Sequence[str] = (),
) -> list[ShortcutModel]:
    """Nothing is removed without the user's word: a cue that predicts the label may be the real signal.

    `earlier` are the shortcuts of the run that is being resumed. It keeps its choice, whatever an audit would say now.
    """
    if "auto" in specs and earlier:
        named = {build(spec, config).name for spec in specs if spec != "auto"}
        choice = next((name for name in earlier if name not in named), earlier[0])
        note(f"{flag('--shortcut', 'auto')} keeps `{choice}`, with which this run was started.")
    elif not specs or "auto" in specs:
        probed = probe_all([], data, config, calibrator)
        if not (specs and (found := among(probed))):
            raise _question(probed)
        choice = found[0].model.name
        note(f"{flag('--shortcut', 'auto')} chose `{choice}`, the strongest suspect.")
    return prepare_for_removal([choice if spec == "auto" else spec for spec in specs], data, config)


def _question(probed: Sequence[Probed]) -> ShortcutNeededError:
    if suspects := [each.result for each in among(probed)]:
        lines = [
            f"  {each.name} ({each.about or KINDS[Shortcut.parse(each.name).kind].sees}): {each.reason}"
            for each in suspects
        ]
        opening = (
            f"Name what to remove, with {flag('--shortcut')}. Only you can say if a suspect is a shortcut or the real "
            "signal:"
        )
        return ShortcutNeededError("\n".join([opening, *lines]), suspects)
    message = f"The audit found no shortcut to remove. If you know of one, name it with {flag('--shortcut')}."
    if others := [each.model.name for each in probed if each.result.found]:
        message += f" It does not suspect {listed(others)}: `unshortcut audit` says why."
    if cues := [cue.cue for each in probed if each.result.role == "task" for cue in each.result.cues]:
        message += f" The strongest cues are {listed(cues)}: if some should not decide the label, use words:WORD,WORD."
    return ShortcutNeededError(message)
