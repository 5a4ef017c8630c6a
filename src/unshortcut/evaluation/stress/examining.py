"""The test itself: edit some rows, ask, judge, and go on wherever the verdict is still open."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.options import MAX_FLIPS
from unshortcut.core.results.stress import EditResult, Effect
from unshortcut.core.spec import Shortcut
from unshortcut.edits.base import Row, row_key
from unshortcut.evaluation.stress.asking import Again, Asker, Budget
from unshortcut.evaluation.stress.claims import Claim
from unshortcut.evaluation.stress.effects import FAR, Pairs, Unanswered, among_choices, figures, has_answer, top_class
from unshortcut.evaluation.stress.examples import examples_of
from unshortcut.evaluation.stress.judging import Judgement, JudgementOfChange, with_abstentions
from unshortcut.evaluation.stress.sample import Sample
from unshortcut.evaluation.stress.trials import FIRST_ROWS, ROWS_FOR_A_TERM, Affords, GrowingTrial, Pair, Trial
from unshortcut.models.scorers.threshold import Threshold
from unshortcut.tasks.splits import in_turns
from unshortcut.tasks.targets import Choice, ManyOf

OLD = "old"
_ROWS_FOR_A_CLASS, _REPEATS = 12, 32
_SHARE_FOR_THE_SURVEY = 0.15
_MOST_CLASSES_AIMED_AT, _PARTS_AT_A_TIME = 30, 8


@dataclass(frozen=True, kw_only=True)
class Rules:
    """`limits` are for the edits that a spec covers, in place of `limit`."""

    limit: float = MAX_FLIPS
    limits: Mapping[str, float] = field(default_factory=dict)
    allow: Sequence[str] = ()
    threshold: object = None

    def limit_of(self, name: str) -> float:
        """The most exact spec wins."""
        covering = [spec for spec in self.limits if spec == name or Shortcut.parse(spec).covers(name)]
        return self.limits[max(covering, key=len)] if covering else self.limit

    def allows(self, name: str) -> bool:
        return any(spec == name or Shortcut.parse(spec).covers(name) for spec in self.allow)


class Examination:
    """With a model called `old`, the judged model fails only where it is worse than that."""

    def __init__(self, sample: Sample, asker: Asker, budget: Budget, rules: Rules) -> None:
        self.sample, self.asker, self.budget, self.rules = sample, asker, budget, rules
        self._surveyed: list[int] = []
        self._is_noisy = False
        self._unanswered: dict[Trial, dict[str, Unanswered]] = {}

    def run(self, trials: Sequence[Trial], calls: int) -> None:
        """The trials share at most so many calls. What one does not need goes to the others."""
        reserved = self.budget.left - calls
        self._survey(calls)
        model = self.asker.models[self.asker.judged]
        for trial in trials:
            if isinstance(trial, GrowingTrial):
                trial.is_missed = model.misses
                trial.favoured = [self._surveyed[at] for at in in_turns(self._surveyed_answers().argmax(axis=1))]
        unsettled = list(trials)
        while unsettled:
            grown = []
            for done, trial in enumerate(unsettled):
                share = self.budget.share((self.budget.left - reserved) // (len(unsettled) - done))
                if self._grow(trial, self.paying(share), len(trials)):
                    grown.append(trial)
                self._look_for_noise(trial)
            unsettled = grown

    def results(self, trials: Sequence[Trial]) -> list[EditResult]:
        """Of the words that a search chose, only those that are confirmed."""
        results = [self._result(trial, len(trials)) for trial in trials]
        kept = [each for each in results if each.origin != "search" or any(e.found for e in each.models.values())]
        return in_order(kept)

    def ask_ahead(self, trials: Sequence[Trial]) -> None:
        """Many small trials fill a model's batches only together."""
        affords = self.budget.share(self.budget.left)
        if rows := [pair.row for trial in trials for pair in trial.pairs if affords([pair.row])]:
            self.asker.ask(rows)

    def pairs(self, trial: Trial, *, with_controls: bool = True) -> dict[str, Pairs]:
        """For each model. A trial with no rows has none."""
        affords, is_controlled = self.budget.share(self.budget.left), with_controls and trial.expects == "same"
        edited = [pair for pair in trial.pairs if affords(self._rows_of(pair, is_controlled))]
        if not any(pair.drawn == "random" for pair in edited):
            return {}
        controls = [self._control(pair) if is_controlled else pair.control for pair in edited]
        sources = [self.sample.rows[pair.source] for pair in edited]
        answers = self.asker.ask(sources, [pair.row for pair in edited], list(filter(None, controls)))
        is_silent = {name: [~has_answer(each) if len(each) else None for each in own] for name, own in answers.items()}
        self._unanswered[trial] = {name: Unanswered(*own) for name, own in is_silent.items()}  # type: ignore[arg-type]
        is_whole = ~np.any([each for own in is_silent.values() for each in own if each is not None], axis=0)
        edited, sources = list(compress(edited, is_whole)), list(compress(sources, is_whole))
        if not any(pair.drawn == "random" for pair in edited):
            return {}
        found = {}
        for name, (before, after, of_controls) in answers.items():
            model, control = self.asker.models[name], of_controls[is_whole] if len(of_controls) else None
            pairs = Pairs(model.classes, before[is_whole], after[is_whole], control, edited, self.called_by(name))
            if trial.starts_from_controls:
                assert control is not None
                pairs = replace(pairs, before=control, control=None, has_one_right_answer=True)
            if model.target is Choice:
                pairs = among_choices(pairs, sources, may_harm=trial.may_harm)
            found[name] = replace(pairs, by_label=model.target is ManyOf)
        return found

    def called_by(self, name: str) -> Callable[[np.ndarray], np.ndarray]:
        """From a model's probabilities to the classes that it calls."""
        model, threshold = self.asker.models[name], self._thresholds.get(name)
        if model.target is ManyOf:
            over = np.full(len(model.classes), model.thresholds)
            if threshold:
                over[threshold.label] = np.nextafter(threshold.probability, -1)
            return lambda probabilities: probabilities > over
        if threshold:
            return lambda probabilities: top_class(threshold.applied(probabilities))
        return top_class

    @cached_property
    def _thresholds(self) -> dict[str, Threshold]:
        if self.rules.threshold is None:
            return {}
        models = self.asker.models
        if any(model.target is Choice or not model.ranks for model in models.values()):
            raise InputError(f"{flag('--threshold')} needs a model that gives the probabilities of classes.")
        return {name: Threshold.parse(self.rules.threshold, model.classes) for name, model in models.items()}

    def _survey(self, calls: int) -> None:
        """Ask about unedited rows until each class has a few, so that a rare one can be judged too."""
        sample, affords = self.sample, self.budget.share(max(int(_SHARE_FOR_THE_SURVEY * calls), 1))
        waiting, step = sample.by_label_in_turns, FIRST_ROWS
        while some := [at for at in waiting[:step] if affords([sample.rows[at]])]:
            self._surveyed += some
            waiting = waiting[step:]
            rows = self._surveyed_answers().sum(axis=0)
            is_enough = (
                rows.min() >= _ROWS_FOR_A_CLASS or len(self._surveyed) >= 2 * _ROWS_FOR_A_CLASS * len(rows) > 100
            )
            if self._varies(self.asker.judged) and (is_enough or sample.schema.layout.choices):
                break
        if self._surveyed:
            # A wrong label or threshold is named now, and not after all the calls.
            self._right  # noqa: B018
            self._repeat([sample.rows[at] for at in self._surveyed[: min(_REPEATS, calls // 50)]])

    def _surveyed_answers(self, name: str | None = None) -> np.ndarray:
        name = name or self.asker.judged
        if not self._surveyed:
            return np.zeros((0, 1), dtype=bool)
        (probabilities,) = self.asker.ask([self.sample.rows[at] for at in self._surveyed])[name]
        return self.called_by(name)(probabilities)

    def _varies(self, name: str) -> bool:
        answers = self._surveyed_answers(name)
        if self.asker.models[name].target is not ManyOf:
            answers = answers[answers.any(axis=1)]
        return len(np.unique(answers, axis=0)) > 1

    def _look_for_noise(self, trial: Trial) -> None:
        """Rare noise shows best where answers have changed."""
        if self._is_noisy or trial.expects == "change" or not (by_model := self.pairs(trial)):
            return
        pairs = by_model[self.asker.judged]
        if pairs.control is None:
            moved = pairs.sources[pairs.moves(pairs.after).any(axis=1)]
            self._repeat([self.sample.rows[at] for at in moved[: _REPEATS // 2]])

    def _repeat(self, rows: Sequence[Row]) -> None:
        affords = self.budget.share(self.budget.left)
        if rows := [row for row in rows if affords([Again(row)])]:
            for name, (first, second) in self.asker.ask(rows, list(map(Again, rows))).items():
                called, gap = self.called_by(name), abs(first - second).max(axis=1)
                is_other = (called(first) != called(second)).any(axis=1) & (gap > 1e-4)
                self._is_noisy |= bool((is_other | (gap > FAR)).any())

    def _control(self, pair: Pair) -> Row | None:
        """A model's own noise is the least control of every edit."""
        source = self.sample.rows[pair.source]
        changes_nothing = pair.control is None or row_key(pair.control) == row_key(source)
        return Again(source) if self._is_noisy and changes_nothing else pair.control

    def paying(self, affords: Callable[[Sequence[Row]], bool]) -> Affords:
        return lambda pair: affords(self._rows_of(pair))

    def _rows_of(self, pair: Pair, is_controlled: bool = True) -> list[Row]:
        control = self._control(pair) if is_controlled else pair.control
        return [self.sample.rows[pair.source], pair.row, *filter(None, [control])]

    def _grow(self, trial: Trial, affords: Affords, tests: int) -> int:
        """More rows for the open claims, the likeliest to fail first. Returns the number of new pairs."""
        judgement = self._judgements(trial, tests).get(self.asker.judged)
        if judgement is None and trial in self._unanswered:
            return 0
        if judgement is None:
            added = trial.add_random(FIRST_ROWS, affords)
            return added + self._aim_at_rare_parts(trial, affords) if added and trial.expects == "same" else added
        if judgement.fails or self.rules.allows(trial.name):
            return 0
        parts = judgement.claims[1:] if trial.expects == "same" else []
        unsettled = [claim for claim in parts if claim.is_open]
        added, wants_more = 0, judgement.wants_random_rows
        for claim in sorted(unsettled, key=lambda claim: claim.p_value)[:_PARTS_AT_A_TIME]:
            aimed = self._aim_at(claim, trial, affords)
            added, wants_more = (
                added + aimed,
                wants_more or (not aimed and (claim.rate > claim.ceiling or claim.wipes_out)),
            )
        if wants_more:
            added += trial.add_random(min(int(judgement.pairs.is_random.sum()), 2 * FIRST_ROWS), affords)
        return added

    def _aim_at_rare_parts(self, trial: Trial, affords: Affords) -> int:
        added, is_random = 0, {pair.source for pair in trial.pairs}
        for positions in list(self._rows_by_answer.values())[:_MOST_CLASSES_AIMED_AT]:
            added += trial.add_from(positions, max(_ROWS_FOR_A_CLASS - len(is_random & set(positions)), 0), affords)
        # In turns, so that a small budget reaches every term.
        rows = pd.Series([pair.value for pair in trial.pairs]).value_counts()
        for turn in range(ROWS_FOR_A_TERM):
            added += sum(trial.add_with_term(term, 1, affords) for term in trial.terms if rows.get(term, 0) <= turn)
        return added

    def _aim_at(self, claim: Claim, trial: Trial, affords: Affords) -> int:
        if claim.kind == "class":
            return trial.add_from(self._rows_by_answer.get(claim.name, ()), claim.rows, affords)
        return trial.add_with_term(claim.name, claim.rows, affords) if claim.name in trial.terms else 0

    @cached_property
    def _rows_by_answer(self) -> dict[str, list[int]]:
        """Of the surveyed rows, the rarest answer first. A choice's place is no class."""
        model, answers = self.asker.models[self.asker.judged], self._surveyed_answers()
        if model.target is Choice or not self._surveyed:
            return {}
        rows = {
            model.classes[k]: np.array(self._surveyed)[has].tolist() for k, has in enumerate(answers.T) if has.any()
        }
        return dict(sorted(rows.items(), key=lambda item: len(item[1])))

    def _judgements(self, trial: Trial, tests: int) -> dict[str, Judgement]:
        kind = Judgement if trial.expects == "same" else JudgementOfChange
        found: dict[str, Judgement] = {}
        for name, pairs in self.pairs(trial).items():
            varies = self._varies(name)
            found[name] = kind(pairs, self.rules.limit_of(trial.name), tests, varies, found.get(OLD))
        return found

    @cached_property
    def _right(self) -> dict[str, pd.DataFrame | None]:
        return {name: self.sample.right_answers(model) for name, model in self.asker.models.items()}

    def _asked_in_vain(self, trial: Trial) -> Sequence[Pair]:
        return trial.pairs if trial in self._unanswered else ()

    def _result(self, trial: Trial, tests: int) -> EditResult:
        effects = dict.fromkeys(self.asker.models, Effect(found=None, not_shown="few_rows"))
        asked: Sequence[Pair] = ()
        for name, judgement in self._judgements(trial, tests).items():
            pairs, known, asked = judgement.pairs, self._right[name], judgement.pairs.edited
            right = None
            if known is not None and not trial.starts_from_controls:
                right = known.reindex(columns=pairs.classes, fill_value=False).to_numpy()[pairs.sources]
            examples = examples_of(trial, pairs, judgement.telling(), self.sample, self.asker.models[name].ranks)
            effects[name] = Effect(**figures(pairs, right) | judgement.fields(), examples=examples)
        for name, unanswered in self._unanswered.get(trial, {}).items():
            old = None if name == OLD else self._unanswered[trial].get(OLD)
            limit = self.rules.limit_of(trial.name) if trial.expects == "same" else None
            effects[name] = with_abstentions(effects[name], unanswered, old, limit, tests)
        for name, effect in effects.items():
            if trial.hidden > len(asked) and effect.not_shown == "few_rows":
                effects[name] = replace(effect, not_shown="truncated")
            elif self.sample.is_memorised and effect.passes:
                effects[name] = replace(effect, found=None, not_shown="training_rows")
        return EditResult(
            name=trial.name,
            expects=trial.expects,
            origin=trial.origin,
            checked=trial.checked,
            allowed=self.rules.allows(trial.name),
            limit=self.rules.limit_of(trial.name) if trial.expects == "same" else None,
            rows=len({pair.source for pair in asked or self._asked_in_vain(trial)}),
            pairs=len(asked or self._asked_in_vain(trial)),
            models=effects,
        )


def in_order(edits: Sequence[EditResult]) -> list[EditResult]:
    """Failures first."""
    return sorted(edits, key=_rank, reverse=True)


def _rank(edit: EditResult) -> tuple[bool, bool, bool, float]:
    """An answer that is kept counts from the half that may be, so the two kinds of edit share a scale."""
    sizes = [
        2 * each.kept.value - 1 if each.kept else each.excess.value if each.excess else -2
        for each in edit.models.values()
    ]
    stops_a_check = edit.checked and not edit.allowed and bool(edit.effect.found or edit.effect.unclear)
    return stops_a_check, any(each.found for each in edit.models.values()), edit.effect.found is not None, max(sizes)
