"""The shortcut stage alone, for those who keep their own training code."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd

from unshortcut.errors import InputError
from unshortcut.flags import Flag, Options, several
from unshortcut.job import job
from unshortcut.jobs.options import Shortcuts
from unshortcut.labelled.examples import Examples
from unshortcut.labelled.loading import load_examples, load_matching
from unshortcut.methods import find_method
from unshortcut.options import PRIOR, Calibrator, Data, DataOptions, Inputs, Label, Model, Names, Symmetric
from unshortcut.shortcuts import probing
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.on_demand import in_full

if TYPE_CHECKING:
    from unshortcut.training.objective import Objective


@dataclass(frozen=True, kw_only=True)
class ProbabilityOptions(Options):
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

    method: Annotated[str, Flag("NAME", "A method that is one loss, such as poe, focal or learned-mixin.")] = "poe"
    prior: Annotated[str, PRIOR] = "train"
    ease_in: Annotated[int, Flag("STEPS", "Go from plain to debiased training over this many updates.", least=0)] = 0
    strength: Annotated[float, Flag("S", "How much of the shortcut to remove.", least=0)] = 1


@job(ProbabilityOptions)
def shortcut_probabilities(options: ProbabilityOptions) -> pd.DataFrame:
    data, probabilities = _fit(options)
    index = options.data.index if isinstance(options.data, pd.DataFrame) else None
    return pd.DataFrame(probabilities, columns=list(data.classes), index=index)


@job(ObjectiveOptions)
def objective(options: ObjectiveOptions) -> "Objective":
    from unshortcut.methods.base import DebiasingProblem

    if not (recipe := find_method(options.method)).is_one_loss:
        raise InputError(
            f"The method {options.method!r} has several stages, so it is no objective. Use `unshortcut.train`."
        )
    data, probabilities = _fit(options)
    aims = options.prior, data.schema.modality, options.ease_in, options.strength
    return recipe(DebiasingProblem(probabilities, data.target, *aims))


def _fit(options: ProbabilityOptions) -> tuple[Examples, np.ndarray]:
    if not options.shortcuts:
        raise InputError("Name at least one shortcut. `unshortcut.audit` lists the suspects.")
    columns = DataOptions(**options.only(DataOptions))
    data = load_examples(options.data, columns)
    if options.classes is not None:
        data = load_matching(options.data, data.schema, list(map(str, several(options.classes))), columns, "train")
    if data.rows_skipped:
        raise InputError(
            f"{data.rows_skipped:,} rows have no label, so the rows would not line up. Filter them out first."
        )
    models = probing.prepare_for_removal(several(options.shortcuts), data, ShortcutConfig.of(data, options))
    probed = [probing.probe(each, data, options.calibrator, len(models)) for each in models]
    return data, in_full(probing.combine(probed, data, options.calibrator)[1])
