"""Which edits are tried, and the edited rows that each has so far."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from unshortcut import edits
from unshortcut.core.results.stress import FEWEST_ROWS_TO_TEST
from unshortcut.edits.base import Edit, Row, Variant, row_key
from unshortcut.evaluation.stress.sample import Sample

FIRST_ROWS, ROWS_FOR_A_TERM = 140, 5
_MOST_HOSTS = 600
Origin = Literal["named", "usual", "search"]


class Pair(NamedTuple):
    """An edited row, with the position of its source in the sample.

    One that was `drawn` for a rare class or term counts for that alone.
    """

    source: int
    row: Row
    control: Row | None = None
    value: str = ""
    replaced: str = ""
    drawn: Literal["random", "class", "term"] = "random"


Affords = Callable[[Pair], bool]


@dataclass(eq=False)
class Trial:
    """An edit's rows. Those from a file are all that there will be."""

    name: str
    expects: Literal["same", "change"]
    origin: Origin
    checked: bool
    pairs: list[Pair] = field(default_factory=list)
    # The rows in which the change lies past what the model reads.
    hidden: int = 0

    @property
    def starts_from_controls(self) -> bool:
        """Such an edit builds a new row, so the answer that should change is its control's and not its source's."""
        return self.expects == "change" and any(pair.control for pair in self.pairs)

    @property
    def may_harm(self) -> bool:
        kind = edits.KINDS.get(re.split("[:+]", self.name)[0])
        return bool(kind and kind.may_harm)

    @property
    def terms(self) -> Sequence[str]:
        return ()

    def add_random(self, rows: int, affords: Affords) -> int:
        """Each of these three returns how many pairs it added."""
        return 0

    def add_from(self, positions: Iterable[int], rows: int, affords: Affords) -> int:
        return 0

    def add_with_term(self, term: str, rows: int, affords: Affords) -> int:
        return 0


class GrowingTrial(Trial):
    """It edits more of its `positions` whenever a verdict is open. A row's edit depends on the seed alone."""

    def __init__(self, edit: Edit, origin: Origin, sample: Sample, positions: Sequence[int], seed: int) -> None:
        super().__init__(edit.name, edit.expects, origin, origin == "named" or edit.is_harmless)
        self.edit, self.positions, self._rows = edit, positions, sample.rows
        # The rows that are tried first for a term, and whether a model misses a change.
        self.favoured: Sequence[int] = ()
        self.is_missed: Callable[[Row, Row], bool] = lambda before, after: False
        # It must not depend on where a word list is kept.
        self._seed = [seed, zlib.crc32(edit.name.partition("@")[0].encode(errors="replace"))]
        self._made: dict[int, Pair | None] = {}
        self._place_of: dict[int, int] = {}
        self._reach, self._hosts_used = 0, dict[str, int]()

    @property
    def terms(self) -> Sequence[str]:
        return self.edit.terms

    def add_random(self, rows: int, affords: Affords) -> int:
        added = 0
        while added < rows and self._reach < len(self.positions):
            if pair := self._pair_at(self.positions[self._reach]):
                if not affords(pair):
                    break
                self._keep(pair)
                added += 1
            self._reach += 1
        return added

    def add_from(self, positions: Iterable[int], rows: int, affords: Affords) -> int:
        added = 0
        for pair in islice(filter(None, (self._pair_at(at) for at in positions if at not in self._place_of)), rows):
            if not affords(pair):
                break
            self._keep(pair._replace(drawn="class"))
            added += 1
        return added

    def add_with_term(self, term: str, rows: int, affords: Affords) -> int:
        added, used = 0, self._hosts_used.get(term, 0)
        while added < rows and used < len(self._hosts):
            at = self._hosts[used]
            if pair := self._pair(at, self.edit.with_term(self._rows[at], term, self._rng(at))):
                if not affords(pair):
                    break
                self.pairs.append(pair._replace(drawn="term"))
                added += 1
            used += 1
        self._hosts_used[term] = used
        return added

    @cached_property
    def _hosts(self) -> list[int]:
        """Rows that can take a term. All terms get the same ones, so their sources and controls are asked once."""
        in_order = dict.fromkeys([*self.favoured, *self.positions])
        return list(islice(filter(self._pair_at, in_order), _MOST_HOSTS))

    def _keep(self, pair: Pair) -> None:
        """A row that was drawn for its class counts as random once the random rows reach it."""
        place = self._place_of.setdefault(pair.source, len(self.pairs))
        self.pairs[place : place + 1] = [pair]

    def _pair_at(self, at: int) -> Pair | None:
        if at not in self._made:
            variant = next(self.edit.differing(self._rows[at], self._rng(at)), None)
            self._made[at] = self._pair(at, variant)
            if variant and not self._made[at]:
                self.hidden += 1
        return self._made[at]

    def _pair(self, at: int, variant: Variant | None) -> Pair | None:
        row = self._rows[at]
        if (
            variant is None
            or row_key(row | variant.changed) == row_key(row)
            or self.is_missed(row, row | variant.changed)
        ):
            return None
        control = None if variant.control is None else row | variant.control
        return Pair(at, row | variant.changed, control, variant.value, variant.replaced)

    def _rng(self, at: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, at])


def choose_trials(
    named: Sequence[Any], sample: Sample, seed: int, *, symmetric: bool = False, also: Iterable[Any] = ()
) -> list[GrowingTrial]:
    """Those that are `named` or, if none are, the usual ones for these inputs and those that are `also` called for."""
    modality = sample.schema.modality
    usual = [*also, *modality.usual_edits(sample.schema.inputs)]
    if symmetric:
        usual.append("order")
    trials: dict[str, GrowingTrial] = {}
    for spec in dict.fromkeys(spec if callable(spec) else edits.parse(spec) for spec in named or usual):
        edit = edits.build(spec, sample.pool, modality)
        if not named and edit.stand_in and _is_seldom_possible(edit, sample):
            edit = edits.build(edit.stand_in, sample.pool, modality)
        # Every lambda has the same name.
        if edit.name in trials:
            edit.name += f" {len(trials) + 1}"
        trials[edit.name] = GrowingTrial(edit, "named" if named else "usual", sample, sample.distinct, seed)
    return list(trials.values())


def _is_seldom_possible(edit: Edit, sample: Sample) -> bool:
    rng = np.random.default_rng(0)
    possible = (at for at in sample.distinct if any(edit.differing(sample.rows[at], rng)))
    return len(list(islice(possible, FEWEST_ROWS_TO_TEST))) < FEWEST_ROWS_TO_TEST
