"""`predict`: a label, a text or a caption for each new row, whichever the run was trained to give."""

from collections.abc import Iterator
from itertools import chain
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unshortcut.core import processes
from unshortcut.core.console import muted_notes, note, progress
from unshortcut.core.errors import InputError, listed
from unshortcut.core.flags import flag
from unshortcut.core.job import job
from unshortcut.core.options import PredictOptions
from unshortcut.data.nested import prepared
from unshortcut.data.tables import Table, read_chunks
from unshortcut.data.writing import check_destination, write_table
from unshortcut.evaluation.scoring import shortcuts_of_run
from unshortcut.jobs.options import PredictToFileOptions
from unshortcut.runs.folder import RunFolder
from unshortcut.tasks.columns import match_columns
from unshortcut.tasks.examples import Examples

if TYPE_CHECKING:
    from unshortcut.models.classifier import Inputs
    from unshortcut.models.scorers.predictors import Correction

_LABELS = "unshortcut.models.scorers.predictors:LabelPredictor"
_OTHERS = {
    "choice": "unshortcut.models.scorers.predictors:ChoicePredictor",
    "repair": "unshortcut.jobs.repaired:RepairedPredictor",
    "generator": "unshortcut.generation.texts.predict:TextPredictor",
    "captioner": "unshortcut.generation.captions.predict:CaptionPredictor",
}


@job(PredictOptions)
def predict(options: PredictOptions) -> pd.DataFrame:
    """A classifier adds `prediction` and a `probability_CLASS` for each class. A generator adds `asked_for` and
    `prediction`, and a captioner `caption`.
    """
    frame = pd.concat(_predicted_chunks(options), ignore_index=True)
    return frame.set_axis(options.data.index) if isinstance(options.data, pd.DataFrame) else frame


@job(PredictToFileOptions)
def predict_to_file(options: PredictToFileOptions) -> int:
    """It writes what `predict` returns, in constant memory, and returns the number of rows."""
    out = check_destination(options.out)
    chunks = _predicted_chunks(options)
    return write_table(out, chunks) if processes.is_writer() else sum(map(len, chunks))


def _predicted_chunks(options: PredictOptions) -> Iterator[pd.DataFrame]:
    folder = RunFolder(options.run)
    manifest, rename, chunks = folder.manifest(), options.rename or {}, read_chunks(options.data, split="test")
    first = next(chunks)
    kind = manifest.task if manifest.kind == "train" else manifest.kind
    if kind in ("one_of", "many_of"):
        # Loading the model takes seconds, and a wrong column should not wait for that.
        match_columns(prepared(first, rename), manifest.inputs)
    elif options.threshold is not None and manifest.kind not in ("train", "repair"):
        raise InputError(f"{flag('--threshold')} is for classifiers, and {folder.path} is a run of `{manifest.kind}`.")
    if options.model is not None and not folder.wrapper_file.exists():
        raise InputError(f"{flag('--model')} is for a repair that is a wrapper, and {folder.path} has its own model.")
    correction = [] if options.subtract is None else [_subtraction(folder, options.subtract, options.device)]
    predictor = resolve_name(_OTHERS.get(kind, _LABELS))(folder, options, *correction)
    with progress("Rows predicted", None) as advance:
        for chunk in chain([first], chunks):
            yield predictor.extended(chunk.frame, prepared(chunk, rename).with_pictures_in(options.images))
            advance(len(chunk.frame))
    if predictor.truncated and manifest.settings:
        note(f"{predictor.truncated:,} rows were cut to {manifest.settings.model.max_length} tokens.")


def _subtraction(folder: RunFolder, strength: float, device: str) -> "Correction":
    manifest, settings = folder.trained()
    if not (settings.baseline and settings.shortcuts):
        raise InputError(f"{flag('--subtract')} needs a run with a baseline and a shortcut.")
    ensemble, corrections = shortcuts_of_run(folder, device)

    def subtracted(logits: np.ndarray, inputs: "Inputs", table: Table) -> np.ndarray:
        frame = table.frame.assign(
            **{
                name: pd.Series(cells, table.frame.index, dtype=object)
                for name, cells in zip(manifest.inputs, inputs, strict=True)
            }
        )
        with muted_notes():
            shortcut = ensemble.predict(Examples.unlabelled(table.name, manifest.schema, frame, manifest.classes))
        if shortcut is None:
            raise InputError(
                f"{flag('--subtract')} needs what {listed(settings.shortcuts)} reads, and {table.name} lacks that."
            )
        return corrections.adjusted(logits, shortcut, strength)

    return subtracted
