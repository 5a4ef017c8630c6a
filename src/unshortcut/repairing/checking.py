"""A cure beside the original, on some rows: under the edits, on unedited rows, and against the shortcut."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from unshortcut.core.results.base import Estimate
from unshortcut.core.results.repair import Change, Cost
from unshortcut.core.results.stress import EditResult
from unshortcut.core.spec import Shortcut
from unshortcut.evaluation.stress.asking import Asker, Budget
from unshortcut.evaluation.stress.effects import Pairs, has_answer
from unshortcut.evaluation.stress.examining import OLD, Examination, Rules
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import GrowingTrial, choose_trials
from unshortcut.metrics.bootstrap import Bootstrap, estimate, interval
from unshortcut.models.scorers.base import Model
from unshortcut.repairing.hiding import REMOVALS
from unshortcut.repairing.wrapper import Leaning
from unshortcut.tasks.targets import Choice, ManyOf, OneOf

# Of a stress test's usual calls.
SHARE_FOR_AN_EDIT, SHARE_FOR_THE_OTHERS = 0.15, 0.2
_ROWS_FOR_THE_COST, _EXAMPLES = 1000, 8


def examined(
    models: Mapping[str, Model],
    sample: Sample,
    trials: Sequence[GrowingTrial],
    rules: Rules,
    share: float,
    advance: Callable[[int], None],
) -> Examination:
    modality = sample.schema.modality
    test = Examination(
        sample, Asker(models, modality.rows_in_a_call, advance), Budget(int(share * modality.usual_calls)), rules
    )
    test.run(trials, test.budget.calls)
    return test


@dataclass(frozen=True)
class Comparison:
    original: Model
    repaired: Model
    sample: Sample
    edits: Sequence[Shortcut]
    rules: Rules
    seed: int
    advance: Callable[[int], None]

    @cached_property
    def under_edits(self) -> list[EditResult]:
        return self._test.results(self._trials)

    @cached_property
    def under_other_edits(self) -> list[EditResult]:
        named = {trial.name for trial in self._trials}
        trials = [
            trial for trial in choose_trials((), self.sample, self.seed) if trial.name not in named and trial.checked
        ]
        models = {OLD: self.original, "repaired": self.repaired}
        return examined(models, self.sample, trials, self.rules, SHARE_FOR_THE_OTHERS, self.advance).results(trials)

    def correlation(self, leaning: Leaning | None) -> dict[str, float]:
        if leaning is None:
            return {}
        inputs = self.sample.pool.iloc[self._rows]
        return {
            name: leaning.correlation(inputs[has_answer(own)], own[has_answer(own)])
            for name, own in self._answers.items()
        }

    @cached_property
    def cost(self) -> Cost:
        before, after = (self._shares(name) for name in self._answers)
        is_changed, is_steady = (abs(before - after) > 1e-9).any(axis=1), self._is_steady
        bootstrap = Bootstrap(np.arange(len(before)))
        changed = (
            estimate(bootstrap.mean(is_changed, is_steady), int(is_steady.sum()))
            if is_steady.any()
            else Estimate(0, (0, 1))
        )
        loss, accuracy = changed, {}
        if right := self._rightness():
            bootstrap = Bootstrap(np.arange(len(right["baseline"])))
            accuracy = {name: estimate(bootstrap.mean(own), len(own)) for name, own in right.items()}
            draws = bootstrap.mean(right["baseline"] - right["repaired"])
            loss = Estimate(float(draws[0]), interval(draws, len(right["baseline"]), least=-1))
        examples = [
            Change(
                row=int(self.sample.positions[self._rows[at]]),
                inputs={
                    name: text[:600]
                    for name, text in self.sample.schema.modality.shown(self.sample.rows[self._rows[at]]).items()
                },
                before=self._spelled(before[at]),
                after=self._spelled(after[at]),
            )
            for at in np.flatnonzero(is_changed)[:_EXAMPLES]
        ]
        ties = 0 if self.original.target is ManyOf else float(((after > 0).sum(axis=1) > 1).mean())
        return Cost(rows=len(before), changed=changed, loss=loss, accuracy=accuracy, ties=ties, examples=examples)

    def with_threshold(self) -> dict[str, float]:
        """The free fix: the original, made to call as many rows the second class as the repaired model does."""
        original = self.original
        if not (original.target is OneOf and original.ranks and len(original.classes) == 2):
            return {}
        threshold = np.nanquantile(self._answers["baseline"][:, 1], 1 - self._shares("repaired")[:, 1].mean())
        return {
            name: float(((own.before[:, 1] > threshold) != (own.after[:, 1] > threshold))[own.is_random].mean())
            for name, by_model in self._pairs.items()
            if (own := by_model.get("baseline"))
        }

    def on_terms(self, terms: frozenset[str]) -> dict[str, dict[str, float]]:
        found = {}
        for name, by_model in self._pairs.items():
            has = np.array([bool({pair.value, pair.replaced} & terms) for pair in by_model["baseline"].edited])
            if has.any():
                found[name] = {model: float(own.flips(own.after)[has].mean()) for model, own in by_model.items()}
        return found

    @cached_property
    def _trials(self) -> list[GrowingTrial]:
        return choose_trials(self.edits, self.sample, self.seed) if self.edits else []

    @cached_property
    def _test(self) -> Examination:
        models, share = (
            {"baseline": self.original, "repaired": self.repaired},
            SHARE_FOR_AN_EDIT * max(len(self.edits), 1),
        )
        return examined(models, self.sample, self._trials, self.rules, share, self.advance)

    @cached_property
    def _pairs(self) -> dict[str, dict[str, Pairs]]:
        return {
            trial.name: pairs
            for trial in self._trials
            if trial.expects == "same" and (pairs := self._test.pairs(trial))
        }

    @property
    def _rows(self) -> list[int]:
        return self.sample.distinct[:_ROWS_FOR_THE_COST]

    @cached_property
    def _answers(self) -> dict[str, np.ndarray]:
        return {name: own for name, (own,) in self._test.asker.ask([self.sample.rows[at] for at in self._rows]).items()}

    def _shares(self, name: str, probabilities: np.ndarray | None = None) -> np.ndarray:
        """1 for the class that a row is given, and a half each for two that tie."""
        own = self._answers[name] if probabilities is None else probabilities
        if self.original.target is ManyOf or self.rules.threshold is not None:
            return self._test.called_by(name)(own).astype(float)
        is_top = own > own.max(axis=1, keepdims=True) - 1e-9
        return is_top / is_top.sum(axis=1, keepdims=True).clip(min=1)

    def _spelled(self, shares: np.ndarray) -> str:
        joint = ", " if self.original.target is ManyOf else " or "
        return joint.join(name for name, share in zip(self.original.classes, shares, strict=True) if share) or "(none)"

    @property
    def _is_steady(self) -> np.ndarray:
        """Where the original gave two answers, a repair has to change one of them."""
        rng, before, is_steady = (
            np.random.default_rng(self.seed),
            self._shares("baseline"),
            np.ones(len(self._rows), dtype=bool),
        )
        rows = [self.sample.rows[at] for at in self._rows]
        is_changed = (before != self._shares("repaired")).any(axis=1)
        for trial in self._trials:
            if trial.expects == "change" or trial.edit.spec.kind in REMOVALS:
                continue
            copies = {
                at: rows[at] | each.changed
                for at in np.flatnonzero(is_changed)
                if (each := next(trial.edit.differing(rows[at], rng), None))
            }
            if copies:
                after = self._shares(
                    "baseline",
                    self.original.probabilities(pd.DataFrame(list(copies.values()), dtype=object)).to_numpy(),
                )
                for (at, copy), now in zip(copies.items(), after, strict=True):
                    is_steady[at] &= self._picked(rows[at], before[at], trial) == self._picked(copy, now, trial)
        return is_steady

    def _picked(self, row: dict, shares: np.ndarray, trial: GrowingTrial) -> list:
        """Choices that were moved are known by their texts."""
        if self.original.target is Choice and trial.edit.spec.kind == "order":
            return sorted(text for text, share in zip(list(row.values())[-1], shares, strict=True) if share)
        return shares.tolist()

    def _rightness(self) -> dict[str, np.ndarray]:
        labels = self.sample.labels_for(self.original)
        if labels is None or not (is_labelled := np.isin(self._rows, labels[1])).any():
            return {}
        target = labels[0].take(np.searchsorted(labels[1], np.array(self._rows)[is_labelled]))
        if isinstance(target, ManyOf):
            return {name: target.is_right(self._shares(name)[is_labelled]).astype(float) for name in self._answers}
        is_right = target.labels[:, None] == target.from_model
        return {name: (self._shares(name)[is_labelled] * is_right).sum(axis=1) for name in self._answers}
