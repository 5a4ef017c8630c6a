"""From an edit's answers to its verdict: it passes, it fails, or the test could not show either.

Harm is judged on all rows, on the rows of each answer, and on those of each term. A rare class that is wiped out, or a
group that is always flagged, would vanish in the mean.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST, MOST_UNANSWERED, Effect, NotShown, Part
from unshortcut.evaluation.stress.claims import FALSE_ALARMS, Claim, Kind
from unshortcut.evaluation.stress.effects import Pairs, Unanswered

# A class or a term has more rows near the boundary than the whole, and may have this many times its limit.
_TIMES_THE_LIMIT, _MOST_LIMIT_OF_A_PART = 5, 0.5
# An edit that should change the answer is found if, for every class, more than this share of the answers stay.
_MOST_KEPT = 0.5
_FEWEST_ROWS_OF_A_CLASS = 10
# Of the answers that would change if each were drawn afresh.
_AS_IF_RANDOM = 2 / 3
_MOST_PARTS = 20


@dataclass(frozen=True, eq=False)
class Judgement:
    """For an edit after which the answer should stay. With an `old` model, harm that it shares does not count.

    `tests` is how many edits share the chance of a false alarm. A model that `varies` has given two different answers.
    """

    pairs: Pairs
    limit: float
    tests: int
    varies: bool
    old: "Judgement | None" = None

    @cached_property
    def claims(self) -> list[Claim]:
        """The first is about all the random rows."""
        level = FALSE_ALARMS / self.tests / 3
        limit = max(min(_TIMES_THE_LIMIT * self.limit, _MOST_LIMIT_OF_A_PART), self.limit)
        claims = [self._claim("all", "", np.flatnonzero(self.pairs.is_random), self.limit, level)]
        for kind, parts in self._parts.items():
            claims += [self._claim(kind, name, rows, limit, level / len(parts)) for name, rows in parts.items()]
        return claims

    @property
    def fails(self) -> bool:
        return any(claim.fails for claim in self.claims)

    @property
    def wants_random_rows(self) -> bool:
        return not (self.claims[0].holds_easily or self._is_random)

    def fields(self) -> dict[str, Any]:
        """Those of an `Effect` that give the verdict."""
        whole = self.claims[0]
        doubted = [claim for claim in self.claims if claim.is_suspicious or (claim is whole and claim.is_over)]
        doubted.sort(key=lambda claim: (not claim.fails, claim is not whole, claim.p_value / claim.level))
        shown = {"p_value": whole.p_value, "parts": list(map(_as_part, doubted[:_MOST_PARTS]))}
        if self.fails:
            return {"found": True, **shown}
        cause = self._why_it_could_not_fail()
        # Among hundreds of terms, one or two look suspicious by chance. A class is one of few.
        is_suspicious = any(claim.p_value < FALSE_ALARMS / (10 if claim.kind == "term" else 1) for claim in doubted)
        if (is_suspicious and cause != "random") or (whole.is_over and not cause):
            return {"found": False, "unclear": True, **shown}
        if cause or not whole.holds:
            return {"found": None, "not_shown": cause or "few_rows"}
        return {"found": False, **shown}

    def telling(self) -> np.ndarray:
        """For each pair, whether it goes against what the edit expects. Where one part fails, they are of that part."""
        harm = self._harm.sum(axis=1) > 0
        worst = min(self.claims, key=lambda claim: (not claim.fails, claim.kind != "all", claim.p_value / claim.level))
        if worst.kind == "all":
            return harm
        rows = self._parts[worst.kind][worst.name]
        return harm & np.isin(np.arange(len(harm)), rows)

    def _why_it_could_not_fail(self) -> NotShown | None:
        if self.claims[0].rows < FEWEST_ROWS_TO_TEST:
            return "few_rows"
        if not (self.varies or self._edit_moves.any()):
            return "one_answer"
        return "random" if self._is_random else None

    @property
    def _is_random(self) -> bool:
        pairs = self.pairs
        if pairs.control is None or pairs.is_random.sum() < FEWEST_ROWS_TO_TEST:
            return False
        shares = np.unique(pairs.answers[pairs.is_random], axis=0, return_counts=True)[1] / pairs.is_random.sum()
        changed = replace(pairs, only_gains=False).flips(pairs.control)[pairs.is_random]
        return changed.sum() >= _FEWEST_ROWS_OF_A_CLASS and changed.mean() > _AS_IF_RANDOM * (1 - shares @ shares)

    @cached_property
    def _edit_moves(self) -> np.ndarray:
        return self.pairs.moves(self.pairs.after)

    @cached_property
    def _control_moves(self) -> np.ndarray | None:
        return None if self.pairs.control is None else self.pairs.moves(self.pairs.control)

    @cached_property
    def _harm(self) -> np.ndarray:
        if self._control_moves is None:
            return self._edit_moves
        return self._edit_moves & ~self._control_moves.any(axis=1, keepdims=True)

    def _claim(self, kind: Kind, name: str, rows: np.ndarray, limit: float, level: float) -> Claim:
        # With several labels, a label's own rows are judged by that label.
        labels = [self.pairs.classes.index(name)] if kind == "class" and self.pairs.by_label else slice(None)
        if self.old:
            return Claim(kind, name, self._harm[rows].any(axis=1), self.old._harm[rows].any(axis=1), limit, level)
        control = None if self._control_moves is None else self._control_moves[rows][:, labels].any(axis=1)
        return Claim(kind, name, self._edit_moves[rows][:, labels].any(axis=1), control, limit, level)

    @cached_property
    def _parts(self) -> dict[Kind, dict[str, np.ndarray]]:
        return {"class": dict(self._classes()), "term": self._terms()}

    def _classes(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each answer's rows, once each. Rows that were given a term would weigh the terms and not the class."""
        pairs = self.pairs
        is_own = np.array([pair.drawn != "term" for pair in pairs.edited])
        for k, name in enumerate(pairs.classes):
            has = pairs.answers[:, k] & is_own
            if self.old and name in self.old.pairs.classes:
                # Where only the new model gives this answer it is near its boundary, and the old one is not.
                has &= self.old.pairs.answers[:, self.old.pairs.classes.index(name)]
            if has.any():
                yield name, np.flatnonzero(has)

    def _terms(self) -> dict[str, np.ndarray]:
        """The pairs in which each came or went, with one for each source."""
        by_source: dict[str, dict[int, int]] = defaultdict(dict)
        for at, pair in enumerate(self.pairs.edited):
            by_source[pair.value].setdefault(pair.source, at)
            if pair.drawn != "term":
                by_source[pair.replaced].setdefault(pair.source, at)
        terms = {term: np.array(list(places.values())) for term, places in by_source.items() if term}
        return terms if len(terms) > 1 else {}


