"""`repair`: mend the model that the user has, by the cheapest cure that passes the test within the cost."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from unshortcut import edits as all_edits
from unshortcut.core import files
from unshortcut.core.console import progress, say
from unshortcut.core.errors import InputError, code, listed
from unshortcut.core.flags import flag, several
from unshortcut.core.job import job
from unshortcut.core.options import ScheduleOptions
from unshortcut.core.results.repair import MOST_CORRELATION, Attempt, RepairResults
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, EditResult
from unshortcut.core.spec import Shortcut, files_in
from unshortcut.data.cells import digest_of_cells
from unshortcut.edits import matching
from unshortcut.edits.base import row_key
from unshortcut.edits.training import for_stress_test
from unshortcut.evaluation.stress.effects import has_answer
from unshortcut.evaluation.stress.examining import Rules
from unshortcut.evaluation.stress.sample import Sample, load_sample
from unshortcut.evaluation.stress.trials import choose_trials
from unshortcut.jobs.next_step import after_repair_command
from unshortcut.jobs.options import RepairOptions
from unshortcut.jobs.repaired import network_of, read_verdicts, save_wrapper
from unshortcut.models.scorers import identity_of, is_model, outside_model
from unshortcut.models.scorers.base import Model
from unshortcut.models.scorers.python import name_of
from unshortcut.repairing.checking import SHARE_FOR_AN_EDIT, SHARE_FOR_THE_OTHERS, Comparison, examined
from unshortcut.repairing.cures import Cure, Workshop, can_be_wrapped_away, faults_in, texts_in, wrappers
from unshortcut.repairing.wrapper import Leaning, Recalling
from unshortcut.report.publishing import publish
from unshortcut.report.verdict.repair import verdict
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder, of_file, of_model
from unshortcut.shortcuts.kinds.style import TRAITS
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import assign_folds, link_rows
from unshortcut.tasks.targets import ManyOf

_FEWEST_ROWS = 5 * FEWEST_ROWS_TO_TEST
# In tenths.
_TO_LEARN, _TO_CHOOSE = 5, 2
_TOLD_BY_AN_EDIT = ("words", "pattern", "identity", "format", "position", "colour", "border", "size")


@dataclass(frozen=True, kw_only=True)
class _Job:
    """`network` names the model's files, if it can be trained. `tenth` says which part each row is in."""

    options: RepairOptions
    sample: Sample
    tenth: np.ndarray
    original: Recalling
    network: str | None

    def rows(self, *tenths: int) -> Sample:
        return self.sample.take(np.flatnonzero(np.isin(self.tenth, tenths)))

    @property
    def rules(self) -> Rules:
        return Rules(limit=self.options.max_flips, threshold=self.options.threshold)


@job(RepairOptions)
def repair(options: RepairOptions) -> RepairResults:
    folder = RunFolder.for_writing(options.out, "repair")
    work, edits, shortcuts = _prepared(options)
    schema, original = work.sample.schema, work.original
    manifest = Manifest.of_columns(
        replace(schema, target=original.target), original.classes, "repair", options, _digest(work, edits)
    )
    with folder.claimed(manifest), progress("Asking the models", None) as advance:
        if finished := folder.finished(RepairResults, lambda _: True):
            return finished
        results = RepairResults(
            task=schema.target.name,  # type: ignore[arg-type]
            model=original.name if options.data is None else name_of(options.model),
            data=work.sample.table.name,
            rows=len(work.sample.rows),
            inputs=list(schema.inputs),
            label=schema.label or None,
            classes=list(original.classes),
            calls=0,
            max_flips=options.max_flips,
            max_cost=options.max_cost,
            edits=[],
        )
        if not (edits or shortcuts):
            tested = _usual_test(work, advance)
            edits, shortcuts = faults_in(tested, schema, can_train=work.network is not None)
            shortcuts = shortcuts if _can_subtract(work) else []
            if not (edits or shortcuts):
                return publish(replace(results, edits=tested, calls=original.calls), verdict, folder)
        leaning = _leaning(work, shortcuts)
        stressed = list(map(for_stress_test, edits))
        compare = partial(Comparison, original, edits=stressed, rules=work.rules, seed=options.seed, advance=advance)

        cure, attempts = _cheapest(_cures(work, edits, leaning, folder), compare, leaning, work)
        _save(cure, leaning, work, folder)
        final = compare(
            cure.model, work.rows(*range(_TO_LEARN + _TO_CHOOSE, 10), *(() if cure.learns else range(_TO_LEARN)))
        )
        results = replace(
            results,
            cure=cure.name,
            blind_to=list(cure.hides),
            attempts=attempts,
            edits=final.under_edits,
            cost=final.cost,
            accuracy=final.cost.accuracy,
            others=[] if options.data is None else final.under_other_edits,
            shortcuts=shortcuts,
            correlation=final.correlation(leaning),
            with_threshold=final.with_threshold(),
            on_new_terms=final.on_terms(cure.unseen_terms),
            command=after_repair_command(folder, options, is_wrapper=cure.wrapper is not None),
        )
        return publish(replace(results, calls=original.calls), verdict, folder)


