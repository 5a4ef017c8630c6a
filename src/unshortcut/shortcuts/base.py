"""The one interface of shortcut models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import regex

from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import Options, flag
from unshortcut.core.options import DEFAULT_TEXTURE_MODEL, DIRICHLET_PENALTY, ModelOptions
from unshortcut.core.results.audit import Cue, Term
from unshortcut.core.settings import ModelChoice
from unshortcut.core.spec import Shortcut
from unshortcut.data import names
from unshortcut.runs.arrays import Arrays
from unshortcut.shortcuts.probabilities import Probabilities
from unshortcut.tasks.examples import Examples, Schema

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class ShortcutConfig:
    """What a shortcut model may need to know about its job."""

    schema: Schema
    classes: tuple[str, ...]
    model: ModelChoice
    texture_model: str | None = None
    symmetric: bool = False
    device_name: str = "auto"
    learning_rate: float | None = None
    dirichlet_penalty: float = DIRICHLET_PENALTY

    @classmethod
    def of(cls, data: Examples, options: Options | None = None) -> "ShortcutConfig":
        """From whichever of these options the job has."""
        inputs, given = data.schema.inputs, vars(options or Options())
        if given.get("symmetric") and (len(inputs) != 2 or data.schema.layout.choices):
            raise InputError(f"{flag('--symmetric')} is for pairs of texts, and the input is {listed(inputs)}.")
        name = given.get("model") or data.schema.modality.default_model(len(inputs))
        texture_model = given.get("texture_model", DEFAULT_TEXTURE_MODEL)
        return cls(
            schema=data.schema,
            classes=data.classes,
            model=ModelChoice(name=str(name), **options.only(ModelOptions) if options else {}),
            texture_model=None if texture_model in (None, "none") else str(texture_model),
            symmetric=given.get("symmetric", False),
            device_name=given.get("device", "auto"),
            learning_rate=given.get("learning_rate"),
            dirichlet_penalty=given.get("dirichlet_penalty", DIRICHLET_PENALTY),
        )

    @property
    def device(self) -> "torch.device":
        from unshortcut.models.devices import choose_device

        return choose_device(self.device_name)


@dataclass(frozen=True)
class OutOfFold:
    probabilities: Probabilities
    cues: list[Cue] = field(default_factory=list)


class ShortcutModel(ABC):
    """Everything that it learns or reads from elsewhere goes into `arrays`, which is all that a run stores of it."""

    usage: ClassVar[str] = ""
    argument_counts: ClassVar[range] = range(1)
    options: ClassVar[tuple[str, ...]] = ()
    reads_a_file: ClassVar[bool] = False
    # Those that it serves without an adapter.
    tasks: ClassVar[tuple[str, ...]] = ("one_of",)

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        self.spec, self.config = spec, config
        self.arrays: Arrays = {}
        if len(spec.args) not in self.argument_counts:
            raise InputError(f"Write the shortcut `{spec}` as `{self.usage or spec.kind}`.")
        if unknown := spec.options.keys() - {"model", *self.options}:
            raise InputError(f"`{spec}` has no option {listed(unknown)}. It takes {listed(['model', *self.options])}.")

    @property
    def name(self) -> str:
        return str(self.spec)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return self.config.schema.inputs

    @property
    def reader(self) -> "ShortcutModel":
        """The model of its kind that reads the rows: itself, unless it was adapted to another target."""
        return self

    @property
    def is_task(self) -> bool:
        """Whether it sees the whole input, and so is a small model of the task and no shortcut."""
        return False

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it reads an id or a position. Those can give the label away, but no model can lean on them."""
        return False

    def prepare(self, data: Examples) -> None:  # noqa: B027 (most kinds need nothing)
        """Check the spec against the whole file and read whatever else is needed, before any long work."""

    def check_against(self, data: Examples, rows_seen: int) -> None:  # noqa: B027 (most kinds suit any training)
        """Say if it is a poor guide for a main model that will see so many rows, counting repeats."""

    @abstractmethod
    def cross_fit(self, data: Examples, groups: np.ndarray) -> OutOfFold:
        """Learn from the rows, and predict each with a model that saw no row of its group."""

    @abstractmethod
    def predict(self, data: Examples) -> Probabilities | None:
        """Probabilities for new rows, or None if they lack what it reads."""

    def judged_rows(self, data: Examples) -> np.ndarray:
        """The positions of the rows about which it has anything to say."""
        return np.arange(len(data))

    def too_rare(self, data: Examples) -> list[str]:
        """Parts of the spec that too few rows have for a judgement."""
        return []

    def terms(self, data: Examples) -> list[Term]:
        """The figures for each word, if it is a list of them."""
        return []

    def rows_with(self, cues: Sequence[str], data: Examples) -> dict[str, np.ndarray]:
        """Whether each row has each of its cues, for those that can be looked for in these rows."""
        return {}

    def pattern(self, cue: str | None = None) -> regex.Pattern | None:
        """Where in a text it looks, or where one of its cues is, if that is in some words."""
        return None

    def input_named(self, name: str) -> str:
        inputs = self.config.schema.inputs
        found = names.find_column(name, inputs)
        if found is None:
            raise InputError(
                f"`{self.spec}`: {name!r} is not an input. The inputs are {listed(inputs)}. Add it with "
                f"{flag('--input')} or, if it is metadata, use `column:{name}`."
            )
        return found

    def whole_number(self, option: str, default: int, least: int = 1) -> int:
        value = self.spec.options.get(option, str(default))
        if not value.isdecimal() or int(value) < least:
            raise InputError(f"`{self.spec}`: {option} must be a whole number of at least {least}.")
        return int(value)
