"""The shortcut stage alone, for those who keep their own training code."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unshortcut.data.examples import Examples, load_examples, load_matching
from unshortcut.data.tables import Source
from unshortcut.errors import InputError
from unshortcut.jobs import common
from unshortcut.jobs.common import Names, Specs
from unshortcut.settings import CALIBRATORS, PRIORS, Reading, check_at_least, check_choice, several
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import Context

if TYPE_CHECKING:
    from unshortcut.training.objective import Objective


def shortcut_probabilities(
    data: Source,
    shortcuts: Specs,
    *,
    calibrator: str = "dirichlet",
    inputs: Names = None,
    label: str | None = None,
    classes: Names = None,
    symmetric: bool = False,
    model: str | Path | None = None,
) -> pd.DataFrame:
    """Calibrated out-of-fold probabilities: a row for each row of `data`, in order, and a column for each class.

    The columns are in the order of `classes`, of a ClassLabel or categorical column, or else sorted.
    """
    examples, probabilities = _fit(data, shortcuts, calibrator, Reading.of(inputs, label), classes, symmetric, model)
    return pd.DataFrame(
        probabilities, columns=list(examples.classes), index=data.index if isinstance(data, pd.DataFrame) else None
    )


def objective(
    data: Source,
    shortcuts: Specs,
    *,
    method: str = "poe",
    prior: str = "train",
    ease_in: int = 0,
    strength: float = 1,
    calibrator: str = "dirichlet",
    inputs: Names = None,
    label: str | None = None,
    classes: Names = None,
    symmetric: bool = False,
    model: str | Path | None = None,
) -> "Objective":
    """The debiasing loss for `unshortcut.Trainer`. `data` has the training set's rows, in order, with their text."""
    from unshortcut.methods import find_method
    from unshortcut.methods.base import Guidance

    check_choice("prior", prior, PRIORS)
    check_at_least(ease_in=(ease_in, 0), strength=(strength, 0))
    if not (recipe := find_method(method)).is_one_loss:
        raise InputError(f"The method {method!r} has several stages, so it is no objective. Use `unshortcut.train`.")
    examples, probabilities = _fit(data, shortcuts, calibrator, Reading.of(inputs, label), classes, symmetric, model)
    return recipe(Guidance(probabilities, examples.labels, prior, examples.schema.modality, ease_in, strength))


def _fit(
    data: Source,
    specs: Specs,
    calibrator: str,
    reading: Reading,
    classes: Names,
    symmetric: bool,
    model: str | Path | None,
) -> tuple[Examples, np.ndarray]:
    with common.job():
        check_choice("calibrator", calibrator, CALIBRATORS)
        if not specs:
            raise InputError("Name at least one shortcut. `unshortcut.audit` lists the suspects.")
        examples = load_examples(data, reading)
        if classes is not None:
            examples = load_matching(data, examples.schema, [str(name) for name in several(classes)], reading, "train")
        if examples.rows_skipped:
            raise InputError(
                f"{examples.rows_skipped:,} rows have no label, so the rows would not line up. Filter them out first."
            )
        models = fitted.prepare_for_removal(several(specs), examples, Context.of(examples, model, symmetric=symmetric))
        probed = [fitted.probe(each, examples, calibrator, len(models)) for each in models]
        return examples, fitted.combine(probed, examples, calibrator)[1]
