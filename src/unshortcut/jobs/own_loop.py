"""The shortcut stage alone, for those who keep their own training code."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from unshortcut.core.errors import InputError
from unshortcut.core.flags import Flag, several
from unshortcut.core.job import job
from unshortcut.core.options import (
    PRIOR,
    Calibrator,
    ChoiceColumns,
    Data,
    DataOptions,
    Inputs,
    Label,
    Model,
    Names,
    Symmetric,
)
from unshortcut.debiasing import find_method
from unshortcut.edits.training import TrainingEdit
from unshortcut.jobs.options import Shortcuts
from unshortcut.shortcuts import fitting
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.edited_rows import audit_edit, check_applies
from unshortcut.shortcuts.fitting import prepare_for_removal
from unshortcut.shortcuts.probabilities import in_full
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.features import require
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples, load_matching
from unshortcut.tasks.targets import Target

if TYPE_CHECKING:
    from unshortcut.training.objective import Objective


@dataclass(frozen=True, kw_only=True)
class ProbabilityOptions(ChoiceColumns):
    """Calibrated out-of-fold probabilities: a row for each row of `data`, in order, and a column for each class."""

    data: Data = field(kw_only=False)
    shortcuts: Shortcuts = field(kw_only=False)
    calibrator: Calibrator = "dirichlet"
    inputs: Inputs = None
    label: Label = None
    classes: Annotated[
        Names, Flag("NAME", "Their order. By default that of a ClassLabel or categorical column, or else sorted.")
    ] = None
    symmetric: Symmetric = False
    model: Model = None


@dataclass(frozen=True, kw_only=True)
class ObjectiveOptions(ProbabilityOptions):
    """The debiasing loss for `unshortcut.Trainer`. `data` has the training set's rows, in order, with their text."""

    shortcuts: Shortcuts = field(default=None, kw_only=False)
    edits: Annotated[Any, Flag("SPEC", "Edits to train on, as for `train`, or functions.", many="values")] = None
    tokenizer: Annotated[Any, Flag("TOKENIZER", "The model's own, for the edited texts.")] = None
    method: Annotated[str, Flag("NAME", "A method that is one loss, such as poe, focal or learned-mixin.")] = "poe"
    prior: Annotated[str, PRIOR] = "train"
    ease_in: Annotated[int, Flag("STEPS", "Go from plain to debiased training over this many updates.", least=0)] = 0
    strength: Annotated[float, Flag("S", "How much of the shortcut to remove.", least=0)] = 1


@job(ProbabilityOptions)
def shortcut_probabilities(options: ProbabilityOptions) -> pd.DataFrame:
    if not options.shortcuts:
        raise InputError("Name at least one shortcut. `unshortcut.audit` lists the suspects.")
    data = _lined_up(options)
    probabilities = _fit(data, options)
    index = options.data.index if isinstance(options.data, pd.DataFrame) else None
    layout = data.schema.layout
    columns = layout.names_of_choices(len(data.classes)) if layout.choices else data.classes
    return pd.DataFrame(_in_file_order(probabilities, data)[0], columns=list(columns), index=index)


@job(ObjectiveOptions)
def objective(options: ObjectiveOptions) -> "Objective":
    from unshortcut.debiasing.base import DebiasingProblem
    from unshortcut.debiasing.editing import WithEdits
    from unshortcut.models.text import text_batch

    recipe = find_method(options.method)
    if not recipe.is_one_loss:
        raise InputError(
            f"The method {options.method!r} has several stages, so it is no objective. Use `unshortcut.train`."
        )
    if not (options.shortcuts or options.edits):
        raise InputError("Name at least one shortcut or edit. `unshortcut.audit` lists the suspects.")
    if options.edits and recipe.tracks_losses:
        raise InputError(f"The method {options.method!r} weighs rows by their groups' losses, which edits would blur.")
    data = _lined_up(options)
    if options.edits and (options.tokenizer is None or type(data.schema.modality) is not Text):
        raise InputError(
            "Edits need texts, and the model's `tokenizer` for them. For pictures and choices, use `unshortcut.train`."
        )
    edits = [TrainingEdit.of(spec, data) for spec in several(options.edits)]
    for edit in edits:
        check_applies(edit, data)
        audit_edit(edit, data)
    aims = options.prior, data.schema.modality, options.ease_in, options.strength
    recipe.check_target(data.target, options.method)
    if options.prior != "train":
        require("--prior", data.schema)
    probabilities, target = _in_file_order(_fit(data, options), data)
    main = recipe(DebiasingProblem(probabilities, target, *aims))
    return WithEdits(main, edits, data, partial(text_batch, options.tokenizer), seed=0) if edits else main


def _lined_up(options: ProbabilityOptions) -> Examples:
    columns = DataOptions(**options.only(DataOptions))
    data = load_examples(options.data, columns)
    if options.classes is not None:
        data = load_matching(options.data, data.schema, list(map(str, several(options.classes))), columns, "train")
    if data.rows_skipped:
        raise InputError(
            f"{data.rows_skipped:,} rows have no label, so the rows would not line up. Filter them out first."
        )
    return data


def _in_file_order(probabilities: np.ndarray, data: Examples) -> tuple[np.ndarray, Target]:
    """With the chosen answer first again, as the user's own batches have it."""
    if not data.schema.layout.ranked:
        return probabilities, data.target
    places = np.array([cell.places for cell in data.inputs[-1]])
    return np.take_along_axis(probabilities, places, 1), replace(data.target, labels=np.zeros(len(data), dtype=int))


def _fit(data: Examples, options: ProbabilityOptions) -> np.ndarray:
    models = prepare_for_removal(several(options.shortcuts), data, ShortcutConfig.of(data, options))
    return in_full(fitting.fit(models, data, options.calibrator).probabilities)
