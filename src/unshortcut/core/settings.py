"""The options with every default filled in: all that decides a result, as a run stores it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from unshortcut.core import context
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.core.options import DebiasingOptions, ModelOptions, ScheduleOptions


@dataclass(frozen=True, kw_only=True)
class Framing:
    """How a task is put to a model that knows entailment: a pair `swapped` or not, or a text beside a `hypothesis`.

    Each class's logit is its bias plus its `weights` times the model's own logits.
    """

    swapped: bool = False
    hypothesis: str | None = None
    weights: tuple[tuple[float, ...], ...] = ()
    biases: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ModelChoice(ModelOptions):
    """The main model and how it sees its input. `trust` only records what was allowed: it never allows anything."""

    name: str
    trust: bool = field(default_factory=context.trusts_models.get)
    framing: Framing | None = None


@dataclass(frozen=True, kw_only=True)
class Schedule(ScheduleOptions):
    """How one model is optimised. `batch_size` is the rows in one update, over all processes and accumulation."""

    epochs: int = field()
    learning_rate: float = field()
    batch_size: int = 32
    accumulation: int = 1
    patience: int = 2
    dropout: bool = True
    precision: str = "fp32"
    optimizer: str = "adamw"
    decay: str = "linear"
    warmup: float = 0.1
    weight_decay: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"{flag('--learning-rate')} must be above 0, not {self.learning_rate}.")

    def steps(self, rows: int) -> int:
        return int(min(self.epochs * math.ceil(rows / self.batch_size), self.max_steps or math.inf))

    def overridden(self, **given: Any) -> "Schedule":
        if given.get("epochs") == 1:
            # Rows that are seen once cannot be overfitted, so dropout would only slow the learning.
            given.setdefault("dropout", False)
        return replace(self, **given)


@dataclass(frozen=True, kw_only=True)
class Settings(DebiasingOptions):
    """What defines a run of a classifier. Other values into the same folder are refused."""

    shortcuts: tuple[str, ...]
    edits: tuple[str, ...] = ()
    texture_model: str | None
    model: ModelChoice
    # A shortcut model should not know the task. Where the start was chosen because it does, they use this one.
    plain_model: ModelChoice | None = None
    schedule: Schedule
    method: str = field()
    ease_in: int = field()
    seeds: tuple[int, ...] = field()
    strength: float = 1
    # A run may have been trained on edits of this column, and then has two more models.
    augment: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.seeds) == len({seed for seed in self.seeds if 0 <= seed < 2**32}):
            raise InputError(
                f"Each {flag('--seed')} must be a different number from 0 to 2³² − 1, not {list(self.seeds)}."
            )

    @property
    def model_for_shortcuts(self) -> ModelChoice:
        return self.plain_model or replace(self.model, framing=None)

    @property
    def trained_models(self) -> tuple[str, ...]:
        parts = ("method-only", "rows-only") if self.augment else ()
        return ("baseline", *parts, "debiased") if self.baseline else (*parts, "debiased")


@dataclass(frozen=True, kw_only=True)
class Counterfactual:
    """A generator's objective. Its first `warm_up` updates are plain maximum likelihood."""

    method: str
    alpha: float
    estimator: str
    warm_up: int
    balanced: bool
    gumbel_temperature: float = 1


@dataclass(frozen=True, kw_only=True)
class GeneratorSettings:
    """What defines a run of a generator or a captioner. A captioner's `model` is its frozen backbone."""

    objective: Counterfactual
    model: ModelChoice
    schedule: Schedule
    seed: int
    max_rows: int | None
    input: str
    target: str
    critic: str | None = None
    negatives: str | None = None
    width: int | None = None
    layers: int | None = None
