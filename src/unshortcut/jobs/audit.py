"""`audit`: name the shortcuts in a data set."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from unshortcut import processes
from unshortcut.data.pictures import Picture
from unshortcut.data.writing import check_destination, with_columns, write_table
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.flags import several
from unshortcut.job import job
from unshortcut.jobs.next_step import train_command
from unshortcut.jobs.options import AuditOptions
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.loading import load_examples, load_tests, named_sources
from unshortcut.report.publishing import publish
from unshortcut.report.verdict import verdict_on
from unshortcut.results import Results
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.shortcuts import probing, suspects
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.on_demand import Probabilities, are_many, row_blocks, rows_of
from unshortcut.shortcuts.probing import Probed


@job(AuditOptions)
def audit(options: AuditOptions) -> Results:
    folder = None if options.out is None else RunFolder.for_writing(options.out, "audit")
    if options.export is not None:
        check_destination(Path(options.export), options.data)
    sources = named_sources(options.tests)
    data = load_examples(options.data, options, others=sources.values())
    tests = load_tests(sources, data.schema, data.classes, options)
    config = ShortcutConfig.of(data, options)

    with folder.claimed(Manifest.of(data, "audit", options)) if folder else nullcontext():
        probed = suspects.probe_all(several(options.shortcuts), data, config, options.calibrator)
        chosen = probed if options.shortcuts else suspects.removable(probed) or probed[:1]
        _, probabilities, combined = probing.combine(chosen, data, options.calibrator)

        if processes.is_writer():
            for path in filter(None, [options.export, folder.rows_file if folder else None]):
                write_table(Path(path), _exported_rows(data, probabilities, chosen))
        advice = suspects.advice(probed)
        results = Results(
            kind="audit",
            **data.described(),
            shortcuts=[each.result for each in probed],
            combined=combined,
            repeats=find_repeats(data, tests, symmetric=options.symmetric),
            command=advice and train_command(options.data, data, options, sources, advice),
            settings={
                "calibrator": options.calibrator,
                "symmetric": options.symmetric,
                "exported": [each.model.name for each in chosen],
            },
        )
        return publish(results, verdict_on, folder)


def _exported_rows(data: Examples, probabilities: Probabilities, probed: Sequence[Probed]) -> Iterator[pd.DataFrame]:
    """Several shortcuts also get columns of their own, unless there are hundreds of classes."""
    by_prefix = {"shortcut_": probabilities}
    if len(probed) > 1 and not are_many(len(data.classes)):
        by_prefix |= {f"{each.model.name} ": each.probabilities for each in probed}
    pictures = [column for column in data.frame.columns if isinstance(data.frame[column].iloc[0], Picture)]
    for rows in row_blocks(probabilities.shape):
        some, added = data.take(rows), {"row": data.frame.index[rows]}
        for prefix, each in by_prefix.items():
            block = rows_of(each, rows)
            added |= {f"{prefix}{name}": column for name, column in zip(data.classes, block.T, strict=True)}
            added.setdefault("hard", ~some.target.is_right(some.target.decisions(block)))
        yield with_columns(some.frame.astype(dict.fromkeys(pictures, str)), added)
