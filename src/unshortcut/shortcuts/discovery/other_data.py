"""Whether a cue's link to the label holds in other rows: a test file, one source, one period."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from unshortcut.core.results.audit import Cue, Elsewhere, Standing, Term
from unshortcut.core.results.models import SMALLEST_GROUP
from unshortcut.shortcuts.fitting import Probed
from unshortcut.shortcuts.kinds.metadata import Column
from unshortcut.shortcuts.probabilities import are_many, in_full
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.targets import Choice, OneOf, Target

# In standard errors. An audit judges dozens of cues, and a break is an accusation.
_CLEARLY_WEAKER, _CLEARLY_THERE = 2.6, 2
# Within one value of a column that nearly is the label, every cue looks weak.
_MOST_LEAD_OF_A_SOURCE = 0.5
CueOrTerm = TypeVar("CueOrTerm", Cue, Term)


class Effect(NamedTuple):
    value: float
    variance: float

    @classmethod
    def of_cue(cls, has: np.ndarray, in_class: np.ndarray) -> "Effect":
        """The log odds ratio, which a change in the class shares leaves as it is."""
        cells = np.bincount(2 * has + in_class, minlength=4)
        if not (has.any() and in_class.any()) or has.all() or in_class.all():
            return cls(0, np.inf)
        return cls(float(np.log(cells + 0.5) @ [1, -1, -1, 1]), float((1 / (cells + 0.5)).sum()))

    @classmethod
    def of_model(cls, probabilities: np.ndarray, target: Target) -> "Effect":
        """How much more it favours a row's own label than a blind guess of that, in logits."""
        logits, surprise = target.logits_of(probabilities), target.members(target.labels).toarray() - target.blind
        # Places mean nothing from one row to the next, so they have no usual logit.
        by_row = (surprise * (logits if isinstance(target, Choice) else logits - logits.mean(axis=0))).sum(axis=1)
        return cls(float(by_row.mean()), float(by_row.var() / len(by_row)) if by_row.any() else np.inf)

    def standing(self, there: "Effect") -> Standing:
        """It breaks where it has clearly lost half of its strength."""
        if self.value / 2 - there.value > _CLEARLY_WEAKER * np.sqrt(there.variance + self.variance / 4):
            return "breaks"
        is_there = there.value > max(_CLEARLY_THERE * np.sqrt(there.variance), self.value / 2)
        return "holds" if is_there else "unclear"


def in_test(has: np.ndarray, label: int, data: Examples, has_there: np.ndarray, test: Examples) -> Elsewhere:
    """`has` marks the rows of the data that have the cue, and `has_there` those of the test file."""
    there = test.target.from_model[label]
    in_class = test.target.has(test.target.labels, there)
    here = Effect.of_cue(has, data.target.members(data.target.labels) @ (test.target.from_model == there) > 0)
    return Elsewhere(
        standing=here.standing(Effect.of_cue(has_there, in_class)),
        rows=int(has_there.sum()),
        share=float(in_class[has_there].mean()) if has_there.any() else None,
        base=float(in_class.mean()),
    )


def among_choices(has: np.ndarray, label: str, data: Examples, has_there: np.ndarray, test: Examples) -> Elsewhere:
    """The same for a cue of `right` or `wrong` choices, in the rows where only some have it. `has` marks choices."""

    def marks(has: np.ndarray, target: Target) -> tuple[Effect, np.ndarray, np.ndarray]:
        favoured = np.zeros(target.blind.shape, dtype=bool)
        favoured[target.blind > 0] = has if label == "right" else ~has
        chance = (favoured * target.blind).sum(axis=1)
        differs = (chance > 0) & (chance < 1 - 1e-9)
        hits, chance = target.likelihood(favoured)[differs], chance[differs]
        if not differs.any():
            return Effect(0, np.inf), hits, chance
        return Effect((hits - chance).mean(), (chance * (1 - chance)).mean() / len(hits)), hits, chance

    here, (there, hits, chance) = marks(has, data.target)[0], marks(has_there, test.target)
    share, base = (float(hits.mean()), float(chance.mean())) if len(hits) else (None, test.target.guessing)
    return Elsewhere(standing=here.standing(there), rows=len(hits), share=share, base=base)


def breaks_within(part: np.ndarray, has: np.ndarray, in_class: np.ndarray) -> bool:
    """Whether a cue that holds in the other rows breaks in this part of the data."""
    if min(np.bincount(in_class[part], minlength=2)) < SMALLEST_GROUP:
        return False
    others = Effect.of_cue(has[~part], in_class[~part])
    return others.value > 0 and others.standing(Effect.of_cue(has[part], in_class[part])) == "breaks"


def parts_of(data: Examples, probed: Sequence[Probed]) -> Iterator[tuple[str, np.ndarray]]:
    """The sources and periods that the metadata columns name."""
    for each in probed:
        if isinstance(each.model, Column) and each.result.lead < _MOST_LEAD_OF_A_SOURCE:
            parts = pd.Series(each.model.parts(data), dtype=object)
            yield from ((name, (parts == name).to_numpy()) for name in parts.dropna().unique())


def with_tests(probed: Probed, data: Examples, tests: Mapping[str, Examples]) -> Probed:
    """A finding with its standing in each test file, and that of its cues and terms."""
    model, result = probed.model, probed.result
    if not (tests and (result.found or result.is_task or result.terms)):
        return probed
    wanted = [*(cue.cue for cue in result.cues), *(term.term for term in result.terms)]
    here, there = model.rows_with(wanted, data), {name: model.rows_with(wanted, test) for name, test in tests.items()}

    def tested(shown: CueOrTerm, name: str) -> CueOrTerm:
        both = {test: rows[name] for test, rows in there.items() if name in rows and name in here}
        if not both:
            return shown
        if isinstance(data.target, Choice):
            judge = partial(among_choices, here[name], shown.label, data)
        else:
            judge = partial(in_test, here[name], data.classes.index(shown.label), data)
        return replace(shown, tests={test: judge(has, tests[test]) for test, has in both.items()})

    standings: dict[str, Standing] = {}
    for name, test in tests.items() if result.found and not are_many(len(data.classes)) else ():
        predicted = model.predict(test)
        if predicted is not None:
            as_there = data.target
            if isinstance(as_there, OneOf):
                as_there = replace(test.target, labels=test.target.from_model[data.target.labels])
            trained = Effect.of_model(as_there.merged(in_full(probed.raw)), as_there)
            standings[name] = trained.standing(_scaled(probed, data, test, in_full(predicted)))
    cues, terms = [tested(cue, cue.cue) for cue in result.cues], [tested(term, term.term) for term in result.terms]
    return probed.with_result(tests=standings, cues=cues, terms=terms)


def _scaled(probed: Probed, data: Examples, test: Examples, predicted: np.ndarray) -> Effect:
    """A word list that is merely rarer in the test file has not broken, so its effect is scaled to as many rows."""
    here, there = (len(probed.model.judged_rows(each)) / len(each) for each in (data, test))
    if there * len(test) < SMALLEST_GROUP / 2:
        return Effect(0, np.inf)
    effect = Effect.of_model(test.target.merged(predicted), test.target)
    return Effect(effect.value * here / there, effect.variance * (here / there) ** 2)