def _prepared(options: RepairOptions) -> tuple[_Job, list[Shortcut], list[str]]:
    """The rows and the edits are checked before a model is loaded."""
    model: Model | None = None
    if options.data is None:
        sample, model = read_verdicts(options.model, options)
    elif is_model(options.model):
        sample = load_sample(options.data, options, options.max_rows, options.seed)
    else:
        raise InputError(
            "A table cannot answer for edited rows. Give a model or, alone, a log of verdicts in both orders."
        )
    if len(sample.distinct) < _FEWEST_ROWS:
        raise InputError(
            f"{sample.table.name} has {len(sample.distinct):,} different rows, and a repair needs {_FEWEST_ROWS}."
        )
    network = None if model else network_of(options.model)
    edits, shortcuts = _named(options, sample)
    if model:
        if shortcuts or any(edit.kind != "order" for edit in edits):
            raise InputError("A log of verdicts can only be mended of `order`.")
        edits = [Shortcut("order")]
    if edits:
        choose_trials(list(map(for_stress_test, edits)), sample, options.seed)
    if not network and (beyond := [edit for edit in edits if not can_be_wrapped_away(edit)]):
        raise InputError(
            f"Only training mends {listed(map(str, beyond))}, and {name_of(options.model)} cannot be trained here. "
            "Give a Hugging Face model by its name or folder, or `unshortcut train` a new one. For `pad`, try "
            f"{flag('--shortcut', 'length')}."
        )

    model = model or outside_model(network or options.model, sample.task, options)
    share = 2 * SHARE_FOR_AN_EDIT * max(len(edits), 1) + SHARE_FOR_THE_OTHERS + (0 if edits or shortcuts else 0.5)
    model.announce(sample.rows, options.max_calls or int(2 * share * sample.schema.modality.usual_calls))
    original = Recalling(model, sample.task, options.max_calls)
    original.probabilities(sample.pool.iloc[sample.by_label_in_turns[:64]])
    groups = link_rows(Examples.unlabelled("", sample.schema, sample.pool, ("", " ")), symmetric=options.symmetric)[0]
    tenth = assign_folds(groups, np.zeros(len(groups), dtype=int), 10, options.seed)
    return _Job(options=options, sample=sample, tenth=tenth, original=original, network=network), edits, shortcuts


def _named(options: RepairOptions, sample: Sample) -> tuple[list[Shortcut], list[str]]:
    """A shortcut that an edit can take away becomes that edit. Others are subtracted."""
    edits, subtracted = list(map(all_edits.parse, several(options.edits))), []
    for spec in map(Shortcut.parse, several(options.shortcuts)):
        trait = TRAITS.get(spec.args[0]) if spec.kind == "style" and spec.args else None
        if spec.kind in _TOLD_BY_AN_EDIT:
            edits += matching.edits_for(spec, sample.schema.inputs)[: 1 if spec.kind == "words" else None]
        elif trait and trait.is_a_piece and trait.regex:
            edits.append(Shortcut("strip", trait.regex.pattern))
        elif trait and spec.args[0].endswith("-case"):
            edits.append(Shortcut("case"))
        elif spec.kind in ("column", "order", "file"):
            raise InputError(
                f"{code(str(spec))} is not in the model's input, so there is nothing to mend in the model."
            )
        else:
            subtracted.append(str(spec))
    return list(dict.fromkeys(edits)), subtracted


def _digest(work: _Job, edits: Sequence[Shortcut]) -> str:
    options, sample = work.options, work.sample
    read = [of_file(path) for edit in edits for path in files_in(edit)] + (
        [of_file(Path(options.prompt))] if options.prompt else []
    )
    labels = sample.table.frame[sample.schema.label].astype(str).tolist() if sample.schema.label else []
    chosen = [options.max_cost, options.max_flips, options.threshold, options.seed, options.given(ScheduleOptions)]
    specs = list(map(str, (*edits, *several(options.shortcuts))))
    rows = digest_of_cells([list(map(str, map(row_key, sample.rows))), labels])
    return cache.digest(
        identity_of(options.model, options.prompt), work.network and of_model(work.network), rows, specs, read, chosen
    )


