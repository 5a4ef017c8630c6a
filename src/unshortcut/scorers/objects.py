"""Models that live in Python: finding one by `module:name`, and calling those of scikit-learn and transformers."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from unshortcut import ambient
from unshortcut.errors import InputError
from unshortcut.files import first_line
from unshortcut.scorers.base import Task
from unshortcut.scorers.function import Function
from unshortcut.scorers.sigmoids import are_sigmoids

_REFERENCE = re.compile(r"(?!hf:)(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_PICKLES = (".joblib", ".pkl", ".pickle")
_ROWS_IN_A_BATCH = 16


def is_in_python(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix in _PICKLES or bool(_REFERENCE.fullmatch(str(source)) and not Path(source).exists())
    return callable(source) or hasattr(source, "predict")


def name_of(model: Any) -> str:
    if isinstance(model, str | Path):
        return str(model)
    hub_name = getattr(getattr(model, "model", None), "name_or_path", None)
    return hub_name or getattr(model, "__name__", f"the {type(model).__name__}")


def as_function(source: Any, task: Task) -> Function:
    model, name = _imported(str(source)) if isinstance(source, str | Path) else source, name_of(source)
    if hasattr(model, "postprocess") and hasattr(model, "task"):
        if model.task not in ("text-classification", "sentiment-analysis", "image-classification"):
            raise InputError(f"{name} is a pipeline for {model.task}. Give a classifier, or wrap it in a function.")
        if task.schema.layout.choices:
            raise InputError(f"To score choices, give the name or folder of {name} rather than a pipeline.")
        return Function(partial(_of_pipeline, model), name, task, gives_sigmoids=are_sigmoids(name, model.model.config))
    if hasattr(model, "predict") and not callable(model):
        return Function(partial(_of_estimator, model), name, task)
    if not callable(model):
        raise InputError(f"{name} is a {type(model).__name__}, and neither a function nor a pipeline.")
    return Function(model, name, task)


def _imported(source: str) -> Any:
    load: Callable[[], Any]
    if (reference := _REFERENCE.fullmatch(source)) is None:
        if not ambient.trusts_models.get():
            raise InputError(
                f"{source} is a pickle, which can run any code. Pass --trust-model if you trust its authors."
            )
        load = partial(resolve_name("joblib:load"), source)
    else:
        module = Path(reference["module"])
        # As for `python -m`. An installed command does not look in the working folder.
        sys.path.insert(0, str(module.parent.resolve()))
        load = partial(resolve_name, f"{module.name.removesuffix('.py')}:{reference['name']}")
    try:
        return load()
    except Exception as error:
        raise InputError(
            f"The model {source} cannot be loaded: {type(error).__name__}: {first_line(error)}."
        ) from error


def _of_estimator(estimator: Any, inputs: pd.DataFrame) -> Any:
    """One that was fitted on a DataFrame gets one. A text vectoriser gets the texts."""
    given = inputs if hasattr(estimator, "feature_names_in_") or inputs.shape[1] > 1 else inputs.iloc[:, 0]
    if hasattr(estimator, "predict_proba"):
        return pd.DataFrame(estimator.predict_proba(given), columns=getattr(estimator, "classes_", None))
    return estimator.predict(given)


def _of_pipeline(pipeline: Any, inputs: pd.DataFrame) -> pd.DataFrame:
    from unshortcut.models.pairs import as_pair

    rows = list(zip(*as_pair(pipeline.tokenizer, [inputs[column].tolist() for column in inputs]), strict=True))
    given = [row[0] if len(row) == 1 else {"text": row[0], "text_pair": row[1]} for row in rows]
    options = {"truncation": True} if pipeline.tokenizer else {}
    can_pad = not pipeline.tokenizer or pipeline.tokenizer.pad_token is not None
    config = pipeline.model.config
    found = pipeline(
        given,
        top_k=config.num_labels,
        function_to_apply="sigmoid" if are_sigmoids("", config) else "softmax",
        batch_size=_ROWS_IN_A_BATCH if can_pad else 1,
        **options,
    )
    scores = pd.DataFrame([{each["label"]: each["score"] for each in row} for row in found])
    return scores[list(dict.fromkeys(config.id2label.values()))]
