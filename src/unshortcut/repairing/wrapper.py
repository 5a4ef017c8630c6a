"""Mending a model that cannot be trained: clean its input, ask in every order, subtract a shortcut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from unshortcut.core.console import hidden_progress, muted_notes
from unshortcut.core.errors import InputError, RunError
from unshortcut.core.flags import flag
from unshortcut.data.chats import Chat
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.edits.base import Row, row_key
from unshortcut.edits.choices import rotations
from unshortcut.models.scorers.base import Model, Task
from unshortcut.models.scorers.reader import Answering
from unshortcut.repairing.hiding import Hiding
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.fitting import Ensemble
from unshortcut.tasks.examples import Examples, Schema

_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, kw_only=True)
class Wrapper:
    """`wrapper.json`. `model` names the original, unless it lived only in memory. `asking` is for a prompted one."""

    model: str | None = None
    asking: dict[str, Any] = field(default_factory=dict)
    hiding: Hiding = field(default_factory=Hiding)
    every_order: bool = False
    strength: float = 0
    mean_evidence: tuple[float, ...] = ()


class _Around(Answering):
    """It has the classes of the model within, which may learn them only from its first answers."""

    def __init__(self, inner: Model, task: Task) -> None:
        super().__init__(getattr(inner, "name", "the model"), task)
        self.inner = inner
        self._follow()

    def _follow(self) -> None:
        for name in ("classes", "target", "ranks", "thresholds", "sigmoids"):
            setattr(self, name, getattr(self.inner, name))


class Recalling(_Around):
    """Each cure asks the original about many of the same rows. It answers each once, and at `most` so many."""

    def __init__(self, inner: Model, task: Task, most: int | None = None) -> None:
        super().__init__(inner, task)
        self.calls, self._most = 0, most
        self._answers: dict[tuple[str, ...], dict[str, float]] = {}

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        keys = list(map(row_key, inputs.to_dict("records")))
        if new := {key: at for at, key in enumerate(keys) if key not in self._answers}:
            found = self._paid(self.inner.probabilities, inputs.iloc[list(new.values())])
            self._answers.update(zip(new, found.to_dict("records"), strict=True))
        known = pd.DataFrame([self._answers[key] for key in keys], columns=self.classes, dtype=float)
        return known.fillna(0).where(known.notna().any(axis=1), axis=0)

    def again(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self._paid(self.inner.again, inputs)

    def misses(self, before: Any, after: Any) -> bool:
        return self.inner.misses(before, after)

    def _paid(self, ask: Callable[[pd.DataFrame], pd.DataFrame], inputs: pd.DataFrame) -> pd.DataFrame:
        self.calls += len(inputs)
        if self._most and self.calls > self._most:
            raise RunError(
                f"The repair needs more than {flag('--max-calls', self._most)}. Raise it, or lower "
                f"{flag('--max-rows')}."
            )
        found = ask(inputs)
        self._follow()
        return found


class Wrapped(_Around):
    def __init__(self, inner: Model, task: Task, wrapper: Wrapper, shortcut: Ensemble | None = None) -> None:
        super().__init__(inner, task)
        self.wrapper, self.shortcut = wrapper, shortcut

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self._answer(inputs, self.inner.probabilities)

    def again(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self._answer(inputs, self.inner.again)

    def announce(self, rows: Sequence[Row], calls: int) -> None:
        self.inner.announce(rows, calls * (2 if self.wrapper.every_order else 1))

    def _answer(self, inputs: pd.DataFrame, ask: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        rows = [hidden(row, self.wrapper.hiding) for row in inputs.to_dict("records")]
        orders = [_orders(row) if self.wrapper.every_order else [(row, None)] for row in rows]
        found = iter(ask(pd.DataFrame([row for own in orders for row, _ in own], dtype=object)).to_numpy())
        self._follow()
        self.ranks = self.ranks or self.wrapper.every_order
        means = np.array(
            [np.mean([next(found)[slice(None) if back is None else back] for _, back in own], axis=0) for own in orders]
        )
        if self.shortcut:
            evidence = evidence_of(self.shortcut, inputs, self.task.schema, self.classes) - (
                self.wrapper.mean_evidence or 0
            )
            with np.errstate(divide="ignore"):
                means = softmax(np.log(means) - self.wrapper.strength * evidence, axis=1)
        return pd.DataFrame(means, columns=self.classes)


def hidden(row: Row, hiding: Hiding) -> Row:
    def of_cell(cell: Any) -> Any:
        if isinstance(cell, Choices):
            return Choices.of(map(hiding.applied, cell.offered), len(cell))
        if isinstance(cell, Chat):
            return Chat.of([each | {"content": hiding.applied(each["content"])} for each in cell.messages])
        return hiding.applied(cell)

    return {name: of_cell(cell) for name, cell in row.items()} if hiding else row


def _orders(row: Row) -> list[tuple[Row, list[int] | None]]:
    """Each with the places to which the row's choices went."""
    if not isinstance(row.get(CHOICES), Choices):
        return [(row, None), (dict(zip(row, reversed(row.values()), strict=True)), None)]
    cell = row[CHOICES]
    return [
        (
            row | {CHOICES: Choices.of([cell[at] for at in order], len(cell))},
            [*np.argsort(order), *range(len(order), len(cell))],
        )
        for order in rotations(cell.offered)
    ]


