"""`evaluate`: score a run, any Hugging Face classifier, or a file of predictions on test sets."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd

from unshortcut.data.examples import Examples
from unshortcut.data.tables import Source, describe
from unshortcut.errors import InputError
from unshortcut.evaluation.groups import find_groups
from unshortcut.evaluation.repeats import rows_also_in
from unshortcut.jobs import common, outside, scoring
from unshortcut.jobs.common import LabelMap, Names, Specs, Tests
from unshortcut.results import Results
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import Reading, several
from unshortcut.shortcuts.spec import Shortcut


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
        if not common.named_tests(tests):
            raise InputError("There is nothing to evaluate on. Give at least one --test NAME=FILE.")
        source = Path(model) if isinstance(model, os.PathLike) else model
        is_local = isinstance(source, str | Path) and Path(source).exists()
        # A folder of results is about one model. Its test sets may change.
        model_hash = cache.digest(str(Path(source).resolve()) if is_local else describe(source))
        folder = common.open_output(out, "evaluate")
        if folder and folder.manifest_file.exists() and folder.manifest().data_hash != model_hash:
            raise InputError(f"{folder.path} holds the results of another model. Choose another --out.")

        reading = Reading.of(inputs, label, rename, label_map, unlabelled)
        if is_local and (run := RunFolder(source)).manifest_file.exists():
            if train is not None or shortcuts or prior or inputs or label:
                raise InputError("A run has its own data, shortcuts and prior. For other column names, use --rename.")
            results, test_sets = _of_run(run, tests, reading, several(groups), device, trust=trust_model)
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

        manifest = common.manifest_for(next(iter(test_sets.values())), "evaluate", reading, data_hash=model_hash)
        with folder.claimed(manifest) if folder else nullcontext():
            return common.finish(results, notes, folder)


def _of_run(
    run: RunFolder, tests: Tests, reading: Reading, groups: Sequence[str | Shortcut], device: str, *, trust: bool
) -> tuple[Results, dict[str, Examples]]:
    (manifest, settings), trained = run.trained(), run.results()
    test_sets = common.load_tests(tests, manifest.schema, manifest.classes, reading.continuing(manifest.reading))
    known = pd.read_parquet(run.rows_file, columns=["identity"], filters=[("split", "!=", "test")])["identity"]
    overlap = rows_also_in(known.to_numpy(), test_sets, symmetric=settings.symmetric)
    results = replace(
        trained, kind="evaluate", repeats=trained.repeats and replace(trained.repeats, test_overlap=overlap)
    )
    return scoring.score_run(run, results, test_sets, find_groups(test_sets, groups), device, trust=trust), test_sets
