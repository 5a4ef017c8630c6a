"""`audit`: name the shortcuts in a data set."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from unshortcut.core import files, processes
from unshortcut.core.flags import several
from unshortcut.core.job import job
from unshortcut.core.results import Results
from unshortcut.data.writing import check_destination, write_table
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.jobs.next_step import clean_command, stress_command, train_command
from unshortcut.jobs.options import AuditOptions
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.discovery import search, suspects
from unshortcut.shortcuts.discovery.advice import is_cured_by_stripping, with_training_edits
from unshortcut.shortcuts.discovery.export import exported_rows
from unshortcut.shortcuts.discovery.matches import matches_of, with_examples
from unshortcut.shortcuts.discovery.picture_groups import find_picture_groups
from unshortcut.shortcuts.discovery.search import coverage
from unshortcut.shortcuts.fitting import Probed, combine
from unshortcut.tasks import augmented
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.features import require
from unshortcut.tasks.loading import load_examples, load_tests, sources_of_tests


@job(AuditOptions)
def audit(options: AuditOptions) -> Results:
    folder = None if options.out is None else RunFolder.for_writing(options.out, "audit")
    export = None if options.export is None else check_destination(options.export)
    sources, specs = sources_of_tests(options.tests, options.challenges), several(options.shortcuts)
    data = load_examples(options.data, options, others=sources.values())
    _check_suits(options, data)
    tests = load_tests(sources, data.schema, data.classes, options)
    config = ShortcutConfig.of(data, options)

    with folder.claimed(Manifest.of(data, "audit", options)) if folder else nullcontext():
        groups = find_picture_groups(data, config, options.model) if options.find_groups else None
        probed = search.probe_all(specs, data, config, options.calibrator, tests, themes=options.themes)
        asked = [each for each in (probed if specs else suspects.among(probed)) if not each.result.discovered]
        chosen = asked or probed[:1]
        fitted = combine(chosen, data, options.calibrator)

        if export and processes.is_writer():
            write_table(export, exported_rows(data, fitted.probabilities, chosen, groups))
        if folder and processes.is_writer():
            used = _without_unused_columns(data, probed if specs else [each for each in probed if each.result.found])
            write_table(folder.rows_file, exported_rows(used, fitted.probabilities, chosen, groups))
        matches = matches_of(probed, data, options.data.index if isinstance(options.data, pd.DataFrame) else None)
        if folder:
            files.write_for_all(folder.matches_file, matches.reset_index(drop=True).to_parquet)
        by_meaning = options.themes or options.find_groups
        looked_for, missing = coverage(probed, data, named=bool(specs), by_meaning=by_meaning, has_tests=bool(tests))
        results = Results(
            kind="audit",
            **data.described(),
            shortcuts=[with_examples(with_training_edits(each, data), data).result for each in probed],
            combined=fitted.combined,
            repeats=find_repeats(data, tests, symmetric=options.symmetric),
            matching=matches,
            picture_groups=groups,
            looked_for=looked_for,
            not_looked_for=missing,
            settings={
                "calibrator": options.calibrator,
                "symmetric": options.symmetric,
                "exported": [each.model.name for each in chosen],
            },
        )
        return publish(_with_commands(results, data, options), verdict_on, folder)


def _check_suits(options: AuditOptions, data: Examples) -> None:
    if options.themes:
        require("--themes", data.schema)
    if options.find_groups:
        require("--find-groups", data.schema)


def _without_unused_columns(data: Examples, findings: Sequence[Probed]) -> Examples:
    """A run is passed around, and the file's other columns may be private."""
    used = {*augmented.COLUMNS, *(column for each in findings for column in each.model.columns)}
    unused = [column for column in data.metadata_columns if column not in used]
    saved = None if data.saved is None else data.saved.drop(columns=unused, errors="ignore")
    return replace(data, frame=data.frame.drop(columns=unused), saved=saved)


def _with_commands(results: Results, data: Examples, options: AuditOptions) -> Results:
    """Proof comes before removal, wherever an edit can give it. With no suspect, `stress` makes its own search."""
    found = results.with_role("suspect")
    if not found:
        return replace(results, stress_command=stress_command(options.data, data, options, []))
    prove = stress_command(options.data, data, options, found[0].edits) if found[0].edits else None
    edits = found[0].training_edits
    train = train_command(options.data, data, options, shortcuts=[] if edits else found[0].name, edits=edits)
    clean = None
    if is_cured_by_stripping(found[0]):
        clean = clean_command(
            options.data, data, options, [each.name for each in found[:3] if is_cured_by_stripping(each)]
        )
    return replace(results, command=train, stress_command=prove, clean_command=clean)