@dataclass(frozen=True)
class Leaning:
    """A shortcut model that was fitted to a model's own answers. Subtracting `strength` of it leaves no correlation."""

    ensemble: Ensemble
    schema: Schema
    classes: tuple[str, ...]
    strength: float = 0
    mean_evidence: tuple[float, ...] = ()

    @classmethod
    def of(cls, specs: Sequence[str], data: Examples, probabilities: np.ndarray) -> "Leaning":
        data = replace(data, target=replace(data.target, labels=probabilities.argmax(axis=1)))
        if len(set(data.target.labels)) < 2:
            raise InputError("The model gives these rows one answer, so nothing shows what it leans on.")
        ensemble = fitting.fit(
            fitting.prepare_for_removal(specs, data, ShortcutConfig.of(data)), data, "temperature"
        ).ensemble
        leaning, inputs = cls(ensemble, data.schema, data.classes), data.frame[list(data.schema.inputs)]
        own, evidence = leaning._centred(inputs, probabilities)
        mean = (
            () if data.schema.layout.choices else evidence_of(ensemble, inputs, data.schema, data.classes).mean(axis=0)
        )
        return replace(
            leaning,
            strength=float(own @ evidence / max(evidence @ evidence, 1e-9)),
            mean_evidence=tuple(map(float, mean)),
        )

    def shift(self, inputs: pd.DataFrame) -> np.ndarray:
        """What to subtract from the logits."""
        return self.strength * (
            evidence_of(self.ensemble, inputs, self.schema, self.classes) - (self.mean_evidence or 0)
        )

    def correlation(self, inputs: pd.DataFrame, probabilities: np.ndarray) -> float:
        own, evidence = self._centred(inputs, probabilities)
        return float(own @ evidence / max(np.linalg.norm(own) * np.linalg.norm(evidence), 1e-9))

    def _centred(self, inputs: pd.DataFrame, probabilities: np.ndarray) -> list[np.ndarray]:
        """Only differences within a row mean anything. For classes, so do only those from the usual row."""
        is_there = np.ones(probabilities.shape, dtype=bool)
        if self.schema.layout.choices:
            is_there = np.array([[text is not None for text in cell] for cell in inputs[CHOICES]])
        found = []
        for logits in (
            np.log(probabilities.clip(min=_LEAST_PROBABILITY)),
            evidence_of(self.ensemble, inputs, self.schema, self.classes),
        ):
            within = logits - logits.mean(axis=1, where=is_there, keepdims=True)
            found.append((within if self.schema.layout.choices else within - within.mean(axis=0))[is_there])
        return found


def evidence_of(shortcut: Ensemble, inputs: pd.DataFrame, schema: Schema, classes: Sequence[str]) -> np.ndarray:
    with muted_notes(), hidden_progress():
        probabilities = shortcut.predict(
            Examples.unlabelled("the rows", schema, inputs.reset_index(drop=True), classes)
        )
    assert probabilities is not None
    return np.log(probabilities.clip(min=_LEAST_PROBABILITY))
