"""`evaluate`: score a run, any Hugging Face classifier, or a file of predictions on test sets."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.evaluation.groups import find_groups
from unshortcut.jobs import common, outside, scoring
from unshortcut.jobs.common import LabelMap, Names, Specs, Tests
from unshortcut.results import Results
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import Reading, several


def evaluate(
    model: Source,
    tests: Tests,
    *,
    groups: Specs = None,
    train: Source | None = None,
    shortcuts: Specs = None,
    prior: str | None = None,
    inputs: Names = None,
    label: str | None = None,
    rename: Mapping[str, str] | None = None,
    label_map: LabelMap = None,
    unlabelled: Names = None,
    trust_model: bool = False,
    device: str = "auto",
    out: str | Path | None = None,
) -> Results:
    """Score `model` on the test sets. The arguments are the flags of `unshortcut evaluate`.

    `model` is a run, the name or folder of a Hugging Face classifier, or a table of predictions. The last two appear
    as `baseline` in the results; give their training data as `train` to see whether they lean on its shortcuts.
    """
    with common.job() as notes:
        folder = common.open_output(out, "evaluate")
        if not common.named_tests(tests):
            raise InputError("There is nothing to evaluate on. Give at least one --test NAME=FILE.")
        reading = Reading.of(inputs, label, rename, label_map, unlabelled)
        source = Path(model) if isinstance(model, os.PathLike) else model

        if isinstance(source, str | Path) and (run := RunFolder(source)).manifest_file.exists():
            if train is not None or shortcuts or prior or inputs or label:
                raise InputError(
                    "A run has its own data, columns, shortcuts and prior. For a test file's columns, use --rename."
                )
            manifest, _ = run.trained()
            trained = replace(run.results(), kind="evaluate", repeats=None)
            reading = reading.continuing(manifest.reading)
            test_sets = common.load_tests(tests, manifest.schema, manifest.classes, reading)
            results = scoring.score_run(
                run, trained, test_sets, find_groups(test_sets, several(groups)), device, trust=trust_model
            )
        else:
            results, test_sets = outside.evaluate(
                source,
                tests,
                reading,
                train=train,
                specs=several(shortcuts),
                groups=several(groups),
                prior=prior or "train",
                device=device,
                trust=trust_model,
            )

        manifest = common.manifest_for(
            next(iter(test_sets.values())), "evaluate", reading, data_hash=results.tests_hash
        )
        with folder.claimed(manifest) if folder else nullcontext():
            return common.finish(results, notes, folder)
