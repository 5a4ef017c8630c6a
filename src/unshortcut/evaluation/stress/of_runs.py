"""The edits that put a run's own shortcuts and edits to the test."""

from collections.abc import Mapping, Sequence

from unshortcut.core.console import muted_notes, note, progress
from unshortcut.core.errors import listed
from unshortcut.core.options import DataOptions
from unshortcut.core.results.stress import EditResult
from unshortcut.core.spec import Shortcut, files_in
from unshortcut.edits.matching import edits_for
from unshortcut.edits.training import for_stress_test
from unshortcut.evaluation.stress.asking import Asker, Budget
from unshortcut.evaluation.stress.examining import Examination, Rules
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import choose_trials
from unshortcut.models.scorers.base import Model
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.examples import Examples

# Of a stress test's usual calls, for each edit.
_SHARE_OF_CALLS = 0.1


def matching_edits(run: RunFolder) -> list[Shortcut]:
    manifest, settings = run.trained()
    edits = list(map(for_stress_test, settings.edits))
    edits += [edit for spec in settings.shortcuts for edit in edits_for(Shortcut.parse(spec), manifest.inputs)]
    if lost := [edit for edit in edits if not all(path.is_file() for path in files_in(edit))]:
        note(f"{listed(lost)} is left out: the run's word list is no longer there.")
    return [edit for edit in edits if edit not in lost]


def stress_run(run: RunFolder, test: Examples, options: DataOptions, device: str) -> list[EditResult]:
    """A small stress test of both models, for the report of `train` or `evaluate`."""
    from unshortcut.models.scorers.network import models_of_run

    specs = matching_edits(run)
    return small_test(specs, models_of_run(run, device), test, options) if specs else []


def small_test(
    specs: Sequence[str | Shortcut],
    models: Mapping[str, Model],
    test: Examples,
    options: DataOptions,
    most: int | None = None,
) -> list[EditResult]:
    sample, modality = Sample.of(test, options), test.schema.modality
    calls = int(_SHARE_OF_CALLS * modality.usual_calls) * len(specs)
    budget, trials = Budget(calls if most is None else min(calls, most)), choose_trials(specs, sample, seed=0)
    for model in models.values():
        model.announce(sample.rows, budget.calls)
    with muted_notes(), progress("Asking about edited rows", None) as advance:
        examination = Examination(sample, Asker(models, modality.rows_in_a_call, advance), budget, Rules())
        examination.run(trials, budget.calls)
        return examination.results(trials)
