"""Scoring models on test sets: the end of `train`, and all of `evaluate`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from unshortcut.core.console import say
from unshortcut.core.results import Results
from unshortcut.data.cells import digest_of_cells
from unshortcut.evaluation.compare import Corrections, compare, compare_random_pairs, random_pairing
from unshortcut.evaluation.groups import Groups
from unshortcut.evaluation.scores import TestSet
from unshortcut.models import saved_classifier
from unshortcut.models.scorers import Scorer
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import Ensemble
from unshortcut.tasks.examples import Examples


def tests_hash(tests: Mapping[str, Examples], groups: Mapping[str, Groups]) -> str:
    """A hash of all that decides the scores. Metadata is in it because a `column:` shortcut reads that."""
    contents = [
        (data.digest, data.target.from_model.tolist(), digest_of_cells(map(data.texts, data.metadata_columns)))
        for data in tests.values()
    ]
    declared = [name for name, data in tests.items() if data.is_challenge]
    return cache.digest(list(tests), contents, *groups.values(), *declared)


def with_scores(
    results: Results,
    models: Mapping[str, Iterable[Scorer]],
    tests: Mapping[str, TestSet],
    corrections: Corrections | None,
    train: Examples | None = None,
) -> Results:
    """`models` has a scorer for each seed. The `train` rows are only counted for truncation."""
    sets = {name: test.data for name, test in tests.items()}
    pairs = random_pairing(next(iter(sets.values()))) if "debiased" in models else None
    asked = [*sets.values(), *filter(None, [pairs])]
    logits: list[dict[str, list]] = [{name: [] for name in models} for _ in asked]
    thresholds: dict[str, np.ndarray | float] = {}
    for name, scorers in models.items():
        for scorer in scorers:
            thresholds.setdefault(name, scorer.thresholds)
            for found, data in zip(logits, asked, strict=True):
                found[name].append(scorer.logits(data))

    shortcut = results.combined or next(iter(results.shortcuts), None)
    counted = {"train": train, **sets} if train else sets
    return replace(
        results,
        tests={
            name: compare(test, found, corrections, shortcut, ranked=scorer.ranks, thresholds=thresholds)
            for (name, test), found in zip(tests.items(), logits, strict=False)
        },
        tests_hash=tests_hash(sets, {name: test.groups for name, test in tests.items()}),
        compared_with=corrections.plain_model if corrections and "baseline" in models else None,
        random_pairs=compare_random_pairs(logits[-1], corrections, pairs.target.of(scorer.classes))
        if pairs and corrections
        else None,
        truncated={
            name: rows for name, data in counted.items() if (rows := scorer.count_truncated(data, name)) is not None
        },
        hidden_differences={name: rows for name, data in counted.items() if (rows := scorer.count_hidden(data))},
    )


def with_scores_of_run(
    results: Results,
    folder: RunFolder,
    tests: Mapping[str, Examples],
    groups: Mapping[str, Groups],
    device: str,
    train: Examples | None = None,
) -> Results:
    """From the run's files alone, so that `train` and a later `evaluate` agree."""
    from unshortcut.evaluation.clusters import texture_clusterings
    from unshortcut.models.scorers.network import Network

    manifest, settings = folder.trained()
    config = ShortcutConfig(
        schema=manifest.schema,
        classes=manifest.classes,
        model=settings.model,
        symmetric=settings.symmetric,
        device_name=device,
    )
    ensemble = Ensemble.load(folder.shortcuts_file, config)
    corrections = Corrections.load(folder.corrections_file, len(manifest.classes))

    def scorers(name: str) -> Iterator[Scorer]:
        for seed in settings.seeds:
            say(f"{name.capitalize()}, seed {seed}: scoring.")
            path, freeze = folder.model(name, seed, settings), settings.model.freeze
            classifier = saved_classifier(path, manifest.schema.modality, freeze=freeze)
            yield Network(classifier, config.device, f"Scoring {name}, seed {seed}", target=manifest.schema.target)

    test_sets = {
        name: TestSet(
            data,
            groups[name],
            ensemble.predict(data),
            texture_clusterings(data, settings.texture_model, config.device),
            symmetric=settings.symmetric,
        )
        for name, data in tests.items()
    }
    return with_scores(
        results, {name: scorers(name) for name in settings.trained_models}, test_sets, corrections, train
    )
