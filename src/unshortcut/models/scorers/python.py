"""Models that live in Python: functions, pipelines and estimators, and finding one by `module:name`."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from unshortcut.core import context
from unshortcut.core.errors import InputError, RunError, counted, listed
from unshortcut.core.files import first_line
from unshortcut.core.flags import flag
from unshortcut.data.choices import CHOICES, Choices
from unshortcut.data.pictures import Picture
from unshortcut.models.scorers import answers
from unshortcut.models.scorers.base import Task
from unshortcut.models.scorers.reader import Answering
from unshortcut.models.scorers.sigmoids import are_sigmoids

_REFERENCE = re.compile(r"(?!hf:|llm:|https?:)(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
_PICKLES = (".joblib", ".pkl", ".pickle")
_ROWS_IN_A_BATCH = 16


class Function(Answering):
    def __init__(self, function: Callable[..., Any], name: str, task: Task, *, config: Any = None) -> None:
        super().__init__(name, task, config=config)
        self.function = function

    def probabilities(self, inputs: pd.DataFrame) -> pd.DataFrame:
        given = f"a DataFrame of {counted(len(inputs), 'row')}, with the columns {listed(inputs.columns)}"
        opened = pd.DataFrame({name: pd.Series(list(map(_opened, inputs[name].tolist()))) for name in inputs})
        try:
            returned = self.function(opened)
        except (MemoryError, InputError):
            raise
        except Exception as error:
            raise RunError(f"{self.name} raised {type(error).__name__} ({first_line(error)}) on {given}.") from error

        is_listed = isinstance(returned, list | tuple) and len(returned) == len(inputs)
        if is_listed and any(each is None for each in returned):
            answered = [at for at, each in enumerate(returned) if each is not None]
            return self._of_some(inputs, [returned[at] for at in answered], answered)
        frame = answers.as_frame(returned)
        if len(frame) != len(inputs) or frame.empty:
            shape = "" if frame.empty else f" of shape {frame.shape}"
            raise InputError(
                f"{self.name} was given {given}, and returned a {type(returned).__name__}{shape}. It must return a "
                "DataFrame with a column of probabilities for each class, or one label for each row."
            )
        # A function that sorts its rows, as for batching, says by the index which answer is for which.
        if set(frame.index) == set(opened.index):
            frame = frame.sort_index()
        if frame.isna().all(axis=1).any():
            answered = np.flatnonzero(frame.notna().any(axis=1)).tolist()
            return self._of_some(inputs, frame.iloc[answered].reset_index(drop=True), answered)
        return self._of_frame(inputs, frame)

    def _of_some(self, inputs: pd.DataFrame, returned: Any, answered: list[int]) -> pd.DataFrame:
        """None, or a row of NaN, is no answer."""
        if answered:
            found = self._of_frame(inputs.iloc[answered], answers.as_frame(returned))
            return found.set_axis(answered).reindex(range(len(inputs)))
        if not self.classes:
            raise InputError(f"{self.name} gave NaN or nothing for all of the first {counted(len(inputs), 'row')}.")
        return pd.DataFrame(np.nan, index=range(len(inputs)), columns=self.classes)

    def _of_frame(self, inputs: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        choices = inputs[CHOICES].tolist() if self.task.schema.layout.choices else []
        found = answers.of_function(frame, self.name, self.task.expected, of_choices=bool(choices))
        return self.read(found, lambda position: f"the input {listed(inputs.iloc[position])}", choices)


def _opened(cell: Any) -> Any:
    if isinstance(cell, Choices):
        return cell.offered
    return cell.open() if isinstance(cell, Picture) else cell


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
        from transformers import ImageClassificationPipeline, TextClassificationPipeline

        # Not by its `task`, which is empty if it was built directly.
        if not isinstance(model, TextClassificationPipeline | ImageClassificationPipeline):
            raise InputError(f"{name} is a {type(model).__name__}. Give a classifier, or wrap it in a function.")
        if task.schema.layout.choices:
            raise InputError(f"To score choices, give the name or folder of {name} rather than a pipeline.")
        return Function(partial(_of_pipeline, model), name, task, config=model.model.config)
    if hasattr(model, "predict") and not callable(model):
        return Function(partial(_of_estimator, model), name, task)
    if not callable(model):
        raise InputError(f"{name} is a {type(model).__name__}, and neither a function nor a pipeline.")
    return Function(model, name, task)


def _imported(source: str) -> Any:
    load: Callable[[], Any]
    reference = _REFERENCE.fullmatch(source)
    if reference is None:
        if not context.trusts_models.get():
            raise InputError(
                f"{source} is a pickle, which can run any code. Pass {flag('--trust-model')} if you trust its authors."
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
    if not hasattr(estimator, "predict_proba"):
        return estimator.predict(given)
    found, classes = estimator.predict_proba(given), getattr(estimator, "classes_", None)
    if not isinstance(found, list) or classes is None:
        return pd.DataFrame(found, columns=classes)
    # An array for each label. It has one column if that label was the same in all the training rows.
    if any(not set(own) <= {0, 1} for own in classes):
        raise InputError(f"{name_of(estimator)} has several outputs that are not a yes or no. Wrap it in a function.")
    return np.column_stack([each[:, own == 1].sum(axis=1) for each, own in zip(found, classes, strict=True)])


def _of_pipeline(pipeline: Any, inputs: pd.DataFrame) -> pd.DataFrame:
    from unshortcut.models.text import as_pair, longest_input

    rows = list(zip(*as_pair(pipeline.tokenizer, [inputs[column].tolist() for column in inputs]), strict=True))
    given = [row[0] if len(row) == 1 else {"text": row[0], "text_pair": row[1]} for row in rows]
    config, tokenizer = pipeline.model.config, pipeline.tokenizer
    options, can_pad = {}, True
    if tokenizer is not None:
        options = {"truncation": True, "max_length": longest_input(pipeline.model, tokenizer)}
        # A decoder finds a row's end by the config's pad id, and padding on the left would shift the positions.
        pad_id = getattr(config.get_text_config(), "pad_token_id", None)
        can_pad = pad_id is not None and pad_id == tokenizer.pad_token_id and tokenizer.padding_side == "right"
    found = pipeline(
        given,
        top_k=config.num_labels,
        function_to_apply="sigmoid" if are_sigmoids("", config) else "softmax",
        batch_size=_ROWS_IN_A_BATCH if can_pad else 1,
        **options,
    )
    scores = pd.DataFrame([{each["label"]: each["score"] for each in row} for row in found])
    return scores[list(dict.fromkeys(config.id2label.values()))]
