"""The sources of predictions. Each gives the logits of any rows, and is one file and one line here."""

from pathlib import Path

from unshortcut.data.tables import TABLE_SUFFIXES, Source, read_table
from unshortcut.labelled.examples import Examples
from unshortcut.options import DataOptions
from unshortcut.scorers.base import Scorer
from unshortcut.scorers.table import PredictionTable


def outside_scorer(source: Source, data: Examples, options: DataOptions, device: str, *, is_training: bool) -> Scorer:
    """For a model that was not trained here. `data` is its training data or, failing that, a test set."""
    if isinstance(source, str | Path) and not (Path(source).is_file() or TABLE_SUFFIXES & set(Path(source).suffixes)):
        from unshortcut.scorers.network import hub_scorer

        return hub_scorer(str(source), data, options, device)
    return PredictionTable(read_table(source), data, options, knows_the_classes=is_training)
