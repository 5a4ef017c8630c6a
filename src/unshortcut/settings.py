"""Everything that decides a result, as frozen records. A run stores them with every default filled in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from unshortcut.errors import InputError, listed

CALIBRATORS = ("dirichlet", "temperature", "none")
PRIORS = ("train", "uniform")
PRECISIONS = ("fp32", "bf16", "fp16")
DEFAULT_MODELS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "microsoft/resnet-50"}
DEFAULT_PAIR_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_TEXTURE_MODEL = "microsoft/resnet-50"
DEFAULT_GENERATOR = "google/flan-t5-small"
DEFAULT_BACKBONE = "facebook/dinov2-small"
DEFAULT_ALPHAS = {"mle": 0, "implicit": 1, "explicit": 1}
ESTIMATORS = ("reinforce", "gumbel", "straight-through")
NEGATIVES = ("swap", "mistakes")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file. No `inputs` or `label` means guess; no `unlabelled` means the usual marks."""

    inputs: tuple[str, ...] = ()
    label: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    label_map: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unlabelled: tuple[str, ...] | None = None
    exact_labels: bool = False
    images: str | None = None

    @classmethod
    def of(
        cls,
        inputs: str | Sequence[str] | None = None,
        label: str | None = None,
        rename: Mapping[str, str] | None = None,
        label_map: Mapping[str, str | Sequence[str]] | None = None,
        unlabelled: str | Sequence[str] | None = None,
    ) -> "Reading":
        return cls(
            inputs=several(inputs),
            label=label,
            rename=dict(rename or {}),
            label_map={name: several(classes) for name, classes in (label_map or {}).items()},
            unlabelled=None if unlabelled is None else several(unlabelled),
        )

    def continuing(self, earlier: "Reading") -> "Reading":
        """This reading, with what a run was told about labels wherever this one is silent."""
        return Reading(
            rename=self.rename,
            images=self.images,
            label_map={**earlier.label_map, **self.label_map},
            unlabelled=earlier.unlabelled if self.unlabelled is None else self.unlabelled,
        )


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """The main model and how it sees its input. A size of None is the model's own."""

    name: str
    max_length: int | None = None
    image_size: int | None = None
    freeze: bool = False
    from_scratch: bool = False
    trust: bool = False

    def __post_init__(self) -> None:
        check_at_least(max_length=(self.max_length, 8), image_size=(self.image_size, 8))
        if self.freeze and self.from_scratch:
            raise InputError("--freeze keeps the pretrained weights and --from-scratch drops them. Choose one.")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How one model is optimised. `batch_size` is the rows in one update, over all processes and accumulation."""

    epochs: int
    learning_rate: float
    batch_size: int = 32
    accumulation: int = 1
    optimizer: str = "adamw"
    decay: str = "linear"
    warmup: float = 0.1
    weight_decay: float = 0.01
    dropout: bool = True
    patience: int = 2
    precision: str = "fp32"
    max_steps: int | None = None

    def __post_init__(self) -> None:
        check_at_least(epochs=(self.epochs, 1), batch_size=(self.batch_size, 1), accumulation=(self.accumulation, 1))
        check_at_least(patience=(self.patience, 1), max_steps=(self.max_steps, 1))
        check_choice("precision", self.precision, PRECISIONS)
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"--learning-rate must be above 0, not {self.learning_rate}.")

    def steps(self, rows: int) -> int:
        return int(min(self.epochs * math.ceil(rows / self.batch_size), self.max_steps or math.inf))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What defines a training run. Other values into the same folder are refused."""

    shortcuts: tuple[str, ...]
    method: str
    calibrator: str
    prior: str
    seeds: tuple[int, ...]
    max_rows: int | None
    symmetric: bool
    baseline: bool
    ease_in: int
    texture_model: str | None
    model: ModelChoice
    schedule: Schedule
    strength: float = 1
    max_cost: float | None = None

    def __post_init__(self) -> None:
        check_choice("calibrator", self.calibrator, CALIBRATORS)
        check_choice("prior", self.prior, PRIORS)
        check_at_least(max_rows=(self.max_rows, 2), ease_in=(self.ease_in, 0))
        check_at_least(strength=(self.strength, 0), max_cost=(self.max_cost, 0))
        if (
            not self.seeds
            or len(set(self.seeds)) < len(self.seeds)
            or not all(0 <= seed < 2**32 for seed in self.seeds)
        ):
            raise InputError(f"Each --seed must be a different number from 0 to 2³² − 1, not {list(self.seeds)}.")

    @property
    def trained_models(self) -> tuple[str, ...]:
        return ("baseline", "debiased") if self.baseline else ("debiased",)


@dataclass(frozen=True, kw_only=True)
class Counterfactual:
    """A generator's objective. Its first `warm_up` updates are plain maximum likelihood."""

    method: str
    alpha: float
    estimator: str
    warm_up: int
    balanced: bool

    def __post_init__(self) -> None:
        check_choice("method", self.method, list(DEFAULT_ALPHAS))
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_at_least(alpha=(self.alpha, 0), warm_up=(self.warm_up, 0))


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

    def __post_init__(self) -> None:
        check_at_least(max_rows=(self.max_rows, 2), seed=(self.seed, 0), layers=(self.layers, 1))
        if self.seed >= 2**32:
            raise InputError(f"--seed must be below 2³², not {self.seed}.")


def several(value: Any) -> tuple[Any, ...]:
    """Let a caller write one value where a list of them is meant."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {option} {value!r}. Choose from {listed(choices, 20)}.")


def check_at_least(**options: tuple[float | None, float]) -> None:
    for name, (value, least) in options.items():
        if value is not None and not least <= value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be at least {least}, not {value}.")
