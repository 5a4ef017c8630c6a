"""Evaluating a model that was not trained here: does it lean on the shortcuts of its training data?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.console import note
from unshortcut.data import predictions
from unshortcut.data.examples import Examples, load_examples, load_matching
from unshortcut.data.labels import UNLABELLED, match_labels
from unshortcut.data.splits import row_identities
from unshortcut.data.tables import TABLE_SUFFIXES, Source, Table, read_table
from unshortcut.errors import InputError, listed
from unshortcut.evaluation.compare import compare
from unshortcut.evaluation.corrections import Corrections
from unshortcut.evaluation.groups import find_groups
from unshortcut.evaluation.repeats import find_repeats
from unshortcut.evaluation.scores import TestSet
from unshortcut.jobs import common, scoring, suspects
from unshortcut.jobs.common import Tests
from unshortcut.models import saved_classifier
from unshortcut.models.devices import choose_device
from unshortcut.results import Results
from unshortcut.settings import PRIORS, Reading, check_choice
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import Context
from unshortcut.shortcuts.spec import Shortcut

_CALIBRATOR = "dirichlet"


def evaluate(
    source: Source,
    tests: Tests,
    reading: Reading,
    *,
    train: Source | None,
    specs: Sequence[str | Shortcut],
    groups: Sequence[str | Shortcut],
    prior: str,
    device: str,
    trust: bool,
) -> tuple[Results, dict[str, Examples]]:
    check_choice("prior", prior, PRIORS)
    if specs and train is None:
        raise InputError("A shortcut is learned from the model's training data. Give that with --train.")
    defining, split = (next(iter(common.named_tests(tests).values())), "test") if train is None else (train, "train")
    data = load_examples(defining, reading, split=split)
    subject: _Model | _Predictions
    if _names_a_model(source):
        subject = _Model(str(source), data, device, trust)
    else:
        subject = _Predictions(read_table(source), data, has_train=train is not None)

    if subject.classes != data.classes:
        data = load_matching(defining, data.schema, subject.classes, reading, split)
    if train is not None and data.classes != subject.classes:
        raise InputError(f"{data.name} has coarser classes than the model's, {listed(subject.classes)}. Check --train.")
    test_sets = common.load_tests(tests, data.schema, subject.classes, reading)
    test_groups = find_groups(test_sets, groups)
    context = Context.of(data, device=device)
    logits = {name: subject.logits(test, reading) for name, test in test_sets.items()}

    results, ensemble, corrections = common.results_about(data, "evaluate", shortcuts=[]), None, None
    if train is not None:
        probed = suspects.probe_all([spec for spec in specs if spec != "auto"], data, context, _CALIBRATOR)
        probed = probed if specs and "auto" not in specs else suspects.removable(probed)[: 1 if specs else None]
        if probed:
            ensemble, _, combined = fitted.combine(probed, data, _CALIBRATOR)
            results = replace(results, shortcuts=[each.result for each in probed], combined=combined)
        else:
            note(f"The audit found no shortcut in {data.name}.")
        results = replace(results, repeats=find_repeats(data, test_sets, symmetric=False))
        if subject.ranked:
            corrections = Corrections(class_shares=tuple(data.class_shares.tolist()), prior=prior)

    in_training = results.combined or next(iter(results.shortcuts), None)
    scored = {
        name: compare(
            TestSet(test, test_groups[name], ensemble.predict(test) if ensemble else None),
            {"baseline": [logits[name]]},
            corrections,
            in_training,
            ranked=subject.ranked,
        )
        for name, test in test_sets.items()
    }
    results = replace(
        results,
        tests=scored,
        tests_hash=scoring.tests_hash(test_sets, test_groups),
        compared_with=corrections.plain_model if corrections else None,
        truncated=scoring.count_truncated(subject.classifier, test_sets, subject.device)
        if isinstance(subject, _Model)
        else {},
    )
    return results, test_sets


def _names_a_model(source: Source) -> bool:
    return isinstance(source, str | Path) and not (
        Path(source).is_file() or TABLE_SUFFIXES & set(Path(source).suffixes)
    )


class _Model:
    ranked = True

    def __init__(self, name: str, data: Examples, device: str, trust: bool) -> None:
        self.device = choose_device(device)
        self.classifier = saved_classifier(name, data.schema.modality, trust=trust)
        if self.classifier.untrained or len(self.classifier.classes) < 2:
            raise InputError(f"{name} is not a trained classifier of two or more classes, so it cannot be evaluated.")
        self.classes = tuple(self.classifier.classes)

    def logits(self, test: Examples, reading: Reading) -> np.ndarray:
        return self.classifier.logits(test.inputs, self.device, "Scoring")


class _Predictions:
    """Probabilities by class if the table has them, or else a predicted class for each row."""

    def __init__(self, table: Table, data: Examples, *, has_train: bool) -> None:
        self.table, self.column = table, predictions.prediction_column(table)
        columns = predictions.probability_columns(table, data.classes)
        self.ranked = len(columns) > 1
        if not (self.ranked or self.column):
            raise InputError(
                f"{table.name} needs a `prediction` column, or a probability_CLASS column for each class. "
                f"Its columns are {listed(table.columns, 30)}."
            )
        note(
            f"{table.name}: the predictions are read from {listed(columns.values() if self.ranked else [self.column])}."
        )
        self.classes = data.classes
        if not has_train:
            self.classes = tuple(columns) if self.ranked else predictions.predicted_classes(table, data.classes)
        self._inputs_of_row: dict[int, int] = {}

    def logits(self, test: Examples, reading: Reading) -> np.ndarray:
        rows = predictions.match_rows(self.table, test)
        for row, inputs in zip(rows.tolist(), row_identities(test).tolist(), strict=True):
            if self._inputs_of_row.setdefault(row, inputs) != inputs:
                raise InputError(
                    f"{self.table.locate(row)} matches different rows in two test sets. Add the input columns."
                )
        if not self.ranked:
            return np.eye(len(self.classes))[self._predicted(reading)[rows]]
        probabilities = predictions.read_probabilities(self.table, self.classes)
        if self.column:
            chosen = probabilities[np.arange(len(probabilities)), self._predicted(reading)]
            if (odd := np.flatnonzero(chosen < probabilities.max(axis=1))).size:
                raise InputError(
                    f"{self.table.locate(odd[0])}: {self.column!r} is not the most probable class. "
                    "Keep either that column or the probabilities."
                )
        return np.log(probabilities[rows].clip(min=FLOOR))

    def _predicted(self, reading: Reading) -> np.ndarray:
        predicted = match_labels(self.table, str(self.column), self.classes, reading.label_map)
        if predicted.classes != self.classes or (predicted.numbers == UNLABELLED).any():
            raise InputError(f"Every {self.column!r} in {self.table.name} must be one of {listed(self.classes)}.")
        return predicted.numbers
