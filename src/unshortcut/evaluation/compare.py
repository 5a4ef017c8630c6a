"""All the models on one test set, side by side, with the corrections of the baseline that need no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from unshortcut.core import files
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.options import PRIORS
from unshortcut.core.results.audit import ExampleRow, ShortcutResult
from unshortcut.core.results.base import Estimate, from_plain, to_plain
from unshortcut.core.results.models import CurvePoint, RandomPairs, TestResult
from unshortcut.evaluation.scores import Measures, TestSet
from unshortcut.metrics.bootstrap import Bootstrap, estimate, score
from unshortcut.shortcuts.fitting import lead_over_chance
from unshortcut.shortcuts.probabilities import by_blocks
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import TARGETS, Choice, OneOf, Target

STRENGTHS = tuple(step / 10 for step in range(11))
_MOST_RANDOM_PAIRS = 1000
Logits = Mapping[str, Sequence[np.ndarray]]
"""For each model, its logits from each seed."""


@dataclass(frozen=True, kw_only=True)
class Corrections:
    class_shares: tuple[float, ...]
    prior: str
    strength: float = 0.5
    task: str = "one_of"

    @classmethod
    def of(cls, train: Target, prior: str) -> "Corrections":
        if prior != "train" and not isinstance(train, OneOf):
            raise InputError(f"{flag('--prior', prior)} evens out classes, so it needs one class for each row.")
        shares = train.shares if isinstance(train, OneOf) else train.prior
        return cls(class_shares=tuple(shares.tolist()), prior=prior, task=train.name)

    @property
    def plain_model(self) -> str:
        """The model without debiasing that expects the same class shares as the debiased one."""
        return "baseline" if self.prior == "train" else "rebalanced"

    def rebalanced(self, logits: np.ndarray) -> np.ndarray:
        return logits - self._log_shares

    def adjusted(self, logits: np.ndarray, shortcut: np.ndarray, strength: float) -> np.ndarray:
        """`strength` scales only what the shortcut adds to the class shares, so at 0 this is the plain model."""
        plain = logits if self.prior == "train" else self.rebalanced(logits)
        return plain - strength * (TARGETS[self.task].logits_of(shortcut) - self._log_shares)

    def tuned(self, by_seed: Sequence[np.ndarray], shortcut: np.ndarray, valid: Target) -> "Corrections":
        """With the strength that has the highest sum of ordinary and shortcut-neutral accuracy on validation rows."""
        ordinary = None if self.prior == "train" else valid.balancing_weights
        neutral = valid.neutral_weights(shortcut)

        def merit(strength: float) -> float:
            right = [valid.is_right(valid.decisions(self.adjusted(logits, shortcut, strength))) for logits in by_seed]
            return sum(np.average(each, weights=ordinary) + np.average(each, weights=neutral) for each in right)

        return replace(self, strength=max(STRENGTHS, key=merit))

    def save(self, path: Path) -> None:
        files.write_json(path, to_plain(self))

    @classmethod
    def load(cls, path: Path, classes: int) -> "Corrections":
        with files.reading(path):
            found = from_plain(cls, files.read_json(path))
            shares = 1 if TARGETS[found.task] is Choice else classes
            if len(found.class_shares) != shares or found.prior not in PRIORS:
                raise ValueError("its values do not fit the run")
            return found

    @cached_property
    def _log_shares(self) -> np.ndarray:
        return TARGETS[self.task].logits_of(np.clip(self.class_shares, 1e-6, 1))


def compare(
    test: TestSet,
    trained: Logits,
    corrections: Corrections | None,
    shortcut: ShortcutResult | None,
    *,
    ranked: bool = True,
    thresholds: Mapping[str, np.ndarray | float] | None = None,
) -> TestResult:
    """`shortcut` is how the shortcut model did on the training data. `thresholds` are those of each first seed."""
    thresholds = thresholds or {}
    data, logits = test.data, _with_corrections(trained, corrections, test.shortcut)
    plain = corrections.plain_model if corrections and corrections.plain_model in logits else None

    def measures(name: str) -> list[Measures]:
        by_seed = zip_longest(logits[name], logits.get("baseline", ()))
        # A correction of the baseline has the baseline's.
        at_zero = thresholds.get(name, thresholds.get("baseline", 0.5))
        return [test.measure(own, baseline, ranked=ranked, at_zero=at_zero) for own, baseline in by_seed]

    # Only two models' draws are held at a time: with thousands of classes they are large.
    reference = measures(plain) if plain else []
    models = {
        name: test.result(reference, None)
        if name == plain
        else test.result(
            measures(name), reference, corrections.strength if corrections and name == "adjusted" else None
        )
        for name in logits
    }

    flipped, fixed, broke = None, [], []
    if plain and "debiased" in logits:
        before, after = ([test.data.target.decisions(each) for each in logits[name]] for name in (plain, "debiased"))
        same = (replace(data.target, labels=old).is_right(new) for old, new in zip(before, after, strict=True))
        flipped = score([test.bootstrap.mean(~each) for each in same], rows=len(data))
        fixed, broke = _changed_rows(data, {plain: before[0], "debiased": after[0]})

    chance = data.target.chance
    shortcut_accuracy = (
        None if test.hard is None else estimate(test.bootstrap.macro_mean(~test.hard, data.target.strata), len(data))
    )
    merged = {name: np.flatnonzero(data.target.from_model == k) for k, name in enumerate(data.classes)}
    return TestResult(
        rows=len(data),
        rows_skipped=data.rows_skipped,
        majority=data.target.guessing,
        chance=chance,
        hard_rows=None if test.hard is None else int(test.hard.sum()),
        shortcut_balanced_accuracy=shortcut_accuracy,
        challenge=data.is_challenge or _is_challenge(shortcut_accuracy, min(chance, 1 / len(data.classes)), shortcut),
        label_map={
            name: [data.target.model_classes[k] for k in parts] for name, parts in merged.items() if len(parts) > 1
        },
        flipped=flipped,
        models=models,
        curve=_curve(test, logits["baseline"], corrections) if corrections and "adjusted" in logits else [],
        fixed=fixed,
        broke=broke,
        small_groups=test.small_groups,
    )


def random_pairing(data: Examples) -> Examples | None:
    """Each first text with the second text of a row that shares neither. The labels then mean nothing."""
    if len(data.schema.inputs) != 2 or data.schema.target is not OneOf:
        return None
    first, second = data.inputs
    order = np.random.default_rng(0).permutation(len(data))[:_MOST_RANDOM_PAIRS]
    pairs = [
        (a, b) for a, b in zip(order, np.roll(order, 1), strict=True) if first[a] != first[b] and second[a] != second[b]
    ]
    rows = data.take(np.array([a for a, _ in pairs], dtype=int))
    return replace(rows, frame=rows.frame.assign(**{data.schema.inputs[1]: [second[b] for _, b in pairs]})) or None


def compare_random_pairs(trained: Logits, corrections: Corrections, target: Target) -> RandomPairs:
    """`target` has the model's own classes."""
    logits, classes = _with_corrections(trained, corrections, None), target.classes
    rows = len(logits["debiased"][0])
    bootstrap = Bootstrap(np.arange(rows))
    called = {name: [target.members(target.decisions(each)) for each in by_seed] for name, by_seed in logits.items()}
    shares = {name: list(map(bootstrap.column_sums, each)) / bootstrap.rows[:, None] for name, each in called.items()}
    plain = shares.get(corrections.plain_model)
    models: dict = {name: {} for name in shares}
    for name, draws in shares.items():
        for k, label in enumerate(classes):
            against = None if plain is None or draws is plain else list(plain[..., k])
            models[name][label] = score(list(draws[..., k]), against, rows)
    return RandomPairs(rows=rows, models=models)


