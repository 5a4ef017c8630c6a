"""Scoring models on test sets: the end of `train`, and all of `evaluate`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from unshortcut.core.console import say
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.options import JUDGED_BY
from unshortcut.core.results import Results
from unshortcut.core.results.models import TestResult
from unshortcut.data.cells import digest_of_cells
from unshortcut.evaluation.compare import Corrections, compare, compare_random_pairs, random_pairing
from unshortcut.evaluation.free_fix import against_free_fix
from unshortcut.evaluation.groups import Groups
from unshortcut.evaluation.scores import TestSet
from unshortcut.models import saved_classifier
from unshortcut.models.scorers import Scorer
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import Ensemble
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import OneOf

_OTHER_SHARES = 0.1


def tests_hash(tests: Mapping[str, Examples], groups: Mapping[str, Groups], metric: str | None) -> str:
    """A hash of all that decides the scores. Metadata is in it because a `column:` shortcut reads that."""
    contents = [
        (data.digest, data.target.from_model.tolist(), digest_of_cells(map(data.texts, data.metadata_columns)))
        for data in tests.values()
    ]
    declared = [name for name, data in tests.items() if data.is_challenge]
    return cache.digest(list(tests), contents, *groups.values(), *declared, *filter(None, [metric]))


def check_metric(metric: str | None, data: Examples, groups: Mapping[str, Groups]) -> None:
    """Before any long work."""
    if metric and JUDGED_BY[metric] not in data.target.metrics:
        others = [name for name, each in JUDGED_BY.items() if each in data.target.metrics]
        raise InputError(
            f"{flag('--metric', metric)} does not suit {data.target.described}. Choose from {listed(others)}."
        )
    if metric == "worst-group" and not any(groups.values()):
        raise InputError(f"{flag('--metric', metric)} needs {flag('--group')}.")


def _usual_metric(test: TestResult, data: Examples, results: Results, corrections: Corrections | None) -> str | None:
    """Where a challenge set has other class shares than the models expect, accuracy mostly measures a threshold."""
    if not (test.challenge and corrections and isinstance(data.target, OneOf)) or test.label_map:
        return None
    expected = np.array(corrections.class_shares) if corrections.prior == "train" else 1 / len(data.classes)
    is_lopsided = abs(data.target.shares - expected).max() > _OTHER_SHARES
    # Whether a group is flagged is a matter of its rank among the others, at whatever threshold is then chosen.
    is_about_groups = any(
        "identity" in name for name in (*results.settings.get("shortcuts", ()), *results.settings.get("edits", ()))
    )
    if len(data.classes) == 2 and (is_lopsided or is_about_groups):
        return "auc"
    return "balanced_accuracy" if is_lopsided else None


def with_scores(
    results: Results,
    models: Mapping[str, Iterable[Scorer]],
    tests: Mapping[str, TestSet],
    corrections: Corrections | None,
    metric: str | None,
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
    by_test, scored = dict(zip(tests, logits, strict=False)), {}
    for name, test in tests.items():
        compared = compare(test, by_test[name], corrections, shortcut, ranked=scorer.ranks, thresholds=thresholds)
        chosen = JUDGED_BY[metric] if metric else _usual_metric(compared, test.data, results, corrections)
        applies = chosen and all(getattr(model, chosen) for model in compared.models.values())
        scored[name] = replace(compared, metric=chosen) if applies else compared
    has_both = {"baseline", "debiased"} <= set(models)
    return replace(
        results,
        tests=scored,
        free_fix=against_free_fix(tests, by_test, scored, corrections) if corrections and has_both else [],
        tests_hash=tests_hash(sets, {name: test.groups for name, test in tests.items()}, metric),
        compared_with=corrections.plain_model if corrections and "baseline" in models else None,
        random_pairs=compare_random_pairs(logits[-1], corrections, pairs.target.of(scorer.classes))
        if pairs and corrections
        else None,
        truncated={
            name: rows for name, data in counted.items() if (rows := scorer.count_truncated(data, name)) is not None
        },
        hidden_differences={name: rows for name, data in counted.items() if (rows := scorer.count_hidden(data))},
    )


def shortcuts_of_run(folder: RunFolder, device: str) -> tuple[Ensemble, Corrections]:
    manifest, settings = folder.trained()
    config = ShortcutConfig(
        schema=manifest.schema,
        classes=manifest.classes,
        model=settings.model_for_shortcuts,
        symmetric=settings.symmetric,
        device_name=device,
    )
    return Ensemble.load(folder.shortcuts_file, config), Corrections.load(
        folder.corrections_file, len(manifest.classes)
    )


def with_scores_of_run(
    results: Results,
    folder: RunFolder,
    tests: Mapping[str, Examples],
    groups: Mapping[str, Groups],
    device: str,
    metric: str | None,
    train: Examples | None = None,
) -> Results:
    """From the run's files alone, so that `train` and a later `evaluate` agree."""
    from unshortcut.evaluation.clusters import texture_clusterings
    from unshortcut.models.devices import choose_device
    from unshortcut.models.scorers.network import Network

    manifest, settings = folder.trained()
    ensemble, corrections = shortcuts_of_run(folder, device)
    on_device = choose_device(device)

    def scorers(name: str) -> Iterator[Scorer]:
        for seed in settings.seeds:
            say(f"{name.capitalize()}, seed {seed}: scoring.")
            path, freeze = folder.model(name, seed, settings), settings.model.freeze
            classifier = saved_classifier(path, manifest.schema.modality, freeze=freeze)
            yield Network(classifier, on_device, f"Scoring {name}, seed {seed}", target=manifest.schema.target)

    test_sets = {
        name: TestSet(
            data,
            groups[name],
            ensemble.predict(data),
            texture_clusterings(data, settings.texture_model, on_device),
            symmetric=settings.symmetric,
        )
        for name, data in tests.items()
    }
    return with_scores(
        results, {name: scorers(name) for name in settings.trained_models}, test_sets, corrections, metric, train
    )