class JudgementOfChange(Judgement):
    """Not all answers should change: "unrelated" is still right for a mismatched pair. But one class's should.

    Rare classes are taken together, and have no name. If nearly all answers are one class, nothing can be said.
    """

    @cached_property
    def claims(self) -> list[Claim]:
        """The first is about the class that changes most."""
        kept, level = ~self.pairs.flips(self.pairs.after), FALSE_ALARMS / self.tests
        claims = [Claim("class", name, kept[rows], None, _MOST_KEPT, level) for name, rows in self._answers.items()]
        return sorted(claims, key=lambda claim: claim.rate)

    @property
    def fails(self) -> bool:
        is_old_no_better = self.old is not None and self.old.fails
        return bool(self.claims) and all(claim.fails for claim in self.claims) and not is_old_no_better

    @property
    def wants_random_rows(self) -> bool:
        return not self._changes

    def fields(self) -> dict[str, Any]:
        if len(self.pairs.edited) < FEWEST_ROWS_TO_TEST:
            return {"found": None, "not_shown": "few_rows"}
        if not self.claims:
            return {"found": None, "not_shown": "one_answer"}
        most = self.claims[0]
        kept = self.pairs.share(~self.pairs.flips(self.pairs.after), self._answers[most.name])
        shown = {"kept": kept, "kept_class": most.name or None, "p_value": most.p_value, "excess": None}
        if self.fails or self._changes:
            return {"found": self.fails, **shown}
        return {"found": False, "unclear": True, **shown} if most.is_over else {"found": None, "not_shown": "few_rows"}

    def telling(self) -> np.ndarray:
        kept = ~self.pairs.flips(self.pairs.after)
        return kept & self._answers[self.claims[0].name] if self.claims else kept

    @property
    def _changes(self) -> bool:
        return any(claim.holds for claim in self.claims) or (self.old is not None and self.old.fails)

    @cached_property
    def _answers(self) -> dict[str, np.ndarray]:
        pairs = self.pairs
        rows = pairs.answers.sum(axis=0)
        if pairs.has_one_right_answer:
            return {pairs.classes[rows.argmax()]: pairs.answers[:, rows.argmax()]}
        is_common = rows >= _FEWEST_ROWS_OF_A_CLASS
        answers = {pairs.classes[k]: pairs.answers[:, k] for k in np.flatnonzero(is_common)}
        others = pairs.answers[:, is_common].sum(axis=1) == 0
        if others.sum() >= _FEWEST_ROWS_OF_A_CLASS:
            return answers | {"": others}
        return answers if len(answers) > 1 else {}


def with_abstentions(
    effect: Effect, own: Unanswered, old: Unanswered | None, limit: float | None, tests: int
) -> Effect:
    """Giving no answer after a harmless edit is harm. And where many rows have none, the rest show no pass."""
    if not (own.before.any() or own.after.any()):
        return effect
    effect = replace(effect, unanswered=(float(own.before.mean()), float(own.after.mean())))
    if limit is not None:
        beside = own.before if own.control is None else own.control
        harmed, control = (own.after & ~beside, old.after & ~old.before) if old else (own.after, beside)
        if Claim("all", "", harmed, control, limit, FALSE_ALARMS / tests / 3).fails:
            return replace(effect, found=True, unclear=False, not_shown=None, abstains_more=True)
    if not effect.found and (own.before | own.after).mean() > MOST_UNANSWERED:
        return replace(effect, found=None, unclear=False, not_shown="unanswered")
    return effect


def _as_part(claim: Claim) -> Part:
    return Part(
        kind=claim.kind,
        name=claim.name,
        rows=claim.rows,
        moved=float(claim.harmed.mean()),
        control=None if claim.control is None else float(claim.control.mean()),
        found=claim.fails,
    )
