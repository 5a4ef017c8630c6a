"""The sources of predictions. Each gives the logits of any rows, and is one file and one line here."""

from pathlib import Path
from typing import Any

from unshortcut.core.console import muted_notes
from unshortcut.core.errors import InputError
from unshortcut.core.flags import flag
from unshortcut.data.cells import digest_of_cells
from unshortcut.data.tables import TABLE_SUFFIXES, Source, describe, paths_of, read_table
from unshortcut.models.llm import is_prompted
from unshortcut.models.scorers.base import Model, Scorer, Task
from unshortcut.models.scorers.python import as_function, is_in_python, name_of
from unshortcut.models.scorers.table import ChoiceTable, PredictionTable
from unshortcut.runs import cache
from unshortcut.tasks.examples import Examples


def outside_scorer(source: Source, data: Examples, options: Any) -> Scorer:
    """For a model that was not trained here. `data` is its training data or, failing that, a test set."""
    task = Task(data.schema, data.classes, options)
    if not is_model(source):
        return (ChoiceTable if data.schema.layout.choices else PredictionTable)(read_table(source), task)
    model = outside_model(source, task, options)
    if not model.classes:
        model.probabilities(data.frame[list(data.schema.inputs)].head(data.schema.modality.rows_in_a_call))
    return model


def is_model(source: Source) -> bool:
    """Rather than a table."""
    is_named = isinstance(source, str | Path)
    is_on_the_hub = is_named and not (Path(source).is_file() or TABLE_SUFFIXES & set(Path(source).suffixes))
    return isinstance(source, Model) or is_prompted(source) or is_in_python(source) or is_on_the_hub


def outside_model(source: Source, task: Task, options: Any) -> Model:
    """The `options` say on which device, or with which prompt and server."""
    if isinstance(source, Model):
        return source
    if is_prompted(source):
        from unshortcut.models.llm.prompted import Prompted

        return Prompted(str(source), task, options)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        raise InputError(
            f"For a model behind a server, give llm:NAME, with {flag('--llm-url')} and {flag('--prompt')}."
        )
    if is_in_python(source):
        return as_function(source, task)
    from unshortcut.models.scorers.network import hub_model

    return hub_model(str(source), task, options.device)


def identity_of(source: Source, prompt: str | Path | None = None) -> str:
    """A model is known by its place or its name, and predictions in memory by their content."""
    if is_prompted(source):
        return cache.digest(source, prompt and str(Path(prompt).resolve()))
    if isinstance(source, str | Path) and Path(source).exists():
        return cache.digest(str(Path(source).resolve()))
    if paths_of(source):
        return cache.digest(describe(source))
    if is_in_python(source):
        return cache.digest(name_of(source))
    with muted_notes():
        frame = read_table(source).frame
    return cache.digest(digest_of_cells([frame.columns, *(frame[column].tolist() for column in frame.columns)]))
