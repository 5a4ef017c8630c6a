"""Scoring a run's saved models on test sets: the end of `train`, and all of `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from unshortcut import files
from unshortcut.console import note, say
from unshortcut.data.examples import Examples, digest_of_cells
from unshortcut.evaluation.clusters import texture_clusterings
from unshortcut.evaluation.compare import compare, compare_random_pairs, random_pairing
from unshortcut.evaluation.corrections import Corrections
from unshortcut.evaluation.groups import Groups
from unshortcut.evaluation.scores import TestSet
from unshortcut.models import saved_classifier
from unshortcut.models.classifier import Classifier
from unshortcut.results import Results, from_plain
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts.base import Context
from unshortcut.shortcuts.fitted import Ensemble


def tests_hash(tests: Mapping[str, Examples], groups: Mapping[str, Groups]) -> str:
    """A hash of all that decides the scores. Metadata is in it because a `column:` shortcut reads that."""
    contents = [
        (data.digest, data.from_model.tolist(), digest_of_cells(map(data.texts, data.metadata_columns)))
        for data in tests.values()
    ]
    return cache.digest(list(tests), contents, *groups.values())


def score_run(
    folder: RunFolder,
    results: Results,
    tests: Mapping[str, Examples],
    groups: Mapping[str, Groups],
    device_name: str,
    *,
    trust: bool,
    train: Examples | None = None,
) -> Results:
    """The results with these tests' scores. The `train` rows are only counted for truncation."""
    manifest, settings = folder.trained()
    # Whether to run a model's own code is for this user to say, not for a file in the run.
    choice = replace(settings.model, trust=trust)
    context = Context(
        schema=manifest.schema,
        classes=manifest.classes,
        model=choice,
        symmetric=settings.symmetric,
        device_name=device_name,
    )
    device = context.device
    ensemble = Ensemble.load(folder.shortcuts_file, context)
    corrections = from_plain(Corrections, files.read_json(folder.corrections_file))

    inputs = [data.inputs for data in tests.values()]
    if len(manifest.inputs) == 2 and (pairs := random_pairing(inputs[0]))[0]:
        inputs.append(pairs)
    logits: list[dict[str, list]] = [{name: [] for name in settings.trained_models} for _ in inputs]
    for name in settings.trained_models:
        for seed in settings.seeds:
            say(f"{name.capitalize()}, seed {seed}: scoring.")
            classifier = saved_classifier(
                folder.model(name, seed, settings), manifest.modality, freeze=choice.freeze, trust=trust
            )
            for found, rows in zip(logits, inputs, strict=True):
                found[name].append(classifier.logits(rows, device, f"Scoring {name}, seed {seed}"))

    scored = {}
    for (name, data), found in zip(tests.items(), logits, strict=False):
        clusterings = texture_clusterings(data, settings.texture_model, device, trust=trust)
        test = TestSet(data, groups[name], ensemble.predict(data), clusterings, symmetric=settings.symmetric)
        scored[name] = compare(test, found, corrections, results.combined or results.shortcuts[0])
    return replace(
        results,
        tests=scored,
        tests_hash=tests_hash(tests, groups),
        compared_with=corrections.plain_model if settings.baseline else None,
        random_pairs=compare_random_pairs(logits[-1], corrections, manifest.classes)
        if len(logits) > len(tests)
        else None,
        truncated=count_truncated(classifier, {"train": train, **tests} if train else tests, device),
    )


def count_truncated(classifier: Classifier, sets: Mapping[str, Examples], device: torch.device) -> dict[str, int]:
    counts = {
        name: classifier.encode(data.inputs, device).truncated
        for name, data in sets.items()
        if data.schema.modality == "text"
    }
    for name, rows in counts.items():
        if rows:
            tokens = classifier.resolved_choice.max_length
            note(f"{name}: {rows:,} of {len(sets[name]):,} rows were cut to {tokens} tokens.")
    return counts