def _with_corrections(trained: Logits, corrections: Corrections | None, shortcut: np.ndarray | None) -> Logits:
    if corrections is None or "baseline" not in trained:
        return trained
    baseline = trained["baseline"]
    logits = {"baseline": baseline}
    if corrections.task == OneOf.name:
        logits["rebalanced"] = [corrections.rebalanced(each) for each in baseline]
    if shortcut is not None:
        adjusted = partial(corrections.adjusted, strength=corrections.strength)
        logits["adjusted"] = [by_blocks(adjusted, each, shortcut) for each in baseline]
    return {**logits, **trained}


def _is_challenge(here: Estimate | None, chance: float, in_training: ShortcutResult | None) -> bool:
    """Whether the shortcut has lost half of its lead over chance here, and the loss is beyond the interval."""
    if here is None or in_training is None or not in_training.found or in_training.lead <= 0:
        return False
    lead, highest = (lead_over_chance(value, chance) for value in (here.value, here.interval[1]))
    return lead < in_training.lead / 2 and highest < in_training.lead


def _curve(test: TestSet, baseline: Sequence[np.ndarray], corrections: Corrections) -> list[CurvePoint]:
    assert test.shortcut is not None

    def predictions(logits: np.ndarray, shortcut: np.ndarray, strength: float) -> np.ndarray:
        return test.data.target.decisions(corrections.adjusted(logits, shortcut, strength))

    points = []
    for strength in STRENGTHS:
        by_seed = [by_blocks(partial(predictions, strength=strength), each, test.shortcut) for each in baseline]
        correct = np.mean(list(map(test.data.target.is_right, by_seed)), axis=0)
        neutral = np.average(correct, weights=test.neutral_weights)
        points.append(CurvePoint(strength=strength, accuracy=float(correct.mean()), neutral_accuracy=float(neutral)))
    return points


def _changed_rows(data: Examples, predictions: Mapping[str, np.ndarray]) -> list[list[ExampleRow]]:
    """A random few of the rows that went from wrong to right, and from right to wrong."""
    was_right, is_right = map(data.target.is_right, predictions.values())
    rng = np.random.default_rng(0)
    return [
        data.show_some(rng.permutation(np.flatnonzero(changed)), predictions)
        for changed in (is_right & ~was_right, was_right & ~is_right)
    ]