def _usual_test(work: _Job, advance: Callable[[int], None]) -> list[EditResult]:
    say(f"No {flag('--edit')} is named, so the usual ones are tried first.")
    sample = work.rows(*range(_TO_LEARN + _TO_CHOOSE))
    trials = [
        each for each in choose_trials((), sample, work.options.seed, symmetric=work.options.symmetric) if each.checked
    ]
    return examined({"baseline": work.original}, sample, trials, work.rules, 1, advance).results(trials)


def _can_subtract(work: _Job) -> bool:
    original = work.original
    return original.ranks and original.target is not ManyOf and not (work.network and original.sigmoids)


def _leaning(work: _Job, shortcuts: Sequence[str]) -> Leaning | None:
    if not shortcuts:
        return None
    original, sample = work.original, work.rows(*range(_TO_LEARN))
    if not _can_subtract(work):
        raise InputError(
            f"{listed(shortcuts)} can only be subtracted from probabilities of classes that add up to 1, or scores of "
            "choices."
        )
    rows = sample.pool.iloc[sample.distinct[:2000]].reset_index(drop=True)
    probabilities = original.probabilities(rows).to_numpy()
    answered = has_answer(probabilities)
    data = Examples.unlabelled(
        sample.table.name, replace(sample.schema, target=original.target), rows[answered], original.classes
    )
    return Leaning.of(shortcuts, data, probabilities[answered])


def _cures(work: _Job, edits: Sequence[Shortcut], leaning: Leaning | None, folder: RunFolder) -> Iterator[Cure]:
    options, learning = work.options, work.rows(*range(_TO_LEARN))
    if work.network is None:
        return wrappers(work.original, learning, edits, leaning)
    from unshortcut.models.devices import choose_device
    from unshortcut.training.fit import FitEnvironment

    return Workshop(
        name=work.network,
        original=work.original,
        learning=learning,
        texts=texts_in(work.sample),
        edits=edits,
        leaning=leaning,
        folder=folder.checkpoints,
        load=lambda path: Recalling(outside_model(str(path), work.sample.task, options), work.sample.task),
        environment=FitEnvironment(device=choose_device(options.device)),
        seed=options.seed,
        schedule=options.given(ScheduleOptions),
    ).cures()


def _cheapest(
    cures: Iterator[Cure], compare: Callable[..., Comparison], leaning: Leaning | None, work: _Job
) -> tuple[Cure, list[Attempt]]:
    """The first that passes within the cost. Failing that, the one that comes nearest."""
    rows, tried = work.rows(*range(_TO_LEARN, _TO_LEARN + _TO_CHOOSE)), []
    for cure in cures:
        say(f"Checking the cure of {cure.name}.")
        comparison = compare(cure.model, rows)
        effects = {edit.name: edit.effect for edit in comparison.under_edits}
        harm = {
            name: (each.kept or each.excess or each.flipped)
            for name, each in effects.items()
            if each.found or each.unclear
        }
        left = {name: share.value if share else 1 for name, share in harm.items()}
        # With room to spare, or the luck of these few rows would end the search too soon.
        if abs(correlation := comparison.correlation(leaning).get("repaired", 0)) >= MOST_CORRELATION / 2:
            left["the shortcut"] = abs(correlation)
        attempt = Attempt(cure=cure.name, failures=list(left), loss=comparison.cost.loss.value)
        is_dear = 100 * attempt.loss > work.options.max_cost + 1e-9
        tried.append(((bool(left), is_dear, sum(left.values()), attempt.loss), cure, attempt))
        if not (left or is_dear):
            break
    return min(tried, key=lambda each: each[0])[1], [attempt for _, _, attempt in tried]


def _save(cure: Cure, leaning: Leaning | None, work: _Job, folder: RunFolder) -> None:
    if cure.wrapper:
        save_wrapper(folder, cure.wrapper, leaning.ensemble if leaning else None, work.options)
        return
    assert cure.folder is not None
    files.remove(folder.exported_model)
    files.write_for_all(folder.exported_model, partial(shutil.copytree, cure.folder))
    schema = work.sample.schema
    folder.save_sample(Examples.unlabelled("", schema, work.rows(_TO_LEARN).pool, work.original.classes))
